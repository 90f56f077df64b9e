/*
 * A link's frames and chunks, packed into a stream. Each starts with a word that holds the length
 * of its head, which is 0 for a frame, and above that the length of its body. Word and head lie in
 * one packet; the body may run on through the next ones.
 */
#ifndef DRIVERS_DPDK_TRANSPORT_RECORDS_H
#define DRIVERS_DPDK_TRANSPORT_RECORDS_H

#include "drivers/dpdk/transport/stream.h"

enum {
	RECORD_WORD_BYTES = 4,
	RECORD_LENGTH_SHIFT = 8,
	/* A sender packs no more than this, since a packet is delivered all at once. */
	PACKET_FRAMES_MAX = 128,
};

struct records {
	struct link link;
	uint32_t awaited;  /* bytes of the body that has begun to arrive */
	uint32_t gathered; /* of a frame's, in `gathering` */
	uint32_t packed;   /* about how many frames the open packet has */
	uint8_t *gathering;
	struct stream stream;
};

static ALWAYS_INLINE struct records *records_of(struct link *link)
{
	return container_of(link, struct records, link);
}

/* Sets the link's limits, and the spec's `deliver`. Touches nothing of the carrier's. */
void records_init(struct records *records, struct carrier *carrier, struct stream_spec *spec);
void records_close(struct records *records);

void *records_find_target(struct records *records);

/* Where the next packet's payload will probably go, or NULL. Nothing may be written there. */
static ALWAYS_INLINE void *records_target(struct records *records)
{
	return records->awaited && !records->gathering && !records->stream.error
		       ? records_find_target(records)
		       : NULL;
}

/* As in struct driver. What they take leaves with stream_transmit(), if not before. */
void *records_reserve(struct link *link, size_t length);
void records_commit(struct link *link, size_t length);
bool records_send_chunk(struct link *link, const void *head, size_t head_length,
			const struct iovec *spans, int count, size_t length);

#endif
