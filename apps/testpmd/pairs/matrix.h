/* What --all-pairs finds, and the ways to print it. */
#ifndef TESTPMD_PAIRS_MATRIX_H
#define TESTPMD_PAIRS_MATRIX_H

#include "options.h"

#include <jansson.h>

enum {
	HOST_BYTES = 71
};

/* One rank's traffic to another. All zeros was not measured. It travels with big-endian numbers. */
struct cell {
	uint64_t latency_ns; /* half the median round trip */
	uint64_t messages, bytes, nanoseconds;
	uint64_t errors;
	char driver[16];
};

struct row {
	char host[HOST_BYTES]; /* empty if the rank did not report */
	uint8_t is_interrupted;
	struct cell cells[];
};

struct matrix {
	int size;
	struct row **rows;
	uint64_t nanoseconds;
	bool interrupted;
};

static inline const struct cell *matrix_cell(const struct matrix *matrix, int from, int to)
{
	return &matrix->rows[from]->cells[to];
}

static inline double cell_bandwidth(const struct cell *cell)
{
	return cell->nanoseconds ? (double)cell->bytes * 1e9 / (double)cell->nanoseconds : 0;
}

/* Returns the number of errors in it. */
uint64_t matrix_print(const struct matrix *matrix, const struct options *options);

#endif
