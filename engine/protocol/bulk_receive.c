#include "engine/protocol/bulk.h"

#include "engine/protocol/one_sided.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/receive.h"
#include "engine/protocol/serve.h"
#include "engine/protocol/staging.h"

/*
 * Looked up afresh for every piece, so that no link holds a pointer into a buffer whose request has
 * completed since, or a region that has been withdrawn.
 */
static struct request *landing_request(struct path *path)
{
	struct request *request = payload_sink(path->conn, path->landing.id);

	return request && bulk_fits(request, &path->landing) ? request : NULL;
}

static bool is_message(const struct request *request)
{
	return request->operation != OP_GET && request->operation != OP_SERVE_PUT;
}

void bulk_finish(struct conn *conn, struct request *request)
{
	if (is_message(request))
		receive_finish(conn, request);
	else if (request->operation == OP_GET)
		one_sided_finish_get(conn, request);
	else
		serve_finish_put(request);
}

void bulk_count_arrived(struct conn *conn, struct request *request, uint64_t length)
{
	request->transfer.moved += length;
	if (is_message(request))
		conn->counters.bytes_received += length;
	if (staging_error(request))
		staging_give_up(request);
	else if (request->transfer.moved >= request->transfer.wanted &&
		 (!request_is_on_gpu(request) || staging_has_landed(request)))
		bulk_finish(conn, request);
}

int bulk_on_piece(struct conn *conn, const struct frame *frame, const char *payload, size_t length)
{
	struct chunk piece = { frame->fields[0], frame->fields[1], length };
	struct request *request = payload_sink(conn, piece.id);

	if (!request)
		return 0;
	if (!bulk_fits(request, &piece))
		return conn_doom_protocol(conn, "a piece lies outside its message");
	payload_write(request, piece.offset, payload, length);
	bulk_count_arrived(conn, request, length);
	return 0;
}

int link_chunk_begin(struct link *link, const void *head, size_t head_length, size_t length)
{
	struct path *path = link->path;
	struct frame frame;

	if (!frame_decode(&frame, head, head_length) || frame.type != FRAME_CHUNK)
		return conn_doom_protocol(path->conn, "a chunk has a malformed head");
	path->landing = (struct chunk){ frame.fields[0], frame.fields[1], length };
	path->landed = 0;
	if (payload_sink(path->conn, path->landing.id) && !landing_request(path))
		return conn_doom_protocol(path->conn, "a chunk lies outside its message");
	return 0;
}

int link_chunk_spans(struct link *link, struct iovec *spans, int capacity, uint64_t *length)
{
	struct path *path = link->path;
	struct request *request = landing_request(path);
	int count;

	*length = path->landing.length - path->landed;
	if (!request || payload_is_watched(request) || request_is_on_gpu(request))
		return 0;
	count = payload_spans(request, path->landing.offset + path->landed, length, spans,
			      capacity);
	return payload_is_fragmented(count, *length) ? 0 : count;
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
		bulk_count_arrived(path->conn, request, path->landing.length);
}

void link_chunk_copy(struct link *link, const void *bytes, size_t length)
{
	struct path *path = link->path;
	struct request *request = landing_request(path);

	if (request)
		payload_write(request, path->landing.offset + path->landed, bytes, length);
	link_chunk_landed(link, length);
}
