/* The listening side's main thread: one flow for each connection that comes. */
#ifndef TESTPMD_LISTENER_H
#define TESTPMD_LISTENER_H

#include "report.h"

/*
 * Serves until the last peer has left, and returns the exit status. The forked half of --pair
 * writes its port, as an int, to `parent_fd`; others pass -1.
 */
int listener_run(const struct options *options, struct weft_config *config, int parent_fd,
		 struct report *report);

#endif
