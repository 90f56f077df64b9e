/* This process's engine, and the main thread's way of waiting beside it. */
#ifndef TESTPMD_HOST_H
#define TESTPMD_HOST_H

#include "tool.h"

#include <weft/weft.h>

#include <stdbool.h>

struct host {
	struct weft_engine *engine;
	int lanes;
	int cpus[LANES_MAX]; /* -1: not pinned */
	bool manual;
	int wake_fd;
	int signal_fd; /* -1 if signals are left to the parent */
};

/* From here on, SIGINT and SIGTERM only end a host_wait(). */
void host_hold_signals(void);

/* Returns an exit status, and for any but STATUS_OK the reason in `error`. */
int host_open(struct host *host, struct weft_config *config, bool takes_signals,
	      char error[ERROR_TEXT_MAX]);
void host_close(struct host *host);

/* Ends a host_wait(), from any thread. */
void host_wake(struct host *host);

/*
 * Waits for a wake-up, input on `fd` (-1 for none) or the deadline, and may return earlier. With
 * `poll = manual` it steps the engine meanwhile: flat out if `busy`, else now and then.
 * Returns true if the user asked to stop.
 */
bool host_wait(struct host *host, int fd, uint64_t deadline, bool busy);

#endif
