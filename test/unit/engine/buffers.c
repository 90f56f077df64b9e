/* Segment lists against a table that names the address of every byte. */
#include "engine/base/clock.h"
#include "engine/protocol/payload.h"
#include "test/unit/engine/support.h"

enum {
	ARENA = 4096,
	SEGMENTS = 100,
	ROUNDS = 300
};

static char arena[ARENA];
static char *byte_at[ARENA];

static size_t random_list(struct buffer *buffer)
{
	struct iovec list[SEGMENTS];
	size_t count = 1 + random_below(SEGMENTS), used = 0, total = 0;

	for (size_t i = 0; i < count; i++) {
		used += random_below(3) ? random_below(8) : 0;
		list[i] = (struct iovec){ arena + used, random_below(4) ? random_below(30) : 0 };
		for (size_t j = 0; j < list[i].iov_len; j++)
			byte_at[total++] = arena + used++;
	}
	assert_int_equal(buffer_set_list(buffer, list, count), 0);
	assert_int_equal(buffer->length, total);
	return total;
}

static void check_spans(const struct buffer *buffer, uint64_t offset, uint64_t length)
{
	struct iovec spans[4];
	uint64_t described = length, at = offset;
	int count = buffer_spans(buffer, offset, &described, spans, ARRAY_SIZE(spans));

	for (int i = 0; i < count; i++) {
		for (size_t j = 0; j < spans[i].iov_len; j++)
			assert_ptr_equal((char *)spans[i].iov_base + j, byte_at[at++]);
	}
	assert_int_equal(at - offset, described);
	assert_true(described == length || count == ARRAY_SIZE(spans));
}

static void ranges_land_where_the_list_says(void **state)
{
	static char source[ARENA], expected[ARENA], gathered[ARENA];
	static struct endpoint endpoint;
	struct request receive = { .operation = OP_RECEIVE, .endpoint = &endpoint };
	struct buffer buffer = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		size_t total = random_list(&buffer);
		size_t offset = total ? random_below(total) : 0;
		size_t length = total ? 1 + random_below(total - offset) : 0;

		memcpy(expected, arena, ARENA);
		for (size_t i = 0; i < length; i++) {
			source[i] = (char)random_below(256);
			expected[byte_at[offset + i] - arena] = source[i];
		}
		endpoint.is_ordered = round % 2;
		receive.buffer = buffer;
		payload_write(&receive, offset, source, length);
		assert_memory_equal(arena, expected, ARENA);

		buffer_read(&buffer, gathered);
		for (size_t i = 0; i < total; i++)
			assert_int_equal(gathered[i], *byte_at[i]);
		buffer_write(&buffer, source, length);
		for (size_t i = 0; i < total; i++)
			assert_int_equal(*byte_at[i], i < length ? source[i] : gathered[i]);
		if (length)
			check_spans(&buffer, offset, length);
		buffer_reset(&buffer);
	}
	buffer.kept_capacity = 0;
	buffer_reset(&buffer);
}

static void adjacent_segments_become_one_span(void **state)
{
	struct iovec list[] = { { arena, 10 }, { NULL, 0 }, { arena + 10, 5 } };
	struct buffer buffer = { 0 };

	assert_int_equal(buffer_set_list(&buffer, list, ARRAY_SIZE(list)), 0);
	assert_int_equal(buffer.count, 0);
	assert_ptr_equal(buffer.base, arena);
	assert_int_equal(buffer.length, 15);

	list[0].iov_len = list[2].iov_len = INT64_MAX / 2 + 1;
	assert_int_equal(buffer_set_list(&buffer, list, ARRAY_SIZE(list)), -EINVAL);
	assert_contains(failure_text(), "segment 2");
	buffer.kept_capacity = 0;
	buffer_reset(&buffer);
}

static void long_arrays_are_reused_for_a_while(void **state)
{
	struct segment *first = segments_new(100000), *second = segments_new(100000);

	segments_free(first);
	segments_free(second);
	segments_trim(0);
	assert_ptr_equal(segments_new(90000), first);
	assert_ptr_equal(segments_new(100000), second);
	segments_free(second);
	second = segments_new(100001);
	second[100000].end = 1;
	segments_free(second);
	segments_free(first);
	segments_trim(NEVER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranges_land_where_the_list_says),
		cmocka_unit_test(long_arrays_are_reused_for_a_while),
		cmocka_unit_test(adjacent_segments_become_one_span),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
