/* The sender's side of messages: eager frames, the queue, and announcing a rendezvous. */
#ifndef ENGINE_PROTOCOL_SEND_H
#define ENGINE_PROTOCOL_SEND_H

#include "engine/protocol/endpoint.h"
#include "engine/protocol/transmit.h"

static ALWAYS_INLINE bool send_fits_eager(const struct conn *conn, uint64_t length)
{
	return length <= conn->eager_max && length + CREDIT_PER_MESSAGE <= conn->send_credit;
}

static ALWAYS_INLINE void send_count(struct conn *conn, uint64_t length)
{
	conn->counters.messages_sent++;
	conn->counters.bytes_sent += length;
}

static ALWAYS_INLINE void send_spend_credit(struct conn *conn, uint64_t length)
{
	conn->send_credit -= length + CREDIT_PER_MESSAGE;
}

void send_start(struct request *request);

/* Writes a message of context 0 straight into the link, if nothing is in its way. */
static ALWAYS_INLINE bool send_at_once(struct conn *conn, uint64_t tag, const void *payload,
				       uint64_t length)
{
	size_t size = frame_header_size(FRAME_EAGER) + length;
	struct path *path = conn->direct;
	void *room;

	if (unlikely(!path || !list_is_empty(&conn->queue) || !send_fits_eager(conn, length)))
		return false;
	room = path->source.link->driver->reserve(path->source.link, size);
	if (unlikely(!room))
		return false;
	copy_bytes(frame_encode(room, &(struct frame){ FRAME_EAGER, 0, { tag } }), payload, length);
	path_commit(path, size);
	send_spend_credit(conn, length);
	send_count(conn, length);
	return true;
}

/* Writes or announces queued sends, in order, while there is room. Returns how many. */
int send_queued(struct conn *conn);

int send_on_accept(struct conn *conn, uint64_t id, uint64_t wanted);
int send_on_finish(struct conn *conn, uint64_t id, uint32_t code);
int send_on_credit(struct conn *conn, uint64_t bytes);

void send_cancel(struct conn *conn, struct request *request);
void send_fail_all(struct conn *conn, int error, struct reason *reason);

#endif
