/* The arithmetic inside weft-testpmd, which a whole run cannot pin down. */
#include "histogram.h"
#include "members.h"
#include "pairs/outliers.h"
#include "parse.h"
#include "pattern.h"
#include "tool.h"
#include "workload.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static void quantiles_of_small_values_are_exact(void **state)
{
	static struct histogram odd, even;

	assert_int_equal(histogram_quantile(&odd, 500), 0);
	for (uint64_t value = 1; value <= 200; value++)
		histogram_add(value % 2 ? &odd : &even, value);
	histogram_merge(&odd, &even);
	assert_int_equal(odd.count, 200);
	assert_int_equal(odd.sum, 20100);
	assert_int_equal(odd.max, 200);
	assert_int_equal(histogram_quantile(&odd, 500), 100);
	assert_int_equal(histogram_quantile(&odd, 990), 198);
	assert_int_equal(histogram_quantile(&odd, 999), 200);
}

static void quantiles_of_large_values_are_close(void **state)
{
	static struct histogram histogram;

	for (uint64_t value = 255; value < UINT64_MAX / 2; value += value / 3) {
		memset(&histogram, 0, sizeof(histogram));
		histogram_add(&histogram, value);
		histogram_add(&histogram, UINT64_MAX);
		assert_in_range(histogram_quantile(&histogram, 500), value - value / 256,
				value + value / 256);
	}
}

static void pattern_notices_any_changed_byte(void **state)
{
	char buffer[40];

	for (size_t length = 1; length <= sizeof(buffer); length++) {
		pattern_fill(buffer, length, 7);
		assert_true(pattern_matches(buffer, length, 7));
		assert_false(pattern_matches(buffer, length, 8));
		for (size_t offset = 0; offset < length; offset++) {
			buffer[offset] ^= 0x40;
			assert_false(pattern_matches(buffer, length, 7));
			buffer[offset] ^= 0x40;
		}
	}
}

static void pattern_notices_moved_bytes(void **state)
{
	static char buffer[8192 + 64];

	pattern_fill(buffer, sizeof(buffer), 0);
	for (size_t offset = 1; offset <= 8192; offset++)
		assert_false(pattern_matches(buffer + offset, 64, 0));
}

static void sizes_read_as_meant(void **state)
{
	static const char *const same[] = { "65536", "65536B", "64K", "64k", "64KB", "64KiB" };
	static const char *const bad[] = {
		"", "K", "-1", " 1", "1.5K", "1KK", "1T", "17179869184G"
	};
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		assert_true(parse_size(same[i], &bytes));
		assert_int_equal(bytes, 65536);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(parse_size(bad[i], &bytes));
}

static enum verdict verdict_on(uint64_t size, uint64_t burst)
{
	struct workload workload = { .mode = MODE_TXONLY, .size = size, .burst = burst };
	struct control_message message = workload_encode(&workload);

	return workload_decode(&message, &workload);
}

static void workload_limits_are_exact(void **state)
{
	assert_int_equal(verdict_on(MESSAGE_BYTES_MAX, 2), VERDICT_ACCEPTED);
	assert_int_equal(verdict_on(MESSAGE_BYTES_MAX, 3), VERDICT_TOO_LARGE);
	assert_int_equal(verdict_on(MESSAGE_BYTES_MAX + 1, 1), VERDICT_TOO_LARGE);
	assert_int_equal(verdict_on(0, BURST_MAX), VERDICT_ACCEPTED);
	assert_int_equal(verdict_on(0, BURST_MAX + 1), VERDICT_TOO_LARGE);
	assert_int_equal(verdict_on(UINT64_C(1) << 63, 2), VERDICT_TOO_LARGE);
	assert_int_equal(verdict_on(8, 0), VERDICT_MALFORMED);
}

static void every_word_of_a_workload_is_checked(void **state)
{
	struct workload sent = { .mode = MODE_READ, .memory = MEMORY_ENGINE, .burst = 1 }, taken;
	const struct control_message good = workload_encode(&sent);

	assert_int_equal(workload_decode(&good, &taken), VERDICT_ACCEPTED);
	assert_int_equal(taken.mode, MODE_READ);
	assert_int_equal(taken.memory, MEMORY_ENGINE);
	for (size_t i = 0; i < good.count; i++) {
		struct control_message bad = good;

		bad.words[i] |= UINT64_C(1) << 32;
		assert_int_not_equal(workload_decode(&bad, &taken), VERDICT_ACCEPTED);
	}
}

static void every_counter_of_a_port_is_reported_once(void **state)
{
	size_t first = offsetof(struct weft_port_info, frames_sent);
	uint64_t seen = 0;

	assert_int_equal(sizeof(struct weft_port_info), first + PORT_COUNTERS * sizeof(uint64_t));
	for (size_t i = 0; i < PORT_COUNTERS; i++)
		seen |= UINT64_C(1) << (port_counters[i].offset - first) / sizeof(uint64_t);
	assert_int_equal(seen, (1 << PORT_COUNTERS) - 1);
}

static void overlapping_runs_count_a_port_once(void **state)
{
	static const struct ports early = { 1, { { "a:1", { 10 }, { 50 } } } };
	static const struct ports late = { 1, { { "a:1", { 20 }, { 70 } } } };
	static struct ports total;

	ports_merge(&total, &late);
	ports_merge(&total, &early);
	assert_int_equal(total.count, 1);
	assert_int_equal(port_difference(&total.ports[0], 0), 60);
}

static void a_peers_ports_are_checked(void **state)
{
	static struct ports sent = { PORTS_MAX,
				     { { "mlx5_0:1", { 1, 9 }, { 4, 2, UINT64_MAX } } } };
	static struct ports taken;
	struct control_message result = { .count = RESULT_WORDS };

	memset(sent.ports[PORTS_MAX - 1].name, '\033', PORT_NAME_BYTES);
	control_append_ports(&result, &sent);
	assert_true(control_ports(&result, &taken));
	assert_memory_equal(&taken.ports[0], &sent.ports[0], sizeof(struct port));
	assert_int_equal(port_difference(&taken.ports[0], 0), 3);
	assert_int_equal(port_difference(&taken.ports[0], 1), 0);
	assert_int_equal(port_difference(&taken.ports[0], 2), INT64_MAX);
	assert_int_equal(strspn(taken.ports[PORTS_MAX - 1].name, "?"), PORT_NAME_BYTES - 1);
	result.count--;
	assert_false(control_ports(&result, &taken));
	result.words[RESULT_PORTS] = UINT64_C(1) << 63;
	assert_false(control_ports(&result, &taken));
}

static void bins_join_and_hold_every_sample(void **state)
{
	static const uint64_t samples[] = {
		0, 1, 3, 255, 256, 383, 384, UINT64_C(1) << 40, UINT64_MAX - 1
	};
	static struct histogram histogram;
	uint64_t edge = 0;

	assert_false(histogram_next_bin(&histogram, &(struct bin){ 0 }));
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		histogram_add(&histogram, samples[i]);
	for (struct bin bin = { 0 }; histogram_next_bin(&histogram, &bin); edge = bin.to) {
		uint64_t inside = 0;

		for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
			inside += bin.from <= samples[i] && samples[i] < bin.to;
		assert_int_equal(bin.from, edge);
		assert_int_equal(bin.count, inside);
	}
	assert_int_equal(edge, UINT64_MAX);
}

enum {
	RANKS = 6
};

/* Two ranks on each host, whose shared memory is ten times as fast as the network. */
static struct matrix even_cluster(void)
{
	static struct row *rows[RANKS];

	for (int from = 0; from < RANKS; from++) {
		rows[from] = test_calloc(1, sizeof(struct row) + RANKS * sizeof(struct cell));
		for (int to = 0; to < RANKS; to++) {
			struct cell *cell = &rows[from]->cells[to];
			uint64_t time = from / 2 == to / 2 ? 100 : 1000;

			if (from == to)
				continue;
			*cell = (struct cell){ .latency_ns = time,
					       .bytes = 1000,
					       .nanoseconds = time };
			snprintf(cell->driver, sizeof(cell->driver),
				 from / 2 == to / 2 ? "shm" : "verbs");
		}
	}
	return (struct matrix){ .size = RANKS, .rows = rows };
}

/* Frees the matrix. `expected` has "FROM>TO" and the metric's initial, and then "!RANK". */
static void check_findings(struct matrix *matrix, const char *expected)
{
	json_t *found = outliers_find(matrix), *item;
	char text[256] = "";
	size_t i;

	json_array_foreach(json_object_get(found, "outliers"), i, item)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%lld>%lld%c ",
			 number_of(item, "from"), number_of(item, "to"), *text_of(item, "metric"));
	json_array_foreach(json_object_get(found, "suspects"), i, item)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "!%lld",
			 number_of(item, "rank"));
	json_decref(found);
	for (int rank = 0; rank < RANKS; rank++)
		test_free(matrix->rows[rank]);
	assert_string_equal(text, expected);
}

static void outliers_are_worse_than_their_like_by_two(void **state)
{
	struct matrix matrix = even_cluster();

	matrix.rows[0]->cells[2].nanoseconds = matrix.rows[0]->cells[2].latency_ns = 2000;
	matrix.rows[1]->cells[2] = (struct cell){ .errors = 1 };
	check_findings(&matrix, "");
	matrix = even_cluster();
	matrix.rows[4]->cells[1].nanoseconds = 2001;
	matrix.rows[2]->cells[3].latency_ns = 201;
	matrix.rows[0]->cells[5] = (struct cell){ .latency_ns = 9000, .driver = "tcp" };
	check_findings(&matrix, "0>5l 4>1b 2>3l ");
}

static void a_rank_that_is_slow_with_most_peers_is_named(void **state)
{
	struct matrix matrix = even_cluster();

	for (int to = 0; to < 3; to++)
		matrix.rows[5]->cells[to].nanoseconds *= 4;
	check_findings(&matrix, "5>0b 5>1b 5>2b !5");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantiles_of_small_values_are_exact),
		cmocka_unit_test(quantiles_of_large_values_are_close),
		cmocka_unit_test(pattern_notices_any_changed_byte),
		cmocka_unit_test(pattern_notices_moved_bytes),
		cmocka_unit_test(sizes_read_as_meant),
		cmocka_unit_test(workload_limits_are_exact),
		cmocka_unit_test(every_word_of_a_workload_is_checked),
		cmocka_unit_test(every_counter_of_a_port_is_reported_once),
		cmocka_unit_test(overlapping_runs_count_a_port_once),
		cmocka_unit_test(a_peers_ports_are_checked),
		cmocka_unit_test(bins_join_and_hold_every_sample),
		cmocka_unit_test(outliers_are_worse_than_their_like_by_two),
		cmocka_unit_test(a_rank_that_is_slow_with_most_peers_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
