/* The callback with which a program chooses a communicator's progress thread. */
#ifndef API_HCCL_GROUPS_H
#define API_HCCL_GROUPS_H

#include <stdbool.h>

enum {
	NO_GROUP = -1
};

/* The tags that a communicator has asked about. All zeroes is an empty set. */
struct asked_tags {
	void *tree;
	int count;
};

bool groups_have_callback(void);

/* Returns whether the callback should now be asked about the tag, and notes that it was. */
bool groups_should_ask(struct asked_tags *asked, int tag);
void groups_forget(struct asked_tags *asked);

/* Runs the callback, so the caller holds no lock. Returns a group from 0 up, or NO_GROUP. */
int groups_ask(int tag);

#endif
