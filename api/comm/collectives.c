/* Checks a collective's arguments, and posts it. */
#include "api/comm/algorithms/algorithms.h"
#include "api/comm/combine.h"
#include "api/core/transfer.h"
#include "engine/protocol/query.h"

#include <stdlib.h>

#define DIGEST_FACTOR UINT64_C(0x9e3779b97f4a7c15)

/* These numbers are on the wire, in signatures. */
enum kind {
	BARRIER,
	BROADCAST,
	GATHER,
	SCATTER,
	ALLGATHER,
	ALLGATHERV,
	ALLTOALL,
	ALLTOALLV,
	REDUCE,
	REDUCE_SCATTER,
	ALLREDUCE,
};

static const struct algorithm algorithms[] = {
	[BARRIER] = { "a barrier", write_barrier },
	[BROADCAST] = { "a broadcast", write_broadcast },
	[GATHER] = { "a gather", write_gather },
	[SCATTER] = { "a scatter", write_scatter },
	[ALLGATHER] = { "an all-gather", write_allgather },
	[ALLGATHERV] = { "an all-gatherv", write_allgather },
	[ALLTOALL] = { "an all-to-all", write_alltoall },
	[ALLTOALLV] = { "an all-to-allv", write_alltoall },
	[REDUCE] = { "a reduce", write_reduce },
	[REDUCE_SCATTER] = { "a reduce-scatter", write_reduce_scatter },
	[ALLREDUCE] = { "an all-reduce", write_allreduce },
};

/* A call that is being checked. After the first mistake, further checks do nothing. */
struct draft {
	struct weft_comm *comm;
	struct membership member;
	enum kind kind;
	struct collective_call call;
	uint64_t largest; /* of its buffers */
	uint64_t digest;  /* of lengths that differ by rank, and that all must know */
	int rc;
};

/* The bytes from a buffer's first block to the end of its last. */
struct extent {
	uintptr_t start;
	uint64_t length;
};

static void begin(struct draft *draft, struct weft_comm *comm, enum kind kind, const void *input,
		  void *output, size_t length)
{
	/* Field by field: GCC clears the whole with `rep stos`, which is slow to start. */
	draft->comm = comm;
	draft->member = (struct membership){ 0 };
	draft->kind = kind;
	draft->call = (struct collective_call){
		.algorithm = &algorithms[kind], .input = input, .output = output, .length = length
	};
	draft->largest = draft->digest = 0;
	draft->rc = query_membership(to_handle(comm), &draft->member);
}

/* Returns whether that is this rank. */
static bool set_root(struct draft *draft, int root)
{
	if (draft->rc == 0 && (root < 0 || root >= draft->member.size))
		draft->rc = fail(-EINVAL, "the root cannot be rank %d in a communicator of %d",
				 root, draft->member.size);
	draft->call.root = root;
	return draft->rc == 0 && root == draft->member.rank;
}

/* The call's length is a count of elements until this. */
static void set_reduction(struct draft *draft, enum weft_type type, enum weft_reduction reduction)
{
	if (draft->rc < 0)
		return;
	if (!type_size(type))
		draft->rc = fail(-EINVAL, "%d is not an enum weft_type", (int)type);
	else if (reduction < WEFT_SUM || reduction > WEFT_MAX)
		draft->rc = fail(-EINVAL, "%d is not an enum weft_reduction", (int)reduction);
	else if (__builtin_mul_overflow(draft->call.length, type_size(type), &draft->call.length))
		draft->rc = fail(-EINVAL, "the count is impossibly large");
	draft->call.type = (uint8_t)type;
	draft->call.reduction = (uint8_t)reduction;
}

static struct extent check_span(struct draft *draft, const char *name, const void *base,
				uint64_t length)
{
	if (draft->rc == 0 && !span_is_valid(base, length))
		draft->rc = fail(-EINVAL, "the %s is NULL or impossibly long", name);
	draft->largest = max_u64(draft->largest, length);
	return (struct extent){ (uintptr_t)base, length };
}

static struct extent one_block(struct draft *draft, const char *name, const void *base)
{
	return check_span(draft, name, base, draft->call.length);
}

static struct extent all_blocks(struct draft *draft, const char *name, const void *base)
{
	uint64_t total;

	if (__builtin_mul_overflow(draft->call.length, draft->member.size, &total))
		total = UINT64_MAX;
	return check_span(draft, name, base, total);
}

static uintptr_t own_block(const struct draft *draft, struct extent all)
{
	return all.start + (uint64_t)draft->member.rank * draft->call.length;
}

static void check_apart(struct draft *draft, struct extent a, struct extent b, bool in_place)
{
	if (draft->rc == 0 && !in_place && a.length && b.length && a.start < b.start + b.length &&
	    b.start < a.start + a.length)
		draft->rc =
			fail(-EINVAL, "the input and output of %s overlap, and are not in place",
			     draft->call.algorithm->name);
}

/* For a buffer of one block that may be this rank's part of the other. */
static void check_part(struct draft *draft, struct extent part, struct extent all)
{
	check_apart(draft, part, all, part.start == own_block(draft, all));
}

static void check_twins(struct draft *draft, struct extent input, struct extent output)
{
	check_apart(draft, input, output, input.start == output.start);
}

static void make_layouts(struct draft *draft, size_t count)
{
	if (draft->rc < 0)
		return;
	draft->call.layout = calloc(count * (size_t)draft->member.size, sizeof(struct page));
	if (!draft->call.layout)
		draft->rc =
			fail(-ENOMEM, "no memory for the lengths of %d ranks", draft->member.size);
}

/* Fills the layout with that index. */
static struct extent copy_layout(struct draft *draft, size_t index, const char *name,
				 const void *base, const size_t *lengths, const size_t *offsets)
{
	uint64_t start = UINT64_MAX, end = 0, next = 0;

	if (draft->rc == 0 && !lengths)
		draft->rc = fail(-EINVAL, "the %s's lengths are NULL", name);
	for (int rank = 0; draft->rc == 0 && rank < draft->member.size; rank++) {
		struct page page = { offsets ? offsets[rank] : next, lengths[rank] };

		if (!page.length)
			continue;
		if (__builtin_add_overflow(page.offset, page.length, &next))
			next = UINT64_MAX;
		draft->call.layout[index * (size_t)draft->member.size + (size_t)rank] = page;
		start = min_u64(start, page.offset);
		end = max_u64(end, next);
	}
	check_span(draft, name, base, end);
	return end ? (struct extent){ (uintptr_t)base + start, end - start } : (struct extent){ 0 };
}

/*
 * Everything that ranks must agree on. The top bit stays clear, so no tag is the wildcard. A
 * release that changes an algorithm must change its `kind`, or keep the old one for older peers.
 */
static uint64_t signature(const struct draft *draft)
{
	const uint64_t prime_below_2_to_22 = 4194301;
	const struct collective_call *call = &draft->call;

	return (uint64_t)draft->kind << 50 | (uint64_t)call->type << 45 |
	       (uint64_t)call->reduction << 42 | (uint64_t)call->root << 22 |
	       (call->length + draft->digest) % prime_below_2_to_22;
}

static int submit(struct draft *draft, const struct weft_op_options *options,
		  struct weft_request **opaque)
{
	struct transfer_call call = { draft->comm, HANDLE_COMM, OP_COLLECTIVE, ANY_PEER,
				      .tag = signature(draft) };
	struct request *request = NULL;
	int rc = draft->rc < 0 ? draft->rc : transfer_prepare(&call, options, &request);

	if (rc == 0) {
		request->collective = draft->call;
		/* By this, posting tells whether to wake a progress thread that has a CPU. */
		request->buffer.length = draft->largest;
	}
	rc = transfer_submit(&call, request, rc, opaque);
	if (rc < 0)
		free(draft->call.layout);
	return rc;
}

int weft_ibarrier(struct weft_comm *comm, const struct weft_op_options *options,
		  struct weft_request **request)
{
	struct draft draft;

	begin(&draft, comm, BARRIER, NULL, NULL, 0);
	return submit(&draft, options, request);
}

int weft_ibroadcast(struct weft_comm *comm, void *buffer, size_t length, int root,
		    const struct weft_op_options *options, struct weft_request **request)
{
	struct draft draft;

	begin(&draft, comm, BROADCAST, NULL, buffer, length);
	set_root(&draft, root);
	one_block(&draft, "buffer", buffer);
	return submit(&draft, options, request);
}

int weft_igather(struct weft_comm *comm, const void *input, void *output, size_t length, int root,
		 const struct weft_op_options *options, struct weft_request **request)
{
	struct draft draft;
	struct extent own;

	begin(&draft, comm, GATHER, input, output, length);
	own = one_block(&draft, "input", input);
	if (set_root(&draft, root))
		check_part(&draft, own, all_blocks(&draft, "output", output));
	return submit(&draft, options, request);
}

int weft_iscatter(struct weft_comm *comm, const void *input, void *output, size_t length, int root,
		  const struct weft_op_options *options, struct weft_request **request)
{
	struct draft draft;
	struct extent own;

	begin(&draft, comm, SCATTER, input, output, length);
	own = one_block(&draft, "output", output);
	if (set_root(&draft, root))
		check_part(&draft, own, all_blocks(&draft, "input", input));
	return submit(&draft, options, request);
}

int weft_iallgather(struct weft_comm *comm, const void *input, void *output, size_t length,
		    const struct weft_op_options *options, struct weft_request **request)
{
	struct draft draft;
	struct extent own;

	begin(&draft, comm, ALLGATHER, input, output, length);
	own = one_block(&draft, "input", input);
	check_part(&draft, own, all_blocks(&draft, "output", output));
	return submit(&draft, options, request);
}

int weft_iallgatherv(struct weft_comm *comm, const void *input, void *output, const size_t *lengths,
		     const size_t *offsets, const struct weft_op_options *options,
		     struct weft_request **request)
{
	struct draft draft;
	struct extent all;

	begin(&draft, comm, ALLGATHERV, input, output, 0);
	make_layouts(&draft, 1);
	all = copy_layout(&draft, 0, "output", output, lengths, offsets);
	if (draft.rc == 0) {
		struct page own = draft.call.layout[draft.member.rank];

		for (int rank = 0; rank < draft.member.size; rank++)
			draft.digest = draft.digest * DIGEST_FACTOR + lengths[rank];
		check_apart(&draft, check_span(&draft, "input", input, own.length), all,
			    (uintptr_t)input == (uintptr_t)output + own.offset);
	}
	return submit(&draft, options, request);
}

int weft_ialltoall(struct weft_comm *comm, const void *input, void *output, size_t length,
		   const struct weft_op_options *options, struct weft_request **request)
{
	struct draft draft;
	struct extent sent;

	begin(&draft, comm, ALLTOALL, input, output, length);
	sent = all_blocks(&draft, "input", input);
	check_twins(&draft, sent, all_blocks(&draft, "output", output));
	return submit(&draft, options, request);
}

int weft_ialltoallv(struct weft_comm *comm, const void *input, const size_t *input_lengths,
		    const size_t *input_offsets, void *output, const size_t *output_lengths,
		    const size_t *output_offsets, const struct weft_op_options *options,
		    struct weft_request **request)
{
	struct extent sent, received;
	struct draft draft;

	begin(&draft, comm, ALLTOALLV, input, output, 0);
	make_layouts(&draft, 2);
	received = copy_layout(&draft, 0, "output", output, output_lengths, output_offsets);
	sent = copy_layout(&draft, 1, "input", input, input_lengths, input_offsets);
	if (draft.rc == 0) {
		const struct page *layout = draft.call.layout;
		int size = draft.member.size, rank = draft.member.rank;

		if (layout[rank].length != layout[size + rank].length)
			draft.rc = fail(-EINVAL, "rank %d sends itself %zu bytes, and expects %zu",
					rank, input_lengths[rank], output_lengths[rank]);
		check_apart(&draft, sent, received,
			    input == output &&
				    !memcmp(layout, layout + size, (size_t)size * sizeof(*layout)));
	}
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the request has taken over the layout */
	return submit(&draft, options, request);
}

int weft_ireduce(struct weft_comm *comm, const void *input, void *output, size_t count,
		 enum weft_type type, enum weft_reduction reduction, int root,
		 const struct weft_op_options *options, struct weft_request **request)
{
	struct draft draft;
	struct extent own;

	begin(&draft, comm, REDUCE, input, output, count);
	set_reduction(&draft, type, reduction);
	own = one_block(&draft, "input", input);
	if (set_root(&draft, root))
		check_twins(&draft, own, one_block(&draft, "output", output));
	return submit(&draft, options, request);
}

int weft_ireduce_scatter(struct weft_comm *comm, const void *input, void *output, size_t count,
			 enum weft_type type, enum weft_reduction reduction,
			 const struct weft_op_options *options, struct weft_request **request)
{
	struct extent all, own;
	struct draft draft;

	begin(&draft, comm, REDUCE_SCATTER, input, output, count);
	set_reduction(&draft, type, reduction);
	all = all_blocks(&draft, "input", input);
	own = one_block(&draft, "output", output);
	if (own.start != all.start)
		check_part(&draft, own, all);
	return submit(&draft, options, request);
}

int weft_iallreduce(struct weft_comm *comm, const void *input, void *output, size_t count,
		    enum weft_type type, enum weft_reduction reduction,
		    const struct weft_op_options *options, struct weft_request **request)
{
	struct draft draft;
	struct extent own;

	begin(&draft, comm, ALLREDUCE, input, output, count);
	set_reduction(&draft, type, reduction);
	own = one_block(&draft, "input", input);
	check_twins(&draft, own, one_block(&draft, "output", output));
	return submit(&draft, options, request);
}
