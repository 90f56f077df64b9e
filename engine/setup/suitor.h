/* The connecting side of the handshake, on one connected socket. It needs set-up's lock. */
#ifndef ENGINE_SETUP_SUITOR_H
#define ENGINE_SETUP_SUITOR_H

#include "engine/setup/address.h"
#include "engine/setup/letter.h"
#include "engine/setup/party.h"

struct suitor {
	struct party *party;
	int fd;
	bool welcomed;
	unsigned int next_driver;
	const struct driver *driver; /* the one last chosen */
	struct link *link;	     /* waiting for the listener's verdict, and then the result */
	struct terms terms;
	char obstacles[LOG_LINE_MAX / 2]; /* why the drivers so far did not work */
	struct letter welcome, in;
};

/* Takes a socket that is still connecting. */
void suitor_init(struct suitor *suitor, struct party *party, int fd);
int suitor_greet(struct suitor *suitor, const struct address *address, int peer);

/*
 * Call when the socket is readable. Returns 0 to go on, 1 once the listener is ready, -EALREADY if
 * the peer's own handshake has precedence, or another error, which it explains.
 */
int suitor_advance(struct suitor *suitor);

/* After success, and once the socket is no longer watched. The caller gets the link. */
int suitor_take_link(struct suitor *suitor, struct link **link);
/* Closes what is left. */
void suitor_clear(struct suitor *suitor);

#endif
