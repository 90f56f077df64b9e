/* One workload on the connecting side: a flow for each lane, watched by the main thread. */
#ifndef TESTPMD_RUN_H
#define TESTPMD_RUN_H

#include "ticker.h"

/* What every run of a process shares. */
struct connector {
	struct host host;
	const char *address;
	struct report *totals;
	struct weft_conn *anchor; /* during a series: idle, so that the listener does not end */
};

struct run {
	struct connector *connector;
	struct flow *flows; /* in the order of their lanes */
	struct ticker ticker;
	uint64_t deadline;
	bool is_abandoned;
	struct report report;
};

/* Returns an exit status. Any but STATUS_OK has been explained, and leaves no connection. */
int run_connect(struct connector *connector, int lane, struct report *report,
		struct weft_conn **conn);

/*
 * Returns an exit status once the flows are running, or have failed. After any, run_await_end() and
 * run_collect() follow. `workload` is from options_workload().
 */
int run_start(struct run *run, struct connector *connector, const struct options *options,
	      const struct workload *workload);

/* Does what is due, without waiting. Returns false once the run is over. */
bool run_attend(struct run *run);
/* When run_attend() has work next, unless a flow wakes the host before. */
uint64_t run_next_due(const struct run *run);
bool run_is_over(const struct run *run);

void run_request_stop(struct run *run);
void run_await_end(struct run *run);
/* Frees the flows, and completes `report`. */
void run_collect(struct run *run);

#endif
