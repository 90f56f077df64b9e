/* Reduce, reduce-scatter and all-reduce. Every reduction is commutative. */
#include "api/comm/algorithms/blocks.h"
#include "api/comm/combine.h"

enum {
	/* Up to here every message is the whole vector, which halves the rounds. */
	WHOLE_VECTOR_MAX = 32 << 10,
	/* A pass of a long vector: blocks that stay in the cache, in bounded scratch memory. */
	PASS_BLOCK_MAX = 1 << 20,
	PASS_MAX = 32 << 20,
};

static uint64_t pass_block_max(const struct plan *plan)
{
	uint64_t share = PASS_MAX / (uint64_t)plan->size / CACHE_LINE * CACHE_LINE;

	return min_u64(max_u64(share, CACHE_LINE), PASS_BLOCK_MAX);
}

/* Claims up to `most` of the call's remaining bytes for this pass. */
static struct page take_pass(struct plan *plan, const struct collective_call *call, uint64_t most)
{
	struct page pass = { plan->resume_at, min_u64(call->length - plan->resume_at, most) };

	plan->resume_at = pass.offset + pass.length < call->length ? pass.offset + pass.length : 0;
	return pass;
}

/* A fold receives the blocks of at most half the ranks at once, and combines no others. */
static uint64_t half_of(const struct plan *plan, const struct blocks *blocks)
{
	return (uint64_t)(plan->size / 2) * blocks->length;
}

/* The same blocks, packed from this rank's on. */
static struct blocks packed_at(const struct plan *plan, const char *base, struct blocks blocks)
{
	blocks.base = base;
	blocks.first = plan->rank;
	blocks.stride = blocks.length;
	return blocks;
}

struct fold {
	struct blocks input;
	struct blocks partial; /* sums so far; may be `input` */
	struct blocks arrived;
	char *result;	   /* for this rank's block */
	int partial_count; /* the blocks from this rank's on that are in `partial` by now */
};

static struct iovec latest(const struct plan *plan, const struct fold *fold, int distance)
{
	return block_of(plan, distance < fold->partial_count ? &fold->partial : &fold->input,
			rank_at(plan, distance));
}

/*
 * Reduce-scatter for any number of ranks, in log2(N) rounds that together send N - 1 blocks
 * (Träff). A rank answers for the blocks of the next `open` ranks, and hands on the further half of
 * those.
 */
static void fold_blocks(struct plan *plan, struct fold *fold)
{
	if (plan->size == 1)
		plan_copy(plan, fold->result, fold->input.base, fold->input.total);
	for (int open = plan->size, kept; open > 1; open = kept) {
		kept = floor_power_of_two(open - 1);
		plan_message(plan, STEP_SEND, rank_at(plan, kept));
		for (int distance = kept; distance < open; distance++) {
			struct iovec block = latest(plan, fold, distance);

			plan_span(plan, block.iov_base, block.iov_len);
		}
		plan_blocks(plan, STEP_RECEIVE, rank_at(plan, -kept), &fold->arrived, 0,
			    open - kept);
		plan_wait(plan);
		for (int distance = 0; distance < open - kept; distance++) {
			int rank = rank_at(plan, distance);
			struct iovec arrived = block_of(plan, &fold->arrived, rank);

			plan_combine(plan,
				     kept == 1 ? fold->result
					       : block_of(plan, &fold->partial, rank).iov_base,
				     latest(plan, fold, distance).iov_base, arrived.iov_base,
				     arrived.iov_len);
		}
		if (open - kept > fold->partial_count)
			fold->partial_count = open - kept;
	}
}

/* Sums are kept in `output`, laid out as the input is; or in scratch memory if that is NULL. */
static bool prepare_fold(struct plan *plan, struct fold *fold, char *output)
{
	uint64_t half = half_of(plan, &fold->input);
	char *scratch = plan_scratch(plan, output ? half : 2 * half);

	if (!scratch)
		return false;
	fold->arrived = packed_at(plan, scratch, fold->input);
	fold->partial = output ? fold->input : packed_at(plan, scratch + half, fold->input);
	if (output)
		fold->partial.base = output;
	return true;
}

/* Leaves each rank with its block of this pass's result, in the blocks that it returns. */
static struct blocks fold_pass(struct plan *plan, const struct collective_call *call, char *output)
{
	struct page pass = take_pass(plan, call, pass_block_max(plan) * (uint64_t)plan->size);
	struct fold fold = { .input = blocks_in(plan, call->input + pass.offset, pass.length,
						CACHE_LINE) };

	if (prepare_fold(plan, &fold, output ? output + pass.offset : NULL)) {
		fold.result = block_of(plan, &fold.partial, plan->rank).iov_base;
		fold_blocks(plan, &fold);
	}
	return fold.partial;
}

void write_reduce_scatter(struct plan *plan, const struct collective_call *call)
{
	struct page pass = take_pass(plan, call, pass_block_max(plan));
	struct fold fold = { .input = blocks_of(plan, call->input, 0, pass.length),
			     .result = call->output };

	plan->combine = combiner_for(call->type, call->reduction);
	if (pass.offset) {
		fold.input.base += pass.offset;
		fold.result += pass.offset;
	}
	fold.input.stride = call->length;
	if (prepare_fold(plan, &fold, NULL))
		fold_blocks(plan, &fold);
}

static void reduce_whole(struct plan *plan, const struct collective_call *call)
{
	struct subtree tree = subtree_under(plan, call->root);
	char *arrived = plan_scratch(plan, 2 * call->length), *sum;
	const char *so_far = call->input;

	if (!arrived)
		return;
	sum = tree.parent < 0 ? call->output : arrived + call->length;
	for (int child = 1; child < tree.size; child *= 2, so_far = sum) {
		plan_receive(plan, rank_at(plan, child), arrived, call->length);
		plan_wait(plan);
		plan_combine(plan, sum, so_far, arrived, call->length);
	}
	if (tree.parent < 0)
		plan_copy(plan, sum, so_far, call->length);
	else
		plan_send(plan, tree.parent, so_far, call->length);
}

void write_reduce(struct plan *plan, const struct collective_call *call)
{
	struct blocks result;

	plan->combine = combiner_for(call->type, call->reduction);
	if (call->length <= WHOLE_VECTOR_MAX) {
		reduce_whole(plan, call);
		return;
	}
	result = fold_pass(plan, call, plan->rank == call->root ? call->output : NULL);
	if (!plan->lacks_memory)
		gather_blocks(plan, &result, call->root);
}

/* Both partners put the lower rank's operand first, so that they get the very same bits. */
static void combine_with(struct plan *plan, const struct collective_call *call, int peer,
			 const char *so_far, char *arrived)
{
	bool is_lower = plan->rank < peer;

	plan_receive(plan, peer, arrived, call->length);
	plan_wait(plan);
	plan_combine(plan, call->output, is_lower ? so_far : arrived, is_lower ? arrived : so_far,
		     call->length);
}

/* Recursive doubling among a power of two of the ranks, each of which stands in for one more. */
static void allreduce_whole(struct plan *plan, const struct collective_call *call)
{
	int core = floor_power_of_two(plan->size), twin = plan->rank ^ core;
	char *arrived = plan_scratch(plan, call->length);
	const char *so_far = call->input;

	if (plan->rank >= core) {
		plan_send(plan, twin, so_far, call->length);
		plan_wait(plan);
		plan_receive(plan, twin, call->output, call->length);
		return;
	}
	if (twin < plan->size) {
		combine_with(plan, call, twin, so_far, arrived);
		so_far = call->output;
	}
	for (int bit = 1; bit < core; bit *= 2, so_far = call->output) {
		plan_send(plan, plan->rank ^ bit, so_far, call->length);
		combine_with(plan, call, plan->rank ^ bit, so_far, arrived);
	}
	plan_copy(plan, call->output, so_far, call->length);
	if (twin < plan->size)
		plan_send(plan, twin, call->output, call->length);
}

void write_allreduce(struct plan *plan, const struct collective_call *call)
{
	struct blocks result;

	plan->combine = combiner_for(call->type, call->reduction);
	if (call->length <= WHOLE_VECTOR_MAX) {
		allreduce_whole(plan, call);
		return;
	}
	result = fold_pass(plan, call, call->output);
	if (!plan->lacks_memory)
		spread_blocks(plan, &result, -1);
}
