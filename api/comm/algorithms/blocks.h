/* Memory that is cut into a block for each rank, and the patterns in which ranks trade blocks. */
#ifndef API_COMM_ALGORITHMS_BLOCKS_H
#define API_COMM_ALGORITHMS_BLOCKS_H

#include "api/comm/algorithms/algorithms.h"

struct blocks {
	const char *base;
	const struct page *layout; /* if set, the rest is unused */
	int first; /* the rank whose block is at `base`; the next ones follow, around */
	uint64_t stride, length;
	uint64_t total; /* of all ranks' lengths: the last ranks' blocks may be shorter, or empty */
};

/* Blocks of one length, side by side. */
static inline struct blocks blocks_of(const struct plan *plan, const void *base, int first,
				      uint64_t length)
{
	return (struct blocks){ base, NULL, first, length, length, length * (uint64_t)plan->size };
}

/* Cuts a buffer as evenly as whole units allow. */
struct blocks blocks_in(const struct plan *plan, const void *base, uint64_t total, uint64_t unit);

struct iovec block_of(const struct plan *plan, const struct blocks *blocks, int rank);

/* The rank that is `distance` after this one, around. That is less than the size either way. */
static inline int rank_at(const struct plan *plan, int distance)
{
	int rank = plan->rank + distance;

	return rank < 0 ? rank + plan->size : rank >= plan->size ? rank - plan->size : rank;
}

/* The largest power of two that is at most `number`, or 0. */
static inline int floor_power_of_two(int number)
{
	return number > 0 ? 1 << (31 - __builtin_clz((unsigned int)number)) : 0;
}

/* One message of `count` ranks' blocks, from the one at `distance` on. */
void plan_blocks(struct plan *plan, enum step_kind kind, int peer, const struct blocks *blocks,
		 int distance, int count);

/*
 * This rank's place in a binomial tree. Its subtree is itself and the next `size` - 1 ranks, and
 * its children are at the powers of two below that. But for the root's, it has at most half of all.
 */
struct subtree {
	int parent; /* -1 at the root */
	int size;
};

struct subtree subtree_under(const struct plan *plan, int root);

/* In these three, `blocks` need hold only those of this rank's subtree, or of every rank. */

/* From the root to each rank, along the tree. */
void scatter_blocks(struct plan *plan, const struct blocks *blocks, int root);
/* From each rank to the root. */
void gather_blocks(struct plan *plan, const struct blocks *blocks, int root);
/*
 * From each rank to all, in log2(N) rounds that together send N - 1 blocks (Bruck). Nothing is sent
 * to `complete`, a rank that has them all already, or -1.
 */
void spread_blocks(struct plan *plan, const struct blocks *blocks, int complete);

#endif
