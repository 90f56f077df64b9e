/* A listener: a token on a port, leading to a communicator or to a queue of new raw connections. */
#ifndef ENGINE_SETUP_LISTENER_H
#define ENGINE_SETUP_LISTENER_H

#include "engine/setup/address.h"
#include "engine/setup/party.h"
#include "engine/setup/port.h"

struct listener {
	struct list node;
	struct port *port; /* NULL once closed */
	struct token token, token_name;
	unsigned int hosts;  /* a bit for each of the port's that it gives out */
	struct party *party; /* a communicator's; else the rest applies, and never changes */

	uint64_t handle;
	uint64_t engine;
	struct party_options options; /* for the connections that it accepts */
	uint64_t accept_queue;	      /* 0 if they go to the queue of the options */
	unsigned int backlog;
	atomic_uint waiting; /* connections in `accept_queue` or on their way there */
	uint16_t port_number;
	char address[ADDRESS_TEXT_MAX];
};

/* Raw listeners. These take the lock themselves. */

int listener_open(struct setup *setup, uint64_t engine, const char *address,
		  const struct party_options *options, unsigned int backlog, uint64_t *handle);
int listener_close(struct setup *setup, uint64_t handle);
int listener_accept(struct caller *self, uint64_t handle, int timeout_ms, uint64_t *conn);

/* For a queue's `dropped`: closes the connection of an accept event that nobody will read. */
void listener_drop_event(const struct request *event);

/* These need the lock. */

int listener_create(struct setup *setup, const struct binding *binding, const struct token *token,
		    struct listener **created);
int listener_create_on(struct port *port, const struct token *token, struct listener **created);
/* Its port stays until port_close_unused(). */
void listener_destroy(struct listener *listener);
void listener_close_all(struct setup *setup);
void listener_format_address(const struct listener *listener, char text[ADDRESS_TEXT_MAX]);
/* The event that hands a new connection to the application, or NULL if nobody would get it. */
struct request *listener_accept_event(struct listener *listener, uint64_t conn);

#endif
