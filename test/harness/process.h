/* Threads, descriptors, CPUs and memory of the calling process. */
#ifndef TEST_HARNESS_PROCESS_H
#define TEST_HARNESS_PROCESS_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

enum {
	DESCRIPTORS_MAX = 1024
};

/* Runs `body` on `count` new threads at once, and waits for them. */
void run_threads(int count, void (*body)(int index));

/* Counts the threads whose name starts with `prefix`. */
int count_threads(const char *prefix);

/* Waits for a thread of that name, and returns the CPUs that it may run on. */
cpu_set_t thread_cpus(const char *name);

cpu_set_t allowed_cpus(void);

/* Counts through the allowed CPUs, starting over after the last. */
int allowed_cpu(int index);

/* Pins every thread, since a sanitizer may run one of its own. */
void pin_to_cpu(int cpu);

/* Stores the open descriptors in ascending order, and returns how many there are. */
int list_descriptors(int fds[DESCRIPTORS_MAX]);

int count_descriptors(void);

/* Sets the soft limit on an RLIMIT_ resource, and returns what it was. */
rlim_t set_limit(int resource, rlim_t limit);

/* Lowers the limit on descriptors until none can be opened, and returns what it was. */
rlim_t exhaust_descriptors(void);

/* Resident anonymous and shared memory. Code is left out: it depends on what has run so far. */
int64_t resident_bytes(void);

int64_t cpu_time_us(void);

/* Makes this host one without a GPU, unless CUDA has started already. */
void hide_gpus(void);

/* fork(), for a rank that has engines open. The child forgets them. */
pid_t fork_rank(void);

/* Waits for a forked child, and holds if it exited with status 0. */
bool child_succeeded(pid_t child);

#endif
