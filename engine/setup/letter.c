#include "engine/setup/letter.h"

#include "engine/base/bytes.h"

#include <errno.h>
#include <sys/socket.h>

static const uint8_t magic[] = { 'W', 'E', 'F', 'T' };

enum {
	FIELD_HEADER_BYTES = 4
};

/* Both headers end in a 16-bit number and a 16-bit length. */
static void store_pair(uint8_t *to, unsigned int number, size_t length)
{
	store32(to, number | (uint32_t)length << 16);
}

static unsigned int pair_number(const uint8_t *pair)
{
	return load32(pair) & UINT16_MAX;
}

static size_t pair_length(const uint8_t *pair)
{
	return load32(pair) >> 16;
}

void letter_start(struct letter *letter, enum letter_type type)
{
	memcpy(letter->bytes, magic, sizeof(magic));
	store_pair(letter->bytes + sizeof(magic), type, 0);
	letter->length = LETTER_HEADER_BYTES;
}

enum letter_type letter_type(const struct letter *letter)
{
	return (enum letter_type)pair_number(letter->bytes + sizeof(magic));
}

void letter_add(struct letter *letter, enum field field, const void *value, size_t length)
{
	if (FIELD_HEADER_BYTES + length > LETTER_MAX - letter->length)
		return;
	store_pair(letter->bytes + letter->length, field, length);
	memcpy(letter->bytes + letter->length + FIELD_HEADER_BYTES, value, length);
	letter->length += FIELD_HEADER_BYTES + length;
}

void letter_add_number(struct letter *letter, enum field field, uint64_t value)
{
	uint8_t bytes[sizeof(value)];

	store64(bytes, value);
	letter_add(letter, field, bytes, sizeof(bytes));
}

void letter_add_text(struct letter *letter, enum field field, const char *text)
{
	letter_add(letter, field, text, strlen(text));
}

int letter_send(struct letter *letter, int fd)
{
	ssize_t sent;

	store_pair(letter->bytes + sizeof(magic), letter_type(letter),
		   letter->length - LETTER_HEADER_BYTES);
	sent = send(fd, letter->bytes, letter->length, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0)
		return errno == EPIPE ? -ECONNRESET : -errno;
	return (size_t)sent == letter->length ? 0 : -ENOBUFS;
}

int letter_read(struct letter *letter, int fd)
{
	for (;;) {
		size_t size = LETTER_HEADER_BYTES;
		ssize_t got;

		if (letter->length >= LETTER_HEADER_BYTES)
			size += pair_length(letter->bytes + sizeof(magic));
		if (size > LETTER_MAX ||
		    memcmp(letter->bytes, magic, min_u64(letter->length, sizeof(magic))) != 0)
			return -EPROTO;
		if (letter->length == size)
			return 1;
		got = recv(fd, letter->bytes + letter->length, size - letter->length, MSG_DONTWAIT);
		if (got < 0)
			return errno == EAGAIN || errno == EINTR ? 0 : -errno;
		if (got == 0)
			return -ECONNRESET;
		letter->length += (size_t)got;
	}
}

bool letter_next(const struct letter *letter, enum field field, size_t *cursor,
		 struct field_value *value)
{
	size_t at = max_u64(*cursor, LETTER_HEADER_BYTES);

	while (at + FIELD_HEADER_BYTES <= letter->length) {
		const uint8_t *header = letter->bytes + at;

		at += FIELD_HEADER_BYTES + pair_length(header);
		if (at <= letter->length && pair_number(header) == field) {
			*value = (struct field_value){ header + FIELD_HEADER_BYTES,
						       pair_length(header) };
			*cursor = at;
			return true;
		}
	}
	return false;
}

static struct field_value first(const struct letter *letter, enum field field)
{
	struct field_value value = { letter->bytes, 0 };
	size_t cursor = 0;

	letter_next(letter, field, &cursor, &value);
	return value;
}

uint64_t letter_number(const struct letter *letter, enum field field, uint64_t absent)
{
	struct field_value value = first(letter, field);

	return value.length == sizeof(uint64_t) ? load64(value.bytes) : absent;
}

struct token letter_token(const struct letter *letter, enum field field)
{
	struct field_value value = first(letter, field);
	struct token token = { 0 };

	if (value.length == TOKEN_BYTES)
		memcpy(token.bytes, value.bytes, TOKEN_BYTES);
	return token;
}

const char *field_text(struct field_value value, char *text, size_t size)
{
	size_t length = min_u64(value.length, size - 1);

	memcpy(text, value.bytes, length);
	text[length] = '\0';
	return text;
}

const char *letter_text(const struct letter *letter, enum field field, char *text, size_t size)
{
	return field_text(first(letter, field), text, size);
}
