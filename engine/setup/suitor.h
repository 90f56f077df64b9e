/* The connecting side of the handshake, on one connected socket. It needs set-up's lock. */
#ifndef ENGINE_SETUP_SUITOR_H
#define ENGINE_SETUP_SUITOR_H

#include "engine/setup/address.h"
#include "engine/setup/letter.h"
#include "engine/setup/party.h"
#include "engine/setup/route.h"

enum suitor_progress {
	SUITOR_WAITS,	/* for the socket */
	SUITOR_IS_DONE, /* the listener is ready */
	SUITOR_TESTS,	/* call suitor_resume() soon */
};

struct suitor {
	struct party *party;
	int fd;
	const struct session *session; /* if it is for one link of that */
	unsigned int index;
	union net_address target; /* otherwise */
	struct rails rails;	  /* found only if they are of use */
	struct secret secret;	  /* bound to this handshake once it is challenged, or welcomed */
	bool is_challenged, welcomed;
	uint64_t testing_since;
	unsigned int next_driver;
	const struct driver *driver; /* the one last chosen */
	struct link *link;	     /* waiting for the listener's verdict, and then the result */
	struct parley *parley;	     /* in its place, for a driver with ports */
	struct terms terms;
	char obstacles[LOG_LINE_MAX / 2]; /* why the drivers so far did not work */
	struct letter opening, welcome, in;
};

/* Takes a socket that is still connecting. */
void suitor_init(struct suitor *suitor, struct party *party, int fd);
int suitor_greet(struct suitor *suitor, const struct address *address,
		 const union net_address *target, int peer);
int suitor_join(struct suitor *suitor, const struct session *session, unsigned int index);

/*
 * Call when the socket is readable. Returns an enum suitor_progress, -EALREADY if the peer's own
 * handshake has precedence, -EKEYREJECTED, or another error. It explains them.
 */
int suitor_advance(struct suitor *suitor);
int suitor_resume(struct suitor *suitor);
/* When to call that. */
uint64_t suitor_next_test(struct suitor *suitor);
/* After success, and once the socket is no longer watched. Moves the links into the report. */
int suitor_take_links(struct suitor *suitor, struct report *report);
/* The same for a link that joins. */
int suitor_take_link(struct suitor *suitor, struct link **link);
/* Closes what is left. */
void suitor_clear(struct suitor *suitor);

#endif
