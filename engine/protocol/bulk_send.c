#include "engine/protocol/bulk.h"

#include "engine/protocol/transmit.h"

enum {
	BYTES_PER_POLL = 1 << 20,
	CHUNKS_PER_POLL = 64,
	/* Small enough to spread a message of a megabyte over several links. */
	STRIPE_BYTES = 256 << 10,
	/* Shorter pieces do not pay for a system call; longer ones would hold up the reader's lane.
	 */
	PULL_BYTES_MIN = 64 << 10,
	PULL_BYTES_MAX = 1 << 20,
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
	       !transfers_request(&conn->outbound,
				  ((struct chunk *)fifo_at(&path->chunks_sent, 0))->id)) {
		fifo_drop(&path->chunks_sent, sizeof(struct chunk));
		path->chunks_dropped++;
	}
}

/* Sends the start of `range`. Returns how many bytes the link took. */
static uint64_t push_on(struct path *path, struct request *request, struct chunk range)
{
	struct conn *conn = path->conn;
	struct link *link = path->source.link;
	struct iovec spans[LINK_SPANS_MAX];
	char head[LINK_HEAD_MAX];
	int count;

	range.length = min_u64(range.length, link->chunk_max);
	if (conn->replays)
		range.length = min_u64(range.length, STRIPE_BYTES);
	count = buffer_spans(&request->buffer, range.offset, &range.length, spans, LINK_SPANS_MAX);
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

/* Links take turns, and a full one loses its turn, so each carries what it can. */
static uint64_t push(struct conn *conn, struct request *request, struct chunk range)
{
	for (unsigned int tried = 0; tried < conn->terms.links; tried++) {
		struct path *path = &conn->paths[conn->next_stripe];
		uint64_t taken;

		if (++conn->next_stripe == conn->terms.links)
			conn->next_stripe = 0;
		taken = path->state == PATH_UP ? push_on(path, request, range) : 0;
		if (taken)
			return taken;
	}
	return 0;
}

/*
 * Copying through the link takes a CPU on each side. When ours would come out of the application's
 * computing, the peer reads the bytes for itself. Returns how many it was told to read.
 */
static uint64_t offer_pull(struct conn *conn, struct request *request, struct chunk range)
{
	struct link *link = conn->direct ? conn->direct->source.link : NULL;
	struct frame frame = { .type = FRAME_PULL, .fields = { range.id, range.offset } };
	struct iovec span;

	if (!conn->lane->short_of_cpu || conn->pull_refused || !link || !link->driver->ticket ||
	    !link->driver->ticket(link, &frame.fields[4]))
		return 0;
	range.length = min_u64(range.length, PULL_BYTES_MAX);
	buffer_spans(&request->buffer, range.offset, &range.length, &span, 1);
	frame.fields[2] = range.length;
	frame.fields[3] = (uintptr_t)span.iov_base;
	if (range.length < PULL_BYTES_MIN || !path_send(conn->direct, &frame))
		return 0;
	request->transfer.offered += range.length;
	return range.length;
}

/* Each returns the bytes that it copied, at least 1 if it did anything. */

static uint64_t send_lost(struct conn *conn)
{
	struct chunk *range = fifo_at(&conn->resend, 0);
	struct request *request = transfers_request(&conn->outbound, range->id);
	uint64_t taken = request ? push(conn, request, *range) : range->length;

	range->offset += taken;
	range->length -= taken;
	if (!range->length)
		fifo_drop(&conn->resend, sizeof(*range));
	return request ? taken : 1;
}

static uint64_t send_fresh(struct conn *conn)
{
	struct request *request = container_of(conn->streaming.next, struct request, node);
	struct chunk range = { request->transfer.id, request->transfer.moved,
			       request->transfer.wanted - request->transfer.moved };
	uint64_t offered = offer_pull(conn, request, range);
	uint64_t taken = offered ? offered : push(conn, request, range);

	request->transfer.moved += taken;
	if (request->transfer.moved == request->transfer.wanted)
		list_remove(&request->node);
	return offered ? 1 : taken;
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

int bulk_on_pull_refused(struct conn *conn, const struct frame *frame)
{
	struct chunk range = { frame->fields[0], frame->fields[1], frame->fields[2] };
	struct request *request = transfers_request(&conn->outbound, range.id);

	conn->pull_refused |= frame->argument != 0;
	if (!request)
		return 0;
	if (range.length < PULL_BYTES_MIN || range.length > request->transfer.offered ||
	    range.offset > request->transfer.moved - range.length)
		return conn_doom_protocol(conn, "it refused bytes that were not on offer");
	request->transfer.offered -= range.length;
	conn_schedule(conn);
	return append_chunk(conn, &conn->resend, &range) ? 0 : conn->error;
}
