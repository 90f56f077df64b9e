#include "engine/protocol/post.h"

#include "engine/base/clock.h"
#include "engine/progress/wait.h"
#include "engine/protocol/one_sided.h"
#include "engine/protocol/staging.h"

#include <errno.h>

#define DRAIN_NAP (50 * MICROSECOND)

static bool is_outbound(const struct request *request)
{
	return operation_is_outbound(request->operation);
}

static void await_connection(struct request *request)
{
	struct conn *conn = endpoint_reach(request->endpoint, request);

	if (conn && conn->state == CONN_OPEN) {
		request_fail(conn->lane, request, 0, NULL);
	} else if (conn) {
		request->stage = STAGE_QUEUED;
		list_append(&conn->watchers, &request->node);
	}
}

static void start(struct lane *lane, struct request *request)
{
	if (request_is_on_gpu(request))
		staging_start(request);
	if (request->operation == OP_RECEIVE_CLAIMED)
		receive_start_claimed(request);
	else if (request->operation == OP_COLLECTIVE)
		collective_start(request);
	else if (request->endpoint->closing ||
		 (staging_error(request) && request->operation == OP_RECEIVE))
		request_fail(lane, request, -ECANCELED, NULL);
	else if (operation_is_one_sided(request->operation))
		one_sided_start(request);
	else if (is_outbound(request))
		send_start(request);
	else if (request->operation == OP_AWAIT_CONNECTION)
		await_connection(request);
	else
		receive_start(request);
}

static void start_from_inbox(struct lane *lane, struct work *work)
{
	struct request *request = container_of(work, struct request, work);
	struct peer *peer = is_outbound(request) ? &request->endpoint->peers[request->peer] : NULL;

	/* has_room() trusts this alone only while far from the limit, so it may be one ahead. */
	if (peer)
		count_up(&peer->sends_drained, 1);
	start(lane, request);
	if (peer)
		peer_count_settled(peer);
}

static bool has_room(struct peer *peer)
{
	uint64_t drained = atomic_load_explicit(&peer->sends_seen_drained, memory_order_acquire);
	uint64_t settled;

	if (atomic_load_explicit(&peer->sends_pushed, memory_order_relaxed) <
		    drained + PENDING_SENDS_MAX / 2 &&
	    !atomic_load_explicit(&peer->half_full, memory_order_relaxed))
		return true;
	drained = atomic_load_explicit(&peer->sends_drained, memory_order_acquire);
	atomic_store_explicit(&peer->sends_seen_drained, drained, memory_order_release);
	settled = atomic_load_explicit(&peer->sends_settled, memory_order_acquire);
	return atomic_load_explicit(&peer->sends_pushed, memory_order_relaxed) - settled <
	       PENDING_SENDS_MAX;
}

static COLD int refuse_send(const struct endpoint *endpoint, int peer)
{
	if (endpoint_has_ranks(endpoint))
		return fail(-EAGAIN,
			    "%d sends and one-sided operations to rank %d are unfinished; let some "
			    "complete, then retry",
			    PENDING_SENDS_MAX, peer);
	return fail(-EAGAIN,
		    "%d sends and one-sided operations on this connection are unfinished; let some "
		    "complete, then retry",
		    PENDING_SENDS_MAX);
}

static int admit_to_endpoint(struct endpoint *endpoint, struct request *request)
{
	bool wild = request->peer == ANY_PEER && !is_outbound(request);

	if (!wild && (uint32_t)request->peer >= (uint32_t)endpoint->size)
		return fail(-EINVAL, "there is no rank %d in a communicator of %d", request->peer,
			    endpoint->size);
	/* A caller whose operations have no requests waits for room by flushing. */
	if (is_outbound(request) && request->operation != OP_FLUSH &&
	    !has_room(&endpoint->peers[request->peer]))
		return refuse_send(endpoint, request->peer);
	request->endpoint = endpoint;
	return 0;
}

/* The caller holds the handle's lane or is in a read section, either of which keeps its object. */
static int admit(uint64_t handle, enum handle_kind kind, struct lane *lane, struct request *request,
		 void *handle_out)
{
	void *object = kind == HANDLE_MESSAGE ? handle_revoke(handle, kind)
					      : handle_on_lane(handle, kind, lane);

	if (!object)
		return handle_refuse(kind);
	if (kind == HANDLE_MESSAGE) {
		request->claimed = object;
		request->endpoint = request->claimed->conn->endpoint;
	} else {
		int rc = admit_to_endpoint(object, request);

		if (rc < 0)
			return rc;
	}
	if (handle_out)
		handle_store(handle_out, request_handle(request));
	request_publish(request, lane);
	return 0;
}

static void push(struct lane *lane, struct request *request)
{
	if (is_outbound(request))
		atomic_fetch_add_explicit(&request->endpoint->peers[request->peer].sends_pushed, 1,
					  memory_order_relaxed);
	request->work.run = start_from_inbox;
	inbox_push(&lane->inbox, &request->work.node);
}

static int post_holding(uint64_t handle, enum handle_kind kind, struct lane *lane,
			struct request *request, void *handle_out)
{
	int rc;

	/* A thread that only posts must still take in credit, and keep its connections alive. */
	if (!lane->in_user_code && atomic_load_explicit(&lane->service_due, memory_order_relaxed))
		lane_advance(lane);
	else if (!inbox_is_empty(&lane->inbox))
		lane_drain(lane);
	rc = admit(handle, kind, lane, request, handle_out);
	if (rc == -EAGAIN && !lane->in_user_code)
		lane_advance(lane);
	if (rc < 0)
		return rc;
	/* What is left in the inbox may include this thread's earlier operations. */
	if (inbox_is_empty(&lane->inbox))
		start(lane, request);
	else
		push(lane, request);
	return 0;
}

int post_from_lane(struct lane *lane, uint64_t comm, struct request *request)
{
	request->endpoint = handle_on_lane(comm, HANDLE_COMM, lane);
	if (!request->endpoint)
		return handle_refuse(HANDLE_COMM);
	request_publish(request, lane);
	start(lane, request);
	return 0;
}

FLATTEN int post_to_inbox(uint64_t handle, enum handle_kind kind, struct lane *lane,
			  struct request *request, void *handle_out, bool unattended)
{
	int rc;

	rcu_enter();
	rc = admit(handle, kind, lane, request, handle_out);
	if (rc == 0)
		push(lane, request);
	rcu_leave();
	if (unattended)
		lane_summon(lane);
	else
		lane_notify(lane);
	return rc;
}

NOINLINE int post(struct caller *self, uint64_t handle, enum handle_kind kind,
		  struct request *request, void *handle_out)
{
	struct lane *lane = handle_lane(handle, kind), *inside = caller_lane(self);
	bool reports_itself = request->continuation && !request_is_silent(request);
	/* Whether this thread may well not come back to drive the lane. */
	bool unattended =
		lane && (inside || reports_itself || post_is_large(lane, request->buffer.length));
	int rc;

	if (!lane) {
		rc = handle_refuse(kind);
	} else if (inside == lane) {
		rc = post_holding(handle, kind, lane, request, handle_out);
	} else if (!inside &&
		   (reports_itself ? lease_enter(self, lane) : lease_enter_or_borrow(self, lane))) {
		rc = post_holding(handle, kind, lane, request, handle_out);
		post_leave(self, lane, unattended || !list_is_empty(&lane->continuations));
	} else {
		rc = post_to_inbox(handle, kind, lane, request, handle_out, unattended);
	}
	if (rc < 0)
		request_free(self, request);
	return rc;
}

void post_cancel_pending(struct request *request)
{
	if (request->stage == STAGE_DRAINING)
		return;
	if (request->stage == STAGE_POSTED || request->stage == STAGE_FILLING) {
		receive_cancel(request);
	} else if (is_outbound(request)) {
		send_cancel(request->endpoint->peers[request->peer].conn, request);
	} else if (request->operation == OP_COLLECTIVE) {
		collective_cancel(request);
	} else {
		list_remove(&request->node);
		request_fail(request->endpoint->lane, request, -ECANCELED, NULL);
	}
}

static bool is_pending(struct request *request, uint64_t handle)
{
	return !(request_progress(request, handle) & ~(uint64_t)REQUEST_DETACHED);
}

static int cancel_on_lane(struct lane *lane, void *arg)
{
	uint64_t handle = (uintptr_t)arg;
	struct request *request = request_find(handle);

	/* While it is pending here, nobody else can complete or free it. */
	if (!is_pending(request, handle) || atomic_load(&request->lane) != lane ||
	    !is_pending(request, handle))
		return 0;
	if (request->stage == STAGE_NEW)
		return -EBADF;
	post_cancel_pending(request);
	return 0;
}

/* It naps, since the one place for a sleeper may be that of a thread which waits for the request.
 */
static int await_drained(struct caller *self, struct lane *lane, uint64_t handle)
{
	while (is_pending(request_find(handle), handle)) {
		if (caller_lane(self))
			return fail(-EINPROGRESS, "the request will end once its GPU copies have");
		wait_idle(self, atomic_load(&lane->manual_engine), -1, clock_now() + DRAIN_NAP);
	}
	return 0;
}

int post_cancel(struct caller *self, uint64_t handle)
{
	void *arg = (void *)(uintptr_t)handle;
	struct request *request = request_find(handle);
	struct lane *lane = request ? atomic_load(&request->lane) : NULL;
	uint64_t progress = lane ? request_progress(request, handle) : UINT64_MAX;
	int rc;

	if (progress > (REQUEST_DONE | REQUEST_DETACHED))
		return handle_refuse(HANDLE_REQUEST);
	if (progress & REQUEST_DONE)
		return 0;
	/* Looked at again, since the flag could be that of the request's next use. */
	if (atomic_load(&request->is_withdrawal) && request_progress(request, handle) == progress)
		return fail(-EBUSY, "deregistering and revoking cannot be cancelled");
	if (caller_lane(self) && caller_lane(self) != lane) {
		rc = lane_call_later(self, lane, cancel_on_lane, arg);
		return rc < 0 ? rc : fail(-EINPROGRESS, "the request's own lane will cancel it");
	}
	rc = lane_call(self, lane, cancel_on_lane, arg);
	if (rc == 0)
		return await_drained(self, lane, handle);
	return rc == -EBADF ? handle_refuse(HANDLE_REQUEST) : rc;
}
