/*
 * The Internet checksum (RFC 1071). Words are added as they lie in memory, little-endian, so a sum
 * is stored back with store16().
 */
#ifndef DRIVERS_DPDK_TRANSPORT_CHECKSUM_H
#define DRIVERS_DPDK_TRANSPORT_CHECKSUM_H

#include "engine/base/bytes.h"

enum {
	CHECKSUM_SHORT_BYTES = 128,
	CHECKSUM_INTACT = 0xffff, /* the folded sum of bytes that include their own checksum */
};

static ALWAYS_INLINE uint64_t checksum_of_word(uint64_t word)
{
	return (word >> 32) + (uint32_t)word;
}

static ALWAYS_INLINE uint64_t checksum_add_short(const uint8_t *bytes, size_t length)
{
	const uint8_t *end = bytes + length;
	uint64_t sum = 0;

	for (; end - bytes >= 8; bytes += 8) {
		sum += load32(bytes);
		sum += load32(bytes + 4);
	}
	if (length & 4)
		sum += load32(bytes);
	bytes += length & 4;
	if (length & 2)
		sum += load16(bytes);
	return length & 1 ? sum + end[-1] : sum;
}

/*
 * Summing keeps a CPU busy while copying keeps it waiting, so these two overlap them. The first
 * fetches as many bytes at `target` for writing, unless that is NULL; it need not be valid.
 * Lengths are below 64 KiB.
 */
uint64_t checksum_add_long(const uint8_t *bytes, size_t length, void *target);
uint64_t checksum_copy(uint8_t *to, const uint8_t *from, size_t length);

/* Sums of ranges that start at even offsets may be added to each other. */
static ALWAYS_INLINE uint64_t checksum_add(const uint8_t *bytes, size_t length)
{
	return length < CHECKSUM_SHORT_BYTES ? checksum_add_short(bytes, length)
					     : checksum_add_long(bytes, length, NULL);
}

/* Adding a word to itself with its halves swapped leaves their sum, carry included, on top. */
static ALWAYS_INLINE uint16_t checksum_fold(uint64_t sum)
{
	uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);

	return (uint16_t)((half + (half << 16 | half >> 16)) >> 16);
}

/* What the sum of a range adds to the whole, when the range starts at `offset`. */
static ALWAYS_INLINE uint16_t checksum_at(size_t offset, uint64_t sum)
{
	return offset % 2 ? __builtin_bswap16(checksum_fold(sum)) : checksum_fold(sum);
}

#endif
