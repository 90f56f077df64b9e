/* Verified traffic of every kind on one connection, while its rails are cut and mended at random.
 */
#ifndef TEST_HARNESS_OUTAGES_H
#define TEST_HARNESS_OUTAGES_H

#include "test/harness/route.h"

/* For engines that are to notice a cut soon, and never give up on their peer. */
#define QUICK_FAILOVER "engine.failover_time=150ms engine.peer_timeout=60s"

struct outages {
	struct route route; /* raw, with all its links up */
	uint64_t seed;
	int rails;
	bool outlives_all_rails; /* a standby takes none of them */

	/* Rank 1 calls these. `choice` is random, for choosing how to cut. */
	void (*cut)(int rail, uint64_t choice);
	void (*mend)(void);
};

/*
 * Called by ranks 0 and 1. Cuts 100 times in the long form. Fails the case unless traffic goes on
 * during the cuts, loses and repeats nothing, and ends up back on the links that it began with.
 */
void weather_outages(struct outages outages);

/* A `cut` and its `mend` for the cables of sandbox.h, which are named "cable0" and so on. */
void lay_cables(int count);
void cut_cable(int rail, uint64_t choice);
void mend_cables(void);

#endif
