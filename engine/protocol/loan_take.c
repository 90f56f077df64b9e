/*
 * A link's loans wait in a queue, and are found by their place in it. Those up to `started` have
 * had all their reads started. Once the first ones have none left open, one look at the lender's
 * ticket settles them all.
 */
#include "engine/protocol/bulk.h"
#include "engine/protocol/errands.h"
#include "engine/protocol/loan.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/transmit.h"

struct borrowing {
	struct chunk range;
	uint64_t ticket, cost;
	uint64_t started; /* bytes */
	uint32_t key, open_reads;
	uint16_t span_count, next_span;
	bool has_failed;
	struct remote_span spans[]; /* from `next_span` on, what is left to start */
};

static struct borrowing *borrowing_at(struct path *path, uint64_t place)
{
	return fifo_at(&path->borrowed.queue, place - path->borrowed.first);
}

static size_t size_of(const struct borrowing *borrowing)
{
	return sizeof(*borrowing) + borrowing->span_count * sizeof(*borrowing->spans);
}

static uint64_t end_of_queue(const struct path *path)
{
	return path->borrowed.first + fifo_length(&path->borrowed.queue);
}

/* Looked up afresh each time, since it may end at any moment and its id be used again. */
static struct request *sink_of(struct conn *conn, const struct borrowing *borrowing)
{
	struct request *request = payload_sink(conn, borrowing->range.id);

	return request && bulk_fits(request, &borrowing->range) ? request : NULL;
}

static void return_first(struct path *path, bool is_whole)
{
	struct conn *conn = path->conn;
	struct borrowing *borrowing = borrowing_at(path, path->borrowed.first);
	struct request *request = sink_of(conn, borrowing);
	uint64_t length = borrowing->range.length;
	size_t size = size_of(borrowing);

	path->borrowed.cost -= borrowing->cost;
	path->borrowed.first += size;
	fifo_drop(&path->borrowed.queue, size);
	transmit_control(
		conn,
		&(struct frame){ FRAME_RETURN, (uint32_t)(path - conn->paths), { is_whole } });
	if (request && is_whole) {
		conn->counters.rdma_read_bytes += length;
		bulk_count_arrived(conn, request, length);
	}
}

void borrow_give_up(struct path *path)
{
	while (fifo_length(&path->borrowed.queue))
		return_first(path, false);
	path->borrowed.started = path->borrowed.checked = path->borrowed.first;
}

static void skip_spans(struct borrowing *borrowing, uint64_t length)
{
	borrowing->started += length;
	while (length) {
		struct remote_span *span = &borrowing->spans[borrowing->next_span];
		uint64_t part = min_u64(length, span->length);

		span->address += part;
		span->length -= part;
		length -= part;
		borrowing->next_span += !span->length;
	}
}

/* Returns false while the link is full. */
static bool start_read(struct path *path, struct borrowing *borrowing)
{
	struct request *request = borrowing->has_failed ? NULL : sink_of(path->conn, borrowing);
	struct iovec local[LINK_SPANS_MAX];
	struct errand errand = { .kind = ERRAND_READ,
				 .key = borrowing->key,
				 .local = local,
				 .remote = &borrowing->spans[borrowing->next_span],
				 .remote_count = borrowing->span_count - borrowing->next_span,
				 .length = borrowing->range.length - borrowing->started,
				 .label = { borrowing->range.id, path->borrowed.started,
					    borrowing->range.offset + borrowing->started } };
	uint64_t taken;

	if (!request) {
		borrowing->has_failed = true;
		borrowing->started = borrowing->range.length;
		return true;
	}
	errand.is_ordered = payload_is_watched(request);
	errand.local_count =
		payload_spans(request, errand.label.offset, &errand.length, local, LINK_SPANS_MAX);
	taken = errand_start(path, request, &errand);
	skip_spans(borrowing, taken);
	borrowing->open_reads += taken > 0;
	return taken;
}

static void check_ticket(struct path *path)
{
	struct link *link = path->source.link;

	if (path->borrowed.checked != path->borrowed.first)
		return;
	while (path->borrowed.checked != path->borrowed.started &&
	       !borrowing_at(path, path->borrowed.checked)->open_reads)
		path->borrowed.checked += size_of(borrowing_at(path, path->borrowed.checked));
	if (path->borrowed.checked == path->borrowed.first)
		return;
	link->driver->rdma->check_ticket(link);
	source_sent(path->conn->lane, &path->source);
}

static int advance(struct path *path)
{
	int work = 0;

	for (; path->borrowed.started != end_of_queue(path); work++) {
		struct borrowing *borrowing = borrowing_at(path, path->borrowed.started);

		if (!start_read(path, borrowing)) {
			conn_schedule(path->conn);
			break;
		}
		if (borrowing->started == borrowing->range.length)
			path->borrowed.started += size_of(borrowing);
	}
	check_ticket(path);
	return work;
}

int borrow_advance(struct conn *conn)
{
	int work = 0;

	for (unsigned int i = 0; i < conn->terms.links && !conn->is_halted; i++) {
		if (conn->paths[i].state == PATH_UP && fifo_length(&conn->paths[i].borrowed.queue))
			work += advance(&conn->paths[i]);
	}
	return work;
}

void borrow_on_read(struct path *path, uint64_t cookie, enum errand_outcome outcome)
{
	struct borrowing *borrowing = borrowing_at(path, cookie);

	borrowing->open_reads--;
	borrowing->has_failed |= outcome != ERRAND_DONE;
	conn_schedule(path->conn);
}

void link_ticket_seen(struct link *link, uint64_t ticket)
{
	struct path *path = link->path;

	while (path->borrowed.first != path->borrowed.checked) {
		const struct borrowing *borrowing = borrowing_at(path, path->borrowed.first);

		return_first(path, !borrowing->has_failed && borrowing->ticket == ticket);
	}
	conn_schedule(path->conn);
}

/* Sets the length. Returns false if the spans are impossible. */
static bool read_spans(struct borrowing *borrowing, const char *list)
{
	for (unsigned int i = 0; i < borrowing->span_count; i++, list += PAGE_BYTES) {
		struct remote_span span = { load64(list), load64(list + 8) };

		if (!span.length || span.length > LOAN_BYTES_MAX - borrowing->range.length)
			return false;
		borrowing->spans[i] = span;
		borrowing->range.length += span.length;
	}
	return true;
}

int borrow_on_loan(struct conn *conn, const struct frame *frame, const char *list, size_t length)
{
	struct path *path = &conn->paths[frame->argument % LINKS_MAX];
	size_t count = length / PAGE_BYTES;
	struct borrowing *borrowing;

	if (!conn->driver->rdma || frame->argument >= conn->terms.links - conn->terms.has_standby ||
	    !count || count > LINK_SPANS_MAX || path->borrowed.cost >= LOAN_WINDOW)
		return conn_doom_protocol(conn, "it made a loan that it may not");
	borrowing = fifo_extend(&path->borrowed.queue,
				sizeof(*borrowing) + count * sizeof(*borrowing->spans));
	if (!borrowing)
		return conn_doom_memory(conn);
	*borrowing = (struct borrowing){ .range = { frame->fields[0], frame->fields[1], 0 },
					 .ticket = frame->fields[2],
					 .key = (uint32_t)frame->fields[3],
					 .span_count = (uint16_t)count };
	if (!read_spans(borrowing, list) ||
	    (payload_sink(conn, borrowing->range.id) && !sink_of(conn, borrowing)))
		return conn_doom_protocol(conn, "it lent bytes outside its message");
	borrowing->cost = loan_cost(borrowing->range.length, count);
	path->borrowed.cost += borrowing->cost;
	if (path->source.link)
		conn_schedule(conn);
	else
		borrow_give_up(path);
	return 0;
}
