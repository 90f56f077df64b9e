/*
 * What the two programs ask of their engines, all of it allowed.
 *
 *   Move      a        b                 c              x       y
 *   SEND      tag      enum manner       segment size   size
 *   RECEIVE   tag                        segment size   size
 *   PUT, GET  door     enum manner       segment size   size    offset
 *   ATOMIC    door     odd for a swap                           offset
 *   REDUCE                                              size
 *   CANCEL    which
 *   WITHDRAW  door
 */
#ifndef TEST_FUZZ_TRAFFIC_H
#define TEST_FUZZ_TRAFFIC_H

#include "test/fuzz/estate.h"
#include "test/fuzz/move.h"

enum {
	TAG_ANY = 3
};

enum manner {
	MANNER_TOLD = 1 << 0,	   /* a synchronous send, or a put that notifies */
	MANNER_ALLOCATED = 1 << 1, /* from engine-allocated memory */
	MANNER_PAGES = 1 << 2,	   /* times n: in a list of n * n pages */
};

void traffic_play(struct move move);
/* Checks and frees what has completed. Returns how many operations are left. */
unsigned int traffic_collect(int side);
/* How many have failed since the last call. */
unsigned int traffic_take_failures(void);

#endif
