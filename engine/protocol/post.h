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

/* What a thread that is about to leave a borrowed lane owes it after a post. */
static ALWAYS_INLINE void post_leave(struct caller *self, struct lane *lane, bool unattended)
{
	if (unlikely(lane->holding_back))
		self->unflushed = lane;
	lease_leave(self);
	if (unlikely(unattended))
		lane_summon(lane);
}

/* Whether the thread that posts this request may well not come back to drive it. */
static ALWAYS_INLINE bool post_is_unattended(struct lane *lane, const struct request *request)
{
	return request->continuation ||
	       (request->buffer.length >= POST_HURRY_BYTES &&
		atomic_load_explicit(&lane->own_cpu, memory_order_relaxed));
}

/* post() for a send or receive, with the case of a thread that holds the lane already inlined. */
static ALWAYS_INLINE int post_transfer(struct caller *self, uint64_t handle, enum handle_kind kind,
				       struct request *request, bool sending, void *handle_out)
{
	struct handle_slot *slot = handle_find(handle, kind);
	struct lane *lane = slot ? atomic_load_explicit(&slot->lane, memory_order_acquire) : NULL;
	struct lane *inside = caller_lane(self);
	struct endpoint *endpoint;
	bool unattended;

	if (unlikely(!lane || (inside ? inside != lane : !lease_enter(self, lane))))
		return post(self, handle, kind, request, handle_out);
	endpoint = handle_peek(slot, handle);
	if (unlikely(
		    !endpoint || (uint32_t)request->peer >= (uint32_t)endpoint->size ||
		    !inbox_is_empty(&lane->inbox) ||
		    (!inside && atomic_load_explicit(&lane->service_due, memory_order_relaxed)) ||
		    (sending && atomic_load_explicit(&endpoint->peers[request->peer].sends_pending,
						     memory_order_relaxed) >= PENDING_SENDS_MAX))) {
		if (!inside)
			lease_leave(self);
		return post(self, handle, kind, request, handle_out);
	}

	/* The handle is live and this thread holds the lane, so closing has not begun. */
	unattended = post_is_unattended(lane, request);
	request->endpoint = endpoint;
	if (handle_out)
		handle_store(handle_out, request_handle(request));
	request_publish(request, lane);
	if (sending)
		send_start(request);
	else
		receive_start(request);
	if (likely(!inside))
		post_leave(self, lane, unattended);
	return 0;
}

/* Returns as weft_cancel() does. */
int post_cancel(struct caller *self, uint64_t handle);

#endif
