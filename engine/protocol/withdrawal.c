#include "engine/protocol/withdrawal.h"

#include "engine/progress/wait.h"
#include "engine/protocol/serve.h"
#include "engine/protocol/staging.h"

#include <errno.h>

/* Returns an operation that is left draining, or NULL. */
static struct request *cut_short(struct region *region, struct lane *lane)
{
	struct list *served = region_served_on(region, lane), due, *node;

	registry_forget_recent(region->registry, lane);
	list_move_all(&due, served);
	while ((node = list_pop(&due))) {
		struct request *request = container_of(node, struct served, node)->request;

		list_append(served, node);
		if (request->stage != STAGE_DRAINING)
			serve_cut_short(request,
					region->parent ? REFUSAL_REVOKED : REFUSAL_DEREGISTERED);
	}
	return list_is_empty(served) ? NULL
				     : container_of(served->prev, struct served, node)->request;
}

/*
 * Hands the request to the highest lane that is left, so that it ends on the lowest, which is the
 * one that a waiter drives. Returns false if there is none: a lane that has closed serves nothing.
 */
static bool move_on(struct request *request, bool will_be_awaited)
{
	struct lane *const *lanes = request->withdrawal.region->registry->lanes;

	while (request->withdrawal.lanes) {
		int index = 63 - __builtin_clzll(request->withdrawal.lanes);
		bool is_last = !(request->withdrawal.lanes ^= UINT64_C(1) << index);

		if (is_last && will_be_awaited ? lane_hand_to_waiter(lanes[index], &request->work)
					       : lane_hand_over(lanes[index], &request->work))
			return true;
	}
	return false;
}

static void visit(struct lane *lane, struct work *work)
{
	struct request *request = container_of(work, struct request, work);
	struct request *draining = cut_short(request->withdrawal.region, lane);

	if (draining) {
		list_append(&draining->staging->held_work, &request->node);
		return;
	}
	if (move_on(request, false))
		return;
	region_retire(request->withdrawal.region);
	request_fail(lane, request, 0, NULL);
}

int withdrawal_post(struct caller *self, uint64_t handle, enum handle_kind kind,
		    struct request *request, void *handle_out)
{
	uint64_t lanes = 0;
	struct region *region = region_revoke(handle, kind, &lanes);
	struct lane *last;

	if (!region) {
		request_free(self, request);
		return handle_refuse(kind);
	}
	if (!lanes && request->continuation)
		lanes = 1; /* somewhere to run it */
	last = region->registry->lanes[lanes ? __builtin_ctzll(lanes) : 0];
	request->withdrawal.region = region;
	request->withdrawal.lanes = lanes;
	request->work.run = visit;
	atomic_store_explicit(&request->is_withdrawal, true, memory_order_release);
	request->error = 0;
	request->length = request->message_length = 0;
	if (handle_out)
		handle_store(handle_out, request_handle(request));
	if (!lanes) {
		region_retire(region);
		request_publish_as(request, last, REQUEST_DONE);
		return 0;
	}
	request_publish(request, last);
	if (move_on(request, !request->continuation))
		return 0;
	region_retire(region);
	request_free(self, request);
	return fail(-EBADF, "the engine has been closed");
}
