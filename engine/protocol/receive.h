/* The receiver's side of messages: matching them with requests, keeping the unexpected, credit. */
#ifndef ENGINE_PROTOCOL_RECEIVE_H
#define ENGINE_PROTOCOL_RECEIVE_H

#include "engine/base/ordered.h"
#include "engine/protocol/endpoint.h"

#include <errno.h>

/* A message that no receive has taken yet. */
struct message {
	struct arrival arrival; /* once claimed, `in_order` is on the endpoint's list of claims */
	struct conn *conn;
	uint64_t length;
	uint64_t id;	 /* while the sender waits for an answer; else 0 */
	uint64_t handle; /* once claimed */
	int error;	 /* what a receive of it fails with, if its payload can no longer come */
	uint8_t label;
	bool has_payload, is_void;
	_Alignas(8) char payload[];
};

void receive_start(struct request *request);

/* Whether a receive from this peer can go straight into the matcher. */
static ALWAYS_INLINE bool receive_has_nothing_to_check(const struct conn *conn)
{
	return !conn->discarding && list_is_empty(&conn->endpoint->matcher.arrivals);
}

static ALWAYS_INLINE void receive_post(struct endpoint *endpoint, struct request *request,
				       struct envelope wanted)
{
	request->stage = STAGE_POSTED;
	matcher_post(&endpoint->matcher, &request->posted, wanted);
}

void receive_start_claimed(struct request *request);

void receive_return_credit(struct conn *conn);

static ALWAYS_INLINE void receive_free_credit(struct conn *conn, uint64_t length)
{
	conn->credit_owed += length + CREDIT_PER_MESSAGE;
	if (unlikely(conn->credit_owed >= conn->credit_batch))
		receive_return_credit(conn);
}

static ALWAYS_INLINE int receive_charge(struct conn *conn, uint64_t length)
{
	if (unlikely(length + CREDIT_PER_MESSAGE > conn->peer_credit))
		return conn_doom_protocol(conn, "it sent more than its credit");
	conn->peer_credit -= length + CREDIT_PER_MESSAGE;
	return 0;
}

/* For a message that the peer has spent credit on, and that is not taken in. */
int receive_refund(struct conn *conn, uint64_t length);

/* Enters an id of the peer's in the inbound table, or dooms the connection. */
int receive_learn(struct conn *conn, uint64_t id, struct transfer **transfer);

/* A message as its frame describes it. */
struct incoming {
	struct envelope envelope;
	uint64_t id;
	uint64_t length;
	const void *payload; /* NULL if it is only announced */
	uint8_t label;
	bool is_void;
};

/* `request` is the receive that it matched, or NULL. */
int receive_slowly(struct conn *conn, const struct incoming *incoming, struct request *request);

static ALWAYS_INLINE int receive_on_message(struct conn *conn, struct incoming incoming)
{
	struct ordered_node *posted;
	struct request *request;

	if (unlikely(incoming.envelope.tag == ANY_TAG))
		return conn_doom_protocol(conn, "a message has the wildcard for its tag");
	if (incoming.payload) {
		if (unlikely(receive_charge(conn, incoming.length) != 0))
			return -EPROTO;
		conn->counters.bytes_received += incoming.length;
	}
	conn->counters.messages_received++;

	posted = likely(!conn->discarding)
			 ? matcher_take_receive(&conn->endpoint->matcher, incoming.envelope)
			 : NULL;
	request = posted ? container_of(posted, struct request, posted) : NULL;
	if (unlikely(!request || incoming.id || !incoming.payload || request->has_extras ||
		     incoming.is_void || incoming.length > request->buffer.length)) {
		struct incoming copy = incoming; /* keeps the original in registers */

		return receive_slowly(conn, &copy, request);
	}
	/* A plain receive with room for all of it. */
	request->peer = incoming.envelope.peer;
	request->tag = incoming.envelope.tag;
	request->length = request->message_length = incoming.length;
	if (unlikely(conn->is_ordered))
		copy_in_order(request->buffer.base, incoming.payload, incoming.length);
	else
		copy_bytes(request->buffer.base, incoming.payload, incoming.length);
	request_complete(conn->lane, request, 0);
	receive_free_credit(conn, incoming.length);
	return 0;
}

void receive_on_cancel(struct conn *conn, uint64_t id);
/* The whole payload of a rendezvous has arrived. */
void receive_finish(struct conn *conn, struct request *request);

/* Claims an unexpected message. Returns its handle, or 0 without memory. */
uint64_t receive_claim(struct endpoint *endpoint, struct message *message);

void receive_cancel(struct request *request);
/* Fails the posted receives that name `peer`, which may be ANY_PEER, for a lost connection. */
void receive_fail_posted(struct endpoint *endpoint, int peer, const struct conn *lost);
/* The peer has gone: fails the transfers that were under way, and marks those only announced. */
void receive_fail_inbound(struct conn *conn);
/* The endpoint is closing: cancels every receive and drops every message. */
void receive_close(struct endpoint *endpoint);

#endif
