/* What a network, or a liar on it, does to the packet at place c of those on their way to a side.
 */
#ifndef TEST_FUZZ_MISCHIEF_H
#define TEST_FUZZ_MISCHIEF_H

#include "test/fuzz/move.h"

enum {
	MOVE_DROP = MOVE_OWN,
	MOVE_DELAY,
	MOVE_REPEAT,
	MOVE_STARVE, /* the side's NIC refuses its next b calls */
	/* These then make the checksums right, unless a is 255. */
	MOVE_POKE,   /* adds the number x to the 32 bits at offset b + y */
	MOVE_RESIZE, /* to x bytes, and says so in its headers */
	MOVE_INJECT, /* the block that follows */
	MISCHIEF_END,
};

void mischief_play(struct move move, struct input *input);

#endif
