/* The lines of --stats-period; without it, one line on a terminal that is written over. */
#ifndef TESTPMD_TICKER_H
#define TESTPMD_TICKER_H

#include "report.h"

#include <stdio.h>

#define ERASE_LINE "\r\033[K"

struct ticker {
	FILE *stream;
	uint64_t period;
	bool is_live;
	uint64_t due; /* NEVER without a period */
	uint64_t started_at, shown_at;
	uint64_t messages, bytes; /* as last shown */
};

void ticker_start(struct ticker *ticker, const struct options *options);

/* Prints a line if one is due, counting the list of `flows` and those already in `finished`. */
void ticker_poll(struct ticker *ticker, struct flow *flows, const struct report *finished);

/* Erases the live line. */
void ticker_end(struct ticker *ticker);

#endif
