#include "test/fuzz/stock.h"

#include "test/fuzz/move.h"
#include "test/fuzz/world.h"

enum {
	EDITS_MAX = 4,
	PIECE_MAX = 48,
};

static uint64_t randomness;

static void shelve(struct nursery *nursery, enum crop crop, const void *bytes, size_t length)
{
	struct stock *stock = container_of(nursery, struct stock, nursery);
	struct shelf *shelves[] = { &stock->seeds, &stock->mishaps, &stock->words };
	struct shelf *shelf = shelves[crop];

	REQUIRE(shelf->count < SHELF_MAX);
	shelf->items[shelf->count++] =
		(struct input){ exact_copy((struct input){ bytes, length }), length };
}

void stock_fill(struct stock *stock, const struct target *target)
{
	stock->nursery.take = shelve;
	stock->has_moves = target->has_moves;
	target->sow(&stock->nursery);
	REQUIRE(stock->seeds.count && stock->words.count);
}

struct input stock_start(const struct stock *stock, size_t index)
{
	index %= stock->seeds.count + stock->mishaps.count;
	return index < stock->seeds.count ? stock->seeds.items[index]
					  : stock->mishaps.items[index - stock->seeds.count];
}

static size_t below(size_t limit)
{
	return next_random(&randomness) % limit;
}

/* Puts `piece` in the place of `length` bytes, as far as there are any and it fits. */
static void splice_in(struct draft *draft, size_t at, size_t length, struct input piece)
{
	size_t rest = draft->length - min_u64(at + length, draft->length);

	if (at + piece.length + rest > INPUT_MAX)
		return;
	memmove(draft->bytes + at + piece.length, draft->bytes + draft->length - rest, rest);
	memcpy(draft->bytes + at, piece.bytes, piece.length);
	draft->length = at + piece.length + rest;
}

/* A place among `length` bytes. Moves follow an input's first byte. */
static size_t any_place(size_t length, size_t unit)
{
	return unit == 1 || !length ? below(length + 1) : 1 + below((length - 1) / unit + 1) * unit;
}

static void edit_piece(const struct stock *stock, struct draft *draft)
{
	size_t unit = stock->has_moves ? MOVE_BYTES : 1, at = any_place(draft->length, unit);
	struct input piece = stock->words.items[below(stock->words.count)];

	if (below(2)) {
		piece = stock_start(stock, below(SHELF_MAX));
		take_bytes(&piece, any_place(piece.length, unit));
		piece = take_bytes(&piece, below(PIECE_MAX / unit) * unit);
	}
	splice_in(draft, at, below(2) ? piece.length : below(3) * unit, piece);
}

static void edit_byte(uint8_t *byte)
{
	static const uint8_t edges[] = { 0, 1, 0x40, 0x7f, 0x80, 0xff };

	switch (below(4)) {
	case 0:
		*byte ^= 1U << below(8);
		break;
	case 1:
		*byte += below(2) ? 1 : -1;
		break;
	case 2:
		*byte = edges[below(sizeof(edges))];
		break;
	default:
		*byte = (uint8_t)below(256);
	}
}

void stock_mutate(const struct stock *stock, struct draft *draft, uint64_t choice)
{
	randomness = choice;
	for (size_t edits = 1 + below(EDITS_MAX); edits; edits--) {
		if (draft->length && below(2))
			edit_byte(&draft->bytes[below(draft->length)]);
		else
			edit_piece(stock, draft);
	}
}
