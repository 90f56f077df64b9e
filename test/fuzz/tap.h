/*
 * Makes a side lie. It sits between that side's engine and its links, so its lies start from real
 * frames, with ids and keys that the other side knows.
 *
 *   Move   a                    b           c                        x              y
 *   BEND   type, or 0 for any   enum bend   which 64-bit word        a number       how many to
 * skip FORGE  type                 argument    link + 8 * more words    payload size   more
 * argument
 *
 * FORGE is followed by the code of a number for each field, and for each further word.
 */
#ifndef TEST_FUZZ_TAP_H
#define TEST_FUZZ_TAP_H

#include "test/fuzz/move.h"

enum bend {
	BEND_SET,
	BEND_ADD,
	BEND_TYPE,
	BEND_ARGUMENT,
	BEND_LENGTH, /* cuts it to x bytes */
	BEND_DROP,
	BENDS,
};

void tap_reset(void);
/* Taps the links that the side has gained. */
void tap_links(int side);
void tap_play(struct move move, struct input *input);

#endif
