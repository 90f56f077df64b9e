/* Both sides of the handshake, with the blobs of the shm, dpdk and verbs drivers. */
#include "engine/setup/letter.h"
#include "test/fuzz/cable.h"
#include "test/fuzz/exchanges.h"
#include "test/fuzz/relay.h"
#include "test/fuzz/verbs_blobs.h"

/* The low bits of the first byte. */
enum course {
	COURSE_TCP,
	COURSE_TWO_LINKS,
	COURSE_SHM,
	COURSE_DPDK,
	COURSES,

	SECRET_NONE = 0,
	SECRET_SHARED = COURSES,
	SECRET_UNKNOWN = 2 * COURSES, /* the caller has another */
	ONLY_VERBS = 3 * COURSES,
};

enum {
	FIELDS_TRIED = 32
};

static bool caller_is_stranger;

static void play(struct move move, struct input *input)
{
	if (move.kind < MISCHIEF_END)
		mischief_play(move, input);
	else
		relay_play(move, input);
}

/* Promise 6, whatever the relay does to help a stranger. */
static int tend(void)
{
	REQUIRE(!caller_is_stranger || (!pair.sides[0].conn && !side_conn(0)));
	return relay_tend();
}

static bool run(struct input input)
{
	static const char *const drivers[] = { "tcp", "tcp", "shm,tcp", "dpdk,tcp" };
	uint8_t first = take_byte(&input), course = first % COURSES, secret = first & ONLY_VERBS;
	bool is_good;

	if (secret == ONLY_VERBS)
		return verbs_blobs_run(input);
	pair_prepare(drivers[course]);
	pair_set("tcp.links", course == COURSE_TWO_LINKS ? "2" : "1");
	cable_plug();
	caller_is_stranger = secret == SECRET_UNKNOWN;
	if (secret != SECRET_NONE) {
		pair.sides[0].token = "right";
		pair.sides[1].token = caller_is_stranger ? "wrong" : "right";
	}
	relay_open();
	is_good = script_run(&(struct venue){ play, tend, true }, first, input);
	relay_close();
	cable_unplug();
	return is_good;
}

static void draft_ending(struct draft *draft)
{
	draft_move(draft, (struct move){ MOVE_WAIT, 0, 1, .x = KIB(10) });
	draft_message(draft, 1, 100, 0);
	draft_message(draft, 0, KIB(40), 0);
}

/* Each rewrite changes nothing yet. */
static void sow_course(struct nursery *nursery, unsigned int first)
{
	struct draft draft = { 0 };

	draft_byte(&draft, first);
	draft_move(&draft,
		   (struct move){ MOVE_REWRITE, 0, LETTER_HELLO, REWRITE_POKE, FIELD_CREDIT });
	draft_move(&draft, (struct move){ MOVE_REWRITE, 1, LETTER_WELCOME, REWRITE_POKE,
					  FIELD_DRIVER, .y = 5 });
	draft_move(&draft,
		   (struct move){ MOVE_REWRITE, 0, 0, 16 + REWRITE_POKE, FIELD_DRIVER, .y = 5 });
	draft_move(&draft, (struct move){ MOVE_REWRITE, 1, 0, 16 + REWRITE_SPLIT, .y = 5 });
	draft_ending(&draft);
	sow_draft(nursery, &draft);
}

/* The listener declines the first driver, whose answer is damaged, and the two go on to tcp. */
static void sow_fallback(struct nursery *nursery, enum course course)
{
	struct draft draft = { 0 };

	draft_byte(&draft, course);
	draft_move(&draft, (struct move){ MOVE_REWRITE, course == COURSE_SHM, 0,
					  (course == COURSE_SHM ? 0 : 16) + REWRITE_POKE,
					  FIELD_DRIVER, 1, course == COURSE_SHM ? 30 : 5 });
	draft_ending(&draft);
	sow_draft(nursery, &draft);
}

/* The caller is told to try again. */
static void sow_rejection(struct nursery *nursery)
{
	struct draft draft = { 0 };
	struct letter letter;

	letter_start(&letter, LETTER_REJECT);
	letter_add_number(&letter, FIELD_CODE, REJECT_CROSSED);
	letter_add_text(&letter, FIELD_TEXT, "not now");
	draft_byte(&draft, COURSE_TCP);
	draft_move(&draft, (struct move){ MOVE_STEP, 1 });
	draft_move(&draft, (struct move){ MOVE_POST, 1, LETTER_REJECT });
	draft_block(&draft, letter.bytes + LETTER_HEADER_BYTES,
		    letter.length - LETTER_HEADER_BYTES);
	draft_ending(&draft);
	sow_draft(nursery, &draft);
}

static void sow_rewrites(struct nursery *nursery)
{
	for (unsigned int i = 0; i < 2 * (FIELDS_TRIED + REWRITES); i++) {
		bool is_number = i / 2 < FIELDS_TRIED;
		struct draft draft = { 0 };

		draft_move(&draft,
			   (struct move){ MOVE_REWRITE, i % 2, 0,
					  is_number ? REWRITE_NUMBER : i / 2 - FIELDS_TRIED,
					  is_number ? i / 2 : FIELD_DRIVER, NUMBER_SMALL | 1, 5 });
		nursery->take(nursery, CROP_WORD, draft.bytes, draft.length);
	}
}

static void sow(struct nursery *nursery)
{
	for (enum course course = 0; course < COURSES; course++) {
		sow_course(nursery, course);
		sow_course(nursery, course | SECRET_SHARED | FIRST_CALLER_SURVIVES);
		sow_course(nursery, course | FIRST_HAS_RANKS | FIRST_ENDS_IN_SILENCE);
	}
	sow_fallback(nursery, COURSE_SHM);
	sow_fallback(nursery, COURSE_DPDK);
	sow_rejection(nursery);
	verbs_blobs_sow(nursery, ONLY_VERBS);
	sow_moves(nursery, RELAY_MOVES_END);
	sow_rewrites(nursery);
	for (unsigned int field = 1; field < FIELDS_TRIED; field++)
		nursery->take(nursery, CROP_WORD,
			      (uint8_t[]){ field, 0, 8, 0, 1, 0, 0, 0, 0, 0, 0, 0 }, 12);
}

const struct target handshake_target = { "handshake", sow, run, 1500, true };
