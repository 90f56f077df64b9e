/*
 * The stream is a row of records. A frame is its length, as 32 bits, and its bytes. A chunk is its
 * head's length with TCP_CHUNK_BIT set, its payload's length, the head and the payload.
 */
#ifndef DRIVERS_TCP_LINK_H
#define DRIVERS_TCP_LINK_H

#include "drivers/tcp/tcp.h"
#include "engine/base/compiler.h"

#define TCP_CHUNK_BIT (UINT32_C(1) << 31)

enum {
	TCP_WORD_BYTES = 4,
	TCP_CHUNK_PREFIX_BYTES = 2 * TCP_WORD_BYTES,
	TCP_FRAME_MAX = (32 << 10) + 28,
	TCP_CHUNK_MAX = 1 << 20,
	TCP_BUFFER_BYTES = 72 << 10, /* two of the largest frames, and some */
	TCP_ONE_WAY_READS = 16,
	/* Chunks share a system call until they reach one of these. */
	TCP_GATHERED_CHUNKS = 32,
	TCP_GATHERED_BYTES = 1 << 20,
	TCP_SPANS_MAX = LINK_SPANS_MAX + 2 * TCP_GATHERED_CHUNKS,
};

struct tcp_link {
	struct link link;
	unsigned int patience_ms; /* with a network that acknowledges nothing, if it has siblings */

	/* What has yet to be written: the spans, and then `tx_buffer` from `head` to `tail`. */
	struct {
		size_t head, tail;
		int first_span, end_span;
		int chunk_count;
		size_t gathered; /* bytes of those chunks */
		void *detached;	 /* our own copy of the spans, if the engine took one back */
		bool full;	 /* the socket took less than it was given */
		bool refused;	 /* the engine is waiting for room */
		int error;
	} tx;

	struct {
		size_t head, tail;
		size_t payload_left; /* of the chunk that is arriving */
		bool streaming;	     /* frames are coming faster than short reads take them */
		bool owes_ack;
		uint64_t lone_reads; /* short ones since the last write */
	} rx;

	/* Payloads, and the parts of `tx_buffer` before them. The spare one is for its rest. */
	struct iovec spans[TCP_SPANS_MAX + 1];
	struct tcp_chunk {
		const char *head; /* in `tx_buffer` */
		size_t head_length;
		int end_span;
	} chunks[TCP_GATHERED_CHUNKS];
	char tx_buffer[TCP_BUFFER_BYTES];
	char rx_buffer[TCP_BUFFER_BYTES];
};

static inline struct tcp_link *tcp_link(struct link *link)
{
	return container_of(link, struct tcp_link, link);
}

static inline bool tcp_has_unwritten(const struct tcp_link *tcp)
{
	return tcp->tx.head != tcp->tx.tail || tcp->tx.end_span;
}

void *tcp_reserve(struct link *link, size_t length);
void tcp_commit(struct link *link, size_t length);
bool tcp_flush(struct link *link);
bool tcp_send_chunk(struct link *link, const void *head, size_t head_length,
		    const struct iovec *spans, int count, size_t length);
void tcp_detach(struct link *link, const void *prefix, size_t length);
/* Makes one system call. */
void tcp_write(struct tcp_link *tcp);

/* Returns the work done, or why the link is dead. */
int tcp_read(struct tcp_link *tcp);
/* Sends the ACK that is owed. */
void tcp_acknowledge(struct tcp_link *tcp);

#endif
