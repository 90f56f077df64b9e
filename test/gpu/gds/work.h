/* What the kernels compute. nvcc builds this for a GPU, and the C compiler for the stand-in. */
#ifndef TEST_GPU_GDS_WORK_H
#define TEST_GPU_GDS_WORK_H

#include <stdint.h>

#ifdef __CUDACC__
#define WORK_FUNCTION __device__ static inline
#else
#define WORK_FUNCTION static inline
#endif

enum work_kind {
	WORK_FILL,
	WORK_COPY,
	WORK_STENCIL,
};

/* Writes `count` words at `to`. A stencil's `from` starts a row earlier, and ends a row later. */
struct work {
	enum work_kind kind;
	uint32_t count;
	uint32_t *to;
	const uint32_t *from;
	uint32_t seed;	/* of a fill */
	uint32_t width; /* of a stencil */
};

WORK_FUNCTION uint32_t pattern_word(uint32_t seed, uint32_t index)
{
	return (index + 1) * 2654435761u + seed * 40503u;
}

/* It tells its arguments apart, and never damps a difference, so one wrong word shows at the end.
 */
WORK_FUNCTION uint32_t stencil_word(uint32_t above, uint32_t own, uint32_t right, uint32_t below)
{
	uint32_t sum = above * 3 + own * 5 + right * 7 + below * 11 + 1;

	return (sum ^ (sum >> 15)) * 2246822519u;
}

WORK_FUNCTION void work_on_word(const struct work *work, uint32_t i)
{
	uint32_t width = work->width;

	if (work->kind == WORK_FILL)
		work->to[i] = pattern_word(work->seed, i);
	else if (work->kind == WORK_COPY)
		work->to[i] = work->from[i];
	else
		work->to[i] = stencil_word(work->from[i], work->from[i + width],
					   work->from[(i + 1) % width ? i + width + 1 : i + 1],
					   work->from[i + 2 * width]);
}

#endif
