#include "api/comm/algorithms/blocks.h"

enum {
	/* Up to here, forwarding a block log2(N) / 2 times costs less than a message of its own. */
	FORWARDED_BLOCK_MAX = 1 << 10,
	DIRECT_RANKS_MAX = 4,
	/* A block is sent in pieces, so a rank that works in place needs room for only one. */
	PIECE_MAX = 4 << 20,
};

static void forward_round(struct plan *plan, char *slots, char *arrived, uint64_t length, int bit)
{
	uint64_t moved = 0;

	plan_message(plan, STEP_SEND, rank_at(plan, bit));
	for (int slot = bit; slot < plan->size; slot = (slot + 1) | bit, moved += length)
		plan_span(plan, slots + (uint64_t)slot * length, length);
	plan_receive(plan, rank_at(plan, -bit), arrived, moved);
	plan_wait(plan);
	for (int slot = bit; slot < plan->size; slot = (slot + 1) | bit, arrived += length)
		plan_copy(plan, slots + (uint64_t)slot * length, arrived, length);
}

/* Bruck: the block in slot i has i ranks to go, and makes a hop for each bit of i. */
static void forward(struct plan *plan, const struct collective_call *call)
{
	uint64_t length = call->length, size = (uint64_t)plan->size;
	char *slots = plan_scratch(plan, (size + size / 2) * length);

	if (!slots)
		return;
	for (int slot = 0; slot < plan->size; slot++)
		plan_copy(plan, slots + (uint64_t)slot * length,
			  call->input + (uint64_t)rank_at(plan, slot) * length, length);
	for (int bit = 1; bit < plan->size; bit *= 2)
		forward_round(plan, slots, slots + size * length, length, bit);
	for (int slot = 0; slot < plan->size; slot++)
		plan_copy(plan, call->output + (uint64_t)rank_at(plan, -slot) * length,
			  slots + (uint64_t)slot * length, length);
}

static struct iovec piece_of(struct iovec block, uint64_t offset)
{
	if (offset >= block.iov_len)
		return (struct iovec){ 0 };
	return (struct iovec){ (char *)block.iov_base + offset,
			       min_u64(block.iov_len - offset, PIECE_MAX) };
}

/* `aside` is room for a piece, if the two blocks are one. */
static void exchange(struct plan *plan, int peer, struct iovec sent, struct iovec received,
		     char *aside)
{
	for (uint64_t at = 0; at < max_u64(sent.iov_len, received.iov_len); at += PIECE_MAX) {
		struct iovec out = piece_of(sent, at), in = piece_of(received, at);

		if (aside)
			plan_copy(plan, aside, out.iov_base, out.iov_len);
		if (out.iov_len)
			plan_send(plan, peer, aside ? aside : out.iov_base, out.iov_len);
		if (in.iov_len)
			plan_receive(plan, peer, in.iov_base, in.iov_len);
		if (aside)
			plan_wait(plan);
	}
}

static uint64_t longest_in_place(const struct plan *plan, const struct blocks *input,
				 const struct blocks *output)
{
	uint64_t longest = 0;

	for (int rank = 0; input->base == output->base && rank < plan->size; rank++) {
		struct iovec sent = block_of(plan, input, rank);

		if (sent.iov_base == block_of(plan, output, rank).iov_base)
			longest = max_u64(longest, sent.iov_len);
	}
	return longest;
}

/* In round i, the two ranks that add up to i meet. So all ranks agree on the order of meetings. */
static void exchange_directly(struct plan *plan, const struct collective_call *call)
{
	struct blocks input = blocks_of(plan, call->input, 0, call->length);
	struct blocks output = blocks_of(plan, call->output, 0, call->length);
	char *aside = NULL;
	uint64_t longest;

	if (call->layout) {
		output.layout = call->layout;
		input.layout = call->layout + plan->size;
	}
	longest = longest_in_place(plan, &input, &output);
	if (longest && plan->size > 1)
		aside = plan_scratch(plan, min_u64(longest, PIECE_MAX));
	for (int round = 0; round < plan->size && !plan->lacks_memory; round++) {
		int peer = (round + plan->size - plan->rank) % plan->size;
		struct iovec sent = block_of(plan, &input, peer);
		struct iovec received = block_of(plan, &output, peer);

		if (peer == plan->rank)
			plan_copy(plan, received.iov_base, sent.iov_base, sent.iov_len);
		else
			exchange(plan, peer, sent, received, aside);
	}
}

void write_alltoall(struct plan *plan, const struct collective_call *call)
{
	if (call->layout || call->length > FORWARDED_BLOCK_MAX || plan->size <= DIRECT_RANKS_MAX)
		exchange_directly(plan, call);
	else if (call->length)
		forward(plan, call);
}
