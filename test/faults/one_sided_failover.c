/* One-sided operations over two tcp links, of which one is cut. */
#include "test/harness/harness.h"

enum {
	STEPS = 300
};

static int link_fds[DESCRIPTORS_MAX];
static struct route route;
static struct weft_key key;

/* Returns how many frames this side sent again. */
static uint64_t survive_cut(void (*cut)(int fd), int link, uint64_t seed)
{
	struct accesses accesses = { &route, seed, STEPS, .notifies = true };
	uint64_t random = seed, replayed;
	size_t cut_at = random_below(&random, STEPS);

	route.conn = connect_two_links(route.engine, link_fds);
	for (size_t step = 0; step < STEPS + ACCESS_WINDOW; step++) {
		advance_accesses(&accesses, step);
		if (step == cut_at && my_rank == (int)(seed % 2))
			cut(link_fds[link]);
	}
	finish_accesses(&accesses);
	AWAIT(conn_info(route.conn).failovers > 0);
	for (size_t step = 0; step < STEPS; step++)
		CHECK(receives(route.conn, 0, step));
	CHECK(still_works(route.conn));
	CHECK_EQ(weft_conn_iprobe(route.conn, WEFT_ANY_TAG, NULL, NULL), 0);
	replayed = conn_info(route.conn).replayed_frames;
	barrier();
	CHECK_OK(weft_conn_close(route.conn, WEFT_CLOSE_GRACEFUL));
	return replayed;
}

CASE(promise_1_cutting_one_link_repeats_and_loses_no_operation, .ranks = 2, .driver = "tcp")
{
	uint64_t replayed = 0;

	route.engine = open_engine(TWO_LINKS);
	expose_board(route.engine);
	for (int round = 0; round < (poll_mode() == BUSY ? 4 : 8); round++)
		replayed += survive_cut(round / 4 ? shut_down_socket : reset_socket, round / 2 % 2,
					500 + round);
	publish_number(text("replayed by %d", my_rank), (int64_t)replayed);
	CHECK(replayed + look_up_number(text("replayed by %d", !my_rank)) > 0);
}

static void cut_under_large_operation(struct pool *pool, enum operation operation, int link)
{
	bool receiving = (operation == PUT) == (my_rank == TARGET);
	struct weft_request *request = NULL;

	note("operation %d, link %d", operation, link);
	if (receiving)
		fill_blank(pool->bytes, pool->size);
	else
		fill_pattern(pool->bytes, pool->size, link);
	route.conn = connect_two_links(route.engine, link_fds);
	if (my_rank == ORIGIN)
		request = post_operation(&route, operation, pool->bytes, pool->size, &key, 0, NULL);
	if (receiving) {
		AWAIT(has_begun_to_fill(pool->bytes));
		reset_socket(link_fds[link]);
	}
	if (request)
		CHECK_OK(result_of(request));
	barrier();
	CHECK(holds_pattern(pool->bytes, pool->size, link));
	AWAIT(conn_info(route.conn).failovers == 1);
	barrier();
	CHECK_OK(weft_conn_close(route.conn, WEFT_CLOSE_GRACEFUL));
}

CASE(promise_1_a_large_put_or_get_resumes_on_the_other_link, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE | MANUAL)
{
	struct pool pool;

	route.engine = open_engine(TWO_LINKS);
	pool = pool_new(route.engine, ORDINARY, 32 * MIB);
	key = expose(&pool);
	for (int i = 0; i < 4; i++)
		cut_under_large_operation(&pool, i / 2 ? GET : PUT, i % 2);
	pool_free(&pool);
}

/* The surviving link carries again what the cut one lost, which must not get past the revoke. */
CASE(frames_that_are_sent_again_do_not_outlive_a_revoke, .ranks = 2, .driver = "tcp")
{
	struct pool pool;

	route.engine = open_engine(TWO_LINKS);
	pool = pool_new(route.engine, ORDINARY, ENDLESS_SPAN);
	expose(&pool);
	for (int link = 0; link < 2; link++) {
		struct weft_request *request;
		struct weft_grant *grant;

		route.conn = connect_two_links(route.engine, link_fds);
		grant = grant_range(&route, pool.region, 0, pool.size, WEFT_RIGHT_WRITE);
		key = swap_keys(grant_key(grant));
		request = start_endless_operation(&route, PUT, pool.bytes, &key, NULL);
		if (my_rank == TARGET)
			reset_socket(link_fds[link]);
		else
			CHECK_EQ(result_of(request), -EKEYREVOKED);
		CHECK_OK(weft_grant_revoke(grant));
		fill_poison(pool.bytes, pool.size);
		AWAIT(conn_info(route.conn).failovers == 1);
		CHECK(still_works(route.conn));
		CHECK(is_poison(pool.bytes, pool.size));
		barrier();
		CHECK_OK(weft_conn_close(route.conn, WEFT_CLOSE_GRACEFUL));
	}
	pool_free(&pool);
}
