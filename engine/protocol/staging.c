/* What sources and sinks share: choosing the path, trading blocks with the thread, and ending. */
#include "engine/protocol/staging.h"

#include "engine/memory/gpu_region.h"
#include "engine/memory/stager.h"
#include "engine/protocol/one_sided.h"
#include "engine/protocol/payload.h"
#include "engine/protocol/receive.h"
#include "engine/protocol/send.h"
#include "engine/protocol/serve.h"

#include <stdlib.h>

enum {
	/* Transfers that are cut short leave blocks behind that no window counts. */
	BACKLOG_MAX = 16 * STAGING_WINDOW
};

int staging_attach(struct request *request, struct region *region, uint64_t allocation)
{
	struct staging *staging = request->staging ? request->staging : malloc(sizeof(*staging));

	if (!staging)
		return fail(-ENOMEM, "no memory for another request");
	*staging = (struct staging){ .region = region, .allocation = allocation };
	list_init(&staging->blocks);
	list_init(&staging->held_work);
	request->staging = staging;
	request->buffer.type = MEMORY_CUDA;
	return 0;
}

void staging_detach(struct request *request)
{
	if (request->staging->region)
		handle_put(request->staging->region->handle);
	reason_put(request->staging->reason);
	request->buffer.type = MEMORY_HOST;
}

struct conn *staging_conn(const struct request *request)
{
	return request_is_served(request) ? request->access->served.conn
					  : request->endpoint->peers[request->peer].conn;
}

void staging_note(struct staging *staging, int rc)
{
	if (rc >= 0 || staging->error)
		return;
	staging->error = rc;
	staging->reason = reason_new(failure_text());
}

static void choose_path(struct staging *staging, const struct registry *registry,
			const struct region *region)
{
	if (region && region->registry == registry) {
		staging->pin = region->pin;
		staging->needs_flush = region->pin && region->needs_flush;
	}
	staging_note(staging, blocks_open(registry->staging_bytes));
	if (!staging->pin && !staging->error)
		staging_note(staging, stager_start());
}

void staging_start(struct request *request)
{
	struct registry *registry = request->endpoint->registry;
	struct staging *staging = request->staging;

	if (!staging->region)
		staging->region = gpu_region_find(registry, &request->buffer, staging->allocation);
	staging->anchor = request->buffer.base;
	choose_path(staging, registry, staging->region);
	if (payload_is_watched(request) && !(staging->pin && staging->pin->keeps_order))
		staging_note(staging, fail(-EOPNOTSUPP,
					   "a connection with WEFT_CONN_ORDERED receives into GPU "
					   "memory only by GPUDirect, through NICs that keep the "
					   "order (verbs.ordered_placement)"));
}

/* A withdrawal cuts the request short, so it needs no reference. */
void staging_start_served(struct request *request, struct region *region)
{
	request->staging->anchor = region->memory.base;
	choose_path(request->staging, region->registry, region->parent ? region->parent : region);
}

bool staging_has_room(struct staging *staging, uint64_t backlog)
{
	if (backlog > BACKLOG_MAX)
		staging_note(staging,
			     fail(-ENOMEM, "staging a transfer: %d MiB are waiting for the GPU",
				  BACKLOG_MAX >> 20));
	return backlog <= BACKLOG_MAX;
}

struct block *staging_new_block(const struct request *request, uint64_t length)
{
	struct block *block = block_get(length);

	if (!block) {
		staging_note(request->staging, fail(-ENOMEM, "no memory to stage a transfer"));
		return NULL;
	}
	block->request = (struct request *)request;
	block->anchor = request->staging->anchor;
	block->is_away = false;
	list_init(&block->in_transfer);
	return block;
}

/* Links hand over a span in pieces, and each would be a copy of its own. */
static void append_span(struct block *block, struct iovec span)
{
	struct iovec *next = &block->spans[block->span_count];

	if (block->span_count && (char *)next[-1].iov_base + next[-1].iov_len == span.iov_base)
		next[-1].iov_len += span.iov_len;
	else
		block->spans[block->span_count++] = span;
}

bool staging_describe(struct block *block, uint64_t offset, uint64_t length)
{
	while (length) {
		struct iovec spans[LINK_SPANS_MAX];
		uint64_t batch = length;
		int count = payload_spans(block->request, offset, &batch, spans, LINK_SPANS_MAX);

		if (!block_reserve_spans(block, (uint32_t)count)) {
			staging_note(block->request->staging,
				     fail(-ENOMEM, "no memory to stage a transfer"));
			return false;
		}
		for (int i = 0; i < count; i++)
			append_span(block, spans[i]);
		block->length += (uint32_t)batch;
		offset += batch;
		length -= batch;
	}
	return true;
}

void staging_send_away(struct block *block, void (*returned)(struct lane *lane, struct work *work))
{
	block->lane = staging_conn(block->request)->lane;
	block->work.run = returned;
	block->is_away = true;
	block->request->staging->blocks_away++;
	stager_submit(block);
}

struct block *staging_take_back(struct work *work)
{
	struct block *block = container_of(work, struct block, work);
	struct staging *staging = block->request->staging;

	block->is_away = false;
	staging->blocks_away--;
	if (!block->error) {
		staging_conn(block->request)->counters.staged_bytes += block->length;
	} else if (!staging->error) {
		staging->error = block->error;
		staging->reason = reason_hold(block->reason);
	}
	return block;
}

int staging_settle(struct request *request)
{
	struct staging *staging = request->staging;

	if (staging->needs_flush && !staging->error)
		staging_note(staging, staging->pin->ops->flush_gpu(staging->pin, false));
	staging->needs_flush = false;
	return staging->error;
}

void staging_give_up(struct request *request)
{
	const struct staging *staging = request->staging;
	struct conn *conn = staging_conn(request);

	if (request_is_served(request)) {
		log_write(LOG_WARN, "refusing a peer's operation, after failing at %s",
			  staging->reason ? staging->reason->text : error_name(staging->error));
		serve_cut_short(request, REFUSAL_GPU_FAILED);
	} else if (request_is_silent(request)) {
		one_sided_abort(conn, request, staging->error, reason_hold(staging->reason));
	} else if (operation_is_outbound(request->operation)) {
		send_cancel(conn, request);
	} else {
		receive_cancel(request);
	}
}

void staging_end(struct request *request, void (*then)(struct request *request))
{
	staging_drop_fetched(request);
	staging_drop_filling(request);
	if (!request->staging->blocks_away) {
		then(request);
		return;
	}
	request->stage = STAGE_DRAINING;
	request->staging->then = then;
	staging_conn(request)->endpoint->draining_silent += request_is_silent(request);
	endpoint_begin_drain(staging_conn(request)->endpoint);
}

/* One that is cancelled says nothing of their buffers. */
bool staging_holds_flush(struct request *flush, int error)
{
	if (!flush->endpoint->draining_silent || error == -ECANCELED)
		return false;
	flush->error = error;
	flush->stage = STAGE_DRAINING;
	list_append(&flush->endpoint->held_flushes, &flush->node);
	return true;
}

static void release_flushes(struct endpoint *endpoint)
{
	struct list *node;

	while (!endpoint->draining_silent && (node = list_pop(&endpoint->held_flushes))) {
		struct request *flush = container_of(node, struct request, node);

		request_complete(endpoint->lane, flush, flush->error);
	}
}

bool staging_resume_end(struct request *request)
{
	struct staging *staging = request->staging;
	struct endpoint *endpoint = staging_conn(request)->endpoint;
	struct list held, *node;

	if (!staging->then)
		return false;
	staging_drop_fetched(request);
	if (staging->blocks_away)
		return true;
	list_move_all(&held, &staging->held_work);
	endpoint->draining_silent -= request_is_silent(request);
	staging->then(request);
	release_flushes(endpoint);
	while ((node = list_pop(&held))) {
		struct work *work = &container_of(node, struct request, node)->work;

		work->run(endpoint->lane, work);
	}
	endpoint_end_drain(endpoint);
	return true;
}

static void complete(struct request *request)
{
	const struct staging *staging = request->staging;
	bool has_bytes = !request->error || request->error == -EMSGSIZE;

	if (has_bytes && !operation_reads_buffer(request->operation))
		staging_settle(request);
	if (staging->error) {
		reason_put(request->reason);
		request->reason = reason_hold(staging->reason);
		request->error = staging->error;
		request->length = request->message_length = 0;
	}
	staging_detach(request);
	request_complete(atomic_load_explicit(&request->lane, memory_order_relaxed), request,
			 request->error);
}

NOINLINE void staging_complete(struct request *request, int error)
{
	request->error = error;
	staging_end(request, complete);
}
