/* A TCP port on one or more addresses, and the listeners behind it. Set-up's lock guards it. */
#ifndef ENGINE_SETUP_PORT_H
#define ENGINE_SETUP_PORT_H

#include "engine/base/net.h"
#include "engine/setup/setup.h"

/* Where to bind, worked out beforehand because names and interfaces are slow to look up. */
struct binding {
	bool shared;
	uint16_t port;
	unsigned int local_count, public_count;
	union net_address local[NET_ADDRESSES_MAX];
	union net_address public[NET_ADDRESSES_MAX]; /* what peers can dial, if `local` is a
							wildcard */
};

struct port_socket {
	struct job job;
	struct port *port;
	int fd;
};

struct port {
	struct list node;
	struct setup *setup;
	struct list listeners;
	unsigned int sessions; /* that keep it open after its last listener */
	uint16_t number;
	unsigned int socket_count, host_count;
	struct port_socket sockets[NET_ADDRESSES_MAX];
	union net_address hosts[NET_ADDRESSES_MAX]; /* where peers reach it */
};

/* Without the lock; may block. A NULL `text` means the shared port. */
int binding_prepare(struct binding *binding, const struct settings *settings, const char *text);

int port_open(struct setup *setup, const struct binding *binding, struct port **opened);
/* Closes the ports that have no listener, and through which no link may join. */
void port_close_unused(struct setup *setup);
void port_close_all(struct setup *setup);

#endif
