/*
 * Plain loops that the compiler vectorises, built once for any CPU and, on x86-64, once for AVX2.
 * Anything wider would gain little, since memory is the limit.
 */
#include "api/comm/combine.h"

#include "api/comm/half.h"

#include <math.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

enum {
	TYPE_COUNT = WEFT_BFLOAT16 + 1,
	REDUCTION_COUNT = WEFT_MAX + 1,
};

#define SAME(a) (a)
#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) (1U * (a) * (b)) /* or two 16-bit values would overflow an int */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define FLOAT_MIN(a, b) (((a) < (b)) | !!isnan(a) ? (a) : (b))
#define FLOAT_MAX(a, b) (((a) > (b)) | !!isnan(a) ? (a) : (b))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, names and attributes */
#define LOOP(cpu, name, type, operation, widen, narrow)                                            \
	static FOR_##cpu void name##_##cpu(void *to, const void *first, const void *second,        \
					   size_t length)                                          \
	{                                                                                          \
		typedef type __attribute__((aligned(1), may_alias)) element;                       \
		const element *a = first, *b = second;                                             \
		element *result = to;                                                              \
                                                                                                   \
		_Pragma("omp simd") for (size_t i = 0; i < length / sizeof(type); i++) result[i] = \
			narrow(operation(widen(a[i]), widen(b[i])));                               \
	}

/* Signed sums and products have the bits of unsigned ones, and C lets only those wrap around. */
#define INTEGER_LOOPS(cpu, bits)                                            \
	LOOP(cpu, sum_##bits, uint##bits##_t, SUM, SAME, SAME)              \
	LOOP(cpu, product_##bits, uint##bits##_t, PRODUCT, SAME, SAME)      \
	LOOP(cpu, min_int##bits, int##bits##_t, MIN, SAME, (int##bits##_t)) \
	LOOP(cpu, max_int##bits, int##bits##_t, MAX, SAME, (int##bits##_t)) \
	LOOP(cpu, min_uint##bits, uint##bits##_t, MIN, SAME, SAME)          \
	LOOP(cpu, max_uint##bits, uint##bits##_t, MAX, SAME, SAME)

/* A float has over twice the digits of either short type, so rounding twice changes nothing. */
#define FLOAT_LOOPS(cpu, name, type, widen, narrow)             \
	LOOP(cpu, sum_##name, type, SUM, widen, narrow)         \
	LOOP(cpu, product_##name, type, PRODUCT, widen, narrow) \
	LOOP(cpu, min_##name, type, FLOAT_MIN, widen, narrow)   \
	LOOP(cpu, max_##name, type, FLOAT_MAX, widen, narrow)

#define ROW(cpu, arithmetic, order)                                                              \
	{                                                                                        \
		[WEFT_SUM] = sum_##arithmetic##_##cpu,                                           \
		[WEFT_PRODUCT] = product_##arithmetic##_##cpu, [WEFT_MIN] = min_##order##_##cpu, \
		[WEFT_MAX] = max_##order##_##cpu                                                 \
	}

/* Defines every loop but those for halves, and a table of all. */
#define LOOPS(cpu)                                                            \
	INTEGER_LOOPS(cpu, 8)                                                 \
	INTEGER_LOOPS(cpu, 16)                                                \
	INTEGER_LOOPS(cpu, 32)                                                \
	INTEGER_LOOPS(cpu, 64)                                                \
	FLOAT_LOOPS(cpu, float, float, SAME, SAME)                            \
	FLOAT_LOOPS(cpu, double, double, SAME, SAME)                          \
	FLOAT_LOOPS(cpu, bfloat16, uint16_t, bfloat16_widen, bfloat16_narrow) \
	static const combiner loops_##cpu[TYPE_COUNT][REDUCTION_COUNT] = {    \
		[WEFT_INT8] = ROW(cpu, 8, int8),                              \
		[WEFT_UINT8] = ROW(cpu, 8, uint8),                            \
		[WEFT_INT16] = ROW(cpu, 16, int16),                           \
		[WEFT_UINT16] = ROW(cpu, 16, uint16),                         \
		[WEFT_INT32] = ROW(cpu, 32, int32),                           \
		[WEFT_UINT32] = ROW(cpu, 32, uint32),                         \
		[WEFT_INT64] = ROW(cpu, 64, int64),                           \
		[WEFT_UINT64] = ROW(cpu, 64, uint64),                         \
		[WEFT_FLOAT] = ROW(cpu, float, float),                        \
		[WEFT_DOUBLE] = ROW(cpu, double, double),                     \
		[WEFT_HALF] = ROW(cpu, half, half),                           \
		[WEFT_BFLOAT16] = ROW(cpu, bfloat16, bfloat16),               \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#define FOR_any
FLOAT_LOOPS(any, half, uint16_t, half_widen, half_narrow)
LOOPS(any);

static const combiner (*best_loops)[REDUCTION_COUNT] = loops_any;

#ifdef __x86_64__
#define FOR_avx2 __attribute__((target("avx2,f16c")))

static FOR_avx2 ALWAYS_INLINE __m256 keep_first_if(__m256 better, __m256 a, __m256 b)
{
	return _mm256_blendv_ps(b, a, _mm256_or_ps(better, _mm256_cmp_ps(a, a, _CMP_UNORD_Q)));
}

#define VECTOR_MIN(a, b) keep_first_if(_mm256_cmp_ps(a, b, _CMP_LT_OQ), a, b)
#define VECTOR_MAX(a, b) keep_first_if(_mm256_cmp_ps(a, b, _CMP_GT_OQ), a, b)

/* No compiler turns the portable conversions into F16C's, which are several times faster. */
#define HALF_LOOP(name, operation)                                                        \
	static FOR_avx2 void name##_avx2(void *to, const void *first, const void *second, \
					 size_t length)                                   \
	{                                                                                 \
		const __m128i_u *a = first, *b = second;                                  \
		size_t whole = length / sizeof(*a);                                       \
		__m128i_u *result = to;                                                   \
                                                                                          \
		for (size_t i = 0; i < whole; i++)                                        \
			result[i] = _mm256_cvtps_ph(                                      \
				operation(_mm256_cvtph_ps(a[i]), _mm256_cvtph_ps(b[i])),  \
				_MM_FROUND_TO_NEAREST_INT);                               \
		name##_any(result + whole, a + whole, b + whole, length % sizeof(*a));    \
	}

HALF_LOOP(sum_half, _mm256_add_ps)
HALF_LOOP(product_half, _mm256_mul_ps)
HALF_LOOP(min_half, VECTOR_MIN)
HALF_LOOP(max_half, VECTOR_MAX)
LOOPS(avx2);

__attribute__((constructor)) static void choose_loops(void)
{
	unsigned int unused, features = 0;

	__builtin_cpu_init();
	__get_cpuid(1, &unused, &unused, &features, &unused);
	if (__builtin_cpu_supports("avx2") && (features & bit_F16C))
		best_loops = loops_avx2;
}
#endif

size_t type_size(unsigned int type)
{
	static const uint8_t sizes[TYPE_COUNT] = {
		[WEFT_INT8] = 1,  [WEFT_UINT8] = 1,  [WEFT_INT16] = 2, [WEFT_UINT16] = 2,
		[WEFT_INT32] = 4, [WEFT_UINT32] = 4, [WEFT_INT64] = 8, [WEFT_UINT64] = 8,
		[WEFT_FLOAT] = 4, [WEFT_DOUBLE] = 8, [WEFT_HALF] = 2,  [WEFT_BFLOAT16] = 2,
	};

	return type < TYPE_COUNT ? sizes[type] : 0;
}

combiner combiner_for(unsigned int type, unsigned int reduction)
{
	return best_loops[type][reduction];
}

combiner combiner_for_any_cpu(unsigned int type, unsigned int reduction)
{
	return loops_any[type][reduction];
}
