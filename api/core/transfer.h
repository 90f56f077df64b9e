/* Sends, receives and probes, which differ between the interfaces only in how they name the peer.
 */
#ifndef API_CORE_TRANSFER_H
#define API_CORE_TRANSFER_H

#include "api/core/arguments.h"
#include "engine/progress/wait.h"
#include "engine/protocol/plain.h"

struct transfer_call {
	const void *target; /* a connection, communicator or claimed message */
	enum handle_kind kind;
	enum operation operation;
	int peer;
	uint64_t tag;
	const void *base; /* the buffer, or its segments if `is_list` */
	size_t length;	  /* in bytes, or segments */
	bool is_list;
};

int transfer_post_any(const struct transfer_call *call, const struct weft_op_options *options,
		      struct weft_request **opaque);

/*
 * The same in two steps, for a caller that fills in more between them. The second follows the first
 * whatever its result: given a negative `rc`, it frees the request and returns that.
 */
int transfer_prepare(const struct transfer_call *call, const struct weft_op_options *options,
		     struct request **prepared);
int transfer_submit(const struct transfer_call *call, struct request *request, int rc,
		    struct weft_request **opaque);

/* For a call that is not plain, or does not go straight in where the thread's last one did. */
int transfer_post_afresh(const struct transfer_call *call, const struct weft_op_options *options,
			 struct weft_request **opaque);

static ALWAYS_INLINE bool transfer_is_plain(struct transfer_call call,
					    const struct weft_op_options *options,
					    struct weft_request **opaque)
{
	return !options && opaque && this_caller &&
	       likely(span_is_surely_valid(call.base, call.length) || !call.length) &&
	       (call.operation == OP_RECEIVE || call.tag != ANY_TAG);
}

/* After plain_enter(). */
static ALWAYS_INLINE int transfer_post_plain(struct caller *self, struct lane *inside,
					     struct conn *conn, struct transfer_call call,
					     struct weft_request **opaque)
{
	if (call.operation == OP_RECEIVE)
		return plain_receive(self, inside, conn, call.tag, call.base, call.length, opaque);
	return plain_send(self, inside, conn, call.operation, call.tag, call.base, call.length,
			  opaque);
}

/* For OP_SEND, OP_SEND_SYNC and OP_RECEIVE. */
static ALWAYS_INLINE int transfer_post(struct transfer_call call,
				       const struct weft_op_options *options,
				       struct weft_request **opaque)
{
	struct transfer_call copy;

	if (likely(transfer_is_plain(call, options, opaque))) {
		struct caller *self = this_caller;
		struct destination *last = plain_destination(self, call.operation);
		struct lane *inside = caller_lane(self);

		if (likely(plain_is_aimed(last, to_handle(call.target), call.kind, call.peer) &&
			   plain_enter(self, inside, last, call.operation)))
			return transfer_post_plain(self, inside, last->conn, call, opaque);
	}
	copy = call; /* keeps the original in registers */
	return transfer_post_afresh(&copy, options, opaque);
}

static inline int transfer_post_list(struct transfer_call call,
				     const struct weft_op_options *options,
				     struct weft_request **request)
{
	call.is_list = true;
	return transfer_post_any(&call, options, request);
}

static ALWAYS_INLINE int transfer_may_block(void)
{
	return this_caller && unlikely(caller_lane(this_caller)) ? wait_is_allowed(this_caller) : 0;
}

static ALWAYS_INLINE int transfer_wait_if_posted(int rc, struct weft_request **request,
						 struct weft_status *status)
{
	return rc < 0 ? rc : weft_wait(request, WEFT_FOREVER, status);
}

static ALWAYS_INLINE int transfer_and_wait(struct transfer_call call, struct weft_status *status)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (likely(rc == 0))
		rc = transfer_post(call, NULL, &request);
	return transfer_wait_if_posted(rc, &request, status);
}

/* Only looks if `message` is NULL. */
int transfer_probe(const void *target, enum handle_kind kind, int peer, uint64_t tag,
		   struct weft_message **message, struct weft_status *status);

/* Posts an OP_CLAIM, and waits for it. */
int transfer_claim(const struct transfer_call *call, struct weft_message **message,
		   struct weft_status *status);

/* Once `timeout_ms` has passed, cancels it and returns -ETIMEDOUT, unless it had just finished. */
int transfer_wait_or_cancel(struct weft_request *request, int timeout_ms);

int peer_describe(const void *target, enum handle_kind kind, int peer, struct weft_peer_info *info);
int peers_close(const void *target, enum handle_kind kind, enum weft_close_mode mode);

#endif
