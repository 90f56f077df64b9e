#include "drivers/dpdk/transport/checksum.h"

enum {
	LANE_COUNT = 16
};

typedef uint32_t lanes __attribute__((vector_size(LANE_COUNT * sizeof(uint32_t))));

/*
 * Whole words are added and left to wrap, beside their upper halves, which cannot. The lower
 * halves' sum follows from those two, so no carry has to be caught on the way.
 */
static ALWAYS_INLINE uint64_t add_by_lanes(const uint8_t *bytes, size_t length)
{
	lanes words = { 0 }, uppers = { 0 }, halves;
	size_t rest = length % sizeof(lanes);
	uint32_t sum = 0;

#pragma GCC unroll 4
	for (const uint8_t *end = bytes + length - rest; bytes < end; bytes += sizeof(lanes)) {
		lanes next;

		memcpy(&next, bytes, sizeof(next));
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
		for (int i = 0; i < LANE_COUNT; i++)
			next[i] = le32toh(next[i]);
#endif
		words += next;
		uppers += next >> 16;
	}
	halves = words - (uppers << 16) + uppers;
	for (int i = 0; i < LANE_COUNT; i++)
		sum += halves[i];
	return sum + checksum_add_short(bytes, rest);
}

#ifdef __x86_64__

__attribute__((target("avx512f"))) static uint64_t add_by_avx512(const uint8_t *bytes,
								 size_t length)
{
	return add_by_lanes(bytes, length);
}

__attribute__((target("avx2"))) static uint64_t add_by_avx2(const uint8_t *bytes, size_t length)
{
	return add_by_lanes(bytes, length);
}

#endif

uint64_t checksum_add_long(const uint8_t *bytes, size_t length)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512f"))
		return add_by_avx512(bytes, length);
	if (__builtin_cpu_supports("avx2"))
		return add_by_avx2(bytes, length);
#endif
	return add_by_lanes(bytes, length);
}
