/* Turns an address's hosts into numbers. Names are resolved on a thread, since that can block. */
#ifndef ENGINE_SETUP_LOOKUP_H
#define ENGINE_SETUP_LOOKUP_H

#include "engine/setup/address.h"

#include <stdatomic.h>

struct lookup {
	atomic_uint references;
	atomic_bool done; /* publishes what follows */
	int fd;		  /* readable once done; -1 if it was done from the start */
	struct address address;
	unsigned int count;
	union net_address found[NET_ADDRESSES_MAX];
	char problem[LOG_LINE_MAX]; /* if nothing was found */
};

/* Blocks if it may not use a thread, or cannot. Returns NULL without memory. */
struct lookup *lookup_start(const struct address *address, bool may_use_thread);
/* May be called before it is done. */
void lookup_put(struct lookup *lookup);

#endif
