/* Which of a peer's addresses to dial, and from which of ours. */
#ifndef ENGINE_SETUP_ROUTE_H
#define ENGINE_SETUP_ROUTE_H

#include "engine/setup/steering.h"

/* Which of a port's addresses its listener gives out: a bit for each. */
unsigned int route_choose_hosts(const struct settings *settings, const struct steering *steering,
				const union net_address *hosts, unsigned int count);

/* Moves the addresses in a subnet of ours to the front, and those of a named interface first. */
void route_order(const struct settings *settings, const struct steering *steering,
		 union net_address *addresses, unsigned int count);

/*
 * Keeps the first address, and after it one for each other interface of ours that has another
 * host's address in its subnet. Returns how many are left.
 */
unsigned int route_keep_rails(const struct settings *settings, const struct steering *steering,
			      union net_address *addresses, unsigned int count);

/*
 * Starts connecting, from `source` unless that is NULL. Returns a socket that will become writable,
 * or a negative errno.
 */
int route_connect(const struct settings *settings, const struct steering *steering,
		  const union net_address *source, const union net_address *target);
/* Returns 0 if that socket has connected. */
int route_outcome(int fd);

#endif
