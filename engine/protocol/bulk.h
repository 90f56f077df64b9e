/*
 * The payload of a rendezvous, put or get. Chunks name their transfer and offset, so they stripe
 * over all links and may arrive in any order. Each arrives exactly once, which lets the receiver
 * simply count bytes.
 */
#ifndef ENGINE_PROTOCOL_BULK_H
#define ENGINE_PROTOCOL_BULK_H

#include "engine/protocol/conn.h"

static inline bool bulk_is_waiting(const struct conn *conn)
{
	return fifo_length(&conn->resend) || !list_is_empty(&conn->streaming[STREAMING_SHORT]) ||
	       !list_is_empty(&conn->streaming[STREAMING_LONG]) ||
	       !list_is_empty(&conn->streaming[STREAMING_STAGED]);
}

/* What a source has yet to send for the first time. */
static inline struct chunk bulk_rest(const struct request *request)
{
	return (struct chunk){ request->transfer.id, request->transfer.moved,
			       request->transfer.wanted - request->transfer.moved };
}

/* Begins a request's transfer, on either side. */
static inline void bulk_reset(struct request *request, uint64_t id)
{
	request->transfer.id = id;
	request->transfer.wanted = request->transfer.moved = 0;
	request->transfer.offered = request->transfer.unlanded = 0;
	request->transfer.is_paced = false;
}

/* Starts sending the first `length` bytes of a request that is on no list. */
void bulk_start(struct conn *conn, struct request *request, uint64_t length);

/* Sends a bounded number of chunks. Returns how many. */
int bulk_send(struct conn *conn);

/* Has the links copy whatever they are still reading of a transfer's payload. */
void bulk_detach(struct conn *conn, uint64_t id);
/* Takes a request's payload back from the links and, unless it has `finished`, the peer. */
void bulk_withdraw(struct conn *conn, struct request *request, bool finished);

/* Queues the chunks that were sent on a dead link after the first `received`. */
int bulk_resend_lost(struct conn *conn, struct chunk_log *log, uint64_t received);
void bulk_forget_finished(struct conn *conn, struct path *path);

/* Queues a range that has to go once more, as chunks. */
int bulk_resend(struct conn *conn, const struct chunk *range);

void bulk_on_landed(struct conn *conn, uint64_t id, uint64_t length);

/* The receiver's side, with the link_chunk_*() calls of driver.h. */

static inline bool bulk_fits(const struct request *request, const struct chunk *chunk)
{
	return chunk->length && chunk->length <= request->transfer.wanted &&
	       chunk->offset <= request->transfer.wanted - chunk->length;
}

/* May complete the request. */
void bulk_count_arrived(struct conn *conn, struct request *request, uint64_t length);
/* All of it is in place. */
void bulk_finish(struct conn *conn, struct request *request);
int bulk_on_piece(struct conn *conn, const struct frame *frame, const char *payload, size_t length);

#endif
