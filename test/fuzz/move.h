/* The unit of the inputs that drive two engines. Its fixed size keeps most mutations local. */
#ifndef TEST_FUZZ_MOVE_H
#define TEST_FUZZ_MOVE_H

#include "test/fuzz/target.h"

/* The module that makes a move says what its arguments mean. */
enum move_kind {
	/* script.h */
	MOVE_SETTLE,
	MOVE_STEP,
	MOVE_WAIT,
	MOVE_CLOSE,
	/* traffic.h */
	MOVE_SEND,
	MOVE_RECEIVE,
	MOVE_PUT,
	MOVE_GET,
	MOVE_ATOMIC,
	MOVE_FLUSH,
	MOVE_REDUCE,
	MOVE_CANCEL,
	MOVE_WITHDRAW,
	/* tap.h */
	MOVE_BEND,
	MOVE_FORGE,
	/* The target's own start here. */
	MOVE_OWN,
	MOVE_KINDS = 32,
};

enum {
	MOVE_BYTES = 8
};

struct move {
	uint8_t kind, side, a, b, c;
	uint16_t x, y;
};

static inline struct move take_move(struct input *input)
{
	uint8_t bytes[MOVE_BYTES];

	take_into(input, bytes, sizeof(bytes));
	return (struct move){ bytes[0] % MOVE_KINDS, bytes[0] >> 7,    bytes[1], bytes[2], bytes[3],
			      load16(bytes + 4),     load16(bytes + 6) };
}

static inline void draft_move(struct draft *draft, struct move move)
{
	draft_bytes(draft, (uint8_t[]){ move.kind | move.side << 7, move.a, move.b, move.c }, 4);
	draft_16(draft, move.x);
	draft_16(draft, move.y);
}

/* Sizes have 12 bits and a shift. */
enum {
	SIZE_LIMIT = 1 << 18
};

static inline size_t size_from(uint16_t code)
{
	return (size_t)(code & 0xfff) << (code >> 12) % 7;
}

#define KIB(count) (6 << 12 | (count)*16)

/* The code of a number, or of a change to one. */
enum {
	NUMBER_SEEN = 0 << 14,	   /* in the next six bits, its place among those seen lately */
	NUMBER_SMALL = 1 << 14,	   /* the other 14 bits */
	NUMBER_POWER = 2 << 14,	   /* in the next six bits, a power of two */
	NUMBER_NEGATIVE = 3 << 14, /* the other 14 bits, below zero */
	NUMBERS_SEEN = 64,
};

/* The first and third forms add their low byte, with its sign. */
static inline uint64_t number_from(uint16_t code, const uint64_t seen[NUMBERS_SEEN])
{
	unsigned int rest = code % NUMBER_SMALL, form = code - rest;
	uint64_t base = form == NUMBER_SEEN ? seen[rest >> 8] : UINT64_C(1) << (rest >> 8);

	if (form == NUMBER_SMALL || form == NUMBER_NEGATIVE)
		return form == NUMBER_SMALL ? rest : -(uint64_t)rest;
	return base + (rest & 0x7f) - (rest & 0x80);
}

#endif
