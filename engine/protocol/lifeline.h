/*
 * The handshake's socket, kept by a connection whose links cannot tell that the peer has gone,
 * unless it serves as the standby. It carries nothing: the peer's kernel closes it however that
 * process ends.
 */
#ifndef ENGINE_PROTOCOL_LIFELINE_H
#define ENGINE_PROTOCOL_LIFELINE_H

#include "engine/protocol/conn.h"

/* Takes the socket. Without it, keepalives find the same out later. */
void lifeline_attach(struct conn *conn, int socket);
/* Acts on its end, if that has come. Returns the work done. */
int lifeline_settle(struct conn *conn);
void lifeline_close(struct conn *conn);

#endif
