/*
 * The bytes of a transfer, wherever they lie: in the request's own buffer or, when it serves a
 * peer's put or get, in pages of a region. Every range that is passed here lies in the payload.
 */
#ifndef ENGINE_PROTOCOL_PAYLOAD_H
#define ENGINE_PROTOCOL_PAYLOAD_H

#include "engine/base/ordered.h"
#include "engine/protocol/endpoint.h"

/* The request that sends, or takes, the bytes of the transfer with this id; or NULL. */
struct request *payload_source(struct conn *conn, uint64_t id);
struct request *payload_sink(struct conn *conn, uint64_t id);

/* The id that a sink is found by. */
static inline uint64_t payload_id(const struct request *request)
{
	return request->transfer.id | (request->operation == OP_GET ? TRANSFER_REVERSED : 0);
}

/* As buffer_spans(). They are not for the CPU if the request is on a GPU. */
int payload_spans(const struct request *request, uint64_t offset, uint64_t *length,
		  struct iovec *spans, int capacity);

/* Whether spans that filled a whole list are so short that copying them beats describing them. */
static inline bool payload_is_fragmented(int count, uint64_t length)
{
	const uint64_t short_span = 512;

	return count == LINK_SPANS_MAX && length < LINK_SPANS_MAX * short_span;
}

/* Whether a sink may be filled only by payload_write(), or a device that keeps the same order. */
static inline bool payload_is_watched(const struct request *request)
{
	return (request->operation == OP_RECEIVE || request->operation == OP_RECEIVE_CLAIMED) &&
	       request->endpoint->is_ordered && !request->buffer.count;
}

/* Whether a source's sink may be such a one. */
static inline bool payload_may_be_watched(const struct conn *conn, const struct request *request)
{
	return conn->terms.peer_is_ordered &&
	       (request->operation == OP_SEND || request->operation == OP_SEND_SYNC);
}

/*
 * How much of the first `length` bytes of a source's `range` may travel by themselves. Parts may
 * overtake each other, so none ends inside a unit that is being watched.
 */
static inline uint64_t payload_cut(const struct conn *conn, const struct request *request,
				   struct chunk range, uint64_t length)
{
	if (length == range.length || !payload_may_be_watched(conn, request))
		return length;
	return length - length % ORDERED_UNIT;
}

/* Not for a request that is on a GPU. */
void payload_read(const struct request *request, uint64_t offset, void *to, uint64_t length);
void payload_write(const struct request *request, uint64_t offset, const void *from,
		   uint64_t length);
void payload_write_spans(const struct request *request, uint64_t offset, const struct iovec *from,
			 uint64_t length);

#endif
