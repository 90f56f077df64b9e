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

/* The part of post() for a lane that another thread drives. It does not free the request. */
int post_to_inbox(uint64_t handle, enum handle_kind kind, struct lane *lane,
		  struct request *request, void *handle_out, bool unattended);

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

/* Ends a request that its lane has started, with -ECANCELED. The caller holds the lane. */
void post_cancel_pending(struct request *request);
/* Returns as weft_cancel() does. */
int post_cancel(struct caller *self, uint64_t handle);

#endif
