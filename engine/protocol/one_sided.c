#include "engine/protocol/one_sided.h"

#include "engine/protocol/bulk.h"
#include "engine/protocol/native.h"
#include "engine/protocol/refusal.h"
#include "engine/protocol/send.h"
#include "engine/protocol/staging.h"

#include <errno.h>

static struct request *oldest(struct conn *conn)
{
	if (list_is_empty(&conn->one_sided))
		return NULL;
	return container_of(conn->one_sided.next, struct access, posted.in_order)->request;
}

static bool awaits_turn(const struct request *request)
{
	return request && request->stage == STAGE_IN_TURN;
}

static void note_unreported(struct peer *peer, int error, struct reason *reason)
{
	if (peer->unreported_error)
		return;
	peer->unreported_error = error;
	peer->unreported_reason = reason_hold(reason);
}

static void report_flush(struct endpoint *endpoint, struct request *request)
{
	struct peer *peer = &endpoint->peers[request->peer];

	request_fail(endpoint->lane, request, peer->unreported_error, peer->unreported_reason);
	reason_put(peer->unreported_reason);
	peer->unreported_reason = NULL;
	peer->unreported_error = 0;
	peer->was_targeted = peer->conn && oldest(peer->conn);
}

void one_sided_start(struct request *request)
{
	struct peer *peer = &request->endpoint->peers[request->peer];
	bool is_silent = request_is_silent(request);
	struct conn *conn;

	if (request->operation == OP_FLUSH && !peer->conn) {
		report_flush(request->endpoint, request);
		return;
	}
	peer->was_targeted |= request->operation != OP_FLUSH;
	conn = endpoint_reach(request->endpoint, request);
	if (!conn) {
		/* A connection that has ended fails the flush by itself. */
		if (is_silent && !peer->conn)
			note_unreported(peer, -ENOMEM, NULL);
		return;
	}
	request->length = request->message_length = request->access->pages.length;
	request->started_at = conn->lane->clock;
	request->is_one_sided = true;
	request->access->pages_open = 0;
	request->access->posted.has_fallen_back = false;
	list_append(&conn->one_sided, &request->access->posted.in_order);
	if (request->operation != OP_FLUSH) {
		send_enqueue(conn, request);
		return;
	}
	request->stage = STAGE_IN_TURN;
	list_init(&request->node);
	send_count_pending(conn);
	one_sided_take_turns(conn);
}

static void close_pages(struct conn *conn, struct access *access)
{
	conn->pages_open -= access->pages_open;
	access->pages_open = 0;
}

void one_sided_retire(struct conn *conn, struct request *request, bool finished)
{
	close_pages(conn, request->access);
	list_remove(&request->access->posted.in_order);
	request->is_one_sided = false;
	/* A flush is queued only to confirm cancels, and leaves that to the next if it does not. */
	if (!finished && (request->stage == STAGE_ANNOUNCED ||
			  (request->stage == STAGE_QUEUED && request->operation == OP_FLUSH)))
		conn->cancels_unconfirmed = true;
	/* Left to the task, so that a flush completes after this request. */
	if (awaits_turn(oldest(conn)) && conn->state != CONN_DEAD)
		conn_schedule(conn);
}

static void discard(struct request *request)
{
	if (request_is_on_gpu(request))
		staging_end(request, request_discard);
	else
		request_free(this_caller, request);
}

static void leave_to_flush(struct conn *conn, struct request *request)
{
	note_unreported(&conn->endpoint->peers[conn->peer], request->error, request->reason);
	send_retire(conn, request, true);
	discard(request);
}

/* Each answer says that its operation is over. Only a cancelled one needs the target's word. */
int one_sided_take_turns(struct conn *conn)
{
	struct request *request;
	int work = 0;

	for (; awaits_turn(request = oldest(conn)); work++) {
		if (request->operation != OP_FLUSH) {
			leave_to_flush(conn, request);
		} else if (conn->stray_errands) {
			break;
		} else if (conn->cancels_unconfirmed) {
			conn->cancels_unconfirmed = false;
			send_requeue(conn, request);
		} else {
			send_retire(conn, request, true);
			report_flush(conn->endpoint, request);
		}
	}
	return work;
}

void one_sided_fail_rest(struct conn *conn, int error, struct reason *reason)
{
	struct request *request;

	while ((request = oldest(conn))) {
		if (request->operation != OP_FLUSH) {
			leave_to_flush(conn, request);
			continue;
		}
		send_retire(conn, request, true);
		request_fail(conn->lane, request, error, reason);
	}
}

/* One that is left to a flush keeps its place, so that no earlier flush reports it. */
void one_sided_fail(struct conn *conn, struct request *request, int error, struct reason *reason)
{
	if (!request_is_silent(request)) {
		send_retire(conn, request, true);
		request_fail(conn->lane, request, error, reason);
		reason_put(reason);
		return;
	}
	close_pages(conn, request->access);
	send_take_back(conn, request, true);
	request->stage = STAGE_IN_TURN;
	request->error = error;
	request->reason = reason;
	conn_schedule(conn);
}

void one_sided_abort(struct conn *conn, struct request *request, int error, struct reason *reason)
{
	transmit_control(conn, &(struct frame){ FRAME_CANCEL, 0, { request->transfer.id } });
	conn->cancels_unconfirmed = true;
	one_sided_fail(conn, request, error, reason);
}

static void succeed(struct conn *conn, struct request *request)
{
	send_retire(conn, request, true);
	if (request->operation == OP_FLUSH)
		report_flush(conn->endpoint, request);
	else if (request_is_silent(request))
		discard(request);
	else
		request_complete(conn->lane, request, 0);
}

/* Every byte is in place, on whichever link it went, so an ordinary message can now say so. */
static void become_notification(struct conn *conn, struct request *request)
{
	close_pages(conn, request->access);
	send_requeue(conn, request);
	request->operation = OP_SEND;
	request->buffer.length = request->buffer.count = 0;
}

void one_sided_finish(struct conn *conn, struct request *request)
{
	if (request->operation == OP_PUT && request->access->posted.notifies)
		become_notification(conn, request);
	else
		succeed(conn, request);
}

int one_sided_on_finish(struct conn *conn, struct request *request)
{
	if (request->operation != OP_PUT && request->operation != OP_FLUSH)
		return conn_doom_protocol(conn, "it finished a get or an atomic without a result");
	one_sided_finish(conn, request);
	return 0;
}

int one_sided_on_result(struct conn *conn, const struct frame *frame, const char *payload,
			size_t length)
{
	struct request *request = transfers_request(&conn->outbound, frame->fields[0]);

	if (!request)
		return 0;
	if (frame->type == FRAME_VALUE && operation_is_atomic(request->operation))
		buffer_write(&request->buffer, &frame->fields[1], request->buffer.length);
	else if (frame->type != FRAME_RESULT || request->operation != OP_GET ||
		 length != request->buffer.length)
		return conn_doom_protocol(conn, "a result does not fit its request");
	else if (request_is_on_gpu(request))
		staging_write_whole(request, payload, length);
	else
		buffer_write(&request->buffer, payload, length);
	succeed(conn, request);
	return 0;
}

void one_sided_finish_get(struct conn *conn, struct request *request)
{
	transmit_control(conn, &(struct frame){ FRAME_GOT, 0, { request->transfer.id } });
	succeed(conn, request);
}

int one_sided_on_refusal(struct conn *conn, const struct frame *frame)
{
	struct request *request = transfers_request(&conn->outbound, frame->fields[0]);

	if (!request)
		return 0;
	if (!operation_is_one_sided(request->operation))
		return conn_doom_protocol(conn, "it refused a message as if it were a put");
	/* The put's other blocks may still be on their way into that GPU. */
	conn->cancels_unconfirmed |=
		request->operation == OP_PUT && frame->argument == REFUSAL_GPU_FAILED;
	one_sided_fail(conn, request, refusal_error(frame), refusal_reason(conn, request, frame));
	return 0;
}

/* Writing frames */

static char *write_pages(char *room, struct access *access, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++, room += PAGE_BYTES) {
		struct page page = pages_at(&access->pages, access->pages_listed++);

		store64(room, page.offset);
		store64(room + 8, page.length);
	}
	return room;
}

/* With one link, the payload cannot overtake the list, and so need not wait to be accepted. */
static void end_listing(struct conn *conn, struct request *request)
{
	if (request->access->pages_listed < request->access->pages.count)
		return;
	list_remove(&request->node);
	if (request->operation == OP_GET)
		request->transfer.wanted = request->buffer.length;
	else if (!conn->replays && request->buffer.length)
		bulk_start(conn, request, request->buffer.length);
}

static uint32_t pages_that_fit(const struct conn *conn, const struct access *access,
			       enum frame_type type)
{
	return (uint32_t)min_u64(access->pages.count - access->pages_listed,
				 conn_payload_max(conn, type) / PAGE_BYTES);
}

static bool write_more_pages(struct conn *conn, struct request *request)
{
	uint32_t count = pages_that_fit(conn, request->access, FRAME_PAGES);
	size_t size = frame_header_size(FRAME_PAGES) + (size_t)count * PAGE_BYTES;
	char *room = transmit_reserve(conn, size);

	if (!room)
		return false;
	room = frame_encode(room, &(struct frame){ FRAME_PAGES, 0, { request->transfer.id } });
	write_pages(room, request->access, count);
	transmit_commit(conn, size);
	end_listing(conn, request);
	return true;
}

static enum frame_type first_frame_type(const struct conn *conn, const struct request *request)
{
	const struct access *access = request->access;

	if (request->operation == OP_GET)
		return FRAME_GET;
	if ((uint64_t)access->pages.count * PAGE_BYTES + request->buffer.length >
		    conn_payload_max(conn, FRAME_PUT_NOTIFY) ||
	    request_is_on_gpu(request) || access->posted.key.is_paced)
		return FRAME_PUT;
	return access->posted.notifies && !request->context && send_fits_eager(conn, 0)
		       ? FRAME_PUT_NOTIFY
		       : FRAME_PUT_WHOLE;
}

static bool write_transfer(struct conn *conn, struct request *request)
{
	struct access *access = request->access;
	enum frame_type type = first_frame_type(conn, request);
	bool is_whole = type == FRAME_PUT_WHOLE || type == FRAME_PUT_NOTIFY;
	struct frame frame = { type,
			       access->pages.count,
			       { 0, access->posted.key.id, access->posted.key.seal,
				 request->tag } };
	uint32_t count;
	size_t size;
	char *room;

	if (type == FRAME_GET && request_is_staged(request))
		frame.argument |= GET_IS_PACED;
	access->pages_listed = 0;
	count = pages_that_fit(conn, access, type);
	size = frame_header_size(type) + (size_t)count * PAGE_BYTES +
	       (is_whole ? request->buffer.length : 0);
	if (access->pages.count > PAGES_OPEN_MAX - conn->pages_open)
		return false;
	room = send_open(conn, request, size, &frame.fields[0]);
	if (!room)
		return false;
	room = write_pages(frame_encode(room, &frame), access, count);
	if (is_whole)
		buffer_read(&request->buffer, room);
	transmit_commit(conn, size);

	conn->pages_open += access->pages_open = access->pages.count;
	request->transfer.is_paced = type == FRAME_PUT && access->posted.key.is_paced;
	if (type == FRAME_PUT_NOTIFY) {
		access->posted.notifies = false;
		send_spend_credit(conn, 0);
		send_count(conn, 0);
	}
	if (is_whole)
		list_remove(&request->node);
	else
		end_listing(conn, request);
	return true;
}

/* For a frame that has only fields, the first of them its id. */
static bool write_short(struct conn *conn, struct request *request, struct frame frame)
{
	void *room = send_open(conn, request, frame_header_size(frame.type), &frame.fields[0]);

	if (!room)
		return false;
	frame_encode(room, &frame);
	transmit_commit(conn, frame_header_size(frame.type));
	list_remove(&request->node);
	return true;
}

static bool write_atomic(struct conn *conn, struct request *request)
{
	const struct access *access = request->access;

	return write_short(conn, request,
			   (struct frame){ request->operation == OP_FETCH_ADD ? FRAME_FETCH_ADD
									      : FRAME_COMPARE_SWAP,
					   0,
					   { 0, access->posted.key.id, access->posted.key.seal,
					     pages_at(&access->pages, 0).offset,
					     access->posted.operand, access->posted.expected } });
}

static COLD void fail_for_key(struct conn *conn, struct request *request)
{
	if (request->access->posted.key_is_whole)
		one_sided_fail(
			conn, request, -ESTALE,
			conn_reason(
				conn,
				"did not make this key: it is another process's, or from before "
				"a restart; get a new one"));
	else
		one_sided_fail(
			conn, request, -ENOKEY,
			conn_reason(
				conn,
				"was not sent the operation, since its key is damaged, cut short "
				"or never filled"));
}

bool one_sided_write(struct conn *conn, struct request *request)
{
	const struct access *access = request->access;
	bool written;

	if (request->stage == STAGE_ANNOUNCED)
		return write_more_pages(conn, request);
	if (request->operation == OP_FLUSH)
		return write_short(conn, request, (struct frame){ .type = FRAME_FLUSH });
	if (unlikely(!access->posted.key_is_whole ||
		     memcmp(&access->posted.key.incarnation, &conn->terms.incarnation,
			    TOKEN_BYTES) != 0)) {
		fail_for_key(conn, request);
		return true;
	}
	if (conn->driver->rdma && native_suits(conn, request))
		written = native_start(conn, request);
	else if (operation_is_atomic(request->operation))
		written = write_atomic(conn, request);
	else
		written = write_transfer(conn, request);
	conn->counters.one_sided_started += written;
	return written;
}
