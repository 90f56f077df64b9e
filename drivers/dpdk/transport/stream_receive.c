/* Taking packets in: the peer's news is noted, and payloads are delivered in order. */
#include "drivers/dpdk/transport/stream_parts.h"

enum {
	PACKETS_PER_ACK = 16,
	EARLY_BYTES_MAX = 64 << 20, /* for all the streams of a carrier */
	EARLY_BUDGET_FRACTION = 4,
};

static struct packet **early_slot(struct stream *stream, uint32_t sequence)
{
	return &stream->early[sequence % STREAM_RING];
}

uint32_t stream_write_sack(const struct stream *stream, uint8_t bits[SACK_BYTES_MAX])
{
	uint32_t first = stream->expected + 1, count, length;

	if (stream->early_end == stream->expected)
		return 0;
	count = stream->early_end - first;
	length = (count + 7) / 8;
	memset(bits, 0, length);
	for (uint32_t i = 0; i < count; i++)
		bits[i / 8] |= (stream->early[(first + i) % STREAM_RING] != NULL) << i % 8;
	return length;
}

static void drop_one_early(struct stream *stream, struct packet **slot)
{
	stream->carrier->early_bytes -= (*slot)->length;
	stream->carrier->kept -= !(*slot)->is_on_heap;
	carrier_put(stream->carrier, *slot);
	*slot = NULL;
}

void stream_drop_early(struct stream *stream)
{
	for (uint32_t sequence = stream->expected; sequence != stream->early_end; sequence++) {
		if (*early_slot(stream, sequence))
			drop_one_early(stream, early_slot(stream, sequence));
	}
	stream->early_end = stream->expected;
}

static ALWAYS_INLINE void want_ack_now(struct stream *stream)
{
	stream->is_ack_due = true;
	stream->carrier->is_pressed = true;
}

static ALWAYS_INLINE void deliver(struct stream *stream, const struct packet *packet)
{
	int rc = stream->spec.deliver(stream, packet->bytes + PAYLOAD_AT,
				      packet->length - PAYLOAD_AT);

	if (unlikely(rc < 0))
		stream->error = rc;
}

static NOINLINE void close_gap(struct stream *stream, const struct packet *packet)
{
	stream->expected++;
	deliver(stream, packet);
	for (struct packet **slot;
	     !stream->error && *(slot = early_slot(stream, stream->expected));) {
		stream->expected++;
		deliver(stream, *slot);
		drop_one_early(stream, slot);
	}
	want_ack_now(stream);
}

/* Only a few wait in their buffers, since the missing packet needs one of those to arrive in. */
static struct packet *keep_early(struct carrier *carrier, struct packet *packet)
{
	if (packet->may_be_kept && carrier->kept < carrier->spec.budget / EARLY_BUDGET_FRACTION) {
		carrier->kept++;
		packet->users++;
		return packet;
	}
	return carrier->early_bytes < EARLY_BYTES_MAX ? carrier_copy_to_heap(carrier, packet)
						      : NULL;
}

static NOINLINE void take_out_of_turn(struct stream *stream, struct packet *packet,
				      uint32_t sequence)
{
	struct packet **slot = early_slot(stream, sequence);
	struct carrier *carrier = stream->carrier;

	want_ack_now(stream);
	if (precedes(sequence, stream->expected) || *slot) {
		carrier_count(carrier, COUNT_DUPLICATES);
		return;
	}
	*slot = keep_early(carrier, packet);
	if (!*slot) {
		carrier_count(carrier, COUNT_DROPS_NO_ROOM);
		return;
	}
	carrier->early_bytes += packet->length;
	if (!precedes(sequence, stream->early_end))
		stream->early_end = sequence + 1;
}

static ALWAYS_INLINE void take_data(struct stream *stream, struct packet *packet)
{
	uint32_t sequence = load32(packet->bytes + SEQUENCE_AT);
	struct carrier *carrier = stream->carrier;

	if (packet->bytes[FLAGS_AT] & FLAG_PRESSING) {
		want_ack_now(stream);
		if (stream->epoch != carrier->epoch)
			carrier_add_sender(carrier);
		stream->epoch = carrier->epoch;
	}
	if (unlikely(++stream->unreported >= PACKETS_PER_ACK))
		want_ack_now(stream);

	if (unlikely(sequence != stream->expected)) {
		take_out_of_turn(stream, packet, sequence);
	} else if (unlikely(stream->early_end != sequence)) {
		close_gap(stream, packet);
	} else {
		stream->early_end = ++stream->expected;
		deliver(stream, packet);
	}
}

/* Packets overtake each other, so each figure only ever moves forward. */
static ALWAYS_INLINE void note_news(struct stream *stream, const uint8_t *bytes)
{
	uint32_t ack = load32(bytes + ACK_AT), echo = load32(bytes + ECHO_AT);
	bool has_gaps = bytes[FLAGS_AT] & FLAG_GAPS;
	struct stream_news *news = &stream->news;

	if (!precedes(ack, news->ack)) {
		news->ack = ack;
		news->limit = ack + load16(bytes + CREDIT_AT);
		news->has_gaps = has_gaps;
	}
	if (precedes(news->echo, echo) && !has_gaps) {
		news->echo = echo;
		news->delay = (uint64_t)load16(bytes + DELAY_AT) << DELAY_SHIFT;
		news->heard_by = stream->carrier->drained_at;
	}
}

static ALWAYS_INLINE bool makes_sense(const struct stream *stream, const struct packet *packet)
{
	const uint8_t *bytes = packet->bytes;
	uint32_t credit = load16(bytes + CREDIT_AT);

	if (precedes(stream->sent, load32(bytes + ACK_AT)) ||
	    precedes(stream->serial, load32(bytes + ECHO_AT)) || credit < CREDIT_MIN ||
	    credit > CREDIT_MAX || packet->length > stream->frame_bytes_max)
		return false;
	if (likely(bytes[TYPE_AT] == PACKET_DATA))
		return precedes(load32(bytes + SEQUENCE_AT), stream->expected + CREDIT_MAX);
	return (bytes[TYPE_AT] == PACKET_ACK || bytes[TYPE_AT] == PACKET_PROBE) &&
	       packet->length <= PAYLOAD_AT + SACK_BYTES_MAX;
}

bool stream_receive(struct stream *stream, struct packet *packet)
{
	const uint8_t *bytes = packet->bytes;
	uint32_t serial = load32(bytes + SERIAL_AT);

	if (unlikely(!makes_sense(stream, packet)))
		return false;
	if (unlikely(stream->error))
		return true;
	note_news(stream, bytes);
	stream_unsettle(stream);
	if (bytes[TYPE_AT] != PACKET_ACK && precedes(stream->highest_serial, serial)) {
		stream->highest_serial = serial;
		stream->arrived_by = stream->carrier->drained_at;
	}
	if (likely(bytes[TYPE_AT] == PACKET_DATA)) {
		take_data(stream, packet);
		return true;
	}
	stream_take_sack(stream, load32(bytes + ACK_AT), bytes + PAYLOAD_AT,
			 packet->length - PAYLOAD_AT);
	/* It may have opened the window. */
	stream->carrier->is_pressed = true;
	stream->is_ack_due |= bytes[TYPE_AT] == PACKET_PROBE;
	return true;
}
