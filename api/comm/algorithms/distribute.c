/* Barrier, broadcast, gather, scatter and all-gather. */
#include "api/comm/algorithms/blocks.h"

enum {
	/* Longer broadcasts are scattered, then gathered: twice the rounds, but each byte twice. */
	TREE_BROADCAST_MAX = 128 << 10,
	/* Longer blocks go straight to or from the root, so that no rank holds another's. */
	TREE_BLOCK_MAX = 8 << 10,
};

void write_barrier(struct plan *plan, const struct collective_call *call)
{
	for (int distance = 1; distance < plan->size; distance *= 2) {
		plan_message(plan, STEP_SEND, rank_at(plan, -distance));
		plan_message(plan, STEP_RECEIVE, rank_at(plan, distance));
		plan_wait(plan);
	}
}

void write_broadcast(struct plan *plan, const struct collective_call *call)
{
	struct subtree tree = subtree_under(plan, call->root);

	if (call->length > TREE_BROADCAST_MAX && plan->size > 2) {
		struct blocks blocks = blocks_in(plan, call->output, call->length, CACHE_LINE);

		scatter_blocks(plan, &blocks, call->root);
		spread_blocks(plan, &blocks, call->root);
		return;
	}
	if (tree.parent >= 0) {
		plan_receive(plan, tree.parent, call->output, call->length);
		plan_wait(plan);
	}
	for (int child = floor_power_of_two(tree.size - 1); child; child /= 2)
		plan_send(plan, rank_at(plan, child), call->output, call->length);
}

/* `kind` is what the root does. */
static void trade_with_root(struct plan *plan, enum step_kind kind, const struct blocks *blocks,
			    int root)
{
	if (plan->rank != root)
		plan_blocks(plan, kind == STEP_SEND ? STEP_RECEIVE : STEP_SEND, root, blocks, 0, 1);
	for (int distance = 1; plan->rank == root && distance < plan->size; distance++)
		plan_blocks(plan, kind, rank_at(plan, distance), blocks, distance, 1);
}

/* The blocks that pass through this rank: in `all` at the root, in `own` if that is all. */
static struct blocks blocks_passing(struct plan *plan, const struct collective_call *call,
				    const void *all, const void *own)
{
	uint64_t count = (uint64_t)subtree_under(plan, call->root).size;

	if (plan->rank == call->root)
		return blocks_of(plan, all, 0, call->length);
	if (count > 1 && call->length <= TREE_BLOCK_MAX)
		own = plan_scratch(plan, count * call->length);
	return blocks_of(plan, own, plan->rank, call->length);
}

void write_gather(struct plan *plan, const struct collective_call *call)
{
	struct blocks blocks = blocks_passing(plan, call, call->output, call->input);

	if (plan->lacks_memory)
		return;
	plan_copy(plan, block_of(plan, &blocks, plan->rank).iov_base, call->input, call->length);
	if (call->length <= TREE_BLOCK_MAX)
		gather_blocks(plan, &blocks, call->root);
	else
		trade_with_root(plan, STEP_RECEIVE, &blocks, call->root);
}

void write_scatter(struct plan *plan, const struct collective_call *call)
{
	struct blocks blocks = blocks_passing(plan, call, call->input, call->output);

	if (plan->lacks_memory)
		return;
	if (call->length <= TREE_BLOCK_MAX)
		scatter_blocks(plan, &blocks, call->root);
	else
		trade_with_root(plan, STEP_SEND, &blocks, call->root);
	plan_copy(plan, call->output, block_of(plan, &blocks, plan->rank).iov_base, call->length);
}

void write_allgather(struct plan *plan, const struct collective_call *call)
{
	struct blocks blocks = blocks_of(plan, call->output, 0, call->length);
	struct iovec own;

	blocks.layout = call->layout;
	own = block_of(plan, &blocks, plan->rank);
	plan_copy(plan, own.iov_base, call->input, own.iov_len);
	spread_blocks(plan, &blocks, -1);
}
