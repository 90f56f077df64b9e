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
	{ { MOVE_ATOMIC, 1, DOOR_REGION, .y = 8 }, { MOVE_ATOMIC, 1, DOOR_GRANT, 1 } },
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

static void sow_move(struct nursery *nursery, struct move move)
{
	struct draft draft = { 0 };

	draft_move(&draft, move);
	nursery->word(nursery, draft.bytes, draft.length);
}

void sow_moves(struct nursery *nursery, unsigned int kinds)
{
	for (uint8_t side = 0; side < 2; side++) {
		for (unsigned int kind = 0; kind < kinds; kind++)
			sow_move(nursery, (struct move){ (uint8_t)kind, side, .x = 100 });
		for (unsigned int type = 1; type < FRAME_TYPES; type++) {
			sow_move(nursery, (struct move){ MOVE_FORGE, side, (uint8_t)type });
			sow_move(nursery, (struct move){ MOVE_BEND, side, (uint8_t)type, BEND_ADD,
							 1, .x = NUMBER_SMALL | 1 });
		}
	}
}
