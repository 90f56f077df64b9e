#include "drivers/shm/filler.h"
#include "engine/base/ordered.h"
#include "engine/base/spans.h"
#include "test/unit/engine/support.h"

enum {
	LONGEST = 300 << 10,
	MARGIN = 2 * CACHE_LINE,
	ROUND = 2 * SHM_SLOTS
};

static _Alignas(CACHE_LINE) char from[LONGEST + MARGIN], to[LONGEST + 2 * MARGIN],
	expected[LONGEST + 2 * MARGIN];

static void check_copy(void (*copy)(void *, const void *, size_t), size_t to_offset, size_t length)
{
	size_t from_offset = random_below(MARGIN);

	memset(to, 0, length + 2 * MARGIN);
	memset(expected, 0, length + 2 * MARGIN);
	memcpy(expected + to_offset, from + from_offset, length);
	copy(to + to_offset, from + from_offset, length);
	assert_memory_equal(to, expected, length + 2 * MARGIN);
}

static void any_length_and_alignment(void **state)
{
	for (size_t i = 0; i < sizeof(from); i++)
		from[i] = (char)(1 + random_below(255));
	for (size_t length = 0; length < 2200; length++) {
		check_copy(copy_bytes, random_below(MARGIN), length);
		check_copy(copy_in_order, random_below(MARGIN), length);
	}
	for (int i = 0; i < 100; i++) {
		check_copy(copy_bytes, random_below(MARGIN), random_below(LONGEST));
		check_copy(copy_bytes, random_below(MARGIN), LONGEST - random_below(45 << 10));
		check_copy(copy_bypassing_cache, random_below(MARGIN),
			   random_below(40000) >> random_below(12));
	}
}

/* Cuts `length` bytes into spans with gaps between them, and notes where each byte is. */
static void cut_up(char *memory, size_t length, struct iovec *spans, char **byte_at)
{
	size_t page = random_below(2) * (1 + random_below(4)) << 10;

	while (length) {
		bool is_page = page && random_below(10);
		size_t part = min_u64(
			length, is_page ? page : 1 + (random_below(10000) >> random_below(10)));

		memory += is_page ? CACHE_LINE - (uintptr_t)memory % CACHE_LINE : random_below(8);
		*spans++ = (struct iovec){ memory, part };
		for (length -= part; part; part--)
			*byte_at++ = memory++;
	}
}

static void lists_that_are_cut_differently(void **state)
{
	static struct iovec sources[LONGEST / 8], targets[LONGEST / 8];
	static char *source_at[LONGEST / 8], *target_at[LONGEST / 8];

	for (int round = 0; round < 200; round++) {
		size_t length = random_below(LONGEST / 8), first = random_below(length + 1);
		struct span_cursor source = { sources, 0 }, target = { targets, 0 };

		cut_up(from, length, sources, source_at);
		cut_up(to, length, targets, target_at);
		memset(to, 0, sizeof(to));
		memset(expected, 0, sizeof(expected));
		for (size_t i = 0; i < length; i++)
			expected[target_at[i] - to] = *source_at[i] = (char)(1 + random_below(255));
		spans_copy(&target, &source, first, random_below(2));
		spans_copy(&target, &source, length - first, random_below(2));
		assert_int_equal(memcmp(to, expected, sizeof(to)), 0);
	}
}

/* Returns in how many of 200 rounds it bypassed the cache. Every fifth slot is interrupted. */
static int run_filler(struct filler *filler, uint32_t ordinary_ns, uint32_t bypassing_ns)
{
	int bypassing = 0;

	for (int slot = 0; slot < 200 * ROUND; slot++) {
		uint32_t cost = filler->bypassing ? bypassing_ns : ordinary_ns;

		bypassing += filler->bypassing;
		filler_learn(filler, slot % 5 ? cost : UINT32_MAX);
	}
	return bypassing / ROUND;
}

static void the_filler_follows_the_faster_way(void **state)
{
	struct filler filler = { 0 };

	assert_in_range(run_filler(&filler, 1600, 3000), 1, 5);
	assert_in_range(run_filler(&filler, 6000, 2300), 195, 199);
	/* Nothing tells it that ordinary stores are cheap again, until its next trial. */
	assert_in_range(run_filler(&filler, 1600, 2300), 1, 68);
	assert_in_range(run_filler(&filler, 1600, 2300), 1, 5);
}

static void one_slow_round_does_not_mislead_the_filler(void **state)
{
	struct filler filler = { 0 };

	run_filler(&filler, 2500, 3100);
	assert_false(filler.bypassing);
	for (int slot = 0; slot < ROUND; slot++)
		filler_learn(&filler, 9000);
	assert_true(filler.bypassing);
	assert_in_range(run_filler(&filler, 2500, 3100), 1, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_length_and_alignment),
		cmocka_unit_test(lists_that_are_cut_differently),
		cmocka_unit_test(the_filler_follows_the_faster_way),
		cmocka_unit_test(one_slow_round_does_not_mislead_the_filler),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
