/*
 * Writing a payload into GPU memory. A staged one fills blocks in the order of arrival, whatever
 * the offsets, so chunks may overtake each other and come twice.
 */
#include "engine/protocol/staging.h"

#include "engine/protocol/bulk.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/transmit.h"

#include <errno.h>

enum {
	COST_PER_BLOCK = 1024
};

static void discard(struct block *block)
{
	staging_conn(block->request)->staging_backlog -= block->cost;
	block_put(block);
}

void staging_drop_filling(struct request *request)
{
	if (request->staging->filling)
		discard(request->staging->filling);
	request->staging->filling = NULL;
}

static void on_landed(struct lane *lane, struct work *work)
{
	struct block *block = staging_take_back(work);
	struct request *request = block->request;
	const struct staging *staging = request->staging;
	struct conn *conn = staging_conn(request);
	uint64_t length = block->length;

	discard(block);
	if (staging_resume_end(request))
		return;
	if (staging->error)
		staging_give_up(request);
	else if (!staging->has_arrived)
		transmit_control(
			conn, &(struct frame){ FRAME_LANDED, 0, { payload_id(request), length } });
	else if (!staging->blocks_away)
		bulk_finish(conn, request);
}

static void send_filling(struct staging *staging)
{
	if (staging->filling && !staging->error) {
		struct block *block = staging->filling;
		uint32_t list_cost = block->span_count * 2 * (uint32_t)sizeof(*block->spans);

		block->cost += list_cost;
		staging_conn(block->request)->staging_backlog += list_cost;
		staging_send_away(block, on_landed);
		staging->filling = NULL;
	}
}

/* `is_paced` is false for a message that is bounded by its receive and one frame. */
static struct block *start_block(const struct request *request, uint64_t expected, bool is_paced)
{
	struct conn *conn = staging_conn(request);
	struct block *block;

	if (is_paced && !staging_has_room(request->staging, conn->staging_backlog))
		return NULL;
	block = request->staging->filling = staging_new_block(request, expected);
	if (!block)
		return NULL;
	block->is_for_gpu = true;
	block->cost = is_paced ? COST_PER_BLOCK + (uint32_t)min_u64(expected, block->capacity) : 0;
	conn->staging_backlog += block->cost;
	return block;
}

static void stage(const struct request *request, struct chunk range, const char *from,
		  uint64_t total, bool is_paced)
{
	struct staging *staging = request->staging;

	while (range.length && !staging->error) {
		uint64_t expected = max_u64(range.length, total - min_u64(total, staging->written));
		struct block *block = staging->filling ? staging->filling
						       : start_block(request, expected, is_paced);
		uint64_t part;

		if (!block)
			return;
		part = min_u64(range.length, block->capacity - block->length);
		memcpy(block->bytes + block->length, from, part);
		if (staging_describe(block, range.offset, part) && block->length == block->capacity)
			send_filling(staging);
		staging->written += part;
		from += part;
		range.offset += part;
		range.length -= part;
	}
}

static int write_spans(const struct request *request, struct chunk range, const char *from)
{
	struct pin *pin = request->staging->pin;
	int rc = 0;

	while (rc == 0 && range.length) {
		uint64_t length = range.length;
		struct iovec span;

		payload_spans(request, range.offset, &length, &span, 1);
		rc = pin->ops->copy_gpu(pin, span.iov_base, (void *)from, length, true);
		from += length;
		range.offset += length;
		range.length -= length;
	}
	return rc;
}

/*
 * A device keeps the order of a unit only if it writes all of it at once. So the rest of one that
 * a link has cut goes by itself, after its start is known to be there.
 */
static int write_by_device(const struct request *request, struct chunk range, const char *from)
{
	struct pin *pin = request->staging->pin;
	struct chunk head = range;
	int rc = 0;

	head.length = min_u64(range.length, round_up(range.offset, ORDERED_UNIT) - range.offset);
	if (!head.length || !payload_is_watched(request))
		return write_spans(request, range, from);
	rc = pin->ops->flush_gpu(pin, false);
	if (rc == 0)
		rc = write_spans(request, head, from);
	range.offset += head.length;
	range.length -= head.length;
	return rc < 0 ? rc : write_spans(request, range, from + head.length);
}

void staging_write(const struct request *request, uint64_t offset, const void *from,
		   uint64_t length)
{
	struct chunk range = { .offset = offset, .length = length };

	if (!request->staging->pin)
		stage(request, range, from, request->transfer.wanted, true);
	else if (!request->staging->error)
		staging_note(request->staging, write_by_device(request, range, from));
}

void staging_write_whole(struct request *request, const void *from, uint64_t length)
{
	if (request->staging->pin) {
		staging_write(request, 0, from, length);
		return;
	}
	stage(request, (struct chunk){ .length = length }, from, length, false);
	send_filling(request->staging);
}

bool staging_has_landed(struct request *request)
{
	request->staging->has_arrived = true;
	send_filling(request->staging);
	return !request->staging->blocks_away;
}
