/* A stream's life, and its timers. */
#include "drivers/dpdk/transport/stream_parts.h"

/* Time enough for a program's reply, which carries the acknowledgement for nothing. */
#define ACK_DELAY (10 * MICROSECOND)
#define FIRST_ROUND_TRIP (100 * MICROSECOND)
#define LONGEST_PROBE_WAIT (50 * MILLISECOND)
/* A peer that is silent for this long no longer holds buffers that other streams could use. */
#define STALL_TIME (20 * MILLISECOND)

enum {
	BACKOFFS_MAX = 16
};

void stream_init(struct stream *stream, struct carrier *carrier, const struct stream_spec *spec)
{
	uint32_t first = (uint32_t)(spec->own_id >> 32),
		 peer_first = (uint32_t)(spec->peer_id >> 32);

	memset(stream, 0, sizeof(*stream));
	stream->carrier = carrier;
	stream->spec = *spec;
	stream->frame_bytes_max = ETHERNET_BYTES + spec->mtu;
	stream->queue_max = (uint32_t)min_u64(QUEUED_BYTES_MAX / spec->mtu, QUEUED_PACKETS_MAX);
	list_init(&stream->among_unsettled);
	list_init(&stream->among_timed);
	stream->acked = stream->stamped = stream->sent = stream->filled = first;
	stream->serial = stream->round_end = stream->resent_end = first;
	stream->news = (struct stream_news){ .ack = first, .echo = first, .limit = first };
	stream->expected = stream->early_end = stream->highest_serial = peer_first;
	stream->deadline = stream->ack_deadline = stream->loss_deadline = NEVER;
	stream->round_trip = FIRST_ROUND_TRIP;
	congestion_init(&stream->congestion, stream->frame_bytes_max, carrier->spec.allowance);
}

void stream_start(struct stream *stream)
{
	stream_unsettle(stream);
}

void stream_close(struct stream *stream)
{
	for (uint32_t sequence = stream->acked; sequence != stream->filled; sequence++) {
		if (stream_entry(stream, sequence)->packet)
			stream_forget(stream, stream_entry(stream, sequence)->packet);
	}
	stream_drop_early(stream);
	list_remove(&stream->among_unsettled);
	list_remove(&stream->among_timed);
}

static COLD void give_back_buffers(struct stream *stream)
{
	stream->open = NULL;
	for (uint32_t sequence = stream->acked; sequence != stream->filled; sequence++) {
		struct sent_packet *entry = stream_entry(stream, sequence);
		struct packet *copy;

		if (!entry->packet || entry->packet->is_on_heap)
			continue;
		copy = carrier_copy_to_heap(stream->carrier, entry->packet);
		if (!copy)
			return;
		stream_forget(stream, entry->packet);
		entry->packet = copy;
	}
}

static uint64_t probe_deadline(const struct stream *stream)
{
	uint64_t wait = (2 * stream->round_trip + 2 * ACK_DELAY)
			<< min_u64(stream->probes, BACKOFFS_MAX);

	/* The greeting goes on until it has been timed, most likely on an empty path. */
	if (stream->acked == stream->sent && stream->congestion.base != NEVER)
		return NEVER;
	return max_u64(stream->quiet_since, stream->probed_at) + min_u64(wait, LONGEST_PROBE_WAIT);
}

static COLD void probe(struct stream *stream)
{
	struct carrier *carrier = stream->carrier;

	stream->awaits_probe = stream_send_report(stream, PACKET_PROBE);
	if (stream->awaits_probe && stream->acked != stream->sent)
		carrier_count(carrier, COUNT_TAIL_PROBES);
	stream->probe_serial = stream->serial;
	stream->probed_at = carrier->now;
	if (!stream->quiet_since)
		stream->quiet_since = carrier->now;
	stream->probes++;
}

static void acknowledge(struct stream *stream)
{
	uint64_t now = stream->carrier->now;

	if (!stream->is_ack_due && now < stream->ack_deadline) {
		if (stream->unreported && stream->ack_deadline == NEVER)
			stream->ack_deadline = now + ACK_DELAY;
	} else if (!stream_send_report(stream, PACKET_ACK)) {
		stream->ack_deadline = now + ACK_DELAY;
	}
}

uint64_t stream_settle(struct stream *stream)
{
	uint64_t now = stream->carrier->now, deadline;

	stream_stamp(stream);
	stream_recover(stream);
	if (unlikely(stream->paused_until) && now >= stream->paused_until)
		stream->paused_until = 0;
	if (stream->sent != stream->filled || stream->lost_count) {
		stream_transmit(stream);
		stream_stamp(stream);
	}
	if (unlikely(now >= probe_deadline(stream)))
		probe(stream);
	acknowledge(stream);
	if (unlikely(stream->probes) && stream->kept && now - stream->quiet_since > STALL_TIME)
		give_back_buffers(stream);

	deadline = min_u64(min_u64(stream->ack_deadline, stream->loss_deadline),
			   probe_deadline(stream));
	return stream->paused_until ? min_u64(deadline, stream->paused_until) : deadline;
}
