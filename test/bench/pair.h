/* Two pinned processes, for the adapters whose library has no launcher. All exit on failure. */
#ifndef PAIR_H
#define PAIR_H

#include <stddef.h>

/* On loopback. */
int pair_free_port(void);

/*
 * Forks the second rank and returns the caller's. Its BENCH_PORT_n goes into `port_variable`, if
 * there is one, and its BENCH_CONFIG_n into WEFT_CONFIG.
 */
int pair_fork(const char *port_variable);

/* Both ranks call it. `theirs` has room for `capacity` bytes. */
void pair_swap(const void *mine, size_t size, void *theirs, size_t capacity);

/* Forks all ranks but 0, unpinned, and returns the caller's. */
int fork_ranks(int size);

/* On rank 0, waits until the others have exited. */
void pair_join(void);

/* These count from 0 among the CPUs that the calling thread may use. */
int nth_cpu(int n);
void keep_to_cpus(int first, int count);

void raise_descriptor_limit(void);

void require(int ok, const char *what);

#endif
