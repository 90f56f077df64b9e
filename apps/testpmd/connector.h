/* The connecting side's main thread: one flow on each lane. */
#ifndef TESTPMD_CONNECTOR_H
#define TESTPMD_CONNECTOR_H

#include "report.h"

/* Runs the workload against the listener at `address`, and returns the exit status. */
int connector_run(const struct options *options, struct weft_config *config, const char *address,
		  struct report *report);

#endif
