/* Memory for an operation, with guard bytes around each of its segments. */
#ifndef TEST_FUZZ_PAYLOAD_H
#define TEST_FUZZ_PAYLOAD_H

#include "test/fuzz/move.h"

#include <sys/uio.h>

enum {
	GUARD_BYTE = 0x5a,
	PATTERN_BYTES = 2 * SIZE_LIMIT,
};

/* What every message holds the start of. Writing to it is a crash. */
const uint8_t *pattern(void);

bool is_untouched(const uint8_t *bytes, size_t length);

struct payload {
	size_t count;
	struct iovec *segments;
};

/* It is in one segment if `piece` is 0. A source holds the pattern. */
struct payload payload_new(size_t length, size_t piece, bool is_source);
bool payload_starts_with(const struct payload *payload, const uint8_t *bytes, size_t length);
/* Checks the guards. ASan sees any later use. */
void payload_free(struct payload *payload);

#endif
