/*
 * The caller's side of a link that joins a connection, for the first time or after a failure. It
 * keeps trying for as long as the session lasts. All of this needs set-up's lock.
 */
#ifndef ENGINE_SETUP_JOIN_H
#define ENGINE_SETUP_JOIN_H

#include "engine/setup/session.h"
#include "engine/setup/suitor.h"

/* Dials the links that a new connection lacks, so that a rail that is down delays nothing. */
void join_begin(struct session *session, const struct rails *rails, const struct terms *terms);
void join_again(struct session *session, unsigned int index, enum redial why);

#endif
