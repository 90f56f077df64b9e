/*
 * Losing a link and getting one back. Each link that takes a place has a higher epoch than the one
 * before. For every epoch that either side has used, each tells the other once how many chunks
 * arrived on it, so exactly the rest are sent again, however the news and the next link cross.
 */
#ifndef ENGINE_PROTOCOL_FAILOVER_H
#define ENGINE_PROTOCOL_FAILOVER_H

#include "engine/protocol/conn.h"

/* Acts on the links that have failed, and dooms a connection that cannot wait for another. */
int failover_settle(struct conn *conn);
int failover_on_link_down(struct conn *conn, const struct frame *frame);
/* Takes a link that joins an open connection, even to close it. */
void failover_join(struct conn *conn, unsigned int index, uint64_t epoch, struct link *link);
void failover_close(struct conn *conn);

#endif
