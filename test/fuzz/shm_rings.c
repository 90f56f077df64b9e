/* What a peer can write into shared memory, and onto the socket beside it. */
#include "drivers/shm/link.h"
#include "engine/base/fd.h"
#include "engine/base/sealed.h"
#include "engine/progress/lane.h"
#include "test/fuzz/exchanges.h"
#include "test/fuzz/tap.h"
#include "test/fuzz/traffic.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
	FIRST_PULLS = 1 << 0, /* senders ask to be read with process_vm_readv() */
	FIRST_LISTENER_ONLY_COPIES = 1 << 1,
};

enum {
	MOVE_RECORD = MOVE_OWN, /* x is its kind and length, and its bytes follow as a block */
	MOVE_SCRIBBLE,		/* sets the byte that is y past the reader's place to b */
	MOVE_INDEX,		/* adds the number x to word a of what the two share besides */
	MOVE_NAME,		/* sends the number x on the socket; a is an enum enclosure */
	MOVE_LAP,		/* fills the ring up to x bytes before its end */
	MOVES_END,
};

enum enclosure {
	ENCLOSE_NOTHING,
	ENCLOSE_SEALED, /* memory of the size y */
	ENCLOSE_WRITABLE,
	ENCLOSE_EVENT,
	ENCLOSURES,
};

static const uint64_t none_seen[NUMBERS_SEEN];

static void write_record(struct shm_link *writer, uint16_t kind_and_length, struct input bytes)
{
	size_t offset = writer->tx.position % SHM_RING_BYTES;
	uint32_t word = shm_stamp(writer->tx.position) | kind_and_length;
	char *record = writer->tx.ring + offset;

	memcpy(mempcpy(record, &word, sizeof(word)), bytes.bytes,
	       min_u64(bytes.length, SHM_RING_BYTES - offset - sizeof(word)));
	writer->tx.position += shm_record_size(kind_and_length & SHM_LENGTH_MASK);
}

/* With frames that the reader skips. */
static void fill_lap(struct shm_link *writer, size_t left)
{
	struct link *link = &writer->link;

	while (writer->tx.position % SHM_RING_BYTES + left + SHM_UNIT < SHM_RING_BYTES) {
		size_t room = SHM_RING_BYTES - writer->tx.position % SHM_RING_BYTES - left - 1;
		size_t length =
			min_u64(room / SHM_UNIT * SHM_UNIT - SHM_WORD_BYTES, SHM_FRAME_MAX) -
			(room > SHM_LONG_BYTES + SHM_UNIT ? SHM_UNIT : 0);
		void *frame = shm_driver.reserve(link, length);

		if (!frame)
			return;
		store32(frame, FRAME_OPTIONAL);
		shm_driver.commit(link, length);
	}
}

static void change_index(struct shm_segment *segment, struct move move)
{
	static const size_t words[] = {
		offsetof(struct shm_direction, bytes_read),
		offsetof(struct shm_direction, slots_read),
		offsetof(struct shm_direction, slot_read_ns),
		offsetof(struct shm_direction, reader_asleep),
		offsetof(struct shm_direction, ticket),
		offsetof(struct shm_direction, identity),
		offsetof(struct shm_direction, identity_address),
	};
	char *word = (char *)&segment->directions[move.side] + words[move.a % ARRAY_SIZE(words)];

	store64(word, load64(word) + number_from(move.x, none_seen));
}

static void send_name(struct link *link, struct move move)
{
	enum enclosure enclosure = move.a % ENCLOSURES;
	int fd = enclosure == ENCLOSE_EVENT ? fd_event() : -1;

	if (enclosure == ENCLOSE_SEALED || enclosure == ENCLOSE_WRITABLE)
		fd = sealed_create("fuzz", 0, size_from(move.y));
	if (enclosure == ENCLOSE_SEALED)
		REQUIRE(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) == 0);
	shm_share(link, number_from(move.x, none_seen), fd);
	fd_close(&fd);
}

static void play(struct move move, struct input *input)
{
	struct input block = move.kind == MOVE_RECORD ? take_block(input) : *input;
	struct link *own = side_link(move.side, 0), *other = side_link(!move.side, 0);
	struct shm_link *writer;

	if (!own || !other || move.kind >= MOVES_END)
		return;
	writer = shm_link(own);
	pair.has_heard_lies |= move.kind != MOVE_LAP;
	if (move.kind == MOVE_RECORD)
		write_record(writer, move.x, block);
	else if (move.kind == MOVE_SCRIBBLE)
		writer->tx.ring[(shm_link(other)->rx.position + move.y) % SHM_RING_BYTES] =
			(char)move.b;
	else if (move.kind == MOVE_INDEX)
		change_index(writer->segment, move);
	else if (move.kind == MOVE_NAME)
		send_name(own, move);
	else
		fill_lap(writer, move.x);
	shm_driver.flush(own);
}

/* Only a progress thread finds by itself that it is short of CPU. */
static int pretend_to_share_cpus(void)
{
	for (int side = 0; side < 2; side++) {
		if (side_conn(side))
			side_conn(side)->lane->shares_cpu = true;
	}
	return 0;
}

static bool run(struct input input)
{
	uint8_t first = take_byte(&input);
	struct venue venue = { play, first & FIRST_PULLS ? pretend_to_share_cpus : NULL, false };

	pair_prepare("shm");
	pair.sides[0].settings.shm.single_copy = !(first & FIRST_LISTENER_ONLY_COPIES);
	pair.sides[0].settings.shm.direct_copy = !(first & FIRST_LISTENER_ONLY_COPIES);
	return script_run(&venue, first, input);
}

static void sow_record(struct nursery *nursery)
{
	uint8_t frame[20] = { FRAME_EAGER };
	struct draft draft = { 0 };

	draft_byte(&draft, 0);
	draft_move(&draft, (struct move){ MOVE_LAP, 1, .x = 100 });
	draft_move(&draft, (struct move){ MOVE_SETTLE });
	draft_move(&draft, (struct move){ MOVE_RECORD, 1, .x = SHM_FRAME | sizeof(frame) });
	draft_block(&draft, frame, sizeof(frame));
	draft_move(&draft, (struct move){ MOVE_RECEIVE, 0, .x = sizeof(frame) });
	draft_message(&draft, 1, 1000, 0);
	sow_draft(nursery, &draft);
}

/* A copy out of memory whose name and frame are both forged. */
static void sow_copy(struct nursery *nursery, uint16_t offset, enum crop crop)
{
	const uint16_t id = NUMBER_POWER | 32 << 8, zero = NUMBER_SMALL, length = zero | 1000;
	const uint16_t name = zero | 7, fields[] = { id, zero, length, zero, name, offset, length };
	struct draft draft = { 0 };

	draft_byte(&draft, 0);
	draft_move(&draft, (struct move){ MOVE_RECEIVE, 0, .x = 1000 });
	draft_move(&draft, (struct move){ MOVE_NAME, 1, ENCLOSE_SEALED, .x = name, .y = KIB(4) });
	draft_move(&draft, (struct move){ MOVE_BEND, 0, FRAME_OFFER_CREDIT, BEND_DROP });
	draft_move(&draft, (struct move){ MOVE_FORGE, 1, FRAME_ANNOUNCE });
	draft_16(&draft, zero);
	draft_16(&draft, id);
	draft_16(&draft, length);
	draft_move(&draft, (struct move){ MOVE_FORGE, 1, FRAME_COPY, .c = 3 * LINKS_MAX });
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		draft_16(&draft, fields[i]);
	nursery->take(nursery, crop, draft.bytes, draft.length);
}

static void sow(struct nursery *nursery)
{
	struct draft draft = { 0 };

	sow_exchanges(nursery, 0);
	for (unsigned int first = FIRST_PULLS; first <= 3; first += FIRST_LISTENER_ONLY_COPIES) {
		draft_byte(&draft, first);
		draft_message(&draft, 1, KIB(100), MANNER_ALLOCATED);
		draft_message(&draft, 1, KIB(100), 0);
		draft_move(&draft, (struct move){ MOVE_SCRIBBLE, 1, .y = 5000 });
		draft_move(&draft, (struct move){ MOVE_INDEX, 1, .x = NUMBER_SMALL });
		sow_draft(nursery, &draft);
	}
	sow_mishaps(nursery, 0);
	sow_record(nursery);
	sow_copy(nursery, NUMBER_SMALL, CROP_SEED);
	sow_copy(nursery, NUMBER_POWER | 46 << 8, CROP_MISHAP);
	sow_moves(nursery, MOVES_END);
}

const struct target shm_rings_target = { "shm_rings", sow, run, 1500, true };
