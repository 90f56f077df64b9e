#include "api/core/one_sided.h"

#include "engine/protocol/query.h"

enum {
	FLUSHES_AT_ONCE = 256
};

static struct remote rank_of(struct weft_comm *comm, int rank)
{
	return (struct remote){ comm, HANDLE_COMM, rank };
}

int weft_iput(struct weft_comm *comm, const void *buffer, size_t length, int target,
	      const struct weft_key *key, uint64_t offset, const struct weft_op_options *options,
	      struct weft_request **request)
{
	return remote_move(rank_of(comm, target), OP_PUT, buffer, length, key, offset, options,
			   request);
}

int weft_iputv(struct weft_comm *comm, const struct iovec *segments, size_t segment_count,
	       int target, const struct weft_key *key, const struct weft_page *pages,
	       size_t page_count, const struct weft_op_options *options,
	       struct weft_request **request)
{
	return remote_move_list(rank_of(comm, target), OP_PUT, segments, segment_count, key, pages,
				page_count, options, request);
}

int weft_put(struct weft_comm *comm, const void *buffer, size_t length, int target,
	     const struct weft_key *key, uint64_t offset)
{
	return remote_move_and_wait(rank_of(comm, target), OP_PUT, buffer, length, key, offset);
}

int weft_iget(struct weft_comm *comm, void *buffer, size_t length, int target,
	      const struct weft_key *key, uint64_t offset, const struct weft_op_options *options,
	      struct weft_request **request)
{
	return remote_move(rank_of(comm, target), OP_GET, buffer, length, key, offset, options,
			   request);
}

int weft_igetv(struct weft_comm *comm, const struct iovec *segments, size_t segment_count,
	       int target, const struct weft_key *key, const struct weft_page *pages,
	       size_t page_count, const struct weft_op_options *options,
	       struct weft_request **request)
{
	return remote_move_list(rank_of(comm, target), OP_GET, segments, segment_count, key, pages,
				page_count, options, request);
}

int weft_get(struct weft_comm *comm, void *buffer, size_t length, int target,
	     const struct weft_key *key, uint64_t offset)
{
	return remote_move_and_wait(rank_of(comm, target), OP_GET, buffer, length, key, offset);
}

int weft_ifetch_add(struct weft_comm *comm, int target, const struct weft_key *key, uint64_t offset,
		    uint64_t addend, uint64_t *previous, const struct weft_op_options *options,
		    struct weft_request **request)
{
	return remote_atomic(rank_of(comm, target), fetch_add(key, offset, addend, previous),
			     options, request);
}

int weft_fetch_add(struct weft_comm *comm, int target, const struct weft_key *key, uint64_t offset,
		   uint64_t addend, uint64_t *previous)
{
	return remote_atomic_and_wait(rank_of(comm, target),
				      fetch_add(key, offset, addend, previous));
}

int weft_icompare_swap(struct weft_comm *comm, int target, const struct weft_key *key,
		       uint64_t offset, uint64_t expected, uint64_t desired, uint64_t *previous,
		       const struct weft_op_options *options, struct weft_request **request)
{
	return remote_atomic(rank_of(comm, target),
			     compare_swap(key, offset, expected, desired, previous), options,
			     request);
}

int weft_compare_swap(struct weft_comm *comm, int target, const struct weft_key *key,
		      uint64_t offset, uint64_t expected, uint64_t desired, uint64_t *previous)
{
	return remote_atomic_and_wait(rank_of(comm, target),
				      compare_swap(key, offset, expected, desired, previous));
}

int weft_iflush(struct weft_comm *comm, int target, const struct weft_op_options *options,
		struct weft_request **request)
{
	return remote_flush(rank_of(comm, target), options, request);
}

int weft_flush(struct weft_comm *comm, int target)
{
	return remote_flush_and_wait(rank_of(comm, target));
}

/* Sets `*error` and its text to the first failure, unless it is set. */
static void flush_some(struct weft_comm *comm, const int *ranks, int count, int *error,
		       char text[LOG_LINE_MAX])
{
	struct weft_request *flushes[FLUSHES_AT_ONCE];

	for (int i = 0; i < 2 * count; i++) {
		int rc = i < count ? weft_iflush(comm, ranks[i], NULL, &flushes[i])
				   : weft_wait(&flushes[i - count], WEFT_FOREVER, NULL);

		if (rc < 0 && !*error) {
			*error = rc;
			failure_save(text);
		}
	}
}

int weft_flush_all(struct weft_comm *comm)
{
	int ranks[FLUSHES_AT_ONCE], error = 0, count = transfer_may_block();
	struct caller *self = caller_self();
	char text[LOG_LINE_MAX];

	if (!self || count < 0)
		return self ? count : -ENOMEM;
	for (int first = 0;; first = ranks[count - 1] + 1) {
		count = query_targets(self, to_handle(comm), first, ranks, FLUSHES_AT_ONCE);
		if (count < 0)
			return count;
		flush_some(comm, ranks, count, &error, text);
		if (count < FLUSHES_AT_ONCE)
			return error ? fail(error, "%s", text) : 0;
	}
}

int weft_comm_grant(struct weft_comm *comm, int rank, struct weft_region *region,
		    const struct weft_page *pages, size_t page_count, unsigned int rights,
		    struct weft_grant **grant)
{
	return remote_grant(rank_of(comm, rank), region, pages, page_count, rights, grant);
}
