/* A connection's links: joining, listening for signs of life, and failing over. */
#ifndef ENGINE_PROTOCOL_PATHS_H
#define ENGINE_PROTOCOL_PATHS_H

#include "engine/protocol/conn.h"

/* Takes the link. Returns false if it could not be watched, which counts as its failure. */
bool path_attach(struct conn *conn, unsigned int index, struct link *link);

/* Acts on the links that have failed, and dooms a connection that has none left. */
int paths_settle(struct conn *conn);
int paths_on_link_down(struct conn *conn, uint32_t index, uint64_t chunks_received);

void paths_ping(struct conn *conn);
/*
 * Once per tick. Returns whether any link has been heard, after `silence` in which none was.
 * Fails a link that stays silent while another does not.
 */
bool paths_listen(struct conn *conn, uint64_t silence);
void paths_trim(struct conn *conn);
unsigned int paths_up(const struct conn *conn);
void paths_close(struct conn *conn);

#endif
