/* Reads the values that users type, and finds what they may have meant. */
#ifndef COMMON_PARSE_H
#define COMMON_PARSE_H

#include <stdbool.h>
#include <stdint.h>

/* Each accepts only a whole text that fits in 64 bits. */
bool parse_count(const char *text, uint64_t *count);
bool parse_size(const char *text, uint64_t *bytes);
bool parse_seconds(const char *text, uint64_t *nanoseconds);

/* Set `typed`, offer every candidate, then read `best`. */
struct nearest {
	const char *typed;
	const char *best;
	unsigned int distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);

#endif
