/*
 * Seeded collectives, with a model of what each must leave in a rank's memory. It needs nothing
 * else of the harness, so it also serves simulated ranks and ranks under a real launcher.
 */
#ifndef TEST_HARNESS_TRIAL_H
#define TEST_HARNESS_TRIAL_H

#include <stdbool.h>
#include <weft/weft.h>

enum trial_kind {
	TRIAL_BARRIER,
	TRIAL_BROADCAST,
	TRIAL_GATHER,
	TRIAL_SCATTER,
	TRIAL_ALLGATHER,
	TRIAL_ALLGATHERV,
	TRIAL_ALLTOALL,
	TRIAL_ALLTOALLV,
	TRIAL_REDUCE,
	TRIAL_REDUCE_SCATTER,
	TRIAL_ALLREDUCE,
	TRIAL_KINDS,
};

/* What all ranks agree on. Floating-point inputs are exact in any order, for up to 16 ranks. */
struct trial {
	enum trial_kind kind;
	int size, root;
	size_t count; /* elements in a block, or the most where blocks vary */
	enum weft_type type;
	enum weft_reduction reduction;
	uint64_t seed;
};

struct side_buffer {
	uint8_t *base; /* NULL where this rank needs none */
	size_t *lengths, *offsets;
	size_t extent;
	bool is_packed;
};

/* One rank's arguments. The seed decides whether it works in place, and how its blocks lie. */
struct side {
	struct trial trial;
	int rank;
	bool in_place;
	struct side_buffer input, output;
	uint8_t *memory, *expected; /* both buffers, between guards */
	size_t memory_size;
};

/* Blocks of about `bytes`. The seed chooses the rest. */
struct trial trial_draw(enum trial_kind kind, int size, size_t bytes, uint64_t seed);
size_t trial_element_size(const struct trial *trial);
/* Lasts until this thread's next call. */
const char *trial_describe(const struct trial *trial);

struct side side_open(struct trial trial, int rank);
void side_close(struct side *side);

int side_run(const struct side *side, struct weft_comm *comm);
int side_post(const struct side *side, struct weft_comm *comm,
	      const struct weft_op_options *options, struct weft_request **request);

/* Whether the output is right, and every other byte as it was. Prints the first that is not. */
bool side_is_right(const struct side *side);
/* An element of a floating-point output. */
double side_result(const struct side *side, size_t index);

#endif
