/*
 * A stencil on a torus. Each rank has some rows, between two ghost rows that are copies of its
 * neighbours' edges. Iterations alternate between two such grids.
 */
#ifndef TEST_GPU_GDS_HALO_H
#define TEST_GPU_GDS_HALO_H

#include "test/gpu/gds/device.h"

struct halo {
	struct buffer grids;
	uint32_t width;
	int iterations;
	CUstream stream;
	uint32_t *expected; /* this rank's rows at the end, from a serial run over all rows */
};

struct edge {
	uint32_t *words;
	int peer;
};

/* One iteration's messages, in an order that matches when both neighbours are the same rank. */
struct exchange {
	struct edge out[2], in[2];
	int size;
	ib_reg_t *reg;
	CUstream stream;
};

/* Leaves the ghost rows ready for a kernel that is queued next. */
typedef void (*halo_style)(const struct exchange *exchange);

void isend_irecv_wait_all(const struct exchange *x);
void prepare_post_all(const struct exchange *x);
void blocking_on_stream(const struct exchange *x); /* for two ranks or more */
void host_posted_receives(const struct exchange *x);

struct halo halo_create(uint32_t width, int iterations, CUstream stream);
void halo_free(struct halo *halo);

/* Puts the first values in place. */
void halo_reset(const struct halo *halo);

/* Queues every iteration. */
void halo_run(const struct halo *halo, halo_style style);

/* Synchronises first. */
bool halo_is_right(const struct halo *halo);

#endif
