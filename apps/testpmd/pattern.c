#include "pattern.h"

#include <endian.h>
#include <string.h>

/* Odd, and with no zero byte, so that every byte changes from one word or message to the next. */
#define SEQUENCE_STEP UINT64_C(0x9e3779b97f4a7c15)
#define WORD_STEP UINT64_C(0xd1b54a32d192ed03)

static uint64_t first_word(uint64_t sequence)
{
	return (sequence + 1) * SEQUENCE_STEP;
}

void pattern_fill(char *buffer, size_t length, uint64_t sequence)
{
	uint64_t word = first_word(sequence);
	size_t offset = 0;

	for (; offset + sizeof(word) <= length; offset += sizeof(word), word += WORD_STEP) {
		uint64_t stored = htole64(word);

		memcpy(buffer + offset, &stored, sizeof(stored));
	}
	for (; offset < length; offset++, word >>= 8)
		buffer[offset] = (char)word;
}

bool pattern_matches(const char *buffer, size_t length, uint64_t sequence)
{
	uint64_t word = first_word(sequence), differences = 0;
	size_t offset = 0;

	for (; offset + sizeof(word) <= length; offset += sizeof(word), word += WORD_STEP) {
		uint64_t stored;

		memcpy(&stored, buffer + offset, sizeof(stored));
		differences |= le64toh(stored) ^ word;
	}
	for (; offset < length; offset++, word >>= 8)
		differences |= (uint8_t)buffer[offset] ^ (uint8_t)word;
	return differences == 0;
}
