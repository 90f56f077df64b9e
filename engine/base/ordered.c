/*
 * memcpy() will not do: it stores the end of a short range first, runs backward when that avoids
 * aliasing, and uses `rep movsb` and streaming stores, whose bytes land in any order.
 */
#include "engine/base/ordered.h"

#include "engine/base/compiler.h"

#include <stdatomic.h>
#include <string.h>

enum {
	WORD = sizeof(uint64_t)
};

/* Stores through these are never split or merged, and so keep each aligned word whole. */
typedef uint64_t two_words __attribute__((vector_size(2 * WORD), may_alias));
typedef uint64_t four_words __attribute__((vector_size(4 * WORD), may_alias));

/* Every release here pairs with the watcher's load of a flag. */
static ALWAYS_INLINE void release_word(char *to, const char *from)
{
	uint64_t word;

	memcpy(&word, from, WORD);
	atomic_store_explicit((_Atomic uint64_t *)(void *)to, word, memory_order_release);
}

static ALWAYS_INLINE void store_two(char *to, const char *from)
{
	two_words words;

	memcpy(&words, from, sizeof(words));
	*(volatile two_words *)(void *)to = words;
}

static ALWAYS_INLINE void finish_unit(char *to, const char *from)
{
	const size_t last = ORDERED_UNIT - WORD;

	release_word(to + last - WORD, from + last - WORD);
	release_word(to + last, from + last);
}

static void copy_units_narrow(char *to, const char *from, size_t length)
{
	for (const char *end = to + length; to < end; to += ORDERED_UNIT, from += ORDERED_UNIT) {
#pragma GCC unroll 7
		for (size_t at = 0; at < ORDERED_UNIT - sizeof(two_words); at += sizeof(two_words))
			store_two(to + at, from + at);
		finish_unit(to, from);
	}
}

#ifdef __x86_64__

/* Stores show in program order here, and with AVX an aligned one of 16 bytes is atomic. */
__attribute__((target("avx2"))) static void copy_units_wide(char *to, const char *from,
							    size_t length)
{
	const size_t wide_bytes = ORDERED_UNIT - sizeof(four_words);

	for (const char *end = to + length; to < end; to += ORDERED_UNIT, from += ORDERED_UNIT) {
#pragma GCC unroll 3
		for (size_t at = 0; at < wide_bytes; at += sizeof(four_words)) {
			four_words words;

			memcpy(&words, from + at, sizeof(words));
			*(volatile four_words *)(void *)(to + at) = words;
		}
		store_two(to + wide_bytes, from + wide_bytes);
		store_two(to + ORDERED_UNIT - sizeof(two_words),
			  from + ORDERED_UNIT - sizeof(two_words));
	}
}

#endif

static void copy_units(char *to, const char *from, size_t length)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2")) {
		copy_units_wide(to, from, length);
		return;
	}
#endif
	copy_units_narrow(to, from, length);
}

static ALWAYS_INLINE void copy_rising(char *to, const char *from, size_t length)
{
	for (size_t at = 0; at < length;) {
		if ((uintptr_t)(to + at) % WORD == 0 && length - at >= WORD) {
			release_word(to + at, from + at);
			at += WORD;
		} else {
			atomic_store_explicit((_Atomic char *)(to + at), from[at],
					      memory_order_release);
			at++;
		}
	}
}

static NOINLINE void copy_many(char *to, const char *from, size_t length)
{
	size_t head = -(uintptr_t)to % ORDERED_UNIT;
	size_t units = (length - head) / ORDERED_UNIT * ORDERED_UNIT;

	copy_rising(to, from, head);
	copy_units(to + head, from + head, units);
	copy_rising(to + head + units, from + head + units, length - head - units);
}

void copy_in_order(void *to, const void *from, size_t length)
{
	if (length < ORDERED_UNIT)
		copy_rising(to, from, length);
	else
		copy_many(to, from, length);
}
