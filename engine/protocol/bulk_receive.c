#include "engine/protocol/bulk.h"

#include "engine/protocol/receive.h"
#include "engine/protocol/transmit.h"

#include <errno.h>

static bool fits(const struct request *request, const struct chunk *chunk)
{
	return chunk->length && chunk->length <= request->transfer.wanted &&
	       chunk->offset <= request->transfer.wanted - chunk->length;
}

/*
 * Looked up afresh for every piece, so that no link holds a pointer into a buffer whose receive has
 * been cancelled or completed since.
 */
static struct request *landing_request(struct path *path)
{
	struct request *request = transfers_request(&path->conn->inbound, path->landing.id);

	return request && fits(request, &path->landing) ? request : NULL;
}

static void count_arrived(struct conn *conn, struct request *request, uint64_t length)
{
	request->transfer.moved += length;
	conn->counters.bytes_received += length;
	if (request->transfer.moved >= request->transfer.wanted)
		receive_finish(conn, request);
}

int link_chunk_begin(struct link *link, const void *head, size_t head_length, size_t length)
{
	struct path *path = link->path;
	struct frame frame;

	if (!frame_decode(&frame, head, head_length) || frame.type != FRAME_CHUNK)
		return conn_doom_protocol(path->conn, "a chunk has a malformed head");
	path->landing = (struct chunk){ frame.fields[0], frame.fields[1], length };
	path->landed = 0;
	if (transfers_request(&path->conn->inbound, path->landing.id) && !landing_request(path))
		return conn_doom_protocol(path->conn, "a chunk lies outside its message");
	return 0;
}

int link_chunk_spans(struct link *link, struct iovec *spans, int capacity, uint64_t *length)
{
	struct path *path = link->path;
	struct request *request = landing_request(path);

	*length = path->landing.length - path->landed;
	if (!request)
		return 0;
	return buffer_spans(&request->buffer, path->landing.offset + path->landed, length, spans,
			    capacity);
}

/* A chunk counts only when whole: one that a failing link cuts short is sent again in full. */
void link_chunk_landed(struct link *link, size_t length)
{
	struct path *path = link->path;
	struct request *request;

	path->landed += length;
	if (path->landed < path->landing.length)
		return;
	path->chunks_received++;
	request = landing_request(path);
	if (request)
		count_arrived(path->conn, request, path->landing.length);
}

void link_chunk_copy(struct link *link, const void *bytes, size_t length)
{
	struct path *path = link->path;
	struct request *request = landing_request(path);

	if (request)
		buffer_write(&request->buffer, path->landing.offset + path->landed, bytes, length);
	link_chunk_landed(link, length);
}

static int pull(struct link *link, struct request *request, struct chunk range, uint64_t address,
		uint64_t ticket)
{
	for (uint64_t done = 0; done < range.length;) {
		struct iovec spans[LINK_SPANS_MAX];
		uint64_t length = range.length - done;
		int count = buffer_spans(&request->buffer, range.offset + done, &length, spans,
					 LINK_SPANS_MAX);
		int rc = link->driver->pull(link, ticket, address + done, spans, count, length);

		if (rc < 0)
			return rc;
		done += length;
	}
	return 0;
}

int bulk_on_pull(struct path *path, const struct frame *frame)
{
	struct chunk range = { frame->fields[0], frame->fields[1], frame->fields[2] };
	struct conn *conn = path->conn;
	struct link *link = path->source.link;
	struct request *request = transfers_request(&conn->inbound, range.id);
	int rc = -EOPNOTSUPP;

	if (!request)
		return 0;
	if (!fits(request, &range))
		return conn_doom_protocol(conn, "it offered bytes outside its message");
	if (link->driver->pull)
		rc = pull(link, request, range, frame->fields[3], frame->fields[4]);
	if (rc < 0) {
		transmit_control(conn, &(struct frame){ FRAME_PULL_REFUSED,
							rc != -ESTALE,
							{ range.id, range.offset, range.length } });
		return 0;
	}
	conn->counters.single_copy_bytes += range.length;
	count_arrived(conn, request, range.length);
	return LINK_PAUSE;
}
