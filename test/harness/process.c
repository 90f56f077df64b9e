#include "test/harness/process.h"

#include "test/harness/case.h"
#include "test/harness/check.h"
#include "test/harness/fixture.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct worker {
	pthread_t thread;
	void (*body)(int index);
	int index;
};

static void *run_worker(void *arg)
{
	const struct worker *worker = arg;

	worker->body(worker->index);
	return NULL;
}

void run_threads(int count, void (*body)(int index))
{
	struct worker workers[16];

	CHECK_RANGE(count, 1, COUNT_OF(workers));
	for (int i = 0; i < count; i++) {
		workers[i] = (struct worker){ .body = body, .index = i };
		CHECK_OK(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]));
	}
	for (int i = 0; i < count; i++)
		CHECK_OK(pthread_join(workers[i].thread, NULL));
}

/* Leaves `contents` empty if the file has gone, as that of an ending thread may. */
static void read_file(const char *path, char *contents, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, contents, size - 1);

	contents[length < 0 ? 0 : length] = '\0';
	if (fd >= 0)
		close(fd);
}

/* Returns the next entry that is a number, or -1. */
static int next_number(DIR *directory)
{
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (entry->d_name[0] != '.')
			return (int)strtol(entry->d_name, NULL, 10);
	}
	return -1;
}

static int find_threads(const char *prefix, pid_t *last)
{
	DIR *tasks = opendir("/proc/self/task");
	int count = 0;

	CHECK(tasks != NULL);
	for (pid_t tid; (tid = next_number(tasks)) >= 0;) {
		char name[32];

		read_file(text("/proc/self/task/%d/comm", tid), name, sizeof(name));
		if (*name && strncmp(name, prefix, strlen(prefix)) == 0) {
			*last = tid;
			count++;
		}
	}
	closedir(tasks);
	return count;
}

int count_threads(const char *prefix)
{
	pid_t last;

	return find_threads(prefix, &last);
}

static cpu_set_t affinity_of(pid_t tid)
{
	cpu_set_t cpus;

	CHECK_OK(sched_getaffinity(tid, sizeof(cpus), &cpus));
	return cpus;
}

cpu_set_t thread_cpus(const char *name)
{
	pid_t tid = 0;

	AWAIT(find_threads(name, &tid) == 1);
	return affinity_of(tid);
}

cpu_set_t allowed_cpus(void)
{
	return affinity_of(0);
}

int allowed_cpu(int index)
{
	cpu_set_t cpus = allowed_cpus();

	for (int cpu = 0;; cpu = (cpu + 1) % CPU_SETSIZE) {
		if (CPU_ISSET(cpu, &cpus) && index-- == 0)
			return cpu;
	}
}

void pin_to_cpu(int cpu)
{
	DIR *tasks = opendir("/proc/self/task");
	cpu_set_t cpus;

	CHECK(tasks != NULL);
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	for (pid_t tid; (tid = next_number(tasks)) >= 0;)
		CHECK_OK(sched_setaffinity(tid, sizeof(cpus), &cpus));
	closedir(tasks);
}

int list_descriptors(int fds[DESCRIPTORS_MAX])
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	CHECK(directory != NULL);
	for (int fd; (fd = next_number(directory)) >= 0;) {
		CHECK(count < DESCRIPTORS_MAX);
		if (fd != dirfd(directory))
			fds[count++] = fd;
	}
	closedir(directory);
	return count;
}

int count_descriptors(void)
{
	int fds[DESCRIPTORS_MAX];

	return list_descriptors(fds);
}

rlim_t set_limit(int resource, rlim_t limit)
{
	struct rlimit before;

	CHECK_OK(getrlimit(resource, &before));
	CHECK_OK(setrlimit(resource, &(struct rlimit){ limit, before.rlim_max }));
	return before.rlim_cur;
}

rlim_t exhaust_descriptors(void)
{
	int lowest_free = dup(STDERR_FILENO);

	CHECK(lowest_free >= 0);
	close(lowest_free);
	return set_limit(RLIMIT_NOFILE, lowest_free);
}

static int64_t status_bytes(const char *status, const char *field)
{
	const char *line = strstr(status, field);

	CHECK(line != NULL);
	return strtoll(line + strlen(field), NULL, 10) * 1024;
}

int64_t resident_bytes(void)
{
	char status[8192];

	read_file("/proc/self/status", status, sizeof(status));
	return status_bytes(status, "RssAnon:") + status_bytes(status, "RssShmem:");
}

void hide_gpus(void)
{
	setenv("CUDA_VISIBLE_DEVICES", "", true);
}

int64_t cpu_time_us(void)
{
	struct timespec used;

	CHECK_OK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used));
	return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

/* What only the parent's other threads pointed to would count as leaked in the child. */
static bool is_forked_rank;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __lsan_is_turned_off(void);

int __lsan_is_turned_off(void)
{
	return is_forked_rank;
}
/* NOLINTEND(bugprone-reserved-identifier) */

pid_t fork_rank(void)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (child == 0) {
		is_forked_rank = true;
		forget_engines();
		/* DPDK stays the parent's. */
		if (is_testing("dpdk"))
			CHECK_OK(setenv("WEFT_ENGINE_DRIVERS", "tcp", true));
	}
	return child;
}

bool child_succeeded(pid_t child)
{
	int status = -1;

	AWAIT(waitpid(child, &status, WNOHANG) != 0);
	return status == 0 || complain("the child's wait status is %#x", status);
}
