/*
 * Stands between the caller and the listener, on every socket that the caller dials. It passes
 * their letters on, changed as the moves say, and after READY all their bytes.
 *
 *   Move     a                    b                          c           x          y
 *   REWRITE  type, or 0 for any   enum rewrite + 16 * skip   field       a number   a place
 *   POST     type                                            its socket
 *
 * Both are for letters on their way to the move's side. POST is followed by a block of fields.
 */
#ifndef TEST_FUZZ_RELAY_H
#define TEST_FUZZ_RELAY_H

#include "test/fuzz/mischief.h"

enum {
	RELAY_PORT = 7100
};

enum {
	MOVE_REWRITE = MISCHIEF_END,
	MOVE_POST,
	RELAY_MOVES_END,
};

enum rewrite {
	REWRITE_NUMBER, /* the field is x */
	REWRITE_REMOVE, /* its first occurrence */
	REWRITE_POKE,	/* adds x to byte y of that */
	REWRITE_RESIZE, /* that to y bytes */
	REWRITE_RENAME, /* that to the field x */
	REWRITE_TYPE,	/* to x */
	REWRITE_DAMAGE, /* adds x to byte y of the whole */
	REWRITE_SPLIT,	/* the bytes from y on come a step later */
	REWRITE_DROP,
	REWRITE_REPEAT,
	REWRITE_HANG_UP,
	REWRITES,
};

void relay_open(void);
void relay_close(void);
/* Returns the work done. */
int relay_tend(void);
void relay_play(struct move move, struct input *input);

#endif
