/* How operations reach an endpoint's lane: straight in if the caller may drive it, else the inbox.
 */
#ifndef ENGINE_PROTOCOL_POST_H
#define ENGINE_PROTOCOL_POST_H

#include "engine/progress/lease.h"
#include "engine/protocol/receive.h"
#include "engine/protocol/send.h"

/* A transfer of this size is worth waking a progress thread that has a CPU of its own. */
enum {
	POST_HURRY_BYTES = 256 << 10
};

/*
 * Posts a filled request on the endpoint or claimed message that `handle` names. Its own handle is
 * stored at `handle_out` (optional) before it can complete. On failure the request is freed.
 */
int post(struct caller *self, uint64_t handle, enum handle_kind kind, struct request *request,
	 void *handle_out);

/*
 * The same for a communicator, from work or a continuation on its lane, and ahead of whatever is in
 * the inbox. The caller has checked the rank, and posts one request at a time, so it is never told
 * to retry. On failure the request is still the caller's.
 */
int post_from_lane(struct lane *lane, uint64_t comm, struct request *request);

/* What a thread that is about to leave a borrowed lane owes it after a post. */
static ALWAYS_INLINE void post_leave(struct caller *self, struct lane *lane, bool unattended)
{
	if (unlikely(lane->holding_back))
		self->unflushed = lane;
	lease_leave(self);
	if (unlikely(unattended))
		lane_summon(lane);
}

static ALWAYS_INLINE bool post_is_large(struct lane *lane, uint64_t length)
{
	return unlikely(length >= POST_HURRY_BYTES) &&
	       atomic_load_explicit(&lane->own_cpu, memory_order_relaxed);
}

/* Returns false unless the thread owns the lane, and the connection exists. */
bool post_find_destination(struct caller *self, uint64_t handle, int peer,
			   struct destination *found);

/* Returns the request's handle, or 0 if the send has to be refused. */
static ALWAYS_INLINE uint64_t post_plain_on(struct caller *self, struct lane *lane,
					    struct conn *conn, enum operation operation,
					    uint64_t tag, const void *base, uint64_t length)
{
	bool sent = operation == OP_SEND && send_at_once(conn, 0, tag, base, length);
	struct envelope envelope = { 0, conn->peer, tag };
	struct request *request;
	uint64_t handle;

	if (!sent && operation != OP_RECEIVE && unlikely(conn->pending_sends >= PENDING_SENDS_MAX))
		return 0;
	request = request_pop(self);
	request->peer = envelope.peer;
	request->tag = tag;
	if (likely(sent)) {
		request->error = 0;
		request->length = request->message_length = length;
		return request_publish_as(request, lane, REQUEST_DONE);
	}

	request->operation = (uint8_t)operation;
	request->endpoint = conn->endpoint;
	request->buffer.base = (char *)base;
	request->buffer.length = length;
	if (operation == OP_RECEIVE && likely(receive_has_nothing_to_check(conn))) {
		request->started_at = lane->clock;
		receive_post(conn->endpoint, request, envelope);
		return request_publish_as(request, lane, 0);
	}
	handle = request_publish_as(request, lane, 0);
	if (operation == OP_RECEIVE)
		receive_start(request);
	else
		send_start(request);
	return handle;
}

/*
 * The commonest post, inlined: one span of host memory, in context 0, to be tested or waited for,
 * by a thread that owns the lane and has a free request. Returns its handle, or 0 to leave it to
 * post().
 */
static ALWAYS_INLINE uint64_t post_plain(struct caller *self, uint64_t target,
					 enum handle_kind kind, enum operation operation, int peer,
					 uint64_t tag, const void *base, uint64_t length)
{
	struct destination *last = &self->last[operation == OP_RECEIVE];
	struct lane *inside = caller_lane(self), *lane;
	uint64_t handle = 0;

	if (unlikely(handle_kind(target) != kind))
		return 0;
	if (unlikely(last->handle != target || last->peer != peer) &&
	    !post_find_destination(self, target, peer, last))
		return 0;
	lane = last->lane;
	if (unlikely(inside ? inside != lane : !lease_enter(self, lane)))
		return 0;
	/* While the handle is live and this thread holds the lane, closing has not begun. */
	if (likely(handle_is_live(last->slot, target) && inbox_is_empty(&lane->inbox) &&
		   (inside || !atomic_load_explicit(&lane->service_due, memory_order_relaxed))))
		handle = post_plain_on(self, lane, last->conn, operation, tag, base, length);
	if (likely(!inside))
		post_leave(self, lane, post_is_large(lane, length));
	return handle;
}

/* Ends a request that its lane has started, with -ECANCELED. The caller holds the lane. */
void post_cancel_pending(struct request *request);
/* Returns as weft_cancel() does. */
int post_cancel(struct caller *self, uint64_t handle);

#endif
