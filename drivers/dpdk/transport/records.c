#include "drivers/dpdk/transport/records.h"

#include <errno.h>

/* An idle peer gets a burst's first few dozen frames while the rest are written. */
enum {
	HEAD_START_BYTES = PAYLOAD_AT + 768,
	IDLE_PATH_BYTES = 2 << 10,
};

static ALWAYS_INLINE size_t payload_max(const struct stream *stream)
{
	return stream->frame_bytes_max - PAYLOAD_AT;
}

static ALWAYS_INLINE size_t room_of(const struct stream *stream)
{
	return stream->open ? stream->frame_bytes_max - stream->open->length : 0;
}

/* Whether a whole record will fit, even if it starts a new packet. */
static bool can_write(struct stream *stream, size_t length)
{
	unsigned int packets = (unsigned int)((length - 1) / payload_max(stream) + 1);

	if (stream_can_extend(stream, packets))
		return true;
	stream_transmit(stream);
	stream_unsettle(stream);
	return stream_can_extend(stream, packets);
}

static void write_on(struct stream *stream, const uint8_t *bytes, size_t length)
{
	while (length) {
		struct packet *packet = room_of(stream) ? stream->open : stream_extend(stream);
		size_t part = min_u64(length, room_of(stream));

		datagram_append(packet, bytes, part, stream->carrier->spec.nic_sums);
		bytes += part;
		length -= part;
	}
}

static ALWAYS_INLINE void write_word(struct packet *packet, size_t head_length, size_t length)
{
	store32(packet->bytes + packet->length,
		(uint32_t)(head_length | length << RECORD_LENGTH_SHIFT));
	packet->length += RECORD_WORD_BYTES;
}

static void begin_record(struct stream *stream, const void *head, size_t head_length, size_t length)
{
	if (room_of(stream) < RECORD_WORD_BYTES + head_length)
		stream_extend(stream);
	write_word(stream->open, head_length, length);
	write_on(stream, head, head_length);
}

/* A new packet is opened only by the commit, which may never come. */
void *records_reserve(struct link *link, size_t length)
{
	struct stream *stream = &records_of(link)->stream;
	struct carrier *carrier = stream->carrier;
	size_t whole = RECORD_WORD_BYTES + length;

	if (whole <= room_of(stream))
		return stream->open->bytes + stream->open->length + RECORD_WORD_BYTES;
	if (unlikely(whole > payload_max(stream)))
		return can_write(stream, whole) ? carrier->long_frame : NULL;
	if (unlikely(!stream_can_extend(stream, 1)) && !can_write(stream, whole))
		return NULL;
	return carrier->spares[carrier->spare_count - 1]->bytes + PAYLOAD_AT + RECORD_WORD_BYTES;
}

void records_commit(struct link *link, size_t length)
{
	struct records *records = records_of(link);
	struct stream *stream = &records->stream;
	size_t whole = RECORD_WORD_BYTES + length;
	struct packet *packet;

	carrier_count(stream->carrier, COUNT_FRAMES_SENT);
	if (unlikely(whole > payload_max(stream))) {
		begin_record(stream, NULL, 0, length);
		write_on(stream, stream->carrier->long_frame, length);
		return;
	}
	if (whole > room_of(stream)) {
		stream_extend(stream);
		records->packed = 0;
	}
	packet = stream->open;
	write_word(packet, 0, length);
	packet->length += length;
	if (unlikely(++records->packed >= PACKET_FRAMES_MAX))
		stream->open = NULL;
	if (unlikely(packet->length >= HEAD_START_BYTES) && stream->in_flight < IDLE_PATH_BYTES) {
		stream_transmit(stream);
		carrier_send(stream->carrier);
	}
}

bool records_send_chunk(struct link *link, const void *head, size_t head_length,
			const struct iovec *spans, int count, size_t length)
{
	struct stream *stream = &records_of(link)->stream;

	if (!can_write(stream, RECORD_WORD_BYTES + head_length + length))
		return false;
	begin_record(stream, head, head_length, length);
	for (const struct iovec *span = spans; length; span++) {
		size_t part = min_u64(span->iov_len, length);

		write_on(stream, span->iov_base, part);
		length -= part;
	}
	return true;
}

static void stop_gathering(struct records *records)
{
	if (records->gathering)
		pool_put(&records->stream.carrier->heap, records->gathering, FRAME_BYTES_MAX);
	records->gathering = NULL;
}

static int take_body(struct records *records, const uint8_t *bytes, size_t length)
{
	int rc = 0;

	records->awaited -= length;
	if (!records->gathering) {
		link_chunk_copy(&records->link, bytes, length);
		return 0;
	}
	memcpy(records->gathering + records->gathered, bytes, length);
	records->gathered += length;
	if (!records->awaited) {
		rc = link_deliver(&records->link, records->gathering, records->gathered);
		stop_gathering(records);
	}
	return rc;
}

/* For any record but a frame that is all there. `length` counts what follows the word. */
static NOINLINE int begin_body(struct records *records, uint32_t word, const uint8_t *head,
			       size_t length)
{
	size_t head_length = (uint8_t)word;

	records->awaited = word >> RECORD_LENGTH_SHIFT;
	if (head_length > min_u64(length, LINK_HEAD_MAX) || !records->awaited)
		return -EPROTO;
	if (head_length)
		return link_chunk_begin(&records->link, head, head_length, records->awaited);
	if (records->awaited > FRAME_BYTES_MAX)
		return -EPROTO;
	records->gathered = 0;
	records->gathering = pool_get(&records->stream.carrier->heap, FRAME_BYTES_MAX);
	return records->gathering ? 0 : -ENOMEM;
}

static int take_payload(struct stream *stream, const uint8_t *bytes, size_t length)
{
	struct records *records = container_of(stream, struct records, stream);
	const uint8_t *end = bytes + length;
	int rc = 0;

	while (rc >= 0 && bytes < end) {
		size_t left = (size_t)(end - bytes), used;
		uint32_t word;

		if (records->awaited) {
			used = min_u64(records->awaited, left);
			rc = take_body(records, bytes, used);
			bytes += used;
			continue;
		}
		if (unlikely(left < RECORD_WORD_BYTES))
			return -EPROTO;
		word = load32(bytes);
		bytes += RECORD_WORD_BYTES;
		left -= RECORD_WORD_BYTES;
		used = word >> RECORD_LENGTH_SHIFT;
		if (likely(!(uint8_t)word && used <= left)) {
			stream->carrier->frames_delivered++;
			rc = link_deliver(&records->link, bytes, used);
		} else {
			rc = begin_body(records, word, bytes, left);
			used = min_u64((uint8_t)word, left);
		}
		bytes += used;
	}
	return rc;
}

void *records_find_target(struct records *records)
{
	struct iovec span;
	uint64_t length;

	return link_chunk_spans(&records->link, &span, 1, &length) ? span.iov_base : NULL;
}

void records_init(struct records *records, struct carrier *carrier, struct stream_spec *spec)
{
	struct stream *stream = &records->stream;

	spec->deliver = take_payload;
	stream_init(stream, carrier, spec);
	records->awaited = records->packed = 0;
	records->gathering = NULL;
	records->link = (struct link){
		.fd = -1,
		.frame_max = FRAME_BYTES_MAX,
		.chunk_max = (uint32_t)(stream->queue_max * payload_max(stream)) -
			     RECORD_WORD_BYTES - LINK_HEAD_MAX,
		.batches = true,
	};
}

void records_close(struct records *records)
{
	stop_gathering(records);
	stream_close(&records->stream);
}
