#include "drivers/dpdk/transport/carrier.h"

#include "drivers/dpdk/transport/stream.h"
#include "engine/base/clock.h"

#define EPOCH (2 * MILLISECOND)

static void share_capacity(struct carrier *carrier)
{
	uint64_t senders = max_u64(max_u64(carrier->senders, carrier->earlier_senders), 1);

	carrier->credit = (uint16_t)min_u64(max_u64(carrier->spec.capacity / senders, CREDIT_MIN),
					    CREDIT_MAX);
}

void carrier_add_sender(struct carrier *carrier)
{
	carrier->senders++;
	share_capacity(carrier);
}

static void next_epoch(struct carrier *carrier)
{
	carrier->epoch++;
	carrier->epoch_end = carrier->now + EPOCH;
	carrier->earlier_senders = carrier->senders;
	carrier->senders = 0;
	share_capacity(carrier);
}

void carrier_init(struct carrier *carrier, const struct carrier_spec *spec)
{
	memset(carrier, 0, sizeof(*carrier));
	carrier->spec = *spec;
	carrier->next_deadline = NEVER;
	list_init(&carrier->unsettled);
	list_init(&carrier->timed);
	next_epoch(carrier);
}

static void release_spent(struct carrier *carrier)
{
	carrier->spec.ops->release(carrier, carrier->spent, carrier->spent_count);
	carrier->spent_count = 0;
}

void carrier_put(struct carrier *carrier, struct packet *packet)
{
	if (unlikely(packet->is_on_heap)) {
		pool_put(&carrier->heap, packet, sizeof(*packet) + packet->length);
	} else if (!--packet->users) {
		carrier->spent[carrier->spent_count++] = packet;
		if (carrier->spent_count == BURST)
			release_spent(carrier);
	}
}

void carrier_close(struct carrier *carrier)
{
	while (carrier->out_count)
		carrier_put(carrier, carrier->out[--carrier->out_count]);
	while (carrier->spare_count)
		carrier_put(carrier, carrier_take(carrier));
	release_spent(carrier);
	pool_empty(&carrier->heap);
}

/* Takes no more than it needs: the buffers that were freed last are still in the CPU's cache. */
bool carrier_restock(struct carrier *carrier, unsigned int count)
{
	if (!carrier->spec.ops->allocate(carrier, carrier->spares + carrier->spare_count,
					 count - carrier->spare_count)) {
		carrier_count(carrier, COUNT_BUFFER_SHORTAGES);
		return false;
	}
	carrier->spare_count = count;
	return true;
}

struct packet *carrier_copy_to_heap(struct carrier *carrier, const struct packet *packet)
{
	struct packet *copy = pool_get(&carrier->heap, sizeof(*copy) + packet->length);

	if (copy)
		*copy = (struct packet){ .bytes = memcpy(copy + 1, packet->bytes, packet->length),
					 .length = packet->length,
					 .is_on_heap = true };
	return copy;
}

bool carrier_send(struct carrier *carrier)
{
	unsigned int taken;

	if (!carrier->out_count)
		return true;
	taken = carrier->spec.ops->send(carrier, carrier->out, carrier->out_count);
	count_up(&carrier->counters[COUNT_PACKETS_SENT], taken);
	count_up(&carrier->counters[COUNT_DOORBELLS], taken > 0);
	carrier->out_count -= taken;
	if (unlikely(carrier->out_count))
		memmove(carrier->out, carrier->out + taken,
			carrier->out_count * sizeof(*carrier->out));
	return !carrier->out_count;
}

/* A stream stays listed when its timers are put off or stopped, so that doing so costs nothing. */
static void find_due(struct carrier *carrier)
{
	carrier->next_deadline = NEVER;
	list_for_each(node, &carrier->timed) {
		struct stream *stream = container_of(node, struct stream, among_timed);

		if (stream->deadline == NEVER)
			list_remove(node);
		else if (stream->deadline <= carrier->now)
			stream_unsettle(stream);
		else
			carrier->next_deadline = min_u64(carrier->next_deadline, stream->deadline);
	}
}

static void settle(struct carrier *carrier, struct stream *stream)
{
	stream->deadline = stream_settle(stream);
	if (stream->deadline == NEVER)
		return;
	carrier->next_deadline = min_u64(carrier->next_deadline, stream->deadline);
	if (!list_is_linked(&stream->among_timed))
		list_append(&carrier->timed, &stream->among_timed);
}

void carrier_settle(struct carrier *carrier, uint64_t now)
{
	struct list due, *node;

	carrier->now = now;
	carrier->is_pressed = false;
	if (unlikely(now >= carrier->epoch_end))
		next_epoch(carrier);
	if (now >= carrier->next_deadline)
		find_due(carrier);
	list_move_all(&due, &carrier->unsettled);
	while ((node = list_pop(&due)))
		settle(carrier, container_of(node, struct stream, among_unsettled));
	carrier_send(carrier);
	if (carrier->spent_count)
		release_spent(carrier);
	/* Here, so that the next message need not wait for one. */
	carrier_has_spares(carrier, 1);
}
