#include "engine/base/copy.h"

#ifdef __x86_64__

#include <immintrin.h>

/*
 * Within this range glibc's memcpy() is `rep movsb`, which on AMD reads another core's cache at
 * half the speed of a vector loop.
 */
enum {
	LOOP_BYTES_MIN = 2 << 10,
	LOOP_BYTES_MAX = 256 << 10
};

__attribute__((target("avx2"))) static ALWAYS_INLINE void copy_line(char *to, const char *from)
{
	__m256i low = _mm256_loadu_si256((const void *)from);
	__m256i high = _mm256_loadu_si256((const void *)(from + sizeof(low)));

	_mm256_storeu_si256((void *)to, low);
	_mm256_storeu_si256((void *)(to + sizeof(low)), high);
}

__attribute__((target("avx2"))) static void copy_by_lines(char *to, const char *from, size_t length)
{
	size_t last = length - CACHE_LINE;

	copy_line(to, from);
	for (size_t at = CACHE_LINE - (uintptr_t)to % CACHE_LINE; at < last; at += CACHE_LINE)
		copy_line(to + at, from + at);
	copy_line(to + last, from + last);
}

NOINLINE void copy_long(void *to, const void *from, size_t length)
{
	if (length >= LOOP_BYTES_MIN && length <= LOOP_BYTES_MAX && __builtin_cpu_is("amd") &&
	    __builtin_cpu_supports("avx2"))
		copy_by_lines(to, from, length);
	else
		memcpy(to, from, length);
}

void copy_bypassing_cache(void *to, const void *from, size_t length)
{
	const __m128i *source = from;
	__m128i *target = to;

#pragma GCC unroll 4
	for (size_t i = 0; i < length / sizeof(*target); i++)
		_mm_stream_si128(target + i, _mm_loadu_si128(source + i));
	_mm_sfence(); /* these stores alone are not ordered before later ones */
}

#else

void copy_long(void *to, const void *from, size_t length)
{
	memcpy(to, from, length);
}

void copy_bypassing_cache(void *to, const void *from, size_t length)
{
	memcpy(to, from, length);
}

#endif
