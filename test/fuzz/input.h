/* Reading a fuzzer's bytes, and writing seeds in the same forms. */
#ifndef TEST_FUZZ_INPUT_H
#define TEST_FUZZ_INPUT_H

#include "engine/base/bytes.h"

enum {
	INPUT_MAX = 8192
};

/* Any bytes are valid: past the end there are zeroes. */
struct input {
	const uint8_t *bytes;
	size_t length;
};

/* Returns fewer if it runs out. */
struct input take_bytes(struct input *input, size_t length);
void take_into(struct input *input, void *to, size_t length);
uint8_t take_byte(struct input *input);
uint16_t take_16(struct input *input);
/* A 16-bit length, and that many bytes. */
struct input take_block(struct input *input);
/* Up to the next `end`, which it skips. */
struct input take_until(struct input *input, uint8_t end);

/* On the heap, with no byte to spare, so that ASan sees a read past the end. */
void *exact_copy(struct input input);
char *exact_text(struct input input);

struct draft {
	size_t length;
	uint8_t bytes[INPUT_MAX];
};

void draft_bytes(struct draft *draft, const void *bytes, size_t length);
void draft_text(struct draft *draft, const char *text);
void draft_byte(struct draft *draft, unsigned int value);
void draft_16(struct draft *draft, unsigned int value);
void draft_32(struct draft *draft, uint32_t value);
void draft_block(struct draft *draft, const void *bytes, size_t length);

#endif
