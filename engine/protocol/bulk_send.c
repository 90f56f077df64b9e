#include "engine/protocol/bulk.h"

#include "engine/protocol/loan.h"
#include "engine/protocol/native.h"
#include "engine/protocol/offer.h"
#include "engine/protocol/paths.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/staging.h"
#include "engine/protocol/transmit.h"

enum {
	BYTES_PER_POLL = 1 << 20,
	CHUNKS_PER_POLL = 64,
	/* Small enough to spread a message of a megabyte over several links. */
	STRIPE_BYTES = 256 << 10,
	/* So little is cheaper to copy than to give a slot or a system call of its own. */
	PIECE_BYTES = 2 << 10,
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
	while (fifo_length(&path->chunks_sent.fifo) &&
	       !payload_source(conn, ((struct chunk *)fifo_at(&path->chunks_sent.fifo, 0))->id)) {
		fifo_drop(&path->chunks_sent.fifo, sizeof(struct chunk));
		path->chunks_sent.dropped++;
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

/* Offers a chunk to the link. Returns how many bytes it took. */
static uint64_t send_chunk(struct path *path, struct chunk range, const struct iovec *spans,
			   int count)
{
	struct conn *conn = path->conn;
	struct link *link = path->source.link;
	char head[LINK_HEAD_MAX];

	frame_encode(head, &(struct frame){ FRAME_CHUNK, 0, { range.id, range.offset } });
	if (!link->driver->send_chunk(link, head, frame_header_size(FRAME_CHUNK), spans, count,
				      range.length)) {
		source_heat(conn->lane, &path->source);
		return 0;
	}
	source_sent(conn->lane, &path->source);
	if (conn->replays) {
		bulk_forget_finished(conn, path);
		append_chunk(conn, &path->chunks_sent.fifo, &range);
	}
	return range.length;
}

/* Sends the start of `whole`, from `staged` if that is set. Returns how many bytes the link took.
 */
static uint64_t push_on(struct path *path, struct request *request, struct chunk whole,
			const char *staged)
{
	struct conn *conn = path->conn;
	struct iovec spans[LINK_SPANS_MAX];
	struct chunk range = whole;
	uint64_t cut;
	int count = 1;

	range.length = min_u64(range.length, path->source.link->chunk_max);
	if (conn->replays)
		range.length = min_u64(range.length, STRIPE_BYTES);
	if (!staged)
		count = payload_spans(request, range.offset, &range.length, spans, LINK_SPANS_MAX);
	if (!staged && (whole.length <= PIECE_BYTES || payload_is_fragmented(count, range.length)))
		return push_piece(conn, request, whole);
	cut = payload_cut(conn, request, whole, range.length);
	if (staged)
		spans[0] = (struct iovec){ (void *)staged, cut };
	else if (cut < range.length)
		count = payload_spans(request, range.offset, &cut, spans, LINK_SPANS_MAX);
	range.length = cut;
	return send_chunk(path, range, spans, count);
}

static uint64_t push(struct conn *conn, struct request *request, struct chunk range)
{
	const char *staged =
		request_is_on_gpu(request) ? staging_bytes(conn, request, &range) : NULL;

	if (request_is_on_gpu(request) && !staged)
		return 0;
	for (unsigned int turn = 0; turn < conn->terms.links; turn++) {
		struct path *path = paths_stripe(conn, turn, request->transfer.wanted);
		uint64_t taken = path ? push_on(path, request, range, staged) : 0;

		if (!taken)
			continue;
		paths_took_stripe(path);
		if (staged)
			staging_consume(conn, request, range.offset + taken);
		return taken;
	}
	return 0;
}

/* Each returns the bytes that it copied, at least 1 if it did anything. */

static uint64_t give_up_if_failed(struct request *request)
{
	if (!staging_error(request))
		return 0;
	staging_give_up(request);
	return 1;
}

static uint64_t send_lost(struct conn *conn)
{
	struct chunk *range = fifo_at(&conn->resend, 0);
	struct request *request = payload_source(conn, range->id);
	uint64_t taken = request ? push(conn, request, *range) : range->length;

	if (request && !taken)
		return give_up_if_failed(request);
	range->offset += taken;
	range->length -= taken;
	if (!range->length)
		fifo_drop(&conn->resend, sizeof(*range));
	return request ? taken : 1;
}

static uint64_t send_rest(struct conn *conn, struct request *request)
{
	struct chunk range = bulk_rest(request);
	uint64_t taken;
	bool offered;

	if (request->is_native)
		return native_advance(conn, request);
	offered = (conn->driver->rdma ? loan_range : offer_range)(conn, request, range, &taken);
	if (!offered)
		taken = push(conn, request, range);
	if (!taken)
		return give_up_if_failed(request);
	if (unlikely(request->transfer.is_paced)) {
		uint64_t cost = taken + (range.offset ? 0 : STAGING_COST_PER_TRANSFER);

		request->transfer.unlanded += cost;
		conn->unlanded += cost;
	}
	request->transfer.moved += taken;
	if (request->transfer.moved == request->transfer.wanted)
		list_remove(&request->node);
	return offered ? 1 : taken;
}

/*
 * The kinds take turns, so that none holds up another. Among its like each transfer waits for those
 * before it, since sharing would only have them all finish late.
 */
static uint64_t send_fresh(struct conn *conn)
{
	for (unsigned int turn = 0; turn < STREAMING_KINDS; turn++) {
		unsigned int kind = (conn->next_streaming + turn) % STREAMING_KINDS;
		struct request *first;
		uint64_t sent;

		if (list_is_empty(&conn->streaming[kind]))
			continue;
		first = container_of(conn->streaming[kind].next, struct request, node);
		if (kind == STREAMING_STAGED &&
		    (!staging_advance_sources(conn) ||
		     (first->transfer.is_paced && conn->unlanded >= STAGING_WINDOW)))
			continue;
		sent = send_rest(conn, first);
		if (sent)
			conn->next_streaming = (uint8_t)(kind + 1);
		return sent;
	}
	return 0;
}

void bulk_start(struct conn *conn, struct request *request, uint64_t length)
{
	enum streaming kind = length > SHORT_TRANSFER_BYTES ? STREAMING_LONG : STREAMING_SHORT;

	if (request->transfer.is_paced || request_is_staged(request))
		kind = STREAMING_STAGED;
	request->transfer.wanted = length;
	list_append(&conn->streaming[kind], &request->node);
	conn_schedule(conn);
}

static void reopen_window(struct conn *conn, struct request *request, uint64_t length)
{
	request->transfer.unlanded -= length;
	conn->unlanded -= length;
}

/* Bytes that were sent twice may land twice. */
void bulk_on_landed(struct conn *conn, uint64_t id, uint64_t length)
{
	struct request *request = payload_source(conn, id);

	if (request)
		reopen_window(conn, request, min_u64(length, request->transfer.unlanded));
}

int bulk_send(struct conn *conn)
{
	uint64_t bytes = 0;
	int chunks = 0;

	while (bulk_is_waiting(conn)) {
		bool may_send = bytes < BYTES_PER_POLL && chunks < CHUNKS_PER_POLL && !conn->doomed;
		uint64_t sent = may_send && fifo_length(&conn->resend) ? send_lost(conn) : 0;

		/* What was lost may have to be fetched from a GPU again. */
		if (may_send && !sent)
			sent = send_fresh(conn);
		if (!sent) {
			conn_schedule(conn);
			break;
		}
		bytes += sent;
		chunks++;
	}
	return chunks;
}

void bulk_detach(struct conn *conn, uint64_t id)
{
	char head[LINK_HEAD_MAX];

	frame_encode(head, &(struct frame){ FRAME_CHUNK, 0, { id } });
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		struct link *link = conn->paths[i].source.link;

		if (link && link->driver->detach)
			link->driver->detach(link, head, frame_size(1));
	}
}

void bulk_withdraw(struct conn *conn, struct request *request, bool finished)
{
	reopen_window(conn, request, request->transfer.unlanded);
	bulk_detach(conn, request->transfer.id);
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		struct path *path = &conn->paths[i];
		struct link *link = path->source.link;

		loans_withdraw(path, request->transfer.id);
		if (link && request->transfer.offered && !finished && link->driver->void_tickets)
			link->driver->void_tickets(link);
	}
}

int bulk_resend_lost(struct conn *conn, struct chunk_log *log, uint64_t received)
{
	size_t logged = fifo_length(&log->fifo) / sizeof(struct chunk);

	if (received > log->dropped + logged)
		return conn_doom_protocol(conn, "it counted chunks that were never sent");
	for (size_t i = max_u64(received, log->dropped) - log->dropped; i < logged; i++) {
		if (!append_chunk(conn, &conn->resend,
				  fifo_at(&log->fifo, i * sizeof(struct chunk))))
			return conn->error;
		conn->counters.replayed_frames++;
	}
	fifo_free(&log->fifo);
	log->dropped += logged;
	conn_schedule(conn);
	return 0;
}

int bulk_resend(struct conn *conn, const struct chunk *range)
{
	conn_schedule(conn);
	return append_chunk(conn, &conn->resend, range) ? 0 : conn->error;
}
