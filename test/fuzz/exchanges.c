#include "test/fuzz/exchanges.h"

#include "engine/protocol/frame.h"
#include "test/fuzz/tap.h"
#include "test/fuzz/traffic.h"

enum {
	MOVES_MAX = 7
};

/* The rest of each row is MOVE_SETTLE, which leaves mutations a place for other moves. */
static const struct move exchanges[][MOVES_MAX] = {
	{ { MOVE_SEND, 1, .x = 8 },
	  { MOVE_SEND, 1, 1, MANNER_TOLD, .x = 100 },
	  { MOVE_SETTLE },
	  { MOVE_RECEIVE, 0, 1, .x = 100 },
	  { MOVE_RECEIVE, 0, TAG_ANY, .x = 8 } },
	{ { MOVE_RECEIVE, 0, .x = KIB(70) }, { MOVE_SEND, 1, .x = KIB(70) } },
	{ { MOVE_SEND, 0, .c = 25, .x = KIB(40) }, { MOVE_RECEIVE, 1, .c = 200, .x = KIB(50) } },
	{ { MOVE_SEND, 1, .b = MANNER_ALLOCATED, .x = KIB(70) },
	  { MOVE_RECEIVE, 0, .x = KIB(70) } },
	{ { MOVE_SEND, 1, .x = KIB(8) },
	  { MOVE_SEND, 1, .x = KIB(8) },
	  { MOVE_SEND, 1, .x = KIB(8) },
	  { MOVE_RECEIVE, 0, .x = KIB(8) },
	  { MOVE_RECEIVE, 0, .x = KIB(8) },
	  { MOVE_RECEIVE, 0, .x = KIB(8) } },
	{ { MOVE_PUT, 1, DOOR_REGION, .x = 16 },
	  { MOVE_PUT, 1, DOOR_GRANT_ONCE, MANNER_TOLD, .x = 100 },
	  { MOVE_RECEIVE, 0 },
	  { MOVE_FLUSH, 1 } },
	{ { MOVE_PUT, 1, DOOR_GRANT, 2 * MANNER_PAGES | MANNER_TOLD, .x = KIB(41) },
	  { MOVE_RECEIVE, 0 } },
	{ { MOVE_PUT, 0, DOOR_REGION, 50 * MANNER_PAGES, .x = KIB(3) } },
	{ { MOVE_GET, 1, DOOR_PATTERN, .x = 64, .y = 5 },
	  { MOVE_GET, 1, DOOR_PATTERN, 3 * MANNER_PAGES, .x = KIB(70) },
	  { MOVE_GET, 0, DOOR_GRANT, .x = KIB(41) },
	  { MOVE_SETTLE },
	  { MOVE_WITHDRAW, 1, DOOR_GRANT } },
	{ { MOVE_PUT, 1, DOOR_REGION, .x = 8 },
	  { MOVE_ATOMIC, 1, DOOR_REGION, .y = 8 },
	  { MOVE_ATOMIC, 1, DOOR_GRANT, 1 } },
};

void draft_message(struct draft *draft, uint8_t from, uint16_t size, uint8_t manner)
{
	draft_move(draft, (struct move){ MOVE_SEND, from, .b = manner, .x = size });
	draft_move(draft, (struct move){ MOVE_RECEIVE, !from, .x = size });
}

static void sow_exchange(struct nursery *nursery, uint8_t first, const struct move *moves)
{
	struct draft draft = { 0 };

	draft_byte(&draft, first);
	for (unsigned int i = 0; i < MOVES_MAX; i++)
		draft_move(&draft, moves[i]);
	sow_draft(nursery, &draft);
}

void sow_exchanges(struct nursery *nursery, uint8_t first)
{
	static const struct move reducing[MOVES_MAX] = { { MOVE_REDUCE, 0, .x = KIB(33) },
							 { MOVE_WAIT, 0, 1, .x = KIB(10) },
							 { MOVE_REDUCE, 1, .x = KIB(33) } };

	for (size_t i = 0; i < ARRAY_SIZE(exchanges); i++)
		sow_exchange(nursery, first, exchanges[i]);
	sow_exchange(nursery, first | FIRST_HAS_RANKS, reducing);
}

static void sow_mishap(struct nursery *nursery, struct draft *draft)
{
	draft_move(draft, (struct move){ MOVE_WAIT, 0, 1, .x = KIB(10) });
	nursery->take(nursery, CROP_MISHAP, draft->bytes, draft->length);
	draft->length = 0;
}

/* Leaves every kind of transfer half done: the more steps, the further. */
static void draft_commotion(struct draft *draft, uint8_t first, unsigned int steps)
{
	static const struct move moves[] = {
		{ MOVE_RECEIVE, 0, .x = KIB(40) },
		{ MOVE_RECEIVE, 0, TAG_ANY, .x = 100 },
		{ MOVE_SEND, 0, .x = KIB(40) },
		{ MOVE_GET, 0, DOOR_GRANT, .x = KIB(40) },
		{ MOVE_PUT, 1, DOOR_REGION, .x = KIB(40) },
		{ MOVE_SEND, 1, .x = KIB(40) },
		{ MOVE_REDUCE, 0, .x = 8 },
	};

	draft_byte(draft, first);
	for (size_t i = 0; i < ARRAY_SIZE(moves) - !(first & FIRST_HAS_RANKS); i++)
		draft_move(draft, moves[i]);
	for (unsigned int i = 0; i < steps; i++)
		draft_move(draft, (struct move){ MOVE_STEP, i % 2 == 0 });
}

/* Its fields are the numbers that were seen last. */
static void draft_forgery(struct draft *draft, uint8_t side, unsigned int type)
{
	unsigned int words = (unsigned int)round_up(frame_fields(type), MOVE_BYTES / 2);

	draft_move(draft, (struct move){ MOVE_FORGE, side, type, 0,
					 (words - frame_fields(type)) * LINKS_MAX });
	for (unsigned int i = 0; i < words; i++)
		draft_16(draft, NUMBER_SEEN | (i ? i + 1 : 1) << 8);
}

void sow_mishaps(struct nursery *nursery, uint8_t first)
{
	static const struct move blows[] = {
		{ MOVE_CANCEL, 0, 0 },
		{ MOVE_CANCEL, 0, 3 },
		{ MOVE_CANCEL, 1, 0 },
		{ MOVE_CANCEL, 1, 1 },
		{ MOVE_WITHDRAW, 0, DOOR_REGION },
		{ MOVE_WITHDRAW, 1, DOOR_GRANT },
		{ MOVE_CLOSE, 0 },
		{ MOVE_BEND, 0, FRAME_ACCEPT, BEND_ARGUMENT, .x = NUMBER_SMALL | 1 },
		{ MOVE_BEND, 1, FRAME_CHUNK, BEND_ADD, 1, NUMBER_SMALL | 1 },
		{ MOVE_FORGE, 1, FRAME_OPTIONAL, .x = KIB(20) },
	};
	struct draft draft = { 0 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(blows); i++) {
		draft_commotion(&draft, first, 1 + i % 2);
		draft_move(&draft, blows[i / 2]);
		sow_mishap(nursery, &draft);
	}
	for (unsigned int type = 1; type < FRAME_TYPES; type++) {
		draft_commotion(&draft, first | (type % 2 ? FIRST_HAS_RANKS : 0), 2);
		draft_forgery(&draft, 1, type);
		sow_mishap(nursery, &draft);
	}
}

static void sow_word(struct nursery *nursery, struct draft *draft)
{
	nursery->take(nursery, CROP_WORD, draft->bytes, draft->length);
	draft->length = 0;
}

void sow_moves(struct nursery *nursery, unsigned int kinds)
{
	struct draft draft = { 0 };

	for (uint8_t side = 0; side < 2; side++) {
		for (unsigned int kind = 0; kind < kinds; kind++) {
			draft_move(&draft, (struct move){ kind, side, .x = 100 });
			sow_word(nursery, &draft);
		}
		for (unsigned int type = 1; type < FRAME_TYPES; type++) {
			draft_forgery(&draft, side, type);
			sow_word(nursery, &draft);
			draft_move(&draft, (struct move){ MOVE_BEND, side, type, BEND_ADD, 1,
							  NUMBER_SMALL | 1 });
			sow_word(nursery, &draft);
		}
	}
}
