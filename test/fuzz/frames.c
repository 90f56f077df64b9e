/* Frames and the tcp driver's records, on one link or on several that fail. */
#include "drivers/tcp/link.h"
#include "test/fuzz/exchanges.h"
#include "test/fuzz/payload.h"
#include "test/fuzz/tap.h"
#include "test/fuzz/traffic.h"

#include <sys/socket.h>

enum {
	FIRST_MORE_LINKS = 3,
};

/* Both have their link in c. */
enum {
	MOVE_WRITE = MOVE_OWN, /* the block that follows, and then a size x of the pattern */
	MOVE_CUT,
	MOVES_END,
};

static void play(struct move move, struct input *input)
{
	static char lost[1 << 16];
	struct input block = move.kind == MOVE_WRITE ? take_block(input) : *input;
	struct link *link = side_link(move.side, move.c);

	if (link && move.kind == MOVE_WRITE) {
		pair.has_heard_lies = true;
		link->driver->flush(link);
		send(link->fd, block.bytes, block.length, MSG_NOSIGNAL);
		send(link->fd, pattern(), size_from(move.x), MSG_NOSIGNAL);
	} else if (link && move.kind == MOVE_CUT) {
		/* What it has not read yet is lost. */
		shutdown(link->fd, SHUT_RDWR);
		while (recv(link->fd, lost, sizeof(lost), 0) > 0)
			;
	}
}

static bool run(struct input input)
{
	static const char *const links[] = { "1", "2", "3", "1" };
	uint8_t first = take_byte(&input);

	pair_prepare("tcp");
	pair_set("tcp.links", links[first & FIRST_MORE_LINKS]);
	return script_run(&(struct venue){ .play = play }, first, input);
}

/* A message that arrives in two parts, as a record of the test's own making. */
static void sow_records(struct nursery *nursery)
{
	struct draft draft = { 0 }, record = { 0 };

	draft_32(&record, frame_header_size(FRAME_EAGER) + 100);
	draft_32(&record, FRAME_EAGER);
	draft_bytes(&record, &(uint64_t){ 0 }, sizeof(uint64_t));

	draft_byte(&draft, 0);
	draft_move(&draft, (struct move){ MOVE_RECEIVE, 0, .x = 100 });
	draft_move(&draft, (struct move){ MOVE_WRITE, 1, .x = 60 });
	draft_block(&draft, record.bytes, record.length);
	draft_move(&draft, (struct move){ MOVE_STEP, 0 });
	draft_move(&draft, (struct move){ MOVE_WRITE, 1, .x = 40 });
	draft_block(&draft, NULL, 0);
	sow_draft(nursery, &draft);

	draft_32(&draft, TCP_CHUNK_BIT | frame_header_size(FRAME_CHUNK));
	draft_32(&draft, 100);
	draft_32(&draft, FRAME_CHUNK);
	nursery->take(nursery, CROP_WORD, draft.bytes, draft.length);
}

/* A rendezvous whose sender is all forgery. */
static void sow_forgery(struct nursery *nursery)
{
	const uint16_t id = NUMBER_POWER | 32 << 8;
	struct draft draft = { 0 };

	draft_byte(&draft, 0);
	draft_move(&draft, (struct move){ MOVE_RECEIVE, 0, .x = 1000 });
	draft_move(&draft, (struct move){ MOVE_BEND, 0, FRAME_ACCEPT, BEND_DROP });
	draft_move(&draft, (struct move){ MOVE_FORGE, 1, FRAME_ANNOUNCE });
	draft_16(&draft, NUMBER_SMALL);
	draft_16(&draft, id);
	draft_16(&draft, NUMBER_SMALL | 1000);
	for (uint16_t offset = 0; offset < 1000; offset += 500) {
		draft_move(&draft, (struct move){ MOVE_FORGE, 1, offset ? FRAME_PIECE : FRAME_CHUNK,
						  .x = 500 });
		draft_16(&draft, id);
		draft_16(&draft, NUMBER_SMALL | offset);
	}
	sow_draft(nursery, &draft);
}

static void sow_failover(struct nursery *nursery, uint8_t link)
{
	struct draft draft = { 0 };

	draft_byte(&draft, 1);
	draft_message(&draft, 1, KIB(200), 0);
	draft_move(&draft, (struct move){ MOVE_GET, 1, DOOR_PATTERN, .x = KIB(100) });
	for (uint8_t steps = 0; steps < 3; steps++)
		draft_move(&draft, (struct move){ MOVE_STEP, !(steps % 2) });
	draft_move(&draft, (struct move){ MOVE_CUT, 0, .c = link });
	draft_move(&draft, (struct move){ MOVE_WAIT, 0, 1, .x = KIB(20) });
	sow_draft(nursery, &draft);
}

static void sow(struct nursery *nursery)
{
	sow_exchanges(nursery, 0);
	sow_exchanges(nursery, 1 | FIRST_IS_ORDERED | FIRST_CALLER_SURVIVES);
	sow_mishaps(nursery, 0);
	sow_mishaps(nursery, 1);
	sow_records(nursery);
	sow_forgery(nursery);
	sow_failover(nursery, 0);
	sow_failover(nursery, 1);
	sow_moves(nursery, MOVES_END);
}

const struct target frames_target = { "frames", sow, run, 1500, true };
