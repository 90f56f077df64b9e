/* What the peer's news means for the packets that were sent. Loss is judged as in RFC 8985. */
#include "drivers/dpdk/transport/stream_parts.h"

#define RESTART_AFTER (50 * MILLISECOND)
#define SHORTEST_REORDER_WAIT (2 * MICROSECOND)

enum {
	/* On a path that has never reordered, this many later packets prove a loss at once. */
	OVERTAKERS = 3,
	/* Each resend that proves needless adds an eighth of a round trip to the wait. */
	REORDER_STEPS_PER_ROUND_TRIP = 8,
	REORDER_STEPS_MAX = 15,
	FUTILE_TRIPS = 16,
};

void stream_stamp(struct stream *stream)
{
	uint64_t now = stream->carrier->now;

	if (stream->stamped == stream->sent)
		return;
	if (unlikely(now - stream->quiet_since > RESTART_AFTER) && stream->stamped == stream->acked)
		congestion_restart(&stream->congestion);
	/* Or a trickle of packets toward a silent peer would keep it from counting as such. */
	if (!stream->probes || stream->stamped == stream->acked)
		stream->quiet_since = now;
	for (; stream->stamped != stream->sent; stream->stamped++)
		stream_entry(stream, stream->stamped)->sent_at = now;
}

void stream_forget(struct stream *stream, struct packet *packet)
{
	if (likely(!packet->is_on_heap)) {
		stream->kept--;
		stream->carrier->kept--;
	}
	carrier_put(stream->carrier, packet);
}

static ALWAYS_INLINE void retire(struct stream *stream, struct sent_packet *entry)
{
	const struct stream_news *news = &stream->news;
	bool was_only_late = entry->is_lost || (entry->was_resent && !news->has_gaps &&
						precedes(news->echo, entry->serial));

	if (entry->serial == news->echo)
		stream->echoed_sent_at = entry->sent_at;
	if (unlikely(was_only_late) && stream->reorder_steps < REORDER_STEPS_MAX)
		stream->reorder_steps++;
	if (unlikely(entry->is_lost))
		stream->lost_count--;
	else
		stream->in_flight -= entry->packet->length;
	stream->congestion.delivered_bytes += entry->packet->length;
	stream->probes = 0;
	stream_forget(stream, entry->packet);
	*entry = (struct sent_packet){ 0 };
}

void stream_take_sack(struct stream *stream, uint32_t ack, const uint8_t *bits, size_t length)
{
	for (uint32_t i = 0; i < 8 * length; i++) {
		uint32_t sequence = ack + 1 + i;

		if ((bits[i / 8] >> i % 8 & 1) && !precedes(sequence, stream->acked) &&
		    precedes(sequence, stream->sent) && stream_entry(stream, sequence)->packet)
			retire(stream, stream_entry(stream, sequence));
	}
}

/* A window below one packet is kept by waiting after each. */
static void pace(struct stream *stream, uint32_t delivered)
{
	uint32_t window = stream->congestion.window;

	if (unlikely(window < stream->frame_bytes_max) && delivered > window && !stream->in_flight)
		stream->paused_until =
			stream->carrier->now +
			stream->round_trip *
				(min_u64(delivered, stream->frame_bytes_max) - window) / window;
}

static void time_round_trip(struct stream *stream)
{
	uint64_t now = stream->carrier->now, sample = now - stream->echoed_sent_at;

	stream->echoed_sent_at = 0;
	stream->quiet_since = now;
	stream->latest_round_trip = sample;
	if (stream->acked != stream->sent && !stream->futile_trips++)
		stream->futile_since = now;
	congestion_sample(&stream->congestion, sample,
			  stream->news.delay + now - stream->news.heard_by,
			  stream->news.echo == stream->probe_serial);
	/* One long absence of either end must not slow the probes for a hundred rounds. */
	sample = min_u64(sample, 4 * stream->round_trip + MICROSECOND);
	stream->round_trip = (7 * stream->round_trip + sample) / 8;
}

static void mark_lost(struct stream *stream, struct sent_packet *entry)
{
	entry->is_lost = true;
	stream->lost_count++;
	stream->in_flight -= entry->packet->length;
	stream->congestion.lost_bytes += entry->packet->length;
}

static NOINLINE void find_losses(struct stream *stream)
{
	uint64_t patience =
		stream->latest_round_trip + SHORTEST_REORDER_WAIT +
		stream->round_trip * (stream->reorder_steps + 1) / REORDER_STEPS_PER_ROUND_TRIP;
	uint32_t echo = stream->news.echo;

	for (uint32_t sequence = stream->acked; sequence != stream->sent; sequence++) {
		struct sent_packet *entry = stream_entry(stream, sequence);

		/* The echoed one itself, if it is still here, arrived and found no room. */
		if (!entry->packet || entry->is_lost || precedes(echo, entry->serial))
			continue;
		if ((!stream->reorder_steps && echo - entry->serial >= OVERTAKERS) ||
		    stream->carrier->now >= entry->sent_at + patience)
			mark_lost(stream, entry);
		else
			stream->loss_deadline =
				min_u64(stream->loss_deadline, entry->sent_at + patience);
	}
}

/* Serials rise with sequence numbers, until a packet is resent. */
static bool may_have_losses(struct stream *stream)
{
	const struct sent_packet *oldest = stream_entry(stream, stream->acked);

	if (precedes(stream->acked, stream->resent_end))
		return true;
	stream->resent_end = stream->acked;
	return stream->acked != stream->sent &&
	       (!oldest->packet || !precedes(stream->news.echo, oldest->serial));
}

void stream_recover(struct stream *stream)
{
	struct congestion *congestion = &stream->congestion;
	uint32_t in_flight = stream->in_flight;
	bool is_timed;

	for (; stream->acked != stream->news.ack; stream->acked++) {
		stream->futile_trips = 0;
		if (likely(stream_entry(stream, stream->acked)->packet))
			retire(stream, stream_entry(stream, stream->acked));
	}
	if (unlikely(stream->awaits_probe) && !precedes(stream->news.echo, stream->probe_serial)) {
		if (stream->news.echo == stream->probe_serial)
			stream->echoed_sent_at = stream->probed_at;
		stream->awaits_probe = false;
		stream->probes = 0;
	}
	is_timed = stream->echoed_sent_at != 0;
	if (is_timed)
		time_round_trip(stream);

	stream->loss_deadline = NEVER;
	if (unlikely(may_have_losses(stream)))
		find_losses(stream);
	if (is_timed && precedes(stream->round_end, stream->news.echo)) {
		congestion_end_round(congestion);
		stream->round_end = stream->serial;
	}
	pace(stream, in_flight - stream->in_flight);
}

/* Silence does not count, since that is the engine's to judge, and may be this side's own doing. */
bool stream_is_stuck(const struct stream *stream, uint64_t patience)
{
	return stream->futile_trips >= FUTILE_TRIPS &&
	       stream->quiet_since - stream->futile_since >= patience;
}
