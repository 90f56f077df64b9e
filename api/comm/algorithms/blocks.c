#include "api/comm/algorithms/blocks.h"

static int smaller(int a, int b)
{
	return a < b ? a : b;
}

struct blocks blocks_in(const struct plan *plan, const void *base, uint64_t total, uint64_t unit)
{
	uint64_t round = unit * (uint64_t)plan->size;
	struct blocks blocks = blocks_of(plan, base, 0, (total + round - 1) / round * unit);

	blocks.total = total;
	return blocks;
}

struct iovec block_of(const struct plan *plan, const struct blocks *blocks, int rank)
{
	int place = rank < blocks->first ? rank - blocks->first + plan->size : rank - blocks->first;
	uint64_t before = min_u64((uint64_t)rank * blocks->length, blocks->total);
	struct page page =
		blocks->layout ? blocks->layout[rank]
			       : (struct page){ (uint64_t)place * blocks->stride,
						min_u64(blocks->length, blocks->total - before) };

	return (struct iovec){ page.length ? (char *)blocks->base + page.offset : NULL,
			       page.length };
}

void plan_blocks(struct plan *plan, enum step_kind kind, int peer, const struct blocks *blocks,
		 int distance, int count)
{
	plan_message(plan, kind, peer);
	for (int i = distance; i < distance + count; i++) {
		struct iovec block = block_of(plan, blocks, rank_at(plan, i));

		plan_span(plan, block.iov_base, block.iov_len);
	}
}

struct subtree subtree_under(const struct plan *plan, int root)
{
	int place = rank_at(plan, -root), reach = place & -place;

	if (!place)
		return (struct subtree){ -1, plan->size };
	return (struct subtree){ rank_at(plan, -reach), smaller(reach, plan->size - place) };
}

/* The largest subtree goes first, since it has furthest to pass its blocks on. */
static void trade_with_children(struct plan *plan, enum step_kind kind, const struct blocks *blocks,
				struct subtree tree)
{
	for (int child = floor_power_of_two(tree.size - 1); child; child /= 2)
		plan_blocks(plan, kind, rank_at(plan, child), blocks, child,
			    smaller(child, tree.size - child));
	plan_wait(plan);
}

static void trade_with_parent(struct plan *plan, enum step_kind kind, const struct blocks *blocks,
			      struct subtree tree)
{
	if (tree.parent < 0)
		return;
	plan_blocks(plan, kind, tree.parent, blocks, 0, tree.size);
	plan_wait(plan);
}

void scatter_blocks(struct plan *plan, const struct blocks *blocks, int root)
{
	trade_with_parent(plan, STEP_RECEIVE, blocks, subtree_under(plan, root));
	trade_with_children(plan, STEP_SEND, blocks, subtree_under(plan, root));
}

void gather_blocks(struct plan *plan, const struct blocks *blocks, int root)
{
	trade_with_children(plan, STEP_RECEIVE, blocks, subtree_under(plan, root));
	trade_with_parent(plan, STEP_SEND, blocks, subtree_under(plan, root));
}

void spread_blocks(struct plan *plan, const struct blocks *blocks, int complete)
{
	for (int held = 1; held < plan->size; held *= 2) {
		int count = smaller(held, plan->size - held);

		if (rank_at(plan, -held) != complete)
			plan_blocks(plan, STEP_SEND, rank_at(plan, -held), blocks, 0, count);
		if (plan->rank != complete)
			plan_blocks(plan, STEP_RECEIVE, rank_at(plan, held), blocks, held, count);
		plan_wait(plan);
	}
}
