#include "engine/protocol/send.h"

#include "engine/protocol/bulk.h"
#include "engine/protocol/errands.h"
#include "engine/protocol/one_sided.h"
#include "engine/protocol/staging.h"

#include <errno.h>
#include <inttypes.h>

enum {
	SENDS_PER_POLL = 1024,
	RENDEZVOUS_PER_SERVICE = 256,
};

static void set_pending(struct conn *conn, uint32_t pending)
{
	struct peer *peer = &conn->endpoint->peers[conn->peer];
	bool half_full = pending >= PENDING_SENDS_MAX / 2;

	if (half_full != (conn->pending_sends >= PENDING_SENDS_MAX / 2))
		atomic_store_explicit(&peer->half_full, half_full, memory_order_relaxed);
	conn->pending_sends = pending;
	peer_count_settled(peer);
	if (!pending && conn->closed_here && conn->state != CONN_DEAD)
		conn_schedule(conn);
}

void send_count_pending(struct conn *conn)
{
	set_pending(conn, conn->pending_sends + 1);
}

void send_take_back(struct conn *conn, struct request *request, bool finished)
{
	if (request->stage == STAGE_ANNOUNCED) {
		errands_recall(conn, request);
		request->is_native = false;
		if (request->transfer.moved)
			bulk_withdraw(conn, request, finished);
		transfers_close(&conn->outbound,
				transfers_find(&conn->outbound, request->transfer.id));
	}
	list_remove(&request->node);
}

void send_retire(struct conn *conn, struct request *request, bool finished)
{
	send_take_back(conn, request, finished);
	if (request->is_one_sided)
		one_sided_retire(conn, request, finished);
	set_pending(conn, conn->pending_sends - 1);
}

static uint64_t open_transfer(struct conn *conn, struct request *request)
{
	uint64_t id;

	if (conn->outbound.count == TRANSFERS_MAX)
		return 0;
	id = transfers_open(&conn->outbound, request);
	if (!id)
		conn_doom_memory(conn);
	return id;
}

static void begin_exchange(struct request *request, uint64_t id)
{
	request->stage = STAGE_ANNOUNCED;
	bulk_reset(request, id);
}

void *send_open(struct conn *conn, struct request *request, size_t length, uint64_t *id)
{
	void *room;

	*id = open_transfer(conn, request);
	if (!*id)
		return NULL;
	room = transmit_reserve(conn, length);
	if (room)
		begin_exchange(request, *id);
	else
		transfers_close(&conn->outbound, transfers_find(&conn->outbound, *id));
	return room;
}

bool send_open_unannounced(struct conn *conn, struct request *request)
{
	uint64_t id = open_transfer(conn, request);

	if (id)
		begin_exchange(request, id);
	return id != 0;
}

/* A put keeps its staging when it becomes its own, empty notification. */
static bool has_bytes_on_gpu(const struct request *request)
{
	return request_is_on_gpu(request) && request->buffer.length;
}

static void read_whole(const struct request *request, void *to)
{
	if (has_bytes_on_gpu(request))
		memcpy(to, staging_whole(request), request->buffer.length);
	else
		buffer_read(&request->buffer, to);
}

/* The caller completes the request. */
static bool write_eager(struct conn *conn, struct request *request)
{
	struct frame frame = { FRAME_EAGER, request->context, { request->tag } };
	uint64_t length = request->buffer.length;
	void *room = transmit_reserve(conn, frame_header_size(FRAME_EAGER) + length);

	if (!room)
		return false;
	read_whole(request, frame_encode(room, &frame));
	transmit_commit(conn, frame_header_size(FRAME_EAGER) + length);
	send_spend_credit(conn, length);
	send_count(conn, length);
	return true;
}

/* A short synchronous send brings its payload along, and waits only for the receipt. */
static bool announce(struct conn *conn, struct request *request, bool with_payload)
{
	uint64_t payload = with_payload ? request->buffer.length : 0;
	struct frame frame = { with_payload ? FRAME_EAGER_SYNC : FRAME_ANNOUNCE,
			       request->context,
			       { request->tag, 0, request->buffer.length } };
	size_t length = frame_header_size(frame.type) + payload;
	void *room = send_open(conn, request, length, &frame.fields[1]);

	if (!room)
		return false;
	room = frame_encode(room, &frame);
	if (with_payload) {
		read_whole(request, room);
		send_spend_credit(conn, payload);
	}
	transmit_commit(conn, length);
	list_remove(&request->node);
	/* A notification that lacks credit waits for the peer's application, which no flush may. */
	if (request->is_one_sided)
		one_sided_retire(conn, request, true);
	/* A thread that only posts may have credit waiting, unread, in its link. */
	if (++conn->counters.rendezvous_sent % RENDEZVOUS_PER_SERVICE == 0)
		lane_ask_for_service(conn->lane);
	send_count(conn, request->buffer.length);
	return true;
}

static bool leave_queue(struct conn *conn, struct request *request)
{
	bool eager = send_fits_eager(conn, request->buffer.length);

	if (operation_is_one_sided(request->operation))
		return one_sided_write(conn, request);
	if (eager && has_bytes_on_gpu(request)) {
		int readiness = staging_poll_whole(conn, request);

		if (!readiness)
			return false;
		eager = readiness > 0;
	}
	if (!eager || request->operation != OP_SEND)
		return announce(conn, request, eager);
	if (!write_eager(conn, request))
		return false;
	send_retire(conn, request, true);
	request_complete(conn->lane, request, 0);
	return true;
}

int send_queued(struct conn *conn)
{
	int work = 0;

	if (conn->state != CONN_OPEN)
		return 0;
	for (; !list_is_empty(&conn->queue); work++) {
		if (work == SENDS_PER_POLL ||
		    !leave_queue(conn, container_of(conn->queue.next, struct request, node))) {
			conn_schedule(conn);
			break;
		}
	}
	return work;
}

void send_enqueue(struct conn *conn, struct request *request)
{
	request->stage = STAGE_QUEUED;
	list_append(&conn->queue, &request->node);
	send_count_pending(conn);
	if (bulk_is_waiting(conn))
		conn_schedule(conn);
	else
		send_queued(conn);
}

void send_requeue(struct conn *conn, struct request *request)
{
	send_take_back(conn, request, true);
	request->stage = STAGE_QUEUED;
	list_append(&conn->queue, &request->node);
	conn_schedule(conn);
}

NOINLINE void send_start(struct request *request)
{
	struct conn *conn = endpoint_reach(request->endpoint, request);

	if (!conn)
		return;
	request->started_at = conn->lane->clock;
	request->length = request->message_length = request->buffer.length;
	if (conn->state == CONN_OPEN && request->operation == OP_SEND &&
	    !request_is_on_gpu(request) && list_is_empty(&conn->queue) &&
	    send_fits_eager(conn, request->length) && write_eager(conn, request)) {
		peer_count_settled(&request->endpoint->peers[conn->peer]);
		request_complete(conn->lane, request, 0);
	} else {
		send_enqueue(conn, request);
	}
}

int send_on_accept(struct conn *conn, uint64_t id, uint64_t wanted, bool is_paced)
{
	struct request *request = transfers_request(&conn->outbound, id);

	if (!request)
		return 0; /* cancelled meanwhile */
	if (request->operation > OP_PUT || list_is_linked(&request->node) ||
	    request->transfer.wanted || !wanted || wanted > request->buffer.length)
		return conn_doom_protocol(conn, "it asked for bytes that were not on offer");
	request->transfer.is_paced |= is_paced;
	bulk_start(conn, request, wanted);
	return 0;
}

int send_on_finish(struct conn *conn, uint64_t id, uint32_t code)
{
	struct request *request = transfers_request(&conn->outbound, id);

	if (!request)
		return 0;
	if (operation_is_one_sided(request->operation))
		return one_sided_on_finish(conn, request);
	send_retire(conn, request, true);
	if (code == FINISH_RECEIVED)
		request_complete(conn->lane, request, 0);
	else if (code == FINISH_CLOSED)
		conn_fail_request(
			conn, request, -EPIPE,
			conn_reason(conn, "closed the connection without receiving the message"));
	else
		conn_fail_request(
			conn, request, -ECONNABORTED,
			conn_reason(conn, "cancelled its receive of the message with tag %" PRIu64,
				    request->tag));
	return 0;
}

int send_on_credit(struct conn *conn, uint64_t bytes)
{
	if (bytes > conn->terms.credit - conn->send_credit)
		return conn_doom_protocol(conn, "it returned credit that was never spent");
	conn->send_credit += bytes;
	return 0;
}

static void fail_send(struct conn *conn, struct request *request, int error, struct reason *reason)
{
	conn->lost_unreported |= request_is_silent(request);
	send_retire(conn, request, false);
	if (request->stage == STAGE_ANNOUNCED && conn->state == CONN_OPEN)
		transmit_control(conn,
				 &(struct frame){ FRAME_CANCEL, 0, { request->transfer.id } });
	request_fail(conn->lane, request, error, reason);
}

void send_cancel(struct conn *conn, struct request *request)
{
	fail_send(conn, request, -ECANCELED, NULL);
}

void send_fail_all(struct conn *conn, int error, struct reason *reason)
{
	for (uint32_t i = 0; conn->outbound.count; i++) {
		if (conn->outbound.entries[i].id)
			fail_send(conn, conn->outbound.entries[i].request, error, reason);
	}
	while (!list_is_empty(&conn->queue))
		fail_send(conn, container_of(conn->queue.next, struct request, node), error,
			  reason);
	/* Last, since a flush is the only sign that the buffers before it are free. */
	one_sided_fail_rest(conn, error, reason);
}
