/* The arithmetic of reductions, in both builds of the loops, against arithmetic done in double. */
#include "api/comm/combine.h"

#include "test/unit/base/support.h"

#include <math.h>
#include <string.h>

enum {
	VALUES = 1 << 16,
	SIGN = 0x8000,
};

static combiner (*const builds[])(unsigned int, unsigned int) = { combiner_for,
								  combiner_for_any_cpu };

struct short_format {
	enum weft_type type;
	int fraction_bits, bias;
};

static const struct short_format half = { WEFT_HALF, 10, 15 }, bfloat16 = { WEFT_BFLOAT16, 7, 127 };

static double value_of(const struct short_format *format, uint16_t bits)
{
	int exponent = (bits & (SIGN - 1)) >> format->fraction_bits;
	int fraction = bits & ((1 << format->fraction_bits) - 1);
	double magnitude = ldexp(fraction + (exponent ? 1 << format->fraction_bits : 0),
				 exponent + !exponent - format->bias - format->fraction_bits);

	if (exponent == 2 * format->bias + 1)
		magnitude = fraction ? NAN : INFINITY;
	return bits & SIGN ? -magnitude : magnitude;
}

static double rounded(const struct short_format *format, double value)
{
	int exponent;

	if (!isfinite(value) || value == 0)
		return value;
	exponent = ilogb(value) > 1 - format->bias ? ilogb(value) : 1 - format->bias;
	value = ldexp(nearbyint(ldexp(value, format->fraction_bits - exponent)),
		      exponent - format->fraction_bits);
	return fabs(value) < ldexp(1, format->bias + 1) ? value : copysign(INFINITY, value);
}

static double exact(enum weft_reduction reduction, double a, double b)
{
	if (reduction == WEFT_SUM || isnan(a) || isnan(b))
		return a + b;
	return reduction == WEFT_PRODUCT ? a * b : reduction == WEFT_MIN ? fmin(a, b) : fmax(a, b);
}

static void assert_same(double actual, double expected)
{
	if (actual != expected && !(isnan(actual) && isnan(expected)))
		fail_msg("%a is not %a", actual, expected);
}

static void check_short(const struct short_format *format, enum weft_reduction reduction,
			const uint16_t *a, const uint16_t *b)
{
	static uint16_t results[ARRAY_SIZE(builds)][VALUES];

	for (size_t build = 0; build < ARRAY_SIZE(builds); build++)
		builds[build](format->type, reduction)(results[build], a, b,
						       sizeof(results[build]));
	for (int i = 0; i < VALUES; i++) {
		double expected = rounded(
			format, exact(reduction, value_of(format, a[i]), value_of(format, b[i])));

		assert_same(value_of(format, results[0][i]), expected);
		/* Ranks with different CPUs must agree, down to the sign of a zero. */
		if (isnan(expected))
			assert_same(value_of(format, results[1][i]), expected);
		else
			assert_int_equal(results[0][i], results[1][i]);
	}
}

static void every_short_float_is_rounded_once(void **state)
{
	static uint16_t every[VALUES], others[VALUES];

	for (int round = 0; round < 4; round++) {
		/* Neighbours make ties and cancellations, and strangers the extremes. */
		for (uint32_t i = 0; i < VALUES; i++) {
			every[i] = (uint16_t)i;
			others[i] = (uint16_t)(round == 0   ? i ^ SIGN
					       : round == 1 ? i + random_below(1 << 12)
							    : random_below(VALUES));
		}
		for (enum weft_reduction reduction = WEFT_SUM; reduction <= WEFT_MAX; reduction++) {
			check_short(&half, reduction, every, others);
			check_short(&bfloat16, reduction, every, others);
		}
	}
}

static void a_nan_wins_from_either_side(void **state)
{
	static const double specials[] = { NAN, INFINITY, -INFINITY, 0, 1.5, -0x1p-100 };
	enum {
		COUNT = ARRAY_SIZE(specials) * ARRAY_SIZE(specials)
	};
	double a[COUNT], b[COUNT], doubles[COUNT];
	float short_a[COUNT], short_b[COUNT], floats[COUNT];

	for (size_t i = 0; i < COUNT; i++) {
		short_a[i] = (float)(a[i] = specials[i / ARRAY_SIZE(specials)]);
		short_b[i] = (float)(b[i] = specials[i % ARRAY_SIZE(specials)]);
	}
	for (size_t build = 0; build < ARRAY_SIZE(builds); build++) {
		for (enum weft_reduction reduction = WEFT_SUM; reduction <= WEFT_MAX; reduction++) {
			builds[build](WEFT_DOUBLE, reduction)(doubles, a, b, sizeof(a));
			builds[build](WEFT_FLOAT, reduction)(floats, short_a, short_b,
							     sizeof(floats));
			for (size_t i = 0; i < COUNT; i++) {
				assert_same(doubles[i], exact(reduction, a[i], b[i]));
				assert_same(floats[i], (float)exact(reduction, a[i], b[i]));
			}
		}
	}
}

/* The vector loop, its remainder and one element at a time are different code. */
static void check_lengths(combiner tested, combiner reference, size_t size)
{
	uint8_t a[1200], b[sizeof(a)], expected[sizeof(a)], actual[sizeof(a)];

	for (size_t count = 0; count < 140; count += 1 + count / 16) {
		size_t at = random_below(9), length = count * size;

		/* Without this bit no float is a NaN, whose payload may come from either side. */
		for (size_t i = 0; i < sizeof(a); i++) {
			a[i] = (uint8_t)random_below(256) & ~0x10;
			b[i] = (uint8_t)random_below(256) & ~0x10;
		}
		memcpy(actual, count % 2 ? a : b, sizeof(a));
		memcpy(expected, actual, sizeof(a));
		for (size_t i = at; i < at + length; i += size)
			reference(expected + i, a + i, b + i, size);
		tested(actual + at, (count % 2 ? actual : a) + at, (count % 2 ? b : actual) + at,
		       length);
		assert_memory_equal(actual, expected, sizeof(a));
	}
}

static void any_length_and_alignment_works_in_place(void **state)
{
	for (enum weft_type type = WEFT_INT8; type <= WEFT_BFLOAT16; type++) {
		for (enum weft_reduction reduction = WEFT_SUM; reduction <= WEFT_MAX; reduction++) {
			for (size_t build = 0; build < ARRAY_SIZE(builds); build++)
				check_lengths(builds[build](type, reduction),
					      combiner_for_any_cpu(type, reduction),
					      type_size(type));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_short_float_is_rounded_once),
		cmocka_unit_test(a_nan_wins_from_either_side),
		cmocka_unit_test(any_length_and_alignment_works_in_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
