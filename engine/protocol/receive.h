/* The receiver's side of messages: matching them with requests, keeping the unexpected, credit. */
#ifndef ENGINE_PROTOCOL_RECEIVE_H
#define ENGINE_PROTOCOL_RECEIVE_H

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

void receive_start_claimed(struct request *request);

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

int receive_on_message(struct conn *conn, const struct incoming *incoming);

/* The rest of receive_on_eager(), in parts that it jumps to. */
int receive_eager_slowly(struct conn *conn, uint32_t context, uint64_t tag, const void *payload,
			 uint64_t length);
int receive_fill(struct conn *conn, struct request *request, const void *payload, uint64_t length);
int receive_follow_up(struct conn *conn, struct request *request);

static ALWAYS_INLINE bool receive_owes_credit(const struct conn *conn)
{
	return unlikely(conn->credit_owed >= conn->credit_batch);
}

static ALWAYS_INLINE int receive_end_filled(struct conn *conn, struct request *request)
{
	request_mark_done(request, 0);
	if (request_has_sleeper(request) || receive_owes_credit(conn))
		return receive_follow_up(conn, request);
	return 0;
}

/*
 * receive_on_message() for an eager message without a label. A plain receive that names it exactly,
 * and has room, is served here. Every call is a tail call, so the common case spills nothing.
 */
static ALWAYS_INLINE int receive_on_eager(struct conn *conn, uint32_t context, uint64_t tag,
					  const void *payload, uint64_t length)
{
	struct matcher *matcher = &conn->endpoint->matcher;
	struct ordered_node *posted =
		matcher_find_exact(matcher, (struct envelope){ context, conn->peer, tag });
	struct request *request = posted ? container_of(posted, struct request, posted) : NULL;
	uint64_t cost = length + CREDIT_PER_MESSAGE;

	if (unlikely(!request || request->has_extras || length > request->buffer.length ||
		     cost > conn->peer_credit || conn->discarding))
		return receive_eager_slowly(conn, context, tag, payload, length);
	matcher_unpost_exact(matcher, posted);
	conn->peer_credit -= cost;
	conn->credit_owed += cost;
	conn->counters.messages_received++;
	conn->counters.bytes_received += length;
	request->length = request->message_length = length;
	if (unlikely(!copy_is_short(length) || conn->is_ordered))
		return receive_fill(conn, request, payload, length);
	copy_bytes(request->buffer.base, payload, length);
	return receive_end_filled(conn, request);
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
