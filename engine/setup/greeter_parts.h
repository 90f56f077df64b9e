/* What the three files of the listening side share. Every step returns whether the handshake goes
 * on. */
#ifndef ENGINE_SETUP_GREETER_PARTS_H
#define ENGINE_SETUP_GREETER_PARTS_H

#include "engine/setup/listener.h"
#include "engine/setup/session.h"

struct greeter {
	struct job
		job; /* owned by the port, and by the listener or session once it has been let in */
	struct list stranger_node;
	struct port *port;
	int fd;
	struct terms terms;
	struct letter in;

	/* Until it has been let in. */
	bool is_challenged;
	uint64_t challenged_at;
	struct letter opening;
	struct secret bound;

	/* For a new connection. */
	struct listener *listener;
	struct contact *contact; /* if the listener is a communicator's */
	int rank;
	struct token incarnation, session_id;
	struct steering steering; /* the listener's, with the caller's traffic class */
	struct lane *lane;	  /* counted in its load from the hello on */

	/* For a link that joins one. */
	struct session *session;
	unsigned int index;
	uint64_t epoch;

	bool offered[DRIVERS_MAX];
	void *offers[DRIVERS_MAX];
	struct parley *parley; /* of the driver last chosen, if that has ports */
};

/* greeter.c */

/* Returns false. */
bool greeter_reject(struct greeter *greeter, enum rejection code, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* It is no stranger any more, and ends with `owner`. Starts its welcome. */
void greeter_let_in(struct greeter *greeter, const void *owner, struct letter *welcome);

/* greeter_admit.c. These read `opening`, which is a hello or a join. */

/* Finds what the caller has to prove. */
bool greeter_find_secret(struct greeter *greeter, struct secret *secret);
/* It has proved that. */
bool greeter_admit(struct greeter *greeter);
bool greeter_check_backlog(struct greeter *greeter);

/* greeter_link.c */

void greeter_offer(struct greeter *greeter, unsigned int index, struct letter *welcome);
bool greeter_on_choice(struct greeter *greeter);
void greeter_end_parley(struct greeter *greeter);

#endif
