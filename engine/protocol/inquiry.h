/*
 * Ends a collective that would wait for ever, or long after a rank's death.
 *
 * Ranks that disagree about a call may never send each other a message whose tag would show that.
 * So one that has waited for a tick tells the ranks that it waits for what it expects of them, and
 * they compare that with their own plans.
 */
#ifndef ENGINE_PROTOCOL_INQUIRY_H
#define ENGINE_PROTOCOL_INQUIRY_H

#include "engine/protocol/conn.h"

struct inquiry {
	uint64_t watched; /* one more than the number of the collective that a tick last saw */
	uint64_t since;
	struct conn *casualty; /* the first whose rank died */
};

void inquiry_tick(struct conn *conn, uint64_t now);
int inquiry_on_frame(struct conn *conn, const struct frame *frame);

#endif
