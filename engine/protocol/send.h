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

/* Writes a message straight into the link, if nothing is in its way. */
static ALWAYS_INLINE bool send_at_once(struct conn *conn, uint32_t context, uint64_t tag,
				       const void *payload, uint64_t length)
{
	size_t size = frame_header_size(FRAME_EAGER) + length;
	struct frame frame = { FRAME_EAGER, context, { tag } };
	struct path *path = conn->direct;
	char *room;

	if (unlikely(!path || !list_is_empty(&conn->queue) || !send_fits_eager(conn, length)))
		return false;
	room = path->source.link->driver->reserve(path->source.link, size);
	if (unlikely(!room))
		return false;
	/* The header last: the peer may be polling its line, and would take that back meanwhile. */
	copy_bytes(room + frame_header_size(FRAME_EAGER), payload, length);
	frame_encode(room, &frame);
	if (unlikely(conn->replays)) {
		/* Encoded again: one wide load of the narrow stores above would stall. */
		room = transmit_window_is_full(conn) ? NULL : transmit_keep(conn, size);
		if (!room)
			return false;
		copy_bytes(frame_encode(room, &frame), payload, length);
	}
	path_commit(path, size);
	send_spend_credit(conn, length);
	send_count(conn, length);
	return true;
}

/* Counts the request as pending, and puts it at the back of the queue. */
void send_enqueue(struct conn *conn, struct request *request);
/* For a pending request whose exchange, if it had one, has finished, and that needs another. */
void send_requeue(struct conn *conn, struct request *request);
/* Counts a request that waits elsewhere than in the queue. */
void send_count_pending(struct conn *conn);

/* Gives a queued request an id, and returns room for its first frame; or NULL if it has to wait. */
void *send_open(struct conn *conn, struct request *request, size_t length, uint64_t *id);
/* The same for one that the peer's engine will not hear of. Returns false if it has to wait. */
bool send_open_unannounced(struct conn *conn, struct request *request);

/*
 * Ends a request's exchange. Neither a link nor the peer then reads its buffer to any effect. It
 * has `finished` if the peer has said that it is done with it.
 */
void send_take_back(struct conn *conn, struct request *request, bool finished);
/* The same, and it is no longer pending: the caller completes it. */
void send_retire(struct conn *conn, struct request *request, bool finished);

/* Writes or announces queued sends, in order, while there is room. Returns how many. */
int send_queued(struct conn *conn);

int send_on_accept(struct conn *conn, uint64_t id, uint64_t wanted, bool is_paced);
int send_on_finish(struct conn *conn, uint64_t id, uint32_t code);
int send_on_credit(struct conn *conn, uint64_t bytes);

void send_cancel(struct conn *conn, struct request *request);
void send_fail_all(struct conn *conn, int error, struct reason *reason);

#endif
