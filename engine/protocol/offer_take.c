#include "engine/protocol/offer.h"

#include "engine/protocol/bulk.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/transmit.h"

#include <errno.h>

static int pull(struct link *link, struct request *request, struct chunk range, uint64_t address)
{
	for (uint64_t done = 0; done < range.length;) {
		struct iovec spans[LINK_SPANS_MAX];
		uint64_t length = range.length - done;
		int count =
			payload_spans(request, range.offset + done, &length, spans, LINK_SPANS_MAX);
		int rc = link->driver->pull(link, address + done, spans, count, length);

		if (rc < 0)
			return rc;
		done += length;
	}
	return 0;
}

static int copy(struct link *link, struct request *request, struct chunk range, const char *list,
		size_t count)
{
	struct shared_span shared[LINK_SPANS_MAX];
	struct iovec spans[LINK_SPANS_MAX];
	uint64_t left = range.length;
	int rc;

	if (count > LINK_SPANS_MAX)
		return -EPROTO;
	for (size_t i = 0; i < count; i++, list += SHARED_SPAN_BYTES)
		shared[i] =
			(struct shared_span){ load64(list), load64(list + 8), load64(list + 16) };
	atomic_signal_fence(memory_order_seq_cst); /* the list is read once, and then checked */
	for (size_t i = 0; i < count; left -= shared[i++].length) {
		if (shared[i].length > left)
			return -EPROTO;
	}
	rc = left ? -EPROTO : link->driver->view(link, shared, (int)count, spans);
	if (rc == 0)
		payload_write_spans(request, range.offset, spans, range.length);
	return rc;
}

static int read_range(struct link *link, struct request *request, const struct frame *frame,
		      const char *payload, size_t length)
{
	struct chunk range = { frame->fields[0], frame->fields[1], frame->fields[2] };
	int rc;

	/* The kernel cannot write to a GPU. That refuses this offer alone, as a void ticket does.
	 */
	if (!link->driver->ticket_holds(link, frame->fields[3]) ||
	    (frame->type == FRAME_PULL && request_is_on_gpu(request)))
		return -ESTALE;
	rc = frame->type == FRAME_PULL
		     ? pull(link, request, range, frame->fields[4])
		     : copy(link, request, range, payload, length / SHARED_SPAN_BYTES);
	return link->driver->ticket_holds(link, frame->fields[3]) ? rc : -ESTALE;
}

static COLD void refuse(struct conn *conn, struct chunk range, enum link_offer way, int error)
{
	char name[CONN_NAME_MAX];

	if (error != -ESTALE && !(conn->offers_refused & way))
		log_write(LOG_INFO, "cannot %s the memory of %s (%s); it will be copied twice",
			  way == LINK_OFFERS_ADDRESSES ? "read" : "map", conn_name(conn, name),
			  error_name(error));
	if (error != -ESTALE)
		conn->offers_refused |= way;
	transmit_control(conn, &(struct frame){ FRAME_OFFER_REFUSED,
						conn->offers_refused,
						{ range.id, range.offset, range.length } });
}

static void return_credit(struct conn *conn, uint64_t cost)
{
	conn->offer_credit_owed += cost;
	if (conn->offer_credit_owed < OFFER_WINDOW / 4)
		return;
	transmit_control(conn,
			 &(struct frame){ FRAME_OFFER_CREDIT, 0, { conn->offer_credit_owed } });
	conn->offer_credit_owed = 0;
}

int offer_take(struct path *path, const struct frame *frame, const char *payload, size_t length)
{
	enum link_offer way =
		frame->type == FRAME_PULL ? LINK_OFFERS_ADDRESSES : LINK_OFFERS_ALLOCATIONS;
	struct chunk range = { frame->fields[0], frame->fields[1], frame->fields[2] };
	struct conn *conn = path->conn;
	struct link *link = path->source.link;
	struct request *request = payload_sink(conn, range.id);
	int rc = -EOPNOTSUPP;

	if (range.length > OFFER_BYTES_MAX)
		return conn_doom_protocol(conn, "it offered too much at once");
	return_credit(conn, offer_cost(range.length, length / SHARED_SPAN_BYTES));
	if (!request)
		return 0;
	if (!bulk_fits(request, &range))
		return conn_doom_protocol(conn, "it offered bytes outside its message");
	if ((link->offers & ~conn->offers_refused & way) && !payload_is_watched(request))
		rc = read_range(link, request, frame, payload, length);
	if (rc == -EPROTO)
		return conn_doom_protocol(conn, "it offered bytes outside its memory");
	if (rc < 0) {
		refuse(conn, range, way, rc);
		return 0;
	}
	if (way == LINK_OFFERS_ADDRESSES)
		conn->counters.single_copy_bytes += range.length;
	else
		conn->counters.direct_copy_bytes += range.length;
	bulk_count_arrived(conn, request, range.length);
	return LINK_PAUSE;
}
