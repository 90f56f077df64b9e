#include "test/fuzz/mischief.h"

#include "drivers/dpdk/transport/datagram.h"
#include "test/fuzz/cable.h"
#include "test/fuzz/pair.h"

static void poke(struct parcel *parcel, struct move move)
{
	static const uint64_t none_seen[NUMBERS_SEEN];
	uint8_t *word = parcel->bytes + (move.b + move.y) % (CABLE_FRAME_MAX - sizeof(uint32_t));

	store32(word, load32(word) + (uint32_t)number_from(move.x, none_seen));
}

static void resize(struct parcel *parcel, size_t length)
{
	parcel->length = length % (CABLE_FRAME_MAX + 1);
	store_big16(parcel->bytes + IP_LENGTH_AT, (uint16_t)(parcel->length - ETHERNET_BYTES));
	store_big16(parcel->bytes + UDP_LENGTH_AT, (uint16_t)(parcel->length - UDP_AT));
}

static void finish_lie(struct parcel *parcel, struct move move)
{
	pair.has_heard_lies = true;
	if (move.a != UINT8_MAX)
		parcel_seal(parcel);
}

static void inject(struct move move, struct input block)
{
	struct parcel parcel = { .length = min_u64(block.length, CABLE_FRAME_MAX) };

	memcpy(parcel.bytes, block.bytes, parcel.length);
	finish_lie(&parcel, move);
	cable_add(move.side, &parcel);
}

static void mistreat(struct parcel *parcel, struct move move)
{
	struct parcel copy = *parcel;

	if (move.kind == MOVE_DROP || move.kind == MOVE_DELAY)
		cable_drop(move.side, move.c);
	if (move.kind == MOVE_REPEAT || move.kind == MOVE_DELAY)
		cable_add(move.side, &copy);
	if (move.kind == MOVE_POKE)
		poke(parcel, move);
	if (move.kind == MOVE_RESIZE)
		resize(parcel, move.x);
	if (move.kind == MOVE_POKE || move.kind == MOVE_RESIZE)
		finish_lie(parcel, move);
}

void mischief_play(struct move move, struct input *input)
{
	struct parcel *parcel = cable_peek(move.side, move.c);

	if (move.kind == MOVE_INJECT)
		inject(move, take_block(input));
	else if (move.kind == MOVE_STARVE)
		cable_starve(move.side, move.b);
	else if (parcel)
		mistreat(parcel, move);
}
