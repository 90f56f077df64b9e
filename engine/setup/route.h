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

/* A listener's addresses, each on another interface of ours. The first is the one that answered. */
struct rails {
	unsigned int count;
	unsigned int chosen; /* so many, from the first, may carry links other than a standby */
	union net_address addresses[NET_ADDRESSES_MAX];
};

void route_find_rails(const struct settings *settings, const struct steering *steering,
		      const union net_address *first, const struct letter *welcome,
		      struct rails *rails);

/* The first that so many links leave unused. It is `count` if there is none. */
static inline unsigned int rails_first_idle(const struct rails *rails, unsigned int links)
{
	return links < rails->chosen ? links : rails->chosen;
}

/*
 * Starts connecting, from `source` unless that is NULL. Returns a socket that will become writable,
 * or a negative errno.
 */
int route_connect(const struct settings *settings, const struct steering *steering,
		  const union net_address *source, const union net_address *target);
/* Returns 0 if that socket has connected. */
int route_outcome(int fd);

#endif
