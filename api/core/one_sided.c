#include "api/core/one_sided.h"

#include <inttypes.h>

struct place {
	const struct weft_key *key;
	const struct weft_page *pages;
	size_t page_count;
};

int pages_check(const struct weft_page *pages, size_t count)
{
	if (count > WEFT_SEGMENTS_MAX)
		return fail(-EINVAL, "%zu pages are more than the limit of %d", count,
			    WEFT_SEGMENTS_MAX);
	return count && !pages ? refuse_null("pages") : 0;
}

static int set_place(struct access *access, const struct place *place)
{
	int rc = place->key ? pages_check(place->pages, place->page_count) : refuse_null("key");

	if (rc < 0)
		return rc;
	/* A bad key fails the request, as one that only the target can fault does. */
	access->posted.key_is_whole = key_decode(&access->posted.key, place->key->bytes);
	return pages_set(&access->pages, (const struct page *)place->pages, place->page_count);
}

static int check_lengths(const struct request *request)
{
	if (request->access->pages.length == request->buffer.length)
		return 0;
	return fail(-EINVAL, "the segments hold %" PRIu64 " bytes, and the pages %" PRIu64,
		    request->buffer.length, request->access->pages.length);
}

static struct transfer_call call_to(struct remote remote, enum operation operation,
				    const void *base, size_t length)
{
	return (struct transfer_call){ remote.target, remote.kind, operation, remote.peer, 0,
				       base,	      length,	   false };
}

static int prepare(const struct transfer_call *call, const struct place *place,
		   const struct weft_op_options *options, struct request **request)
{
	int rc = transfer_prepare(call, options, request);

	if (rc == 0)
		rc = set_place((*request)->access, place);
	return rc < 0 ? rc : check_lengths(*request);
}

static int move(const struct transfer_call *call, const struct place *place,
		const struct weft_op_options *options, struct weft_request **opaque)
{
	struct request *request;
	int rc = prepare(call, place, options, &request);

	return transfer_submit(call, request, rc, opaque);
}

int remote_prepare_move(enum operation operation, int peer, const void *buffer, size_t length,
			const struct weft_key *key, uint64_t offset, struct request **request)
{
	struct transfer_call call =
		call_to((struct remote){ .peer = peer }, operation, buffer, length);

	return prepare(&call, &(struct place){ key, &(struct weft_page){ offset, length }, 1 },
		       NULL, request);
}

int remote_move(struct remote remote, enum operation operation, const void *buffer, size_t length,
		const struct weft_key *key, uint64_t offset, const struct weft_op_options *options,
		struct weft_request **request)
{
	struct transfer_call call = call_to(remote, operation, buffer, length);

	return move(&call, &(struct place){ key, &(struct weft_page){ offset, length }, 1 },
		    options, request);
}

int remote_move_list(struct remote remote, enum operation operation, const struct iovec *segments,
		     size_t segment_count, const struct weft_key *key,
		     const struct weft_page *pages, size_t page_count,
		     const struct weft_op_options *options, struct weft_request **request)
{
	struct transfer_call call = call_to(remote, operation, segments, segment_count);

	call.is_list = true;
	return move(&call, &(struct place){ key, pages, page_count }, options, request);
}

int remote_atomic(struct remote remote, struct atomic_call call,
		  const struct weft_op_options *options, struct weft_request **request)
{
	struct transfer_call transfer = call_to(remote, call.operation, call.previous,
						call.previous ? sizeof(uint64_t) : 0);
	struct weft_page word = { call.offset, sizeof(uint64_t) };
	struct request *prepared;
	int rc = transfer_prepare(&transfer, options, &prepared);

	if (rc == 0) {
		prepared->access->posted.operand = call.operand;
		prepared->access->posted.expected = call.expected;
		rc = set_place(prepared->access, &(struct place){ call.key, &word, 1 });
	}
	return transfer_submit(&transfer, prepared, rc, request);
}

int remote_flush(struct remote remote, const struct weft_op_options *options,
		 struct weft_request **request)
{
	struct transfer_call call = call_to(remote, OP_FLUSH, NULL, 0);

	return transfer_post_any(&call, options, request);
}

int remote_move_and_wait(struct remote remote, enum operation operation, const void *buffer,
			 size_t length, const struct weft_key *key, uint64_t offset)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = remote_move(remote, operation, buffer, length, key, offset, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int remote_atomic_and_wait(struct remote remote, struct atomic_call call)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = remote_atomic(remote, call, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int remote_flush_and_wait(struct remote remote)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = remote_flush(remote, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}
