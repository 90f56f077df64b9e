/*
 * A watch polls memory that a device writes, where no descriptor will tell of a change. A lane that
 * has one is taken back from a borrower quickly, polls on for a while after each change, and then
 * naps for a small part of the time that has passed. The caller holds the lane.
 */
#ifndef ENGINE_PROGRESS_WATCH_H
#define ENGINE_PROGRESS_WATCH_H

#include "engine/progress/lane.h"

struct watch {
	/* Returns its work. It may stop the watch, and free it then. */
	int (*poll)(struct watch *watch);
	/* The lane is closing. The watch has been stopped. */
	void (*abandon)(struct watch *watch);

	struct lane *lane; /* NULL unless it is started */
	struct task task;
	struct list node;
};

/* Both are harmless if it is so already. */
void watch_start(struct lane *lane, struct watch *watch);
void watch_stop(struct watch *watch);

/* Polls each of the lane's once, now. */
void watches_look(struct lane *lane);

/* Until when the lane's thread polls for their sake; and when it looks again if it sleeps now. */
uint64_t watches_spin_until(struct lane *lane);
uint64_t watches_next_look(struct lane *lane);

/* Returns how many there were. */
int watches_abandon(struct lane *lane);

#endif
