#include "engine/protocol/bulk.h"

#include "engine/protocol/loan.h"
#include "engine/protocol/native.h"
#include "engine/protocol/offer.h"
#include "engine/protocol/paths.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/transmit.h"

enum {
	BYTES_PER_POLL = 1 << 20,
	CHUNKS_PER_POLL = 64,
	/* Small enough to spread a message of a megabyte over several links. */
	STRIPE_BYTES = 256 << 10,
	SHORT_TRANSFER_BYTES = 4 << 20,
};

static bool append_chunk(struct conn *conn, struct fifo *fifo, const struct chunk *chunk)
{
	struct chunk *entry = fifo_extend(fifo, sizeof(*entry));

	if (entry)
		*entry = *chunk;
	else
		conn_doom_memory(conn);
	return entry != NULL;
}

void bulk_forget_finished(struct conn *conn, struct path *path)
{
	while (fifo_length(&path->chunks_sent) &&
	       !payload_source(conn, ((struct chunk *)fifo_at(&path->chunks_sent, 0))->id)) {
		fifo_drop(&path->chunks_sent, sizeof(struct chunk));
		path->chunks_dropped++;
	}
}

/* Gathers many short spans into one frame, where a chunk would hold only a few of them. */
static uint64_t push_piece(struct conn *conn, struct request *request, struct chunk range)
{
	uint64_t length = payload_cut(conn, request, range,
				      min_u64(range.length, conn_payload_max(conn, FRAME_PIECE)));
	void *room = transmit_reserve(conn, frame_header_size(FRAME_PIECE) + length);

	if (!room)
		return 0;
	room = frame_encode(room, &(struct frame){ FRAME_PIECE, 0, { range.id, range.offset } });
	payload_read(request, range.offset, room, length);
	transmit_commit(conn, frame_header_size(FRAME_PIECE) + length);
	return length;
}

/* Sends the start of `range`. Returns how many bytes the link took. */
static uint64_t push_on(struct path *path, struct request *request, struct chunk range)
{
	struct conn *conn = path->conn;
	struct link *link = path->source.link;
	struct iovec spans[LINK_SPANS_MAX];
	struct chunk whole = range;
	char head[LINK_HEAD_MAX];
	int count;

	range.length = min_u64(range.length, link->chunk_max);
	if (conn->replays)
		range.length = min_u64(range.length, STRIPE_BYTES);
	count = payload_spans(request, range.offset, &range.length, spans, LINK_SPANS_MAX);
	if (payload_is_fragmented(count, range.length))
		return push_piece(conn, request, whole);
	if (payload_cut(conn, request, whole, range.length) < range.length) {
		range.length = payload_cut(conn, request, whole, range.length);
		count = payload_spans(request, range.offset, &range.length, spans, LINK_SPANS_MAX);
	}
	frame_encode(head, &(struct frame){ FRAME_CHUNK, 0, { range.id, range.offset } });
	if (!link->driver->send_chunk(link, head, frame_header_size(FRAME_CHUNK), spans, count,
				      range.length)) {
		source_heat(conn->lane, &path->source);
		return 0;
	}
	source_sent(conn->lane, &path->source);
	path->reading_from = range.id;
	if (conn->replays) {
		bulk_forget_finished(conn, path);
		append_chunk(conn, &path->chunks_sent, &range);
	}
	return range.length;
}

static uint64_t push(struct conn *conn, struct request *request, struct chunk range)
{
	for (unsigned int turn = 0; turn < conn->terms.links; turn++) {
		struct path *path = paths_stripe(conn, turn, request->transfer.wanted);
		uint64_t taken = path ? push_on(path, request, range) : 0;

		if (taken) {
			paths_took_stripe(path);
			return taken;
		}
	}
	return 0;
}

/* Each returns the bytes that it copied, at least 1 if it did anything. */

static uint64_t send_lost(struct conn *conn)
{
	struct chunk *range = fifo_at(&conn->resend, 0);
	struct request *request = payload_source(conn, range->id);
	uint64_t taken = request ? push(conn, request, *range) : range->length;

	range->offset += taken;
	range->length -= taken;
	if (!range->length)
		fifo_drop(&conn->resend, sizeof(*range));
	return request ? taken : 1;
}

/*
 * Short and long transfers take turns, so that neither holds up the other. Among its like each
 * waits for those before it, since sharing would only have them all finish late.
 */
static uint64_t send_fresh(struct conn *conn)
{
	bool is_long = conn->long_goes_next ? !list_is_empty(&conn->streaming[true])
					    : list_is_empty(&conn->streaming[false]);
	struct request *request = container_of(conn->streaming[is_long].next, struct request, node);
	struct chunk range = { request->transfer.id, request->transfer.moved,
			       request->transfer.wanted - request->transfer.moved };
	uint64_t taken;
	bool offered;

	if (request->is_native) {
		if (!native_advance(conn, request))
			return 0;
		conn->long_goes_next = !is_long;
		return 1;
	}
	offered = (conn->driver->rdma ? loan_range : offer_range)(conn, request, range, &taken);
	if (!offered)
		taken = push(conn, request, range);
	if (taken)
		conn->long_goes_next = !is_long;
	request->transfer.moved += taken;
	if (request->transfer.moved == request->transfer.wanted)
		list_remove(&request->node);
	return offered ? taken > 0 : taken;
}

void bulk_start(struct conn *conn, struct request *request, uint64_t length)
{
	request->transfer.wanted = length;
	list_append(&conn->streaming[length > SHORT_TRANSFER_BYTES], &request->node);
	conn_schedule(conn);
}

int bulk_send(struct conn *conn)
{
	uint64_t bytes = 0;
	int chunks = 0;

	while (bulk_is_waiting(conn)) {
		uint64_t sent = 0;

		if (bytes < BYTES_PER_POLL && chunks < CHUNKS_PER_POLL && !conn->doomed)
			sent = fifo_length(&conn->resend) ? send_lost(conn) : send_fresh(conn);
		if (!sent) {
			conn_schedule(conn);
			break;
		}
		bytes += sent;
		chunks++;
	}
	return chunks;
}

void bulk_withdraw(struct conn *conn, struct request *request, bool finished)
{
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		struct path *path = &conn->paths[i];
		struct link *link = path->source.link;

		loans_withdraw(path, request->transfer.id);
		if (!link)
			continue;
		if (path->reading_from == request->transfer.id && link->driver->detach)
			link->driver->detach(link);
		if (request->transfer.offered && !finished && link->driver->void_tickets)
			link->driver->void_tickets(link);
	}
}

int bulk_resend_lost(struct conn *conn, struct path *path, uint64_t received)
{
	size_t logged = fifo_length(&path->chunks_sent) / sizeof(struct chunk);

	if (received > path->chunks_dropped + logged)
		return conn_doom_protocol(conn, "it counted chunks that were never sent");
	for (size_t i = max_u64(received, path->chunks_dropped) - path->chunks_dropped; i < logged;
	     i++) {
		if (!append_chunk(conn, &conn->resend,
				  fifo_at(&path->chunks_sent, i * sizeof(struct chunk))))
			return conn->error;
		conn->counters.replayed_frames++;
	}
	fifo_free(&path->chunks_sent);
	path->chunks_dropped += logged;
	return 0;
}

int bulk_resend(struct conn *conn, const struct chunk *range)
{
	conn_schedule(conn);
	return append_chunk(conn, &conn->resend, range) ? 0 : conn->error;
}
