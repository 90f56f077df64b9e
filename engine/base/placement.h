/* Chooses a CPU for each progress thread, and starts threads there. */
#ifndef ENGINE_BASE_PLACEMENT_H
#define ENGINE_BASE_PLACEMENT_H

#include "engine/base/settings.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>

struct placement {
	int cpu;       /* -1: not pinned */
	int numa_node; /* -1: unknown */
	bool own_cpu;  /* no other progress thread has it, and the application has another */
	int claim_fd;  /* tells other processes that the CPU is taken; -1 if none */
};

/*
 * Plans `count` threads inside the process's allowed set, each preferring its own of `near_nodes`
 * (-1 for any). Returns 0, or -EINVAL for a listed CPU that is not allowed.
 */
int placement_plan(const struct cpu_choice *choice, const int *near_nodes, unsigned int count,
		   struct placement *plan);

/* Gives up the claim on the CPU. */
void placement_release(struct placement *placement);

/* Moves whole, page-aligned pages to the placement's node and keeps them there. Best effort. */
void placement_bind_memory(const struct placement *placement, void *pages, size_t length);

enum {
	KERNEL_CPUS_MAX = 8192,
	KERNEL_NODES_MAX = 1024,
};

struct cpu_mask {
	cpu_set_t sets[KERNEL_CPUS_MAX / CPU_SETSIZE];
};

struct memory_policy {
	bool is_changed;
	int mode;
	unsigned long nodes[KERNEL_NODES_MAX / LONG_BIT];
};

/* Until it is restored, pages that this thread first touches come from `node`. Best effort. */
void placement_prefer_node(int node, struct memory_policy *saved);
void placement_restore(const struct memory_policy *saved);

/* Starts a named thread with every signal blocked. A NULL `placement` leaves it unpinned. */
int placement_start_thread(const struct placement *placement, const char *name,
			   void *(*run)(void *arg), void *arg, pthread_t *thread);

#endif
