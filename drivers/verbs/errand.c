/* Turning an errand into work requests: in place where its memory is registered, else bounced. */
#include "drivers/verbs/atomics.h"
#include "drivers/verbs/gpu.h"
#include "drivers/verbs/link.h"
#include "engine/base/spans.h"

enum {
	/*
	 * Twice what 400 Gbit/s moves in a round trip of 20 us. One more errand may start behind
	 * that much, and the two are all that a recall waits for.
	 */
	PIPE_WINDOW = 2 << 20,
	CHAIN_BYTES_MAX = 256 << 10,
	BOUNCE_BYTES = 16 << 10, /* of each buffer */
	BOUNCE_BUFFERS_MAX = 16,
	/* A broken pipe keeps its buffers until packets have renewed it. */
	KEPT_FOR_PACKETS = 8,
	LOOK_UP_BYTES_MIN = 1024,
	/* With fewer free, a list waits rather than go in crumbs. */
	REQUESTS_MIN = 8,
};

/* The local side, as the device knows it. */
struct local {
	struct ibv_sge spans[LINK_SPANS_MAX];
	unsigned int count;
};

/* What the pipe can take. One is always kept for the read that follows writes. */
static unsigned int free_requests(const struct verbs_pipe *pipe)
{
	const struct verbs_completions *completions = &pipe->link->hub->errands;
	unsigned int count =
		min_u64(pipe->depth - pipe->open_requests, completions->places - completions->open);

	if (pipe->state != PIPE_UP || pipe->open_bytes > PIPE_WINDOW ||
	    pipe->started - pipe->reported >= PIPE_ERRANDS - 1 ||
	    count < min_u64(REQUESTS_MIN, pipe->depth))
		return 0;
	return count - 1;
}

/* IBV_SEND_FENCE would do for the first case, but Soft-RoCE never resends a request that has it. */
static bool must_wait(const struct verbs_pipe *pipe, const struct errand *errand)
{
	/*
	 * An atomic or one-word write may pass an earlier read. If that were then refused, so would
	 * it seem to be, and it would be done a second time.
	 */
	if (pipe->open[ERRAND_READ] && errand->kind != ERRAND_READ &&
	    errand->length == sizeof(uint64_t))
		return true;
	/* Soft-RoCE takes the acknowledgement of a resent write for a later request's answer. */
	return pipe->open[ERRAND_WRITE] && errand->kind != ERRAND_WRITE &&
	       pipe->link->hub->port->device->limits.vendor_id == VENDOR_SOFT_ROCE;
}

/* While one kind waits, the others do not start, or it might wait for ever. */
static bool is_held_by_fence(struct verbs_pipe *pipe, const struct errand *errand)
{
	if (!pipe->is_fenced || pipe->fenced_kind == errand->kind) {
		pipe->is_fenced = must_wait(pipe, errand);
		pipe->fenced_kind = errand->kind;
		return pipe->is_fenced;
	}
	/* It gets one turn, since it may have been cancelled. */
	if (pipe->finished == pipe->started) {
		pipe->is_fenced = false;
		verbs_link_wake(pipe->link);
	}
	return true;
}

/* Short errands keep to one pipe, and so to one doorbell. */
static struct verbs_pipe *choose_pipe(struct verbs_link *link, const struct errand *errand)
{
	struct verbs_hub *hub = link->hub;

	for (unsigned int tried = 0; tried < link->pipe_count; tried++) {
		struct verbs_pipe *pipe = &link->pipes[link->next_pipe];
		bool has_room;

		if (hub->chain.count &&
		    (hub->chain.pipe != pipe || hub->chain.count + REQUESTS_MIN > CHAIN_MAX))
			verbs_pipes_post(hub);
		has_room = free_requests(pipe) && !is_held_by_fence(pipe, errand);
		if (!has_room || errand->length > BOUNCE_BYTES)
			link->next_pipe = (link->next_pipe + 1) % link->pipe_count;
		if (has_room)
			return pipe;
	}
	return NULL;
}

/* The bytes of the remote spans that `requests` work requests can reach at most. */
static uint64_t reach(const struct errand *errand, unsigned int requests)
{
	uint64_t length = 0;

	for (unsigned int i = 0; i < min_u64(errand->remote_count, requests); i++)
		length += errand->remote[i].length;
	return min_u64(min_u64(length, errand->length), PIPE_WINDOW);
}

static struct verbs_pin *find_pin(struct verbs_hub *hub, struct iovec span, bool widely,
				  unsigned int access)
{
	struct verbs_port *port = hub->port;
	struct verbs_pin *pin = widely ? verbs_pin_find(port->fabric, port->device, span.iov_base,
							access & IBV_ACCESS_LOCAL_WRITE)
				       : NULL;

	if (pin)
		return pin;
	pin = verbs_pin_briefly(port->fabric, port->device, span, access);
	verbs_count(hub, COUNT_REGISTRATIONS, pin != NULL);
	return pin;
}

static struct exposure exposure_of(const struct verbs_hub *hub, struct verbs_pin *pin)
{
	return (struct exposure){ pin->base, pin->length, pin->own.address,
				  pin->own.by_device[hub->port->device->index]->rkey, &pin->pin };
}

bool verbs_reaches(const struct link *link, const struct pin *pin)
{
	const struct verbs_hub *hub = verbs_link((struct link *)link)->hub;

	return verbs_pin_of((struct pin *)pin)->own.by_device[hub->port->device->index] != NULL;
}

void verbs_expose_gpu(struct link *link, struct pin *base, struct exposure *exposure)
{
	struct verbs_pin *pin = verbs_pin_of(base);

	atomic_fetch_add(&pin->references, 1);
	*exposure = exposure_of(verbs_link(link)->hub, pin);
}

bool verbs_expose(struct link *link, struct iovec span, bool widely, struct exposure *exposure)
{
	struct verbs_hub *hub = verbs_link(link)->hub;
	struct verbs_pin *pin = find_pin(hub, span, widely, IBV_ACCESS_REMOTE_READ);

	if (pin)
		*exposure = exposure_of(hub, pin);
	return pin != NULL;
}

/* Describes the spans for as far as they stay in the pin, which holds the first one's start. */
static void describe_pinned(const struct verbs_hub *hub, const struct verbs_pin *pin,
			    const struct errand *errand, uint64_t length, struct local *local)
{
	uint32_t key = pin->own.by_device[hub->port->device->index]->lkey;

	for (const struct iovec *span = errand->local; length; span++) {
		uint64_t offset = (uintptr_t)span->iov_base - (uintptr_t)pin->base, part;

		if (offset >= pin->length)
			break;
		part = min_u64(min_u64(span->iov_len, length), pin->length - offset);
		local->spans[local->count++] =
			(struct ibv_sge){ pin->own.address + offset, (uint32_t)part, key };
		length = part < span->iov_len ? 0 : length - part;
	}
}

static void describe_bounced(struct verbs_hub *hub, struct verbs_errand *started, uint64_t length,
			     struct local *local)
{
	while (length && local->count < BOUNCE_BUFFERS_MAX &&
	       (hub->sending.spare_count > KEPT_FOR_PACKETS ||
		verbs_pool_replenish(&hub->sending))) {
		struct verbs_buffer *buffer = verbs_pool_take(&hub->sending);

		buffer->length = (uint32_t)min_u64(length, BOUNCE_BYTES);
		local->spans[local->count++] =
			(struct ibv_sge){ (uintptr_t)buffer->bytes, buffer->length, buffer->key };
		verbs_queue_push(&started->bounce, buffer);
		length -= buffer->length;
	}
}

/* However short it is: a bounce buffer would need the same device to fill or empty it. */
static struct verbs_pin *hold_gpu_pin(const struct verbs_hub *hub, const struct errand *errand)
{
	struct verbs_pin *pin = errand->gpu_pin ? verbs_pin_of(errand->gpu_pin) : NULL;
	const struct verbs_device *device = hub->port->device;

	if (!pin || !pin->own.by_device[device->index])
		return NULL;
	if (errand->kind == ERRAND_READ)
		verbs_gpu_note_writer(pin, device);
	atomic_fetch_add(&pin->references, 1);
	return pin;
}

/* Returns NULL if the errand has to be bounced. */
static struct verbs_pin *find_local_pin(struct verbs_hub *hub, const struct errand *errand,
					uint64_t length)
{
	struct iovec first = { errand->local->iov_base, min_u64(errand->local->iov_len, length) };
	struct verbs_pin *pin;

	if (errand->is_ordered && !verbs_keeps_order(hub->port->device))
		return NULL;
	if (errand->is_on_gpu)
		return hold_gpu_pin(hub, errand);
	if (length < LOOK_UP_BYTES_MIN)
		return NULL;
	pin = find_pin(hub, first, true, errand->kind == ERRAND_WRITE ? 0 : IBV_ACCESS_LOCAL_WRITE);
	/* The pin might end inside a unit. */
	if (pin && errand->is_ordered &&
	    (char *)first.iov_base + length > pin->base + pin->length) {
		verbs_release(&pin->pin);
		return NULL;
	}
	return pin;
}

/* Returns the flags for its work requests. */
static unsigned int describe_local(struct verbs_errand *started, const struct errand *errand,
				   uint64_t length, struct local *local)
{
	struct verbs_hub *hub = started->pipe->link->hub;
	bool is_write = errand->kind == ERRAND_WRITE;

	local->count = 0;
	if (is_write && !errand->is_on_gpu &&
	    length <= min_u64(started->pipe->inline_max, errand->local->iov_len)) {
		local->spans[local->count++] =
			(struct ibv_sge){ (uintptr_t)errand->local->iov_base, (uint32_t)length, 0 };
		return IBV_SEND_INLINE;
	}
	started->pin = find_local_pin(hub, errand, length);
	if (started->pin)
		describe_pinned(hub, started->pin, errand, length, local);
	else
		describe_bounced(hub, started, length, local);
	return 0;
}

/* Moves up to `length` bytes from the front of the local spans into a work request. */
static uint64_t take_spans(struct ibv_sge **next, const struct ibv_sge *end, uint64_t length,
			   unsigned int spans_max, struct ibv_send_wr *request)
{
	uint64_t taken = 0;

	while (*next < end && taken < length && (unsigned int)request->num_sge < spans_max) {
		struct ibv_sge *span = &request->sg_list[request->num_sge++];

		*span = **next;
		span->length = (uint32_t)min_u64(span->length, length - taken);
		taken += span->length;
		(*next)->addr += span->length;
		(*next)->length -= span->length;
		*next += !(*next)->length;
	}
	return taken;
}

/* One for each remote span, and more where the device's limits ask. Returns the bytes covered. */
static uint64_t add_requests(struct verbs_errand *started, const struct errand *errand,
			     struct local *local, unsigned int flags, unsigned int limit)
{
	struct verbs_pipe *pipe = started->pipe;
	struct verbs_chain *chain = &pipe->link->hub->chain;
	struct ibv_sge *next = local->spans, *end = next + local->count;
	const struct remote_span *remote = errand->remote;
	uint64_t covered = 0, used = 0;

	for (; next < end && started->requests < limit; started->requests++) {
		struct ibv_send_wr *request = &chain->requests[chain->count];
		uint64_t taken;

		*request = (struct ibv_send_wr){
			.wr_id = (uintptr_t)started,
			.next = request + 1,
			.sg_list = chain->spans[chain->count++],
			.opcode =
				errand->kind == ERRAND_WRITE ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
			.send_flags = flags,
			.wr.rdma = { remote->address + used, errand->key },
		};
		if (errand->kind > ERRAND_WRITE)
			verbs_set_atomic(request, errand);
		taken = take_spans(
			&next, end,
			min_u64(remote->length - used, pipe->link->route.origin.message_max),
			pipe->spans_max, request);
		covered += taken;
		used += taken;
		if (used == remote->length) {
			remote++;
			used = 0;
		}
	}
	return covered;
}

/* Cuts the buffers down to what the work requests cover, and fills them for a write. */
static void settle_bounce(struct verbs_hub *hub, struct verbs_errand *started,
			  const struct errand *errand)
{
	struct verbs_queue all = started->bounce;
	struct span_cursor from = { errand->local, 0 };

	started->bounce = (struct verbs_queue){ 0 };
	for (uint32_t left = started->length; left;) {
		struct verbs_buffer *buffer = verbs_queue_pop(&all);
		struct iovec room = { buffer->bytes, min_u64(buffer->length, left) };

		buffer->length = (uint32_t)room.iov_len;
		left -= buffer->length;
		if (errand->kind == ERRAND_WRITE)
			spans_copy(&(struct span_cursor){ &room, 0 }, &from, room.iov_len, false);
		verbs_queue_push(&started->bounce, buffer);
	}
	verbs_pool_put_all(&hub->sending, &all);
	if (errand->kind <= ERRAND_WRITE)
		verbs_count(hub, COUNT_COPIED_BYTES, started->length);
}

static void count_started(struct verbs_hub *hub, const struct verbs_errand *started)
{
	struct verbs_pipe *pipe = started->pipe;

	pipe->started++;
	pipe->open_requests += started->requests;
	pipe->open_bytes += started->length;
	pipe->open[started->kind]++;
	hub->errands.open += started->requests;
	hub->chain.bytes += started->length;
	hub->chain.has_write |= started->kind == ERRAND_WRITE;
	if (started->kind > ERRAND_WRITE)
		verbs_count(hub, COUNT_ATOMICS, 1);
	else
		verbs_count(hub,
			    started->kind == ERRAND_READ ? COUNT_READ_BYTES : COUNT_WRITTEN_BYTES,
			    started->length);
}

uint64_t verbs_start(struct link *base, const struct errand *errand)
{
	struct verbs_link *link = verbs_link(base);
	struct verbs_pipe *pipe = link->is_dead ? NULL : choose_pipe(link, errand);
	struct verbs_hub *hub = link->hub;
	struct verbs_errand *started;
	unsigned int limit, flags;
	struct local local;

	if (!pipe)
		return 0;
	if (!hub->chain.count) {
		hub->chain.pipe = pipe;
		hub->chain.bytes = 0;
		hub->chain.has_write = false;
	}
	limit = min_u64(free_requests(pipe), CHAIN_MAX - 1 - hub->chain.count);
	started = &pipe->errands[pipe->started % PIPE_ERRANDS];
	*started =
		(struct verbs_errand){ .pipe = pipe, .label = errand->label, .kind = errand->kind };
	flags = describe_local(started, errand, reach(errand, limit), &local);
	if (!local.count)
		return 0;
	started->length = (uint32_t)add_requests(started, errand, &local, flags, limit);
	if (started->bounce.count)
		settle_bounce(hub, started, errand);
	count_started(hub, started);
	if (hub->chain.bytes >= CHAIN_BYTES_MAX)
		verbs_pipes_post(hub);
	return started->length;
}
