/* Puts and gets from, to and between GPUs. */
#include "test/cuda/support/buffers.h"

#define REGION_SIZE (2 * MIB)

/* By rank: the target's memory, then the origin's. */
static const enum place pairings[][2] = { { DEVICE, DEVICE }, { DEVICE, HOST }, { HOST, DEVICE } };

struct sides {
	struct route route;
	struct buffer own; /* a region at the target */
	struct weft_key key;
};

static struct sides take_sides(struct route route, enum place place)
{
	struct sides sides = { .route = route, .own = buffer_in(place, REGION_SIZE) };

	if (my_rank == TARGET)
		sides.key = enrol(route.engine, &sides.own, 0);
	sides.key = swap_keys(sides.key);
	return sides;
}

static struct sides open_sides(void)
{
	start_gpu();
	return take_sides(open_raw_route(NULL), DEVICE);
}

/* Unlike barrier(), it passes through the lanes, where ThreadSanitizer can see the order. */
static void meet(const struct route *route)
{
	if (route->conn)
		CHECK_OK(conn_info(route->conn).error);
	else
		comm_info(route->comm, route->peer);
	barrier();
}

static void hand_over(const struct route *route)
{
	meet(route);
	meet(route);
}

static int access_part(const struct sides *sides, enum operation operation, size_t length,
		       size_t offset)
{
	return result_of(start_access(&sides->route, operation, part_of(sides->own, 0, length),
				      &sides->key, offset));
}

static void put_then_get(const struct sides *sides, size_t length, size_t offset)
{
	struct buffer around = part_of(sides->own, 0, offset + length + 1);

	note("%zu bytes at %zu in memory %d", length, offset, around.place);
	if (my_rank == ORIGIN) {
		fill(around, 1);
		CHECK_OK(access_part(sides, PUT, length, offset));
		wipe(around);
	}
	hand_over(&sides->route);
	if (my_rank == TARGET) {
		CHECK(is_untouched(part_of(around, 0, offset)));
		CHECK(holds_only(rest_of(around, offset), length, 1));
		fill(rest_of(around, offset), 2);
	}
	hand_over(&sides->route);
	if (my_rank == ORIGIN) {
		CHECK_OK(access_part(sides, GET, length, offset));
		CHECK(holds_only(around, length, 2));
	}
	hand_over(&sides->route);
	wipe(around);
	hand_over(&sides->route);
}

static void put_and_get_every_length(struct route route)
{
	const size_t lengths[] = { 0, 1, 8, eager_limit() + 1, 256 * KIB + 1, MIB + 3 };

	for (size_t i = 0; i < COUNT_OF(pairings); i++) {
		struct sides sides = take_sides(route, pairings[i][my_rank]);

		for (size_t j = 0; j < COUNT_OF(lengths); j++)
			put_then_get(&sides, lengths[j], 4 * j);
		discard(sides.own);
	}
}

CASE(puts_and_gets_of_any_length_pass_between_any_memories, .ranks = 2)
{
	start_gpu();
	put_and_get_every_length(open_raw_route(NULL));
}

CASE(puts_and_gets_pass_between_ranks_through_a_small_pool, .ranks = 2)
{
	start_gpu();
	put_and_get_every_length(open_comm_route("cuda.staging=1M"));
}

CASE(a_rank_puts_and_gets_within_its_own_gpu, .ranks = 1)
{
	struct buffer region, own;
	struct weft_key key;
	struct route route;

	start_gpu();
	route = open_comm_route(NULL);
	for (size_t i = 0; i < 2 * COUNT_OF(pairings); i++) {
		size_t length = i % 2 ? SMALL : LARGE;

		region = buffer_in(pairings[i / 2][TARGET], length + 1);
		own = pattern_in(pairings[i / 2][ORIGIN], length, i);
		key = enrol(route.engine, &region, 0);
		CHECK_OK(result_of(start_access(&route, PUT, own, &key, 0)));
		CHECK(holds_only(region, length, i));
		wipe(own);
		CHECK_OK(result_of(start_access(&route, GET, own, &key, 0)));
		CHECK(holds(own, i));
		discard(region);
		discard(own);
	}
}

/* Holds if the pages, joined, hold the pattern, and the gaps between them are blank. */
static bool pages_hold(struct buffer region, size_t count, size_t length, size_t stride,
		       uint64_t seed)
{
	uint8_t *bytes = buffer_new(count * stride);
	bool intact = true;

	read_back(part_of(region, 0, count * stride), bytes);
	for (size_t i = 0; i < count; i++) {
		intact &= is_blank(bytes + i * stride + length, stride - length);
		memmove(bytes + i * length, bytes + i * stride, length);
	}
	intact &= holds_pattern(bytes, count * length, seed);
	buffer_free(bytes, count * stride);
	return intact;
}

static void put_then_get_pages(const struct sides *sides, size_t count, size_t length,
			       size_t stride)
{
	struct lists lists = strided_lists(sides->own.bytes, count, length, stride);

	note("%zu pages of %zu bytes", count, length);
	if (my_rank == ORIGIN) {
		fill(sides->own, count);
		CHECK_OK(result_of(post_lists(&sides->route, PUT, &lists, &sides->key,
					      options_for(sides->own))));
		wipe(sides->own);
		CHECK_OK(result_of(post_lists(&sides->route, GET, &lists, &sides->key,
					      options_for(sides->own))));
		CHECK(holds_only(sides->own, count * length, count));
	}
	barrier();
	if (my_rank == TARGET) {
		CHECK(pages_hold(sides->own, count, length, stride, count));
		wipe(sides->own);
	}
	barrier();
	lists_free(&lists);
}

CASE(page_lists_scatter_over_a_gpu_region_and_gather_from_it, .ranks = 2)
{
	struct sides sides = open_sides();

	put_then_get_pages(&sides, 3, 5, 8);
	put_then_get_pages(&sides, 3000, 1, 3);
	put_then_get_pages(&sides, 2000, 24, 100);
	put_then_get_pages(&sides, 200, 4 * KIB, 8 * KIB);
	put_then_get_pages(&sides, 3, LARGE, 2 * LARGE);
}

CASE(a_notification_follows_every_byte_into_the_gpu, .ranks = 2)
{
	const size_t lengths[] = { 0, SMALL, REGION_SIZE, 8, LARGE };
	struct sides sides = open_sides();

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		struct buffer part = part_of(sides.own, 0, lengths[i]);
		struct weft_op_options options = notify_with(i);

		options.memory = WEFT_MEMORY_CUDA;
		if (my_rank == ORIGIN) {
			fill(part, i);
			CHECK_OK(result_of(post_operation(&sides.route, PUT, part.bytes, part.size,
							  &sides.key, 0, &options)));
		} else {
			CHECK(receives(sides.route.conn, 0, i));
			CHECK(holds(part, i));
		}
		barrier();
	}
}

CASE(a_flush_completes_the_gpu_puts_that_had_no_request, .ranks = 2)
{
	struct sides sides = open_sides();

	if (my_rank == ORIGIN) {
		fill(sides.own, 1);
		for (size_t i = 0, offset = 0, length; offset < REGION_SIZE;
		     i++, offset += length) {
			length = mixed_length(3, i) % (REGION_SIZE - offset) + 1;
			CHECK_OK(weft_conn_iput(sides.route.conn, sides.own.bytes + offset, length,
						&sides.key, offset, options_for(sides.own), NULL));
		}
		CHECK_OK(weft_conn_flush(sides.route.conn));
		wipe(sides.own);
	}
	barrier();
	if (my_rank == TARGET)
		CHECK(holds(sides.own, 1));
}

CASE(a_grant_opens_only_its_pages_of_a_gpu_until_revoked, .ranks = 2)
{
	const struct weft_page pages[] = { { 0, LARGE }, { 2 * LARGE, LARGE } };
	struct sides sides = open_sides();
	struct weft_grant *grant = NULL;

	if (my_rank == TARGET) {
		grant = grant_pages(&sides.route, sides.own.region, pages, 2, WEFT_RIGHT_WRITE);
		publish_key("grant", grant_key(grant));
		await_announcement("used");
		CHECK_OK(weft_grant_revoke(grant));
		announce("revoked");
		await_announcement("refused");
		CHECK(pages_hold(sides.own, 2, LARGE, 2 * LARGE, 1));
		return;
	}
	sides.key = look_up_key("grant");
	fill(sides.own, 1);
	CHECK_OK(access_part(&sides, PUT, 2 * LARGE, 0));
	fill(sides.own, 2);
	CHECK_EQ(access_part(&sides, PUT, 2 * LARGE, 1), -ERANGE);
	CHECK_EQ(access_part(&sides, GET, SMALL, 0), -EACCES);
	announce("used");
	await_announcement("revoked");
	CHECK_EQ(access_part(&sides, PUT, SMALL, 0), -EKEYREVOKED);
	CHECK_EQ(access_part(&sides, PUT, LARGE, 0), -EKEYREVOKED);
	CHECK(holds(sides.own, 2));
	announce("refused");
}

CASE(a_fence_completes_the_puts_into_a_gpu_window, .ranks = 3)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	struct weft_window *window;
	struct buffer board, own;
	struct route route;

	start_gpu();
	route = open_comm_route(NULL);
	board = buffer_in(DEVICE, 3 * LARGE);
	own = pattern_in(DEVICE, LARGE, my_rank);
	options.memory = WEFT_MEMORY_CUDA;
	CHECK_OK(weft_window_open(route.comm, board.bytes, board.size, READ_WRITE, &options,
				  &window));
	for (int rank = 0; rank < rank_count; rank++) {
		struct weft_key key;

		CHECK(weft_window_key(window, rank, &key, NULL) > 0);
		CHECK_OK(weft_iput(route.comm, own.bytes, LARGE, rank, &key, my_rank * LARGE,
				   options_for(own), NULL));
	}
	CHECK_OK(weft_window_fence(window));
	for (int rank = 0; rank < rank_count; rank++)
		CHECK(holds(part_of(board, rank * LARGE, LARGE), rank));
	CHECK_OK(weft_window_close(window));
	discard(board);
}
