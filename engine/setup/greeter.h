/* The listening side of the handshake, for one accepted socket. All of this needs set-up's lock. */
#ifndef ENGINE_SETUP_GREETER_H
#define ENGINE_SETUP_GREETER_H

#include "engine/setup/port.h"

/* Takes the socket. */
void greeter_start(struct port *port, int fd, const struct sockaddr_storage *peer);
/* Drops the oldest socket that has yet to identify itself. Returns false if there is none. */
bool greeter_evict(struct setup *setup);

#endif
