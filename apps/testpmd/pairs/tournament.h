/* --all-pairs: every rank of a job meets every other, and rank 0 prints the result. */
#ifndef TESTPMD_PAIRS_TOURNAMENT_H
#define TESTPMD_PAIRS_TOURNAMENT_H

#include "options.h"

/* Returns an exit status. */
int tournament_run(const struct options *options, struct weft_config *config);

#endif
