/* Verified puts, gets and additions, which both ends of a raw route aim at each other's board. */
#ifndef TEST_HARNESS_ACCESSES_H
#define TEST_HARNESS_ACCESSES_H

#include "test/harness/route.h"

enum {
	ACCESS_WINDOW = 32,
	ACCESS_STEPS_MAX = 300,
};

struct accesses {
	const struct route *route;
	uint64_t seed;
	size_t steps;
	bool notifies; /* each put, with its step for a tag */
};

/* Called by both ranks, once. */
void expose_board(struct weft_engine *engine);

/* Called for each step up to `steps` + ACCESS_WINDOW. */
void advance_accesses(const struct accesses *accesses, size_t step);

/* Fails the case unless each of this rank's additions took effect exactly once. */
void finish_accesses(const struct accesses *accesses);

#endif
