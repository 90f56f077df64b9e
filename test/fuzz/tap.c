#include "test/fuzz/tap.h"

#include "test/fuzz/pair.h"
#include "test/fuzz/payload.h"

enum {
	DRIVERS_TAPPED = 3,
	BENDS_PENDING = 4,
	WORDS_MAX = FRAME_FIELDS_MAX + UINT8_MAX / LINKS_MAX,
};

/* A copy of a driver, for one side. */
struct tap {
	struct driver driver;
	const struct driver *real;
	int side;
};

static struct {
	struct tap taps[2][DRIVERS_TAPPED];
	struct move bends[BENDS_PENDING];
	unsigned int bend_count;
	uint64_t seen[NUMBERS_SEEN]; /* the latest first */
	uint8_t *reserved;
} state;

void tap_reset(void)
{
	memset(&state, 0, sizeof(state));
}

static const struct tap *tap_of(const struct link *link)
{
	return container_of(link->driver, struct tap, driver);
}

/* Keepalives would push out all that matters, and so would repeats. */
static void note_numbers(const uint8_t *bytes, size_t length)
{
	struct frame frame;

	if (!frame_decode(&frame, bytes, length) || frame.type == FRAME_ACK)
		return;
	for (unsigned int i = frame_fields(frame.type); i--;) {
		unsigned int place = 0;

		while (place < NUMBERS_SEEN - 1 && state.seen[place] != frame.fields[i])
			place++;
		memmove(state.seen + 1, state.seen, place * sizeof(*state.seen));
		state.seen[0] = frame.fields[i];
	}
}

/* Returns false to drop it. */
static bool bend(struct move move, uint8_t *bytes, size_t *length)
{
	uint64_t number = number_from(move.x, state.seen);
	size_t words = (*length - frame_size(0)) / sizeof(number);
	uint8_t *word = words ? bytes + frame_size(move.c % words) : NULL;

	pair.has_heard_lies = true;
	switch (move.b % BENDS) {
	case BEND_SET:
	case BEND_ADD:
		if (word)
			store64(word, number + (move.b % BENDS == BEND_ADD ? load64(word) : 0));
		return true;
	case BEND_TYPE:
		*bytes = (uint8_t)move.x;
		return true;
	case BEND_ARGUMENT:
		store32(bytes, *bytes | (uint32_t)number << 8);
		return true;
	case BEND_LENGTH:
		*length = min_u64(*length, move.x);
		return true;
	default:
		return false;
	}
}

/* Returns false to drop it. */
static bool inspect(int side, uint8_t *bytes, size_t *length)
{
	bool is_kept = true;
	uint8_t type = *bytes;

	note_numbers(bytes, *length);
	for (unsigned int i = state.bend_count; i-- && *length >= frame_size(0);) {
		struct move *move = &state.bends[i];

		if (move->side != side || (move->a && move->a != type) || move->y-- % 8)
			continue;
		is_kept &= bend(*move, bytes, length);
		*move = state.bends[--state.bend_count];
	}
	return is_kept;
}

static void *reserve(struct link *link, size_t length)
{
	REQUIRE(length <= link->frame_max);
	return state.reserved = tap_of(link)->real->reserve(link, length);
}

static void commit(struct link *link, size_t length)
{
	if (inspect(tap_of(link)->side, state.reserved, &length))
		tap_of(link)->real->commit(link, length);
}

static bool send_chunk(struct link *link, const void *head, size_t head_length,
		       const struct iovec *spans, int count, size_t length)
{
	uint8_t copy[LINK_HEAD_MAX];

	REQUIRE(length && length <= link->chunk_max && count <= LINK_SPANS_MAX);
	/* Even a dropped chunk is sent, since only that ends the link's use of the last one. */
	inspect(tap_of(link)->side, memcpy(copy, head, head_length), &head_length);
	return tap_of(link)->real->send_chunk(link, copy, head_length, spans, count, length);
}

static void tap_link(int side, struct link *link)
{
	struct tap *tap = state.taps[side];

	while (tap->real && tap->real != link->driver)
		tap++;
	*tap = (struct tap){ *link->driver, link->driver, side };
	tap->driver.reserve = reserve;
	tap->driver.commit = commit;
	tap->driver.send_chunk = send_chunk;
	link->driver = &tap->driver;
}

void tap_links(int side)
{
	const struct conn *conn = side_conn(side);

	for (unsigned int i = 0; conn && i < conn->terms.links; i++) {
		struct link *link = side_link(side, i);

		if (link && link->driver->reserve != reserve)
			tap_link(side, link);
	}
}

static void send_forged(struct link *link, const uint8_t *head, size_t head_length, size_t length)
{
	struct iovec span = { (void *)pattern(), min_u64(max_u64(length, 1), link->chunk_max) };
	uint8_t *room;

	if (*head == FRAME_CHUNK) {
		link->driver->send_chunk(link, head, min_u64(head_length, LINK_HEAD_MAX), &span, 1,
					 span.iov_len);
		return;
	}
	length = min_u64(length, link->frame_max - head_length);
	room = link->driver->reserve(link, head_length + length);
	if (room) {
		memcpy(mempcpy(room, head, head_length), pattern(), length);
		link->driver->commit(link, head_length + length);
	}
}

static void forge(struct move move, struct input *input)
{
	unsigned int words = frame_fields(move.a) + move.c / LINKS_MAX;
	struct link *link = side_link(move.side, move.c % LINKS_MAX);
	uint8_t head[sizeof(uint32_t) + WORDS_MAX * sizeof(uint64_t)];

	store32(head, move.a | (uint32_t)move.b << 8 | (uint32_t)move.y << 16);
	for (unsigned int i = 0; i < words; i++)
		store64(head + frame_size(i), number_from(take_16(input), state.seen));
	if (!link)
		return;
	pair.has_heard_lies = true;
	send_forged(link, head, frame_size(words), size_from(move.x));
	link->driver->flush(link);
}

void tap_play(struct move move, struct input *input)
{
	if (move.kind == MOVE_FORGE)
		forge(move, input);
	else if (state.bend_count < BENDS_PENDING)
		state.bends[state.bend_count++] = move;
}
