/* The application's own code on a lane: pollers, and functions handed over to run once. */
#ifndef ENGINE_PROGRESS_POLLER_H
#define ENGINE_PROGRESS_POLLER_H

#include "engine/progress/lane.h"

/* Any thread. The handle is stored at `handle_out` before the poller can first run. */
int poller_add(struct lane *lane, int (*poll)(void *arg), void *arg, void *handle_out);
int poller_remove(struct caller *self, uint64_t handle);
int poller_run_once(struct caller *self, struct lane *lane, void (*function)(void *arg), void *arg);

/* For the lane's holder. */
int pollers_run(struct lane *lane);
void poller_remove_all(struct lane *lane);

#endif
