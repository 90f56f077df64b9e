/* What the workloads need from a messaging library. One peer_*.c file supplies it per library. */
#ifndef PEER_H
#define PEER_H

#include <stdbool.h>

enum {
	PEER_SLOTS = 4096
};

/*
 * Joins two pinned processes and returns this one's rank, 0 or 1. Exits on failure. Where
 * BENCH_PORT_0 and BENCH_PORT_1 name RDMA ports, as "mlx5_0:1", each rank keeps to its own.
 */
int peer_open(void);
void peer_close(void);

/* In place of peer_open(): joins `size` unpinned processes, which may only sum and close. */
int peer_open_crowd(int size);

/* Registers what large messages leave from and land in. Only nccl_workloads.c asks for it. */
void peer_register(void *source, void *target, int bytes);

/* Start a tagged transfer with the other rank and keep its request in `slot`. */
void peer_send(int slot, const void *buf, int bytes, int tag);
void peer_recv(int slot, void *buf, int bytes, int tag);

/* Completes slots 0 to count - 1. */
void peer_wait(int count);

/* An all-reduce. Only all_reduce.c and crowded_sum.c ask for it. */
void peer_sum(const float *input, float *output, int count);

/* What this rank has asked of its RDMA devices so far. */
struct device_work {
	double doorbells, send_completions, copied_bytes;
};

/* Returns false if the library counts none of it, or the data takes no such device. */
bool peer_device_work(struct device_work *work);

#endif
