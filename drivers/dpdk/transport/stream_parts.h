/* What the files of a stream call in each other. */
#ifndef DRIVERS_DPDK_TRANSPORT_STREAM_PARTS_H
#define DRIVERS_DPDK_TRANSPORT_STREAM_PARTS_H

#include "drivers/dpdk/transport/stream.h"
#include "engine/base/clock.h"

enum {
	SACK_BYTES_MAX = CREDIT_MAX / 8
};

static ALWAYS_INLINE struct sent_packet *stream_entry(struct stream *stream, uint32_t sequence)
{
	return &stream->ring[sequence % STREAM_RING];
}

/* stream_send.c */

/* Returns false if there is no buffer or no room for it. */
bool stream_send_report(struct stream *stream, enum packet_type type);

/* stream_receive.c */

/* Returns how many bytes it wrote. */
uint32_t stream_write_sack(const struct stream *stream, uint8_t bits[SACK_BYTES_MAX]);
void stream_drop_early(struct stream *stream);

/* stream_recover.c */

/* Gives the carrier's time to the packets that have none. */
void stream_stamp(struct stream *stream);
void stream_take_sack(struct stream *stream, uint32_t ack, const uint8_t *bits, size_t length);
/* Lets go of what has arrived, times the round trip, and marks what is lost. */
void stream_recover(struct stream *stream);
/* Lets go of a packet that the stream may have had to resend. */
void stream_forget(struct stream *stream, struct packet *packet);

#endif
