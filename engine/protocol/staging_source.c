/* Reading a payload out of GPU memory, ahead of the links that will take it. */
#include "engine/protocol/staging.h"

#include "engine/base/clock.h"
#include "engine/protocol/bulk.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/send.h"

/* After this the queue goes on without a short send's bytes: the GPU may be waiting for it to. */
#define PATIENCE (250 * MILLISECOND)

enum {
	/* What a connection fetches ahead: in bytes, and in blocks or requests. */
	AHEAD_BYTES = 4 << 20,
	AHEAD_COUNT = 64,
};

_Static_assert(BLOCK_BYTES_MAX % ORDERED_UNIT == 0, "blocks end where chunks may");

static struct block *block_of(struct list *node)
{
	return container_of(node, struct block, in_transfer);
}

static void discard(struct block *block)
{
	staging_conn(block->request)->fetched_ahead -= block->cost;
	list_remove(&block->in_transfer);
	block_put(block);
}

void staging_drop_fetched(struct request *request)
{
	list_for_each(node, &request->staging->blocks) {
		if (!block_of(node)->is_away)
			discard(block_of(node));
	}
}

static void on_fetched(struct lane *lane, struct work *work)
{
	struct request *request = staging_take_back(work)->request;
	struct conn *conn = staging_conn(request);

	conn->fetch_awaited_since = 0;
	if (!staging_resume_end(request))
		conn_schedule(conn);
}

static int read_by_device(struct pin *pin, const struct block *block)
{
	char *to = block->bytes;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < block->span_count; to += block->spans[i++].iov_len)
		rc = pin->ops->copy_gpu(pin, block->spans[i].iov_base, to, block->spans[i].iov_len,
					false);
	return rc;
}

/* Fetches the start of a range. Returns NULL after an error. */
static struct block *fetch(struct conn *conn, struct request *request, uint64_t offset,
			   uint64_t length)
{
	struct staging *staging = request->staging;
	struct block *block;

	if (staging->error ||
	    (request_is_served(request) && !staging_has_room(staging, conn->fetched_ahead)))
		return NULL;
	block = staging_new_block(request, length);
	if (!block)
		return NULL;
	length = min_u64(length, block->capacity);
	block->offset = offset;
	block->is_for_gpu = false;
	block->cost = (uint32_t)max_u64(length, AHEAD_BYTES / AHEAD_COUNT);
	conn->fetched_ahead += block->cost;
	list_append(&staging->blocks, &block->in_transfer);
	staging->fetched = max_u64(staging->fetched, offset + length);
	if (!staging_describe(block, offset, length))
		return NULL;
	if (staging->pin)
		staging_note(staging, read_by_device(staging->pin, block));
	else
		staging_send_away(block, on_fetched);
	return staging->error ? NULL : block;
}

const char *staging_bytes(struct conn *conn, struct request *request, struct chunk *range)
{
	struct block *found = NULL;

	list_for_each(node, &request->staging->blocks) {
		if (!found && range->offset - block_of(node)->offset < block_of(node)->length)
			found = block_of(node);
	}
	if (!found)
		found = fetch(conn, request, range->offset, range->length);
	if (!found || found->is_away || request->staging->error)
		return NULL;
	range->length = min_u64(range->length, found->offset + found->length - range->offset);
	return found->bytes + (range->offset - found->offset);
}

void staging_consume(struct conn *conn, struct request *request, uint64_t end)
{
	list_for_each(node, &request->staging->blocks) {
		struct block *block = block_of(node);

		if (!block->is_away && block->offset + block->length == end) {
			bulk_detach(conn, request->transfer.id);
			discard(block);
		}
	}
}

static void fetch_ahead(struct conn *conn, struct request *request, uint64_t length)
{
	const struct staging *staging = request->staging;

	while (staging->fetched < length && conn->fetched_ahead < AHEAD_BYTES &&
	       fetch(conn, request, staging->fetched, length - staging->fetched))
		continue;
}

static void fetch_for_queue(struct conn *conn)
{
	struct list *node = conn->queue.next;

	for (int seen = 0; seen < AHEAD_COUNT && node != &conn->queue; seen++, node = node->next) {
		struct request *request = container_of(node, struct request, node);

		if (request_is_staged(request) && request->operation <= OP_SEND_SYNC &&
		    send_fits_eager(conn, request->buffer.length))
			fetch_ahead(conn, request, request->buffer.length);
	}
}

int staging_poll_whole(struct conn *conn, struct request *request)
{
	struct chunk whole = { .length = request->buffer.length };
	uint64_t now;

	if (staging_bytes(conn, request, &whole))
		return 1;
	/* Only a rendezvous lets the receive hear of the failure. */
	if (request->staging->error)
		return -1;
	fetch_for_queue(conn);
	now = clock_now();
	if (!conn->fetch_awaited_since)
		conn->fetch_awaited_since = now;
	return now - conn->fetch_awaited_since < PATIENCE ? 0 : -1;
}

const char *staging_whole(const struct request *request)
{
	return block_of(request->staging->blocks.next)->bytes;
}

bool staging_advance_sources(struct conn *conn)
{
	struct list *sending = &conn->streaming[STREAMING_STAGED], *node = sending->next;
	struct request *first = container_of(node, struct request, node);
	struct chunk rest = bulk_rest(first);

	for (int seen = 0; seen < AHEAD_COUNT && node != sending; seen++, node = node->next) {
		struct request *request = container_of(node, struct request, node);

		if (request_is_staged(request))
			fetch_ahead(conn, request, request->transfer.wanted);
	}
	return !request_is_staged(first) || staging_bytes(conn, first, &rest) ||
	       first->staging->error;
}
