#include "engine/protocol/receive.h"

#include "engine/base/ordered.h"
#include "engine/protocol/errands.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/serve.h"
#include "engine/protocol/staging.h"
#include "engine/protocol/transmit.h"

#include <inttypes.h>

static NOINLINE void return_credit(struct conn *conn)
{
	transmit_control(conn, &(struct frame){ FRAME_CREDIT, 0, { conn->credit_owed } });
	conn->peer_credit += conn->credit_owed;
	conn->credit_owed = 0;
}

static void free_credit(struct conn *conn, uint64_t length)
{
	conn->credit_owed += length + CREDIT_PER_MESSAGE;
	if (receive_owes_credit(conn))
		return_credit(conn);
}

static int charge(struct conn *conn, uint64_t length)
{
	if (length + CREDIT_PER_MESSAGE > conn->peer_credit)
		return conn_doom_protocol(conn, "it sent more than its credit");
	conn->peer_credit -= length + CREDIT_PER_MESSAGE;
	return 0;
}

static COLD void fail_truncated(struct conn *conn, struct request *request)
{
	conn_fail_request(conn, request, -EMSGSIZE,
			  conn_reason(conn,
				      "sent %" PRIu64 " bytes with tag %" PRIu64
				      ", which were truncated to the buffer's %" PRIu64
				      "; post a larger one, or probe for the length first",
				      request->message_length, request->tag, request->length));
}

static void receive_describe(struct request *request, int32_t peer, uint64_t tag, uint64_t length)
{
	request->peer = peer;
	request->tag = tag;
	request->length = min_u64(length, request->buffer.length);
	request->message_length = length;
}

static void receive_complete(struct conn *conn, struct request *request)
{
	if (unlikely(request->length < request->message_length))
		fail_truncated(conn, request);
	else
		request_complete(conn->lane, request, 0);
}

static void receive_copy(struct conn *conn, struct request *request, uint64_t tag,
			 const void *payload, uint64_t length)
{
	receive_describe(request, conn->peer, tag, length);
	if (request_is_on_gpu(request))
		staging_write_whole(request, payload, request->length);
	else if (unlikely(payload_is_watched(request)))
		copy_in_order(request->buffer.base, payload, request->length);
	else
		buffer_write(&request->buffer, payload, request->length);
	receive_complete(conn, request);
	free_credit(conn, length);
}

/* For a matched receive whose payload will not come. */
static void fail_matched(struct conn *conn, struct request *request, int error)
{
	if (error == -ECONNABORTED)
		conn_fail_request(
			conn, request, error,
			conn_reason(conn, "cancelled its send with tag %" PRIu64, request->tag));
	else
		request_fail(conn->lane, request, error,
			     error == conn->error ? conn->reason : NULL);
}

int receive_refund(struct conn *conn, uint64_t length)
{
	int rc = charge(conn, length);

	if (rc == 0)
		free_credit(conn, length);
	return rc;
}

static void answer(struct conn *conn, uint64_t id, enum finish_code code)
{
	transfers_forget(&conn->inbound, transfers_find(&conn->inbound, id));
	transmit_control(conn, &(struct frame){ FRAME_FINISH, code, { id } });
}

void receive_finish(struct conn *conn, struct request *request)
{
	errands_recall(conn, request);
	answer(conn, request->transfer.id, FINISH_RECEIVED);
	receive_complete(conn, request);
}

static COLD void take_void(struct conn *conn, struct request *request,
			   const struct incoming *incoming)
{
	if (incoming->id)
		answer(conn, incoming->id, FINISH_RECEIVED);
	if (incoming->payload)
		free_credit(conn, incoming->length);
	receive_describe(request, conn->peer, incoming->envelope.tag, 0);
	conn_fail_request(
		conn, request, -ECONNABORTED,
		conn_reason(conn, "aborted its send with tag %" PRIu64 ", after a failure there",
			    request->tag));
}

/* The message's id, if it has one, is in the inbound table. */
static void take(struct conn *conn, struct request *request, const struct incoming *incoming)
{
	if (unlikely(incoming->is_void)) {
		take_void(conn, request, incoming);
		return;
	}
	if (incoming->payload) {
		if (incoming->id)
			answer(conn, incoming->id, FINISH_RECEIVED);
		receive_copy(conn, request, incoming->envelope.tag, incoming->payload,
			     incoming->length);
		return;
	}

	receive_describe(request, conn->peer, incoming->envelope.tag, incoming->length);
	request->stage = STAGE_FILLING;
	request->transfer.id = incoming->id;
	request->transfer.wanted = request->length;
	request->transfer.moved = 0;
	*transfers_find(&conn->inbound, incoming->id) =
		(struct transfer){ .id = incoming->id, .request = request };
	if (request->length)
		transmit_control(conn, &(struct frame){ FRAME_ACCEPT,
							request_is_staged(request),
							{ incoming->id, request->length } });
	else
		receive_finish(conn, request);
}

static size_t message_size(bool has_payload, uint64_t length)
{
	return sizeof(struct message) + (has_payload ? length : 0);
}

static void message_free(struct message *message)
{
	pool_put(&message->conn->lane->pool, message,
		 message_size(message->has_payload, message->length));
}

static void message_unlist(struct message *message)
{
	if (message->handle)
		list_remove(&message->arrival.in_order);
	else
		matcher_remove_arrival(&message->conn->endpoint->matcher, &message->arrival);
}

static void message_drop(struct message *message)
{
	message_unlist(message);
	if (message->has_payload)
		free_credit(message->conn, message->length);
	message_free(message);
}

static void take_message(struct request *request, struct message *message)
{
	struct conn *conn = message->conn;
	struct incoming incoming = { arrival_envelope(&message->arrival),
				     message->id,
				     message->length,
				     message->has_payload ? message->payload : NULL,
				     message->label,
				     message->is_void };

	if (unlikely(message->error)) {
		receive_describe(request, conn->peer, incoming.envelope.tag, 0);
		fail_matched(conn, request, message->error);
		message_drop(message);
		return;
	}
	message_unlist(message);
	take(conn, request, &incoming);
	message_free(message);
}

uint64_t receive_claim(struct endpoint *endpoint, struct message *message)
{
	uint64_t handle = handle_create(HANDLE_MESSAGE, message, endpoint->lane, NULL);

	if (handle) {
		message_unlist(message);
		message->handle = handle;
		list_append(&endpoint->claims, &message->arrival.in_order);
	}
	return handle;
}

static void satisfy(struct request *request, struct message *message)
{
	struct endpoint *endpoint = request->endpoint;

	if (request->operation != OP_CLAIM) {
		take_message(request, message);
		return;
	}
	request->subject = receive_claim(endpoint, message);
	request->label = message->label;
	request->peer = message->conn->peer;
	request->tag = arrival_envelope(&message->arrival).tag;
	request->length = request->message_length = message->length;
	request_complete(endpoint->lane, request, request->subject ? 0 : -ENOMEM);
}

NOINLINE void receive_start(struct request *request)
{
	struct envelope wanted = { request->context, request->peer, request->tag };
	struct endpoint *endpoint = request->endpoint;
	struct arrival *arrival = matcher_find_arrival(&endpoint->matcher, wanted);

	request->started_at = endpoint->lane->clock;
	if (arrival) {
		satisfy(request, container_of(arrival, struct message, arrival));
	} else if (endpoint_expect(endpoint, request)) {
		request->stage = STAGE_POSTED;
		matcher_post(&endpoint->matcher, &request->posted, wanted);
	}
}

void receive_start_claimed(struct request *request)
{
	struct message *message = request->claimed;

	request->started_at = request->endpoint->lane->clock;
	handle_put(message->handle);
	take_message(request, message);
}

static struct message *keep(struct conn *conn, const struct incoming *incoming)
{
	bool has_payload = incoming->payload != NULL;
	struct message *message =
		pool_get(&conn->lane->pool, message_size(has_payload, incoming->length));

	if (!message)
		return NULL;
	message->conn = conn;
	message->length = incoming->length;
	message->id = incoming->id;
	message->handle = 0;
	message->error = 0;
	message->label = incoming->label;
	message->has_payload = has_payload;
	message->is_void = incoming->is_void;
	if (has_payload)
		copy_bytes(message->payload, incoming->payload, incoming->length);
	if (incoming->id)
		transfers_find(&conn->inbound, incoming->id)->message = message;
	matcher_add_arrival(&conn->endpoint->matcher, &message->arrival, incoming->envelope);
	return message;
}

int receive_learn(struct conn *conn, uint64_t id, struct transfer **transfer)
{
	int rc = transfers_learn(&conn->inbound, id, transfer);

	if (rc == -EPROTO)
		return conn_doom_protocol(conn,
					  "a transfer has an id that is out of range or in use");
	return rc < 0 ? conn_doom_memory(conn) : 0;
}

/* The connection is doomed. */
static int give_up(struct conn *conn, struct request *request, int error)
{
	if (request)
		request_fail(conn->lane, request, conn->error, conn->reason);
	return error;
}

/* `request` is the receive that it matched, or NULL. */
static int take_in(struct conn *conn, const struct incoming *incoming, struct request *request)
{
	struct message *message;

	if (incoming->id || !incoming->payload) {
		struct transfer *transfer;
		int rc = receive_learn(conn, incoming->id, &transfer);

		if (rc < 0)
			return give_up(conn, request, rc);
	}
	if (conn->discarding) {
		if (incoming->id)
			answer(conn, incoming->id, FINISH_CLOSED);
		return 0;
	}
	if (request && request->operation == OP_RECEIVE) {
		take(conn, request, incoming);
		return 0;
	}

	message = keep(conn, incoming);
	if (!message)
		return give_up(conn, request, conn_doom_memory(conn));
	if (request)
		satisfy(request, message);
	return 0;
}

int receive_on_message(struct conn *conn, const struct incoming *incoming)
{
	struct ordered_node *posted = NULL;

	if (incoming->envelope.tag == ANY_TAG)
		return conn_doom_protocol(conn, "a message has the wildcard for its tag");
	if (incoming->payload) {
		if (charge(conn, incoming->length) != 0)
			return -EPROTO;
		conn->counters.bytes_received += incoming->length;
	}
	conn->counters.messages_received++;
	if (!conn->discarding)
		posted = matcher_take_receive(&conn->endpoint->matcher, incoming->envelope);
	return take_in(conn, incoming,
		       posted ? container_of(posted, struct request, posted) : NULL);
}

NOINLINE int receive_eager_slowly(struct conn *conn, uint32_t context, uint64_t tag,
				  const void *payload, uint64_t length)
{
	return receive_on_message(conn,
				  &(struct incoming){ .envelope = { context, conn->peer, tag },
						      .length = length,
						      .payload = payload });
}

NOINLINE int receive_fill(struct conn *conn, struct request *request, const void *payload,
			  uint64_t length)
{
	if (conn->is_ordered)
		copy_in_order(request->buffer.base, payload, length);
	else
		copy_bytes(request->buffer.base, payload, length);
	return receive_end_filled(conn, request);
}

NOINLINE int receive_follow_up(struct conn *conn, struct request *request)
{
	request_wake_sleeper(request);
	if (receive_owes_credit(conn))
		return_credit(conn);
	return 0;
}

/* The sender no longer waits for an answer. A message that is here whole can still be received. */
static void orphan(struct conn *conn, struct transfer *transfer, int error)
{
	struct request *request = transfer->request;
	struct message *message = transfer->message;

	if (request && request_is_served(request)) {
		serve_abandon(request);
		return;
	}
	transfers_forget(&conn->inbound, transfer);
	if (request) {
		errands_recall(conn, request);
		fail_matched(conn, request, error);
	}
	if (message) {
		message->id = 0;
		message->error = message->has_payload ? 0 : error;
	}
}

void receive_on_cancel(struct conn *conn, uint64_t id)
{
	struct transfer *transfer = transfers_find(&conn->inbound, id);
	struct message *message = transfer ? transfer->message : NULL;

	if (transfer)
		orphan(conn, transfer, -ECONNABORTED);
	if (message && !message->handle)
		message_drop(message);
}

/* An announced message stays in its place, so that no later one is received in its stead. */
void receive_fail_inbound(struct conn *conn)
{
	for (uint32_t i = 0; conn->inbound.count; i++) {
		if (conn->inbound.entries[i].id)
			orphan(conn, &conn->inbound.entries[i], conn->error);
	}
}

void receive_cancel(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;

	if (request->stage == STAGE_POSTED) {
		matcher_unpost(&endpoint->matcher, &request->posted);
	} else {
		struct conn *conn = endpoint->peers[request->peer].conn;

		errands_recall(conn, request);
		answer(conn, request->transfer.id, FINISH_CANCELLED);
	}
	request_fail(endpoint->lane, request, -ECANCELED, NULL);
}

struct verdict {
	int peer;
	const struct conn *lost; /* NULL cancels every receive */
};

static void fail_if_named(struct keyed_node *node, void *arg)
{
	struct request *request = container_of(node, struct request, posted.node);
	const struct verdict *verdict = arg;
	const struct conn *lost = verdict->lost;

	if (!lost) {
		receive_cancel(request);
	} else if (request->peer == verdict->peer) {
		matcher_unpost(&request->endpoint->matcher, &request->posted);
		request->peer = lost->peer;
		request_fail(lost->lane, request, lost->error, lost->reason);
	}
}

void receive_fail_posted(struct endpoint *endpoint, int peer, const struct conn *lost)
{
	keyed_queue_visit(&endpoint->matcher.posted, fail_if_named,
			  &(struct verdict){ peer, lost });
}

static void refuse_inbound(struct conn *conn)
{
	for (uint32_t i = 0; conn->inbound.count; i++) {
		struct transfer *transfer = &conn->inbound.entries[i];

		if (transfer->request && request_is_served(transfer->request))
			serve_cut_short(transfer->request, REFUSAL_CLOSED);
		if (!transfer->id)
			continue;
		if (transfer->request)
			errands_recall(conn, transfer->request);
		transmit_control(conn,
				 &(struct frame){ FRAME_FINISH, FINISH_CLOSED, { transfer->id } });
		orphan(conn, transfer, -ECANCELED);
	}
}

void receive_close(struct endpoint *endpoint)
{
	keyed_queue_visit(&endpoint->matcher.posted, fail_if_named, &(struct verdict){ 0 });
	for (int peer = 0; peer < endpoint->size; peer++) {
		if (endpoint->peers[peer].conn)
			refuse_inbound(endpoint->peers[peer].conn);
	}
	list_for_each(node, &endpoint->matcher.arrivals)
		message_drop(container_of(node, struct message, arrival.in_order));
	list_for_each(node, &endpoint->claims) {
		struct message *message = container_of(node, struct message, arrival.in_order);

		/* If the handle is gone, its receive is in the inbox and will free the message. */
		message->error = -ECANCELED;
		if (handle_revoke(message->handle, HANDLE_MESSAGE)) {
			handle_put(message->handle);
			message_drop(message);
		}
	}
}
