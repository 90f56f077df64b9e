#include "engine/protocol/offer.h"

#include "engine/base/table.h"
#include "engine/memory/allocation.h"
#include "engine/protocol/bulk.h"
#include "engine/protocol/endpoint.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/transmit.h"

enum {
	OFFER_BYTES_MIN = 4 << 10,
	PULL_BYTES_MIN = 64 << 10, /* less does not pay for a system call */
	TRADE_BYTES_MIN = 128 << 10,
};

/* Finds the allocation that holds `address`, and sees to it that the peer has it. */
static bool share(struct conn *conn, const void *address, struct allocation *allocation)
{
	uint64_t *grown;
	size_t slot;

	if (!allocation_find(address, allocation))
		return false;
	slot = allocation->name % SHARES_MAX;
	grown = table_reach(conn->shared, &conn->shared_count, slot, sizeof(*grown));
	if (!grown)
		return false;
	conn->shared = grown;
	if (conn->shared[slot] != allocation->name &&
	    allocation_share(allocation->name, conn->primary->source.link, conn->lane->number))
		conn->shared[slot] = allocation->name;
	return conn->shared[slot] == allocation->name;
}

void offer_forget_freed(struct conn *conn)
{
	uint64_t epoch = allocation_epoch();
	bool all_told = true;

	if (epoch == conn->shared_epoch || !conn->shared_count || conn->primary->state != PATH_UP)
		return;
	for (size_t slot = 0; slot < conn->shared_count && all_told; slot++) {
		struct link *link = conn->primary->source.link;
		uint64_t name = conn->shared[slot];

		if (!name || allocation_is_live(name))
			continue;
		all_told = link->driver->share(link, name, -1);
		if (all_told)
			conn->shared[slot] = 0;
	}
	if (all_told)
		conn->shared_epoch = epoch;
}

/* Describes as many of the spans as lie in shared memory. Returns how many, and their length. */
static int describe_shared(struct conn *conn, const struct iovec *spans, int count,
			   struct allocation allocation, struct shared_span *shared,
			   uint64_t *length)
{
	int used = 0;

	for (*length = 0; used < count;) {
		struct iovec span = spans[used];
		uint64_t offset;

		if (!allocation_holds(&allocation, span.iov_base) &&
		    !share(conn, span.iov_base, &allocation))
			break;
		offset = (uint64_t)((char *)span.iov_base - allocation.base);
		shared[used] =
			(struct shared_span){ allocation.name, offset,
					      min_u64(span.iov_len, allocation.length - offset) };
		*length += shared[used].length;
		if (shared[used++].length < span.iov_len)
			break; /* it runs on into a neighbouring mapping */
	}
	return used;
}

static uint64_t send_offer(struct conn *conn, struct request *request, struct frame *frame,
			   const struct shared_span *shared, int count)
{
	size_t size = frame_header_size(frame->type) + (size_t)count * SHARED_SPAN_BYTES;
	char *room = transmit_reserve(conn, size);
	uint64_t length = frame->fields[2];

	if (!room)
		return 0;
	frame->fields[3] = conn->driver->ticket(conn->primary->source.link);
	room = frame_encode(room, frame);
	for (int i = 0; i < count; i++, room += SHARED_SPAN_BYTES) {
		store64(room, shared[i].name);
		store64(room + 8, shared[i].offset);
		store64(room + 16, shared[i].length);
	}
	transmit_commit(conn, size);
	request->transfer.offered += length;
	conn->offered_unread += offer_cost(length, (uint64_t)count);
	return length;
}

static bool offer_copy(struct conn *conn, struct request *request, struct chunk range,
		       struct allocation first, uint64_t *offered)
{
	uint64_t fitting = conn_payload_max(conn, FRAME_COPY) / SHARED_SPAN_BYTES;
	struct shared_span shared[LINK_SPANS_MAX];
	struct iovec spans[LINK_SPANS_MAX];
	int count = payload_spans(request, range.offset, &range.length, spans,
				  (int)min_u64(LINK_SPANS_MAX, fitting));

	if (payload_is_fragmented(count, range.length))
		return false;
	count = describe_shared(conn, spans, count, first, shared, &range.length);
	if (range.length < OFFER_BYTES_MIN)
		return false;
	*offered = send_offer(
		conn, request,
		&(struct frame){ FRAME_COPY, 0, { range.id, range.offset, range.length } }, shared,
		count);
	return true;
}

/*
 * Copying through the link takes a CPU on each side, and is still faster than the system call. That
 * serves only when ours would come out of the application's computing, or of a collective's
 * copying.
 */
static bool has_other_work(const struct conn *conn, const struct request *request)
{
	return lane_is_short_of_cpu(conn->lane) || (request->context == CONTEXT_COLLECTIVES &&
						    request->buffer.length >= TRADE_BYTES_MIN &&
						    conn->endpoint->collectives.transfer_count > 1);
}

bool offer_range(struct conn *conn, struct request *request, struct chunk range, uint64_t *offered)
{
	struct allocation allocation;
	struct iovec span;
	uint64_t span_length;

	if (!conn->offers || range.length < OFFER_BYTES_MIN || conn->primary->state != PATH_UP ||
	    payload_may_be_watched(conn, request) || request_is_on_gpu(request))
		return false;
	*offered = 0;
	if (conn->offered_unread >= OFFER_WINDOW)
		return true;
	span_length = range.length = min_u64(range.length, OFFER_BYTES_MAX);
	payload_spans(request, range.offset, &span_length, &span, 1);
	if ((conn->offers & LINK_OFFERS_ALLOCATIONS) && share(conn, span.iov_base, &allocation))
		return offer_copy(conn, request, range, allocation, offered);

	if (!(conn->offers & LINK_OFFERS_ADDRESSES) || !has_other_work(conn, request) ||
	    span_length < PULL_BYTES_MIN || request->transfer.is_paced)
		return false;
	*offered = send_offer(conn, request,
			      &(struct frame){ FRAME_PULL,
					       0,
					       { range.id, range.offset, span_length, 0,
						 (uintptr_t)span.iov_base } },
			      NULL, 0);
	return true;
}

int offer_on_refusal(struct conn *conn, const struct frame *frame)
{
	struct chunk range = { frame->fields[0], frame->fields[1], frame->fields[2] };
	struct request *request = payload_source(conn, range.id);

	conn->offers &= (uint8_t)~frame->argument;
	if (!request)
		return 0;
	if (range.length < OFFER_BYTES_MIN || range.length > request->transfer.offered ||
	    range.offset > request->transfer.moved - range.length)
		return conn_doom_protocol(conn, "it refused bytes that were not on offer");
	request->transfer.offered -= range.length;
	return bulk_resend(conn, &range);
}

int offer_on_credit(struct conn *conn, uint64_t bytes)
{
	if (bytes > conn->offered_unread)
		return conn_doom_protocol(conn, "it claims to have read more than was on offer");
	conn->offered_unread -= bytes;
	return 0;
}
