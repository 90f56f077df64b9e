/* The bytes of --verify. They depend on a message's number and their offset, on any host alike. */
#ifndef TESTPMD_PATTERN_H
#define TESTPMD_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void pattern_fill(char *buffer, size_t length, uint64_t sequence);
bool pattern_matches(const char *buffer, size_t length, uint64_t sequence);

#endif
