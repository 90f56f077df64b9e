/*
 * Plays an input as moves on the pair, and then ends the connection and checks the promises.
 *
 *   SETTLE  both sides run until they are idle
 *   STEP    this side runs once
 *   WAIT    64 us pass for each unit of the size in x; both sides keep running if a is odd
 *   CLOSE   this side closes, by force if a is odd
 */
#ifndef TEST_FUZZ_SCRIPT_H
#define TEST_FUZZ_SCRIPT_H

#include "test/fuzz/move.h"
#include "test/fuzz/pair.h"

/* An input's first byte. The lower bits are the target's. */
enum first_byte {
	FIRST_IS_ORDERED = 1 << 4,
	FIRST_HAS_RANKS = 1 << 5,
	FIRST_CALLER_SURVIVES = 1 << 6,
	FIRST_ENDS_IN_SILENCE = 1 << 7, /* and not with a close */
};

/* What a target adds. */
struct venue {
	void (*play)(struct move move, struct input *input);
	/* Optional. Follows each step, and returns the work done. */
	int (*tend)(void);
	/* The moves begin before the handshake. */
	bool starts_unconnected;
};

/* The pair is prepared. Returns whether it stayed connected, and every operation succeeded. */
bool script_run(const struct venue *venue, uint8_t first, struct input input);

#endif
