#include "test/fuzz/target.h"

#include <stdlib.h>

struct input take_bytes(struct input *input, size_t length)
{
	struct input taken = { input->bytes, min_u64(length, input->length) };

	input->bytes += taken.length;
	input->length -= taken.length;
	return taken;
}

void take_into(struct input *input, void *to, size_t length)
{
	struct input taken = take_bytes(input, length);

	memcpy(memset(to, 0, length), taken.bytes, taken.length);
}

uint8_t take_byte(struct input *input)
{
	return input->length ? *take_bytes(input, 1).bytes : 0;
}

uint16_t take_16(struct input *input)
{
	uint8_t bytes[sizeof(uint16_t)];

	take_into(input, bytes, sizeof(bytes));
	return load16(bytes);
}

struct input take_block(struct input *input)
{
	return take_bytes(input, take_16(input));
}

struct input take_until(struct input *input, uint8_t end)
{
	const uint8_t *found = memchr(input->bytes, end, input->length);
	struct input taken = take_bytes(input, found ? (size_t)(found - input->bytes) : SIZE_MAX);

	take_byte(input);
	return taken;
}

void *exact_copy(struct input input)
{
	void *copy = malloc(max_u64(input.length, 1));

	REQUIRE(copy != NULL);
	return memcpy(copy, input.bytes, input.length);
}

char *exact_text(struct input input)
{
	char *text = strndup((const char *)input.bytes, input.length);

	REQUIRE(text != NULL);
	return text;
}

void draft_bytes(struct draft *draft, const void *bytes, size_t length)
{
	REQUIRE(length <= INPUT_MAX - draft->length);
	if (length)
		memcpy(draft->bytes + draft->length, bytes, length);
	draft->length += length;
}

void draft_text(struct draft *draft, const char *text)
{
	draft_bytes(draft, text, strlen(text));
}

void draft_byte(struct draft *draft, unsigned int value)
{
	draft_bytes(draft, &(uint8_t){ (uint8_t)value }, 1);
}

void draft_16(struct draft *draft, unsigned int value)
{
	draft_byte(draft, value);
	draft_byte(draft, value >> 8);
}

void draft_32(struct draft *draft, uint32_t value)
{
	draft_16(draft, value);
	draft_16(draft, value >> 16);
}

void draft_block(struct draft *draft, const void *bytes, size_t length)
{
	draft_16(draft, (unsigned int)length);
	draft_bytes(draft, bytes, length);
}
