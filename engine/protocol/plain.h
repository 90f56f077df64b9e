/*
 * The commonest posts, inlined: one span of host memory, in context 0, to be tested or waited for,
 * by a thread that owns the lane, or into its inbox. Whatever is rarer is left to a call that ends
 * the post, so that these save and spill fewer registers.
 */
#ifndef ENGINE_PROTOCOL_PLAIN_H
#define ENGINE_PROTOCOL_PLAIN_H

#include "engine/protocol/post.h"

static ALWAYS_INLINE struct destination *plain_destination(struct caller *self,
							   enum operation operation)
{
	return &self->last[operation == OP_RECEIVE];
}

static ALWAYS_INLINE bool plain_is_aimed(const struct destination *last, uint64_t target,
					 enum handle_kind kind, int peer)
{
	return last->handle == target && last->kind == kind && last->peer == peer;
}

/* Sets `last`. Returns false unless the thread owns the lane, and the connection exists. */
bool plain_aim(struct caller *self, uint64_t target, enum handle_kind kind, int peer,
	       struct destination *last);

/* Back to `inside`, which is NULL or the lane itself. Pairs with the acquire in lease_take(). */
static ALWAYS_INLINE void plain_leave(struct caller *self, struct lane *inside)
{
	atomic_store_explicit(&self->inside, inside, memory_order_release);
}

/*
 * Enters the destination's lane, if a post may go straight in. `inside` is the thread's present
 * lane. plain_receive() or plain_send() follows, and leaves.
 */
static ALWAYS_INLINE bool plain_enter(struct caller *self, struct lane *inside,
				      const struct destination *last, enum operation operation)
{
	struct lane *lane = last->lane;

	if (unlikely(!self->free_requests || (inside && inside != lane)))
		return false;
	/* While the handle is live and this thread holds the lane, closing has not begun. */
	if (likely(lease_try(self, lane) && handle_is_live(last->slot, last->handle) &&
		   inbox_is_empty(&lane->inbox) &&
		   !atomic_load_explicit(&lane->service_due, memory_order_relaxed) &&
		   (operation == OP_RECEIVE || last->conn->pending_sends < PENDING_SENDS_MAX)))
		return true;
	plain_leave(self, inside);
	return false;
}

/* Starts a request that is published and filled, leaves the lane, and returns 0. */
int plain_start(struct caller *self, struct lane *inside, struct request *request);

/* The thread has a free request. */
static ALWAYS_INLINE struct request *plain_new(struct caller *self, enum operation operation,
					       int peer, uint64_t tag, const void *base,
					       uint64_t length)
{
	struct request *request = request_pop(self);

	request->peer = peer;
	request->tag = tag;
	request->operation = (uint8_t)operation;
	request->buffer.base = (char *)base;
	request->buffer.length = length;
	return request;
}

static ALWAYS_INLINE struct request *plain_fill(struct caller *self, struct conn *conn,
						enum operation operation, uint64_t tag,
						const void *base, uint64_t length, void *handle_out)
{
	struct endpoint *endpoint = conn->endpoint;
	struct lane *lane = conn->lane;
	struct request *request = plain_new(self, operation, conn->peer, tag, base, length);

	request->endpoint = endpoint;
	request->stage = STAGE_POSTED;
	request->started_at = lane->clock;
	handle_store(handle_out, request_publish_as(request, lane, 0));
	return request;
}

static ALWAYS_INLINE int plain_receive(struct caller *self, struct lane *inside, struct conn *conn,
				       uint64_t tag, const void *base, uint64_t length,
				       void *handle_out)
{
	struct matcher *matcher = &conn->endpoint->matcher;
	struct envelope wanted = { 0, conn->peer, tag };
	struct request *request = plain_fill(self, conn, OP_RECEIVE, tag, base, length, handle_out);

	if (unlikely(length >= POST_HURRY_BYTES || tag == ANY_TAG || conn->discarding ||
		     !list_is_empty(&matcher->arrivals) ||
		     !matcher_post_exact(matcher, &request->posted, wanted)))
		return plain_start(self, inside, request);
	plain_leave(self, inside);
	return 0;
}

static ALWAYS_INLINE int plain_send(struct caller *self, struct lane *inside, struct conn *conn,
				    enum operation operation, uint64_t tag, const void *base,
				    uint64_t length, void *handle_out)
{
	struct request *request;

	if (unlikely(operation != OP_SEND || !send_at_once(conn, 0, tag, base, length)))
		return plain_start(
			self, inside,
			plain_fill(self, conn, operation, tag, base, length, handle_out));
	request = request_pop(self);
	request->error = 0;
	request->peer = conn->peer;
	request->tag = tag;
	request->length = request->message_length = length;
	handle_store(handle_out, request_publish_as(request, conn->lane, REQUEST_DONE));
	if (unlikely(conn->lane->holding_back) && !inside)
		self->unflushed = conn->lane;
	plain_leave(self, inside);
	return 0;
}

/* The target's lane, if the inbox is this thread's only way in, and it has a free request. */
static ALWAYS_INLINE struct lane *plain_unlent_lane(struct caller *self, uint64_t target,
						    enum handle_kind kind)
{
	struct lane *lane = handle_lane(target, kind);

	if (!lane || !self->free_requests || caller_lane(self) || lease_is_held(self, lane))
		return NULL;
	return atomic_load_explicit(&lane->lendable, memory_order_relaxed) ? NULL : lane;
}

/* Returns as post() does, and stores 0 for a handle on failure. */
static ALWAYS_INLINE int plain_hand_in(struct caller *self, struct lane *lane, uint64_t target,
				       enum handle_kind kind, struct request *request,
				       void *handle_out)
{
	bool is_large = post_is_large(lane, request->buffer.length);
	int rc;

	request->stage = STAGE_NEW;
	rc = post_to_inbox(target, kind, lane, request, handle_out, is_large);
	if (unlikely(rc < 0)) {
		request_free(self, request);
		handle_store(handle_out, 0);
	}
	return rc;
}

#endif
