/*
 * Finding out quickly which links work, while something is waiting on them. A connection that
 * stalls raises an alarm, at which both sides speak on every link. Each side judges only what it
 * hears: a link that stays silent while another answers has failed, and a peer that is silent on
 * all of them may be merely paused.
 */
#ifndef ENGINE_PROTOCOL_PROBE_H
#define ENGINE_PROTOCOL_PROBE_H

#include "engine/protocol/conn.h"

/* How often probe_tick() wants to be called, where it is needed. */
uint64_t probe_period(const struct conn *conn);
/* Before paths_listen(), which clears what has been heard. */
void probe_tick(struct conn *conn, uint64_t now);
void probe_on_ping(struct path *path, bool is_alarm);

/*
 * A socket has been hung up. That is how a process's death shows, but a firewall may have done it.
 * Unless the peer is heard from soon, or a link joins, the connection ends.
 */
void probe_doubt_peer(struct conn *conn);

#endif
