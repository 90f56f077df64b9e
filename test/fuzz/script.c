#include "test/fuzz/script.h"

#include "test/fuzz/tap.h"
#include "test/fuzz/traffic.h"
#include "test/fuzz/world.h"

#include <unistd.h>

#define TICK (PEER_TIMEOUT / 16)

enum {
	MOVES_MAX = 64,
	ROUNDS_MAX = 300,
	IDLE_ROUNDS = 3,
	/* A dial may use one timeout to retry and one more for its last try. */
	TICKS_TO_FAIL = 3 * 16,
	NAPS_TO_CONNECT = 10000,
};

static const struct venue *venue;

static int step(int side)
{
	int work = side_step(side);

	tap_links(side);
	traffic_collect(side);
	return work + (venue->tend ? venue->tend() : 0);
}

static int step_both(void)
{
	int work = step(0);

	return work + step(1);
}

/* The pauses grow until they outlast any delayed acknowledgement, and any sleeping link's nap. */
static void settle(void)
{
	for (unsigned int round = 0, idle = 0; round < ROUNDS_MAX; round++) {
		idle = step_both() ? 0 : idle + 1;
		if (idle == IDLE_ROUNDS)
			break;
		world_pass_time(2 * MICROSECOND << 5 * idle);
	}
}

static void pass_time(uint64_t time, bool is_running)
{
	for (; is_running && time > TICK; time -= TICK) {
		world_pass_time(TICK);
		settle();
	}
	world_pass_time(time);
}

static bool has_all_links(int side)
{
	const struct conn *conn = side_conn(side);

	for (unsigned int i = 0; conn && i < conn->terms.links; i++) {
		if (!side_link(side, i))
			return false;
	}
	return conn != NULL;
}

static void connect_sides(void)
{
	/* Ranks dial only when they need each other. */
	if (pair.has_ranks) {
		traffic_play((struct move){ MOVE_SEND, 1 });
		traffic_play((struct move){ MOVE_RECEIVE, 0 });
	}
	if (venue->starts_unconnected)
		return;
	settle();
	for (int naps = 0; !has_all_links(0) || !has_all_links(1); naps++) {
		REQUIRE(naps < NAPS_TO_CONNECT);
		usleep(1000);
		step_both();
		world_pass_time(100 * MICROSECOND);
	}
}

static void play(struct move move, struct input *input)
{
	if (move.kind == MOVE_SETTLE)
		settle();
	else if (move.kind == MOVE_STEP)
		step(move.side);
	else if (move.kind == MOVE_WAIT)
		pass_time(size_from(move.x) * 64 * MICROSECOND, move.a % 2);
	else if (move.kind == MOVE_CLOSE)
		side_close(move.side, move.a % 2 ? WEFT_CLOSE_FORCE : WEFT_CLOSE_NOWAIT);
	else if (move.kind < MOVE_BEND)
		traffic_play(move);
	else if (move.kind < MOVE_OWN)
		tap_play(move, input);
	else
		venue->play(move, input);
}

/* Promise 1: its peer is gone or silent, so whatever that said before, every request ends. */
static void await_completions(int side)
{
	for (unsigned int ticks = 0; traffic_collect(side); ticks++) {
		REQUIRE(ticks < TICKS_TO_FAIL);
		world_pass_time(TICK);
		for (unsigned int round = 0; round < ROUNDS_MAX && step(side); round++)
			;
	}
}

static void part(int survivor, bool is_silent)
{
	if (!is_silent)
		side_close(!survivor, WEFT_CLOSE_FORCE);
	await_completions(survivor);
	for (int side = 0; side < 2; side++)
		side_close(side, WEFT_CLOSE_FORCE);
	for (int side = 0; side < 2; side++) {
		await_completions(side);
		estate_close(side);
	}
	pair_finish();
}

bool script_run(const struct venue *chosen, uint8_t first, struct input input)
{
	bool is_good;

	venue = chosen;
	pair.has_ranks = first & FIRST_HAS_RANKS;
	pair.is_ordered = first & FIRST_IS_ORDERED;
	tap_reset();
	traffic_take_failures();
	pair_open();
	connect_sides();
	for (unsigned int moves = 0; input.length && moves < MOVES_MAX; moves++)
		play(take_move(&input), &input);
	settle();
	is_good = side_conn(0) && side_conn(1) && !traffic_collect(0) && !traffic_collect(1) &&
		  !traffic_take_failures();
	part(!!(first & FIRST_CALLER_SURVIVES), first & FIRST_ENDS_IN_SILENCE);
	return is_good;
}
