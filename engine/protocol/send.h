/* The sender's side of messages: eager frames, the queue, and announcing a rendezvous. */
#ifndef ENGINE_PROTOCOL_SEND_H
#define ENGINE_PROTOCOL_SEND_H

#include "engine/protocol/endpoint.h"
#include "engine/protocol/transmit.h"

static ALWAYS_INLINE bool send_fits_eager(const struct conn *conn, uint64_t length)
{
	return length <= conn->eager_max && length + CREDIT_PER_MESSAGE <= conn->send_credit;
}

static ALWAYS_INLINE void send_count(struct conn *conn, struct request *request)
{
	request->length = request->message_length = request->buffer.length;
	conn->counters.messages_sent++;
	conn->counters.bytes_sent += request->buffer.length;
}

static ALWAYS_INLINE void send_write_eager(struct request *request, void *room)
{
	struct frame frame = { FRAME_EAGER, request->context, { request->tag } };

	buffer_read(&request->buffer, frame_encode(room, &frame));
}

static ALWAYS_INLINE void send_complete_eager(struct conn *conn, struct request *request)
{
	conn->send_credit -= request->buffer.length + CREDIT_PER_MESSAGE;
	send_count(conn, request);
	request_complete(conn->lane, request, 0);
}

void send_enqueue(struct request *request);

static ALWAYS_INLINE void send_start(struct request *request)
{
	struct conn *conn = request->endpoint->peers[request->peer].conn;
	struct path *path = likely(conn) ? conn->direct : NULL;

	if (likely(path && request->operation == OP_SEND && list_is_empty(&conn->queue) &&
		   send_fits_eager(conn, request->buffer.length))) {
		size_t length = frame_header_size(FRAME_EAGER) + request->buffer.length;
		struct link *link = path->source.link;
		void *room = link->driver->reserve(link, length);

		if (likely(room)) {
			send_write_eager(request, room);
			path_commit(path, length);
			send_complete_eager(conn, request);
			return;
		}
	}
	send_enqueue(request);
}

/* Writes or announces queued sends, in order, while there is room. Returns how many. */
int send_queued(struct conn *conn);

int send_on_accept(struct conn *conn, uint64_t id, uint64_t wanted);
int send_on_finish(struct conn *conn, uint64_t id, uint32_t code);
int send_on_credit(struct conn *conn, uint64_t bytes);

void send_cancel(struct conn *conn, struct request *request);
void send_fail_all(struct conn *conn, int error, struct reason *reason);

#endif
