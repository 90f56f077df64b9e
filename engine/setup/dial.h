/* The connecting side: finding a peer's listener, with retries, and greeting it. */
#ifndef ENGINE_SETUP_DIAL_H
#define ENGINE_SETUP_DIAL_H

#include "engine/setup/party.h"

/* Needs set-up's lock. A report follows unless this fails, or the peer's own dial succeeds. */
int dial_start(struct party *party, int peer);

#endif
