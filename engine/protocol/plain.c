#include "engine/protocol/plain.h"

bool plain_aim(struct caller *self, uint64_t target, enum handle_kind kind, int peer,
	       struct destination *last)
{
	struct handle_slot *slot = handle_find(target, kind);
	struct lane *lane = slot ? atomic_load_explicit(&slot->lane, memory_order_acquire) : NULL;
	struct lane *inside = caller_lane(self);
	struct endpoint *endpoint;
	struct conn *conn = NULL;

	if (!lane || (inside ? inside != lane : !lease_enter(self, lane)))
		return false;
	endpoint = handle_peek(slot, target);
	if (endpoint && (uint32_t)peer < (uint32_t)endpoint->size)
		conn = endpoint->peers[peer].conn;
	if (!inside)
		lease_leave(self);
	if (conn)
		*last = (struct destination){ target, kind, peer, slot, lane, conn };
	return conn != NULL;
}

NOINLINE int plain_start(struct caller *self, struct lane *inside, struct request *request)
{
	struct lane *lane = request->endpoint->lane;
	bool is_large = post_is_large(lane, request->buffer.length);

	if (request->operation == OP_RECEIVE)
		receive_start(request);
	else
		send_start(request);
	if (!inside)
		post_leave(self, lane, is_large);
	return 0;
}
