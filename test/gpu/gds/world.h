/* The job's ranks, as a ring. This hides which MPI it is, so most files are compiled only once. */
#ifndef TEST_GPU_GDS_WORLD_H
#define TEST_GPU_GDS_WORLD_H

#include <stdbool.h>

extern int rank, size, previous, next;

/* Starts MPI and the device. Returns NULL, or on every rank why some rank has no device. */
const char *world_open(void);
void world_close(void);

/* gds_comms_init() over all ranks. */
int join_with(int *peers, int count);

/* The same with both neighbours, which must succeed. */
void join(void);

/* Waits for all ranks, and calls `poll` meanwhile. */
void barrier_polling(void (*poll)(void));
void barrier(void);

double greatest_of_all(double own);

#endif
