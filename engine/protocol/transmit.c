#include "engine/protocol/transmit.h"

#include <errno.h>

enum {
	/* Far more than TRANSFERS_MAX honest answers need. */
	BACKLOG_MAX = 64 << 20,
	LIKELY_FRAME_BYTES = 64,
};

/* Returns NULL while the link is full, and sees to it that the lane will learn of room. */
static void *path_reserve(struct path *path, size_t length)
{
	struct link *link = path->source.link;
	void *room = link->driver->reserve(link, length);

	if (!room)
		source_heat(path->conn->lane, &path->source);
	return room;
}

bool path_send(struct path *path, const struct frame *frame)
{
	size_t length = frame_header_size(frame->type);
	void *room = path_reserve(path, length);

	if (!room)
		return false;
	frame_encode(room, frame);
	path_commit(path, length);
	return true;
}

static bool is_caught_up(const struct conn *conn)
{
	return conn->backlog_written == fifo_length(&conn->backlog) && !conn->switch_owed;
}

static void *log_frame(struct conn *conn, size_t length)
{
	char *record = fifo_extend(&conn->backlog, BACKLOG_LENGTH_BYTES + length);

	if (!record) {
		conn_doom_memory(conn);
		return NULL;
	}
	store32(record, (uint32_t)length);
	conn->frames_logged++;
	conn->direct = NULL;
	return record + BACKLOG_LENGTH_BYTES;
}

void *transmit_reserve(struct conn *conn, size_t length)
{
	if (!conn->direct || transmit_window_is_full(conn))
		return NULL;
	return conn->reserved = path_reserve(conn->direct, length);
}

bool transmit_has_room(struct conn *conn)
{
	return transmit_reserve(conn, LIKELY_FRAME_BYTES) != NULL;
}

/* The connection may have been doomed since the frame was reserved. */
void transmit_commit(struct conn *conn, size_t length)
{
	if (!conn->direct)
		return;
	if (conn->replays) {
		void *copy = transmit_keep(conn, length);

		if (!copy)
			return;
		copy_bytes(copy, conn->reserved, length);
	}
	path_commit(conn->direct, length);
}

void transmit_control(struct conn *conn, const struct frame *frame)
{
	size_t length = frame_header_size(frame->type);
	void *room;

	if (conn->close_sent || conn->doomed || conn->state == CONN_DEAD)
		return;
	room = transmit_reserve(conn, length);
	if (room) {
		frame_encode(room, frame);
		transmit_commit(conn, length);
		return;
	}
	if (fifo_length(&conn->backlog) >= BACKLOG_MAX) {
		conn_doom_protocol(conn, "it keeps sending, and reads no answers");
		return;
	}
	room = log_frame(conn, length);
	if (room) {
		frame_encode(room, frame);
		transmit_backlog(conn);
	}
}

/* Within a run of equal lengths, no load has to wait for the one before. */
static size_t size_of_first(const struct fifo *backlog, uint64_t frames)
{
	size_t size = 0;

	while (frames) {
		uint32_t length = load32(fifo_at(backlog, size));

		do
			size += BACKLOG_LENGTH_BYTES + length;
		while (--frames && load32(fifo_at(backlog, size)) == length);
	}
	return size;
}

/* A link numbers its frames by counting them, so a replay may skip none that it has not written. */
static void drop_delivered(struct conn *conn)
{
	uint64_t delivered = conn->replays
				     ? min_u64(conn->frames_acknowledged, conn->frames_written)
				     : conn->frames_written;
	size_t size;

	if (conn->frames_dropped >= delivered)
		return;
	size = size_of_first(&conn->backlog, delivered - conn->frames_dropped);
	fifo_drop(&conn->backlog, size);
	conn->backlog_written -= size;
	conn->frames_dropped = delivered;
}

static bool write_next(struct conn *conn)
{
	const char *record = fifo_at(&conn->backlog, conn->backlog_written);
	size_t length = load32(record);
	void *room = path_reserve(conn->primary, length);

	if (!room)
		return false;
	memcpy(room, record + BACKLOG_LENGTH_BYTES, length);
	path_commit(conn->primary, length);
	conn->backlog_written += BACKLOG_LENGTH_BYTES + length;
	conn->frames_written++;
	return true;
}

int transmit_backlog(struct conn *conn)
{
	struct path *primary = conn->primary;
	int work = 0;

	if (primary->state != PATH_UP || conn->doomed)
		return 0;
	if (conn->ack_owed &&
	    path_send(primary, &(struct frame){ FRAME_ACK, 0, { conn->frames_received } }))
		conn->ack_owed = false;
	if (conn->switch_owed &&
	    path_send(primary, &(struct frame){ FRAME_SWITCH, 0, { conn->frames_written } }))
		conn->switch_owed = false;
	while (!conn->switch_owed && !is_caught_up(conn) && write_next(conn))
		work++;
	drop_delivered(conn);

	if (!is_caught_up(conn) || conn->ack_owed)
		conn_schedule(conn);
	if (is_caught_up(conn) && conn->state == CONN_OPEN)
		conn->direct = primary;
	return work;
}

bool transmit_is_flushed(struct conn *conn)
{
	struct link *link = conn->primary->source.link;

	return is_caught_up(conn) && link->driver->flush(link) &&
	       (!link->driver->is_delivered || link->driver->is_delivered(link));
}

int transmit_on_ack(struct conn *conn, uint64_t frames)
{
	if (!conn->replays)
		return 0;
	if (frames > conn->frames_logged)
		return conn_doom_protocol(conn, "it acknowledged frames that were never sent");
	conn->frames_acknowledged = max_u64(conn->frames_acknowledged, frames);
	drop_delivered(conn);
	return 0;
}

void transmit_switch(struct conn *conn, struct path *primary)
{
	conn->counters.replayed_frames += conn->frames_written - conn->frames_dropped;
	conn->primary = primary;
	conn->direct = NULL;
	conn->frames_written = conn->frames_dropped;
	conn->backlog_written = 0;
	conn->switch_owed = true;
	/* The last acknowledgement may have died with the link, and the peer may be waiting on it.
	 */
	conn->ack_owed = true;
}
