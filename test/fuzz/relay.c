#include "test/fuzz/relay.h"

#include "engine/base/fd.h"
#include "engine/setup/letter.h"
#include "engine/setup/terms.h"
#include "test/fuzz/pair.h"
#include "test/fuzz/payload.h"

#include <errno.h>

enum {
	LINES_MAX = LINKS_MAX + 2,
	REWRITES_PENDING = 6,
	SKIP_UNIT = 16,
	TYPE_AT = 4,
	LENGTH_AT = 6,
	FIELD_HEAD_BYTES = 4,
};

/* A socket of the caller's, and ours to the listener for it. Each array is by side. */
struct line {
	bool is_open, is_ready;
	int fds[2];
	struct letter from[2], held_for[2];
};

static struct {
	int fd;
	struct line lines[LINES_MAX];
	struct move rewrites[REWRITES_PENDING];
	unsigned int rewrite_count;
} relay;

static union net_address loopback_at(uint16_t port)
{
	union net_address address;

	REQUIRE(net_parse_host("127.0.0.1", &address));
	net_set_port(&address, port);
	return address;
}

void relay_open(void)
{
	union net_address address = loopback_at(RELAY_PORT);

	relay.rewrite_count = 0;
	relay.fd = fd_socket(AF_INET, SOCK_STREAM);
	setsockopt(relay.fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	REQUIRE(bind(relay.fd, &address.any, net_length(&address)) == 0);
	REQUIRE(listen(relay.fd, SOMAXCONN) == 0);
	pair.dialled_port = RELAY_PORT;
}

static void hang_up(struct line *line)
{
	for (int side = 0; line->is_open && side < 2; side++)
		fd_close(&line->fds[side]);
	line->is_open = false;
}

void relay_close(void)
{
	for (unsigned int i = 0; i < LINES_MAX; i++)
		hang_up(&relay.lines[i]);
	fd_close(&relay.fd);
}

static bool take_call(struct line *line)
{
	union net_address address = loopback_at(LISTENER_PORT);
	struct sockaddr_storage unused;

	line->fds[1] = fd_accept(relay.fd, &unused);
	if (line->fds[1] < 0)
		return false;
	line->fds[0] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	line->is_open = true;
	line->is_ready = false;
	for (int side = 0; side < 2; side++) {
		line->from[side].length = line->held_for[side].length = 0;
		socket_send_at_once(line->fds[side]);
	}
	if (connect(line->fds[0], &address.any, net_length(&address)) < 0)
		hang_up(line);
	return true;
}

static void write_to(struct line *line, int side, const uint8_t *bytes, size_t length)
{
	send(line->fds[side], bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void write_held(struct line *line, int side)
{
	if (line->held_for[side].length)
		write_to(line, side, line->held_for[side].bytes, line->held_for[side].length);
	line->held_for[side].length = 0;
}

/* Gives a field's value a new length, keeping its start. */
static void resize_field(struct letter *letter, uint8_t *value, size_t length, size_t wanted)
{
	size_t rest = (size_t)(letter->bytes + letter->length - value) - length;

	wanted = min_u64(wanted, LETTER_MAX - letter->length + length);
	memmove(value + wanted, value + length, rest);
	if (wanted > length)
		memcpy(value + length, pattern(), wanted - length);
	store16(value - sizeof(uint16_t), (uint16_t)wanted);
	letter->length += wanted - length;
}

static void rewrite_field(struct letter *letter, struct move move, enum rewrite how)
{
	static const uint64_t none_seen[NUMBERS_SEEN];
	struct field_value found;
	size_t cursor = 0;
	uint8_t *value;

	if (letter_next(letter, move.c, &cursor, &found)) {
		value = letter->bytes + cursor - found.length;
		if (how == REWRITE_POKE && found.length)
			value[move.y % found.length] += move.x;
		else if (how == REWRITE_RESIZE)
			resize_field(letter, value, found.length, move.y);
		else if (how != REWRITE_POKE) /* no field has the number 0 */
			store16(value - FIELD_HEAD_BYTES, how == REWRITE_RENAME ? move.x % 32 : 0);
	}
	if (how == REWRITE_NUMBER)
		letter_add_number(letter, move.c, number_from(move.x, none_seen));
	store16(letter->bytes + LENGTH_AT, (uint16_t)(letter->length - LETTER_HEADER_BYTES));
}

/* Whatever it leaves in the letter is sent afterwards. */
static void rewrite(struct line *line, struct letter *letter, struct move move)
{
	enum rewrite how = move.b % SKIP_UNIT % REWRITES;
	size_t place = move.y % letter->length;

	pair.has_heard_lies = true;
	if (how < REWRITE_TYPE) {
		rewrite_field(letter, move, how);
	} else if (how == REWRITE_TYPE) {
		store16(letter->bytes + TYPE_AT, move.x % 16);
	} else if (how == REWRITE_DAMAGE) {
		letter->bytes[place] += move.x;
	} else if (how == REWRITE_SPLIT) {
		write_to(line, move.side, letter->bytes, place);
		line->held_for[move.side].length = letter->length - place;
		memcpy(line->held_for[move.side].bytes, letter->bytes + place,
		       letter->length - place);
		letter->length = 0;
	} else if (how == REWRITE_REPEAT) {
		write_to(line, move.side, letter->bytes, letter->length);
	} else {
		letter->length = 0;
		if (how == REWRITE_HANG_UP)
			hang_up(line);
	}
}

static void pass_letter(struct line *line, int to, struct letter *letter)
{
	enum letter_type type = letter_type(letter);

	for (unsigned int i = relay.rewrite_count; i-- && letter->length;) {
		struct move *move = &relay.rewrites[i];

		if (move->side != to || (move->a && move->a != type))
			continue;
		if (move->b >= SKIP_UNIT) {
			move->b -= SKIP_UNIT;
			continue;
		}
		rewrite(line, letter, *move);
		*move = relay.rewrites[--relay.rewrite_count];
	}
	if (letter->length)
		write_to(line, to, letter->bytes, letter->length);
	line->is_ready |= type == LETTER_READY && to == 1;
	letter->length = 0;
}

/* Returns 1 if it moved any, 0, or -1 at the end. It takes only as many as it can pass on. */
static int pass_bytes(struct line *line, int from)
{
	static char bytes[1 << 16];
	ssize_t count = recv(line->fds[from], bytes, sizeof(bytes), MSG_DONTWAIT | MSG_PEEK);

	if (count > 0)
		count = send(line->fds[!from], bytes, (size_t)count, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (count > 0)
		return recv(line->fds[from], bytes, (size_t)count, MSG_DONTWAIT) > 0;
	return count < 0 && errno == EAGAIN ? 0 : -1;
}

static int tend_line(struct line *line, int from)
{
	int rc;

	write_held(line, !from);
	rc = line->is_ready ? pass_bytes(line, from)
			    : letter_read(&line->from[from], line->fds[from]);
	if (rc < 0)
		hang_up(line);
	else if (rc && !line->is_ready)
		pass_letter(line, !from, &line->from[from]);
	return rc != 0;
}

int relay_tend(void)
{
	bool has_calls = true;
	int work = 0;

	for (struct line *line = relay.lines; line < relay.lines + LINES_MAX; line++) {
		if (!line->is_open && has_calls) {
			has_calls = take_call(line);
			work += has_calls;
		}
		for (int from = 0; from < 2 && line->is_open; from++)
			work += tend_line(line, from);
	}
	return work;
}

static void post(struct move move, struct input fields)
{
	struct line *line = &relay.lines[move.c % LINES_MAX];
	struct letter letter;

	letter_start(&letter, move.a);
	fields = take_bytes(&fields, LETTER_MAX - letter.length);
	memcpy(letter.bytes + letter.length, fields.bytes, fields.length);
	letter.length += fields.length;
	pair.has_heard_lies = true;
	if (line->is_open)
		letter_send(&letter, line->fds[move.side]);
}

void relay_play(struct move move, struct input *input)
{
	if (move.kind == MOVE_POST)
		post(move, take_block(input));
	else if (move.kind == MOVE_REWRITE && relay.rewrite_count < REWRITES_PENDING)
		relay.rewrites[relay.rewrite_count++] = move;
}
