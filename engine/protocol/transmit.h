/*
 * Writes a connection's numbered frames. While the link has room, a frame is built in place.
 * Otherwise it goes through the backlog. On a connection with several links, that also keeps every
 * frame until the peer has acknowledged it.
 */
#ifndef ENGINE_PROTOCOL_TRANSMIT_H
#define ENGINE_PROTOCOL_TRANSMIT_H

#include "engine/protocol/conn.h"

enum {
	BACKLOG_LENGTH_BYTES = 4, /* before each frame */
	/* Frames that can wait do so past this many unacknowledged bytes. */
	REPLAY_WINDOW = 4 << 20,
};

static ALWAYS_INLINE bool transmit_window_is_full(const struct conn *conn)
{
	return fifo_length(&conn->backlog) >= REPLAY_WINDOW;
}

/* Room for the copy of a frame that is about to be committed to `direct`. NULL after dooming. */
static ALWAYS_INLINE void *transmit_keep(struct conn *conn, size_t length)
{
	char *record = fifo_extend(&conn->backlog, BACKLOG_LENGTH_BYTES + length);

	if (unlikely(!record)) {
		conn_doom_memory(conn);
		return NULL;
	}
	store32(record, (uint32_t)length);
	conn->backlog_written += BACKLOG_LENGTH_BYTES + length;
	conn->frames_written = ++conn->frames_logged;
	return record + BACKLOG_LENGTH_BYTES;
}

static ALWAYS_INLINE void path_commit(struct path *path, size_t length)
{
	path->source.link->driver->commit(path->source.link, length);
	source_sent(path->conn->lane, &path->source);
}

/* Sends a frame without payload on one link, ahead of the backlog. False while the link is full. */
bool path_send(struct path *path, const struct frame *frame);

/* Room for a frame that can wait, or NULL. transmit_commit() of that length follows at once. */
void *transmit_reserve(struct conn *conn, size_t length);
void transmit_commit(struct conn *conn, size_t length);
/* Whether a short frame would get room now. */
bool transmit_has_room(struct conn *conn);

/* Sends a frame without payload that cannot wait for room. Does nothing after our CLOSE. */
void transmit_control(struct conn *conn, const struct frame *frame);

/* Moves the backlog into the primary link, as far as it has room. Returns the work done. */
int transmit_backlog(struct conn *conn);
bool transmit_is_flushed(struct conn *conn);

int transmit_on_ack(struct conn *conn, uint64_t frames);
/* Sends the unacknowledged frames again, on another link. */
void transmit_switch(struct conn *conn, struct path *primary);

#endif
