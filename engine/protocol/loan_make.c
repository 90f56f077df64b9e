#include "engine/memory/region.h"
#include "engine/protocol/bulk.h"
#include "engine/protocol/loan.h"
#include "engine/protocol/paths.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/staging.h"
#include "engine/protocol/transmit.h"

enum {
	/* Below this, two copies take less time than the two round trips that a loan adds. */
	TRANSFER_BYTES_MIN = 64 << 10,
};

struct loan {
	struct chunk range;
	uint64_t cost;
	struct pin *pin; /* until its transfer ends */
};

/* A grant's peer may see nothing else of its region, unless any peer may see that memory. */
static bool may_expose_widely(const struct request *request)
{
	const struct region *grant =
		request_is_served(request) ? request->access->served.region : NULL;

	return !grant || !grant->parent || grant->parent->allocation;
}

/* Describes the spans for as far as they are exposed. Returns how many, and their length. */
static int describe(const struct exposure *exposure, const struct iovec *spans, int count,
		    struct remote_span *remote, uint64_t *length)
{
	int used = 0;

	for (*length = 0; used < count;) {
		uint64_t offset = (uintptr_t)spans[used].iov_base - (uintptr_t)exposure->base;

		if (offset >= exposure->length)
			break;
		remote[used] = (struct remote_span){ exposure->address + offset,
						     min_u64(spans[used].iov_len,
							     exposure->length - offset) };
		*length += remote[used].length;
		if (remote[used].length < spans[used].iov_len)
			return used + 1;
		used++;
	}
	return used;
}

/* Returns the bytes lent: 0 if the frame has to wait. */
static uint64_t lend(struct path *path, struct chunk range, const struct exposure *exposure,
		     const struct remote_span *remote, int count)
{
	struct conn *conn = path->conn;
	struct link *link = path->source.link;
	struct frame frame = { FRAME_LOAN,
			       (uint32_t)(path - conn->paths),
			       { range.id, range.offset, link->driver->ticket(link),
				 exposure->key } };
	size_t size = frame_header_size(FRAME_LOAN) + (size_t)count * PAGE_BYTES;
	char *room = transmit_reserve(conn, size);
	struct loan *loan;

	if (!room)
		return 0;
	room = frame_encode(room, &frame);
	for (int i = 0; i < count; i++, room += PAGE_BYTES) {
		store64(room, remote[i].address);
		store64(room + 8, remote[i].length);
	}
	transmit_commit(conn, size);
	loan = fifo_extend(&path->loans, sizeof(*loan));
	if (!loan) {
		conn_doom_memory(conn);
		return 0;
	}
	*loan = (struct loan){ range, loan_cost(range.length, (uint64_t)count), exposure->pin };
	path->lent += loan->cost;
	return range.length;
}

static bool expose(struct link *link, const struct request *request, struct chunk range,
		   struct exposure *exposure)
{
	const struct rdma_ops *rdma = link->driver->rdma;
	struct pin *gpu_pin = staging_pin(request);
	struct iovec first;

	if (!gpu_pin) {
		payload_spans(request, range.offset, &range.length, &first, 1);
		return rdma->expose(link, first, may_expose_widely(request), exposure);
	}
	if (!may_expose_widely(request) || !rdma->reaches(link, gpu_pin))
		return false;
	rdma->expose_gpu(link, gpu_pin, exposure);
	return true;
}

static bool lend_on(struct path *path, struct request *request, struct chunk range, uint64_t *lent)
{
	const struct rdma_ops *rdma = path->conn->driver->rdma;
	struct remote_span remote[LINK_SPANS_MAX];
	struct iovec spans[LINK_SPANS_MAX];
	uint64_t length = range.length;
	struct exposure exposure;
	int count;

	if (!expose(path->source.link, request, range, &exposure))
		return false;
	count = payload_spans(request, range.offset, &length, spans, LINK_SPANS_MAX);
	count = describe(&exposure, spans, count, remote, &length);
	if (payload_is_fragmented(count, length) ||
	    payload_cut(path->conn, request, range, length) < length) {
		rdma->release(exposure.pin);
		return false;
	}
	range.length = length;
	*lent = lend(path, range, &exposure, remote, count);
	if (*lent)
		paths_took_stripe(path);
	else
		rdma->release(exposure.pin);
	request->transfer.offered += *lent;
	return true;
}

bool loan_range(struct conn *conn, struct request *request, struct chunk range, uint64_t *lent)
{
	uint64_t whole = request->transfer.wanted;
	uint64_t least = request_is_on_gpu(request) ? conn->eager_max : TRANSFER_BYTES_MIN;

	/* A device reads each span of a list by itself, in no order. */
	if (whole < least || request_is_staged(request) ||
	    (payload_may_be_watched(conn, request) && request->buffer.count))
		return false;
	*lent = 0;
	/* Asked first, since exposing may cost a registration. */
	if (!transmit_has_room(conn))
		return true;
	range.length = min_u64(range.length, paths_stripe_length(conn, whole));
	for (unsigned int turn = 0; turn < conn->terms.links; turn++) {
		struct path *path = paths_stripe(conn, turn, whole);

		if (path && !path_rdma(path))
			return false;
		if (path && path->lent < LOAN_WINDOW)
			return lend_on(path, request, range, lent);
	}
	return true;
}

static void release(struct loan *loan)
{
	if (loan->pin)
		loan->pin->ops->release(loan->pin);
	loan->pin = NULL;
}

int loan_on_return(struct conn *conn, const struct frame *frame)
{
	struct path *path = &conn->paths[frame->argument % LINKS_MAX];
	struct loan loan;

	if (frame->argument >= LINKS_MAX || !fifo_length(&path->loans))
		return conn_doom_protocol(conn, "it returned a loan that was never made");
	loan = *(struct loan *)fifo_at(&path->loans, 0);
	fifo_drop(&path->loans, sizeof(loan));
	path->lent -= loan.cost;
	release(&loan);
	if (frame->fields[0] || !payload_source(conn, loan.range.id))
		return 0;
	return bulk_resend(conn, &loan.range);
}

void loans_withdraw(struct path *path, uint64_t id)
{
	for (size_t at = 0; at < fifo_length(&path->loans); at += sizeof(struct loan)) {
		struct loan *loan = fifo_at(&path->loans, at);

		if (loan->range.id == id)
			release(loan);
	}
}

void loans_forget(struct path *path)
{
	for (size_t at = 0; at < fifo_length(&path->loans); at += sizeof(struct loan))
		release(fifo_at(&path->loans, at));
	fifo_free(&path->loans);
}
