/* Putting packets on the wire, as far as the window and the peer's credit allow. */
#include "drivers/dpdk/transport/stream_parts.h"

static ALWAYS_INLINE void write_header(struct stream *stream, struct packet *packet,
				       enum packet_type type, unsigned int flags, uint32_t sequence)
{
	const struct carrier *carrier = stream->carrier;
	uint64_t delay = min_u64((carrier->now - stream->arrived_by) >> DELAY_SHIFT, UINT16_MAX);
	uint32_t lead = type | flags << 8 | (uint32_t)carrier->credit << 16;
	uint64_t numbers = sequence | (uint64_t)stream->expected << 32;
	uint64_t serials = stream->serial | (uint64_t)stream->highest_serial << 32;
	uint8_t *bytes = packet->bytes;

	datagram_begin(&stream->spec.heading, packet);
	store32(bytes + TYPE_AT, lead);
	store16(bytes + DELAY_AT, (uint16_t)delay);
	store64(bytes + CONNECTION_AT, stream->spec.peer_id);
	store64(bytes + SEQUENCE_AT, numbers);
	store64(bytes + SERIAL_AT, serials);
	datagram_finish(&stream->spec.heading, packet,
			lead + delay + checksum_of_word(stream->spec.peer_id) +
				checksum_of_word(numbers) + checksum_of_word(serials),
			PAYLOAD_AT, carrier->spec.nic_sums);

	if (likely(!(flags & FLAG_GAPS))) {
		stream->unreported = 0;
		stream->is_ack_due = false;
		stream->ack_deadline = NEVER;
	}
}

bool stream_send_report(struct stream *stream, enum packet_type type)
{
	struct carrier *carrier = stream->carrier;
	struct packet *packet;

	if (!carrier_has_room(carrier) || !carrier_has_spares(carrier, 1))
		return false;
	packet = carrier_take(carrier);
	packet->length = PAYLOAD_AT + stream_write_sack(stream, packet->bytes + PAYLOAD_AT);
	stream->serial += type == PACKET_PROBE;
	write_header(stream, packet, type, 0, stream->sent);
	carrier_post(carrier, packet);
	return true;
}

static ALWAYS_INLINE unsigned int data_flags(const struct stream *stream)
{
	uint32_t unanswered = stream->sent - stream->news.ack;
	bool is_pressing = stream->in_flight >= stream->congestion.window / 4 ||
			   4 * unanswered >= stream->news.limit - stream->news.ack;

	return (is_pressing ? FLAG_PRESSING : 0) |
	       (stream->early_end != stream->expected ? FLAG_GAPS : 0);
}

static ALWAYS_INLINE void post(struct stream *stream, uint32_t sequence, struct packet *packet)
{
	stream_entry(stream, sequence)->serial = ++stream->serial;
	stream->in_flight += packet->length;
	write_header(stream, packet, PACKET_DATA, data_flags(stream), sequence);
	carrier_post(stream->carrier, packet);
}

/* The NIC may still be reading the original, so its header cannot be rewritten. */
static NOINLINE bool post_copy(struct stream *stream, uint32_t sequence)
{
	const struct packet *original = stream_entry(stream, sequence)->packet;
	struct packet *copy;

	if (!carrier_has_spares(stream->carrier, 1)) {
		stream_unsettle(stream);
		return false;
	}
	copy = carrier_take(stream->carrier);
	copy->length = original->length;
	memcpy(copy->bytes + PAYLOAD_AT, original->bytes + PAYLOAD_AT, copy->length - PAYLOAD_AT);
	post(stream, sequence, copy);
	return true;
}

/* Whatever the window, one packet may be in flight. Pauses make up for that. */
static ALWAYS_INLINE bool may_send(struct stream *stream, const struct packet *packet)
{
	if (stream->in_flight + packet->length > stream->congestion.window) {
		stream->congestion.is_limiting = true;
		if (stream->in_flight || stream->paused_until)
			return false;
	}
	if (likely(carrier_has_room(stream->carrier)))
		return true;
	stream_unsettle(stream);
	return false;
}

/* Returns whether all that was lost is on its way again. */
static NOINLINE bool resend_lost(struct stream *stream)
{
	for (uint32_t sequence = stream->acked; stream->lost_count; sequence++) {
		struct sent_packet *entry = stream_entry(stream, sequence);

		if (!entry->is_lost)
			continue;
		if (!may_send(stream, entry->packet) || !post_copy(stream, sequence))
			return false;
		entry->sent_at = stream->quiet_since = stream->carrier->now;
		entry->is_lost = false;
		entry->was_resent = true;
		stream->lost_count--;
		stream->resent_end = stream->sent;
		stream->retransmissions++;
		carrier_count(stream->carrier, COUNT_RETRANSMISSIONS);
	}
	return true;
}

void stream_transmit(struct stream *stream)
{
	if (unlikely(stream->lost_count) && !resend_lost(stream))
		return;
	for (; stream->sent != stream->filled; stream->sent++) {
		struct packet *packet = stream_entry(stream, stream->sent)->packet;

		if (unlikely(!precedes(stream->sent, stream->news.limit)) ||
		    !may_send(stream, packet))
			return;
		if (likely(!packet->is_on_heap)) {
			packet->users++;
			post(stream, stream->sent, packet);
		} else if (!post_copy(stream, stream->sent)) {
			return;
		}
		if (packet == stream->open)
			stream->open = NULL;
	}
}

/* A stream keeps no more buffers than it leaves to the others, so a new one always finds some. */
bool stream_can_extend(struct stream *stream, unsigned int count)
{
	struct carrier *carrier = stream->carrier;

	return stream->filled - stream->sent < stream->queue_max &&
	       stream->filled - stream->acked + count <= STREAM_RING &&
	       carrier->kept + stream->kept + count <= carrier->spec.budget &&
	       carrier_has_spares(carrier, count);
}

struct packet *stream_extend(struct stream *stream)
{
	struct packet *packet = carrier_take(stream->carrier);

	packet->length = PAYLOAD_AT;
	*stream_entry(stream, stream->filled++) = (struct sent_packet){ .packet = packet };
	stream->kept++;
	stream->carrier->kept++;
	stream->open = packet;
	return packet;
}
