/* The lines of --stats-period. */
#ifndef TESTPMD_TICKER_H
#define TESTPMD_TICKER_H

#include "report.h"

#include <stdio.h>

struct ticker {
	FILE *stream;
	uint64_t period;
	uint64_t due; /* NEVER without a period */
	uint64_t started_at, shown_at;
	uint64_t messages, bytes; /* as last shown */
};

void ticker_start(struct ticker *ticker, const struct options *options);

/* Prints a line if one is due, counting the list of `flows` and those already in `finished`. */
void ticker_poll(struct ticker *ticker, struct flow *flows, const struct report *finished);

#endif
