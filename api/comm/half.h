/*
 * The 16-bit floating-point types, to and from float. Rounding is to nearest, ties to even. They
 * have no branches, so that loops over them vectorise, and use no subnormal float, so that a thread
 * which flushes those to zero gets the same halves.
 */
#ifndef API_COMM_HALF_H
#define API_COMM_HALF_H

#include "engine/base/compiler.h"

#include <stdbool.h>

union float_bits {
	float value;
	uint32_t bits;
};

enum {
	FLOAT_MAGNITUDE = 0x7fffffff,
	FLOAT_INFINITY = 0x7f800000,
	HALF_SIGN = 0x8000,
	HALF_INFINITY = 0x7c00,
	HALF_NAN = 0x7e00,
	HALF_LEAST_NORMAL = 0x0400,
	HALF_SHIFT = 23 - 10,		/* between the lengths of the fractions */
	HALF_REBIAS = (127 - 15) << 23, /* between the exponents' biases */
	BFLOAT16_QUIET = 0x0040,
};

static ALWAYS_INLINE uint32_t bits_of(float value)
{
	return (union float_bits){ .value = value }.bits;
}

static ALWAYS_INLINE float float_of(uint32_t bits)
{
	return (union float_bits){ .bits = bits }.value;
}

static ALWAYS_INLINE uint32_t pick(bool condition, uint32_t if_so, uint32_t if_not)
{
	uint32_t mask = -(uint32_t)condition;

	return (if_so & mask) | (if_not & ~mask);
}

/* Adds what makes a right shift round. */
static ALWAYS_INLINE uint32_t shift_rounding(uint32_t bits, unsigned int shift)
{
	return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static ALWAYS_INLINE float half_widen(uint16_t half)
{
	int32_t magnitude = half & (HALF_SIGN - 1);
	uint32_t moved = (uint32_t)magnitude << HALF_SHIFT;
	uint32_t normal =
		pick(magnitude >= HALF_INFINITY, moved | FLOAT_INFINITY, moved + HALF_REBIAS);
	uint32_t subnormal = bits_of((float)magnitude * 0x1p-24F);

	return float_of(pick(magnitude < HALF_LEAST_NORMAL, subnormal, normal) |
			(uint32_t)(half & HALF_SIGN) << 16);
}

static ALWAYS_INLINE uint16_t half_narrow(float value)
{
	int32_t magnitude = (int32_t)(bits_of(value) & FLOAT_MAGNITUDE);
	/* The last place of 0.5 is worth the least half, so the addition does the rounding. */
	uint32_t subnormal = bits_of(float_of((uint32_t)magnitude) + 0.5F) - bits_of(0.5F);
	uint32_t normal = shift_rounding((uint32_t)magnitude - HALF_REBIAS, HALF_SHIFT);
	uint32_t finite = pick(magnitude < (int32_t)bits_of(0x1p-14F), subnormal, normal);
	uint32_t beyond = pick(magnitude > FLOAT_INFINITY, HALF_NAN, HALF_INFINITY);

	return (uint16_t)(pick(magnitude < (int32_t)bits_of(0x1p16F), finite, beyond) |
			  (bits_of(value) >> 16 & HALF_SIGN));
}

static ALWAYS_INLINE float bfloat16_widen(uint16_t bfloat)
{
	return float_of((uint32_t)bfloat << 16);
}

static ALWAYS_INLINE uint16_t bfloat16_narrow(float value)
{
	uint32_t bits = bits_of(value);

	return (uint16_t)pick((int32_t)(bits & FLOAT_MAGNITUDE) > FLOAT_INFINITY,
			      bits >> 16 | BFLOAT16_QUIET, shift_rounding(bits, 16));
}

#endif
