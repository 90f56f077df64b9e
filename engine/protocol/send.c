#include "engine/protocol/send.h"

#include "engine/protocol/bulk.h"

#include <errno.h>
#include <inttypes.h>

enum {
	SENDS_PER_POLL = 1024
};

static void set_pending(struct conn *conn, uint32_t pending)
{
	struct peer *peer = &conn->endpoint->peers[conn->peer];
	bool half_full = pending >= PENDING_SENDS_MAX / 2;

	if (half_full != (conn->pending_sends >= PENDING_SENDS_MAX / 2))
		atomic_store_explicit(&peer->half_full, half_full, memory_order_relaxed);
	atomic_store_explicit(&peer->sends_pending, pending, memory_order_relaxed);
	conn->pending_sends = pending;
	if (!pending && conn->closed_here && conn->state != CONN_DEAD)
		conn_schedule(conn);
}

/* The caller completes the request. */
static bool write_eager(struct conn *conn, struct request *request)
{
	struct frame frame = { FRAME_EAGER, request->context, { request->tag } };
	uint64_t length = request->buffer.length;
	void *room = transmit_reserve(conn, frame_header_size(FRAME_EAGER) + length);

	if (!room)
		return false;
	buffer_read(&request->buffer, frame_encode(room, &frame));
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
	void *room;

	if (conn->outbound.count == TRANSFERS_MAX)
		return false;
	frame.fields[1] = transfers_open(&conn->outbound, request);
	if (!frame.fields[1]) {
		conn_doom_memory(conn);
		return false;
	}
	room = transmit_reserve(conn, length);
	if (!room) {
		transfers_close(&conn->outbound, transfers_find(&conn->outbound, frame.fields[1]));
		return false;
	}

	room = frame_encode(room, &frame);
	if (with_payload) {
		buffer_read(&request->buffer, room);
		send_spend_credit(conn, payload);
	}
	transmit_commit(conn, length);
	list_remove(&request->node);
	request->stage = STAGE_ANNOUNCED;
	request->transfer.id = frame.fields[1];
	request->transfer.wanted = request->transfer.moved = request->transfer.offered = 0;
	conn->counters.rendezvous_sent++;
	send_count(conn, request->buffer.length);
	return true;
}

static bool leave_queue(struct conn *conn, struct request *request)
{
	bool eager = send_fits_eager(conn, request->buffer.length);

	if (!eager || request->operation != OP_SEND)
		return announce(conn, request, eager);
	if (!write_eager(conn, request))
		return false;
	list_remove(&request->node);
	set_pending(conn, conn->pending_sends - 1);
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

NOINLINE void send_start(struct request *request)
{
	struct conn *conn = endpoint_reach(request->endpoint, request);

	if (!conn)
		return;
	request->length = request->message_length = request->buffer.length;
	if (conn->state == CONN_OPEN && request->operation == OP_SEND &&
	    list_is_empty(&conn->queue) && send_fits_eager(conn, request->length) &&
	    write_eager(conn, request)) {
		request_complete(conn->lane, request, 0);
		return;
	}
	request->stage = STAGE_QUEUED;
	list_append(&conn->queue, &request->node);
	set_pending(conn, conn->pending_sends + 1);
	if (bulk_is_waiting(conn))
		conn_schedule(conn);
	else
		send_queued(conn);
}

int send_on_accept(struct conn *conn, uint64_t id, uint64_t wanted)
{
	struct request *request = transfers_request(&conn->outbound, id);

	if (!request)
		return 0; /* cancelled meanwhile */
	if (request->transfer.wanted || !wanted || wanted > request->buffer.length)
		return conn_doom_protocol(conn, "it asked for bytes that were not on offer");
	request->transfer.wanted = wanted;
	list_append(&conn->streaming, &request->node);
	conn_schedule(conn);
	return 0;
}

/* After this neither a link nor the peer reads the request's buffer to any effect. */
static void withdraw(struct conn *conn, struct request *request, bool received)
{
	if (request->stage == STAGE_ANNOUNCED) {
		bulk_withdraw(conn, request, received);
		transfers_close(&conn->outbound,
				transfers_find(&conn->outbound, request->transfer.id));
	}
	list_remove(&request->node);
	set_pending(conn, conn->pending_sends - 1);
}

int send_on_finish(struct conn *conn, uint64_t id, uint32_t code)
{
	struct request *request = transfers_request(&conn->outbound, id);

	if (!request)
		return 0;
	withdraw(conn, request, true);
	if (code == FINISH_RECEIVED)
		request_complete(conn->lane, request, 0);
	else if (code == FINISH_CLOSED)
		conn_fail_request(conn, request, -EPIPE,
				  "closed the connection without receiving the message");
	else
		conn_fail_request(conn, request, -ECONNABORTED,
				  "cancelled its receive of the message with tag %" PRIu64,
				  request->tag);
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
	withdraw(conn, request, false);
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
}
