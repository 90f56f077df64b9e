/* What a connection's links do in its requests' memory by RDMA, for loans and native operations. */
#ifndef ENGINE_PROTOCOL_ERRANDS_H
#define ENGINE_PROTOCOL_ERRANDS_H

#include "engine/protocol/conn.h"

/* An errand's owner is the id that payload_sink() would take. Other cookies are loans'. */
#define COOKIE_NATIVE UINT64_MAX

/* Returns the bytes that the link took. */
uint64_t errand_start(struct path *path, struct request *request, struct errand *errand);

void errands_recall_slowly(struct conn *conn, struct request *request);

/* Call before a request's transfer ends. Afterwards no device touches its memory. */
static inline void errands_recall(struct conn *conn, struct request *request)
{
	if (unlikely(request->errands))
		errands_recall_slowly(conn, request);
}

/*
 * The peer is closing, perhaps because it has seen a put or an atomic. Lets those complete that
 * have taken effect.
 */
void errands_drain(struct conn *conn);
/* Ends all RDMA on a connection whose requests are about to fail. Nothing then needs recalling. */
void errands_halt(struct conn *conn);

#endif
