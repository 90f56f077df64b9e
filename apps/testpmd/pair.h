/* --pair: a listener in a child process, and the connecting side in this one. */
#ifndef TESTPMD_PAIR_H
#define TESTPMD_PAIR_H

#include "report.h"

/* Returns the exit status, in the parent only. */
int pair_run(const struct options *options, struct weft_config *config, struct report *report);

#endif
