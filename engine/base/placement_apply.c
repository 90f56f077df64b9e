/* Puts threads and memory where a plan says. */
#include "engine/base/placement.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	THREAD_NAME_BYTES = 16
};

void placement_bind_memory(const struct placement *placement, void *pages, size_t length)
{
	unsigned long nodes[KERNEL_NODES_MAX / LONG_BIT] = { 0 };
	int node = placement->numa_node;

	if (node < 0 || node >= KERNEL_NODES_MAX)
		return;
	nodes[node / LONG_BIT] = 1UL << node % LONG_BIT;
	/* The kernel reads one bit fewer than it is told. */
	if (syscall(SYS_mbind, pages, length, MPOL_PREFERRED, nodes, KERNEL_NODES_MAX + 1UL,
		    MPOL_MF_MOVE) < 0)
		log_write(LOG_DEBUG, "cannot bind memory to NUMA node %d: %s", node,
			  error_name(errno));
}

void placement_prefer_node(int node, struct memory_policy *saved)
{
	unsigned long nodes[KERNEL_NODES_MAX / LONG_BIT] = { 0 };

	saved->is_changed = false;
	if (node < 0 || node >= KERNEL_NODES_MAX ||
	    syscall(SYS_get_mempolicy, &saved->mode, saved->nodes, KERNEL_NODES_MAX + 1UL, NULL,
		    0) < 0)
		return;
	nodes[node / LONG_BIT] = 1UL << node % LONG_BIT;
	saved->is_changed =
		syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes, KERNEL_NODES_MAX + 1UL) == 0;
}

void placement_restore(const struct memory_policy *saved)
{
	if (saved->is_changed)
		syscall(SYS_set_mempolicy, saved->mode, saved->nodes, KERNEL_NODES_MAX + 1UL);
}

/* Returns a positive error number, as the pthread functions do. */
static int create_thread(int cpu, void *(*run)(void *arg), void *arg, pthread_t *thread)
{
	struct cpu_mask mask = { 0 };
	pthread_attr_t attributes;
	sigset_t all_signals;
	int error = pthread_attr_init(&attributes);

	if (error)
		return error;
	sigfillset(&all_signals);
	error = pthread_attr_setsigmask_np(&attributes, &all_signals);
	if (!error && cpu >= 0) {
		CPU_SET_S((size_t)cpu, sizeof(mask), mask.sets);
		error = pthread_attr_setaffinity_np(&attributes, sizeof(mask), mask.sets);
	}
	if (!error)
		error = pthread_create(thread, &attributes, run, arg);
	pthread_attr_destroy(&attributes);
	return error;
}

int placement_start_thread(const struct placement *placement, const char *name,
			   void *(*run)(void *arg), void *arg, pthread_t *thread)
{
	int cpu = placement ? placement->cpu : -1;
	int error = create_thread(cpu, run, arg, thread);
	char short_name[THREAD_NAME_BYTES];

	if (error && error != EAGAIN && cpu >= 0)
		return fail(-error, "cannot start thread %s on CPU %d: %s; try engine.cpus = none",
			    name, cpu, error_name(error));
	if (error)
		return fail(-error, "cannot start thread %s: %s%s", name, error_name(error),
			    error == EAGAIN ? "; raise the thread limit (ulimit -u)" : "");
	snprintf(short_name, sizeof(short_name), "%s", name);
	pthread_setname_np(*thread, short_name);
	return 0;
}
