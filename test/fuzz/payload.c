#include "test/fuzz/payload.h"

#include "test/fuzz/world.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
	GUARD_BYTES = 8,
	SEGMENTS_MAX = 600, /* enough for three chunks' lists */
};

const uint8_t *pattern(void)
{
	static uint8_t *bytes;
	uint64_t state = 0;

	if (bytes)
		return bytes;
	bytes = mmap(NULL, PATTERN_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	REQUIRE(bytes != MAP_FAILED);
	for (size_t at = 0; at < PATTERN_BYTES; at += sizeof(state))
		store64(bytes + at, next_random(&state));
	REQUIRE(mprotect(bytes, PATTERN_BYTES, PROT_READ) == 0);
	return bytes;
}

bool is_untouched(const uint8_t *bytes, size_t length)
{
	return !length || (*bytes == GUARD_BYTE && !memcmp(bytes, bytes + 1, length - 1));
}

struct payload payload_new(size_t length, size_t piece, bool is_source)
{
	size_t most = piece ? max_u64(piece, length / SEGMENTS_MAX + 1) : length;
	size_t count = length ? (length + most - 1) / most : 1;
	size_t size = length + (count + 1) * GUARD_BYTES;
	struct iovec *segments = malloc(count * sizeof(*segments) + size);
	uint8_t *at;

	REQUIRE(segments != NULL);
	at = memset(segments + count, GUARD_BYTE, size);
	for (size_t i = 0; i < count; i++) {
		segments[i] = (struct iovec){ at + GUARD_BYTES, min_u64(most, length - i * most) };
		if (is_source)
			memcpy(segments[i].iov_base, pattern() + i * most, segments[i].iov_len);
		at += GUARD_BYTES + segments[i].iov_len;
	}
	return (struct payload){ count, segments };
}

bool payload_starts_with(const struct payload *payload, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < payload->count; i++) {
		size_t part = min_u64(payload->segments[i].iov_len, length);

		if (memcmp(payload->segments[i].iov_base, bytes, part) != 0)
			return false;
		bytes += part;
		length -= part;
	}
	return !length;
}

void payload_free(struct payload *payload)
{
	for (size_t i = 0; i < payload->count; i++) {
		const uint8_t *start = payload->segments[i].iov_base;

		REQUIRE(is_untouched(start - GUARD_BYTES, GUARD_BYTES));
		REQUIRE(is_untouched(start + payload->segments[i].iov_len, GUARD_BYTES));
	}
	free(payload->segments);
	*payload = (struct payload){ 0 };
}
