/*
 * The target's side of one-sided operations. A put or get is served by a request of the engine's
 * own, in the inbound table. No byte moves until its key and every one of its pages have passed.
 */
#ifndef ENGINE_PROTOCOL_SERVE_H
#define ENGINE_PROTOCOL_SERVE_H

#include "engine/memory/region.h"
#include "engine/protocol/conn.h"

/* For FRAME_GET and the three kinds of put. */
int serve_on_transfer(struct conn *conn, const struct frame *frame, const char *payload,
		      size_t length);
int serve_on_pages(struct conn *conn, uint64_t id, const char *payload, size_t length);
void serve_on_atomic(struct conn *conn, const struct frame *frame);
void serve_on_flush(struct conn *conn, uint64_t id);
void serve_on_got(struct conn *conn, uint64_t id);

/*
 * These three free the request. After them nothing touches the region on its behalf, unless it is
 * left draining on the region's list.
 */

/* The last byte of a put is in place. Returns false if it was refused after all. */
bool serve_finish_put(struct request *request);
/* The peer has given up, or gone. */
void serve_abandon(struct request *request);
void serve_cut_short(struct request *request, enum refusal refusal);

#endif
