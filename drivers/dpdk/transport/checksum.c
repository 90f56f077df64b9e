#include "drivers/dpdk/transport/checksum.h"

enum {
	LANE_COUNT = 8,
	READ_AHEAD = 2 << 10,
};

typedef uint32_t lanes __attribute__((vector_size(LANE_COUNT * sizeof(uint32_t))));

enum sideline {
	NOTHING_ELSE,
	COPY_THERE,
	FETCH_THERE,
};

/*
 * Whole words are added and left to wrap, beside their upper halves, which cannot. The lower
 * halves' sum follows from those two, so no carry has to be caught on the way.
 */
static ALWAYS_INLINE uint64_t add_lines(const uint8_t *bytes, size_t length, uint8_t *there,
					enum sideline sideline)
{
	size_t whole = length - length % CACHE_LINE;
	lanes words = { 0 }, uppers = { 0 }, halves;
	uint32_t sum = 0;

	for (size_t line = 0; line < whole; line += CACHE_LINE) {
		if (sideline == COPY_THERE)
			__builtin_prefetch((const void *)((uintptr_t)bytes + line + READ_AHEAD));
		else if (sideline == FETCH_THERE)
			prefetch_for_write((const void *)((uintptr_t)there + line));
#pragma GCC unroll 2
		for (size_t i = 0; i < CACHE_LINE; i += sizeof(lanes)) {
			lanes next;

			memcpy(&next, bytes + line + i, sizeof(next));
			if (sideline == COPY_THERE)
				memcpy(there + line + i, &next, sizeof(next));
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
			for (int lane = 0; lane < LANE_COUNT; lane++)
				next[lane] = le32toh(next[lane]);
#endif
			words += next;
			uppers += next >> 16;
		}
	}
	halves = words - (uppers << 16) + uppers;
	for (int lane = 0; lane < LANE_COUNT; lane++)
		sum += halves[lane];
	/* The copy is what is summed: a region that is being read may change meanwhile. */
	if (sideline == COPY_THERE)
		bytes = (const uint8_t *)memcpy(there + whole, bytes + whole, length - whole) -
			whole;
	return sum + checksum_add_short(bytes + whole, length - whole);
}

static ALWAYS_INLINE uint64_t add_with(const uint8_t *bytes, size_t length, uint8_t *there,
				       enum sideline sideline)
{
	if (sideline == COPY_THERE)
		return add_lines(bytes, length, there, COPY_THERE);
	if (sideline == FETCH_THERE)
		return add_lines(bytes, length, there, FETCH_THERE);
	return add_lines(bytes, length, NULL, NOTHING_ELSE);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static uint64_t add_by_avx2(const uint8_t *bytes, size_t length,
							    uint8_t *there, enum sideline sideline)
{
	return add_with(bytes, length, there, sideline);
}
#endif

static uint64_t add(const uint8_t *bytes, size_t length, uint8_t *there, enum sideline sideline)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return add_by_avx2(bytes, length, there, sideline);
#endif
	return add_with(bytes, length, there, sideline);
}

uint64_t checksum_add_long(const uint8_t *bytes, size_t length, void *target)
{
	return add(bytes, length, target, target ? FETCH_THERE : NOTHING_ELSE);
}

uint64_t checksum_copy(uint8_t *to, const uint8_t *from, size_t length)
{
	return add(from, length, to, COPY_THERE);
}
