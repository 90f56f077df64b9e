/*
 * The payload of a rendezvous. Chunks name their transfer and offset, so they stripe over all links
 * and may arrive in any order. Each arrives exactly once, which lets the receiver simply count
 * bytes.
 */
#ifndef ENGINE_PROTOCOL_BULK_H
#define ENGINE_PROTOCOL_BULK_H

#include "engine/protocol/conn.h"

static inline bool bulk_is_waiting(const struct conn *conn)
{
	return fifo_length(&conn->resend) || !list_is_empty(&conn->streaming);
}

/* Sends a bounded number of chunks. Returns how many. */
int bulk_send(struct conn *conn);

/* Takes an announced send's buffer back from the links and, unless it has `finished`, the peer. */
void bulk_withdraw(struct conn *conn, struct request *request, bool finished);

/* Queues the chunks that were sent on a dead link after the first `received`. */
int bulk_resend_lost(struct conn *conn, struct path *path, uint64_t received);
void bulk_forget_finished(struct conn *conn, struct path *path);

int bulk_on_pull_refused(struct conn *conn, const struct frame *frame);

/* The receiver's side, with the link_chunk_*() calls of driver.h. */
int bulk_on_pull(struct path *path, const struct frame *frame);

#endif
