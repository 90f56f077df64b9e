/* A peer on this host copies straight out of engine-allocated memory. */
#include "test/harness/harness.h"

#include <signal.h>
#include <sys/mman.h>

#define LENGTH (512 * KIB)
#define PAGE (4 * KIB)

enum {
	OWNER = 0, /* has the allocation */
	READER = 1,
	TAG = 3,
};

enum way {
	BY_SEND,
	BY_PUT,
	BY_GET,
	BY_PUT_OF_PAGES,
	BY_GET_OF_PAGES,
	WAYS,
};

static struct route route;
static struct pool pool;
static struct weft_key key;

static void new_pool(enum pool_kind kind_at_owner)
{
	pool = pool_new(route.engine, my_rank == OWNER ? kind_at_owner : ORDINARY, LENGTH);
	key = expose(&pool);
}

/* Both lists run backwards, so nothing merges and each byte still keeps its offset. */
static int move_pages(enum operation operation)
{
	static struct iovec segments[LENGTH / PAGE];
	static struct weft_page pages[LENGTH / PAGE];
	const struct lists lists = { segments, COUNT_OF(segments), pages, COUNT_OF(pages) };

	for (size_t i = 0; i < COUNT_OF(pages); i++) {
		pages[i] = (struct weft_page){ LENGTH - (i + 1) * PAGE, PAGE };
		segments[i] = (struct iovec){ pool.bytes + pages[i].offset, PAGE };
	}
	return result_of(post_lists(&route, operation, &lists, &key, NULL));
}

/* Moves the owner's pool into the reader's. Returns how much of it this rank copied directly. */
static uint64_t move(enum way way)
{
	static uint64_t seed;
	uint64_t before = conn_info(route.conn).direct_copy_bytes;

	note("way %d, transfer %" PRIu64, way, ++seed);
	if (my_rank == OWNER)
		fill_pattern(pool.bytes, LENGTH, seed);
	barrier();
	if (way == BY_SEND)
		CHECK_OK(my_rank == OWNER
				 ? weft_conn_send(route.conn, pool.bytes, LENGTH, TAG)
				 : weft_conn_recv(route.conn, pool.bytes, LENGTH, TAG, NULL));
	else if (my_rank == OWNER && way == BY_PUT)
		CHECK_OK(perform(&route, PUT, pool.bytes, LENGTH, &key, 0));
	else if (my_rank == READER && way == BY_GET)
		CHECK_OK(perform(&route, GET, pool.bytes, LENGTH, &key, 0));
	else if (way == (my_rank == OWNER ? BY_PUT_OF_PAGES : BY_GET_OF_PAGES))
		CHECK_OK(move_pages(my_rank == OWNER ? PUT : GET));
	barrier();
	CHECK(holds_pattern(pool.bytes, LENGTH, seed));
	return conn_info(route.conn).direct_copy_bytes - before;
}

static void move_each_way(enum pool_kind kind, bool direct)
{
	new_pool(kind);
	for (int way = 0; way < WAYS; way++)
		CHECK_EQ(move(way), direct && my_rank == READER ? LENGTH : 0);
	if (my_rank == READER)
		CHECK_EQ(count_allocation_mappings(NULL), direct);
	barrier();
	pool_free(&pool);
}

CASE(only_allocated_memory_is_copied_directly_and_only_over_shm, .ranks = 2)
{
	route = open_raw_route(NULL);
	move_each_way(ORDINARY, false);
	move_each_way(ALLOCATED, is_testing("shm"));
}

CASE(either_side_can_turn_direct_copies_off, .ranks = 2, .driver = "shm")
{
	for (int refuser = 0; refuser < 2; refuser++) {
		route = open_raw_route(my_rank == refuser ? "shm.direct_copy=no" : NULL);
		move_each_way(ALLOCATED, false);
		close_engine(route.engine);
	}
}

static void check_mapping_is_read_only(void)
{
	struct mapping mapping;

	CHECK_EQ(count_allocation_mappings(&mapping), 1);
	CHECK_CONTAINS(mapping.permissions, "r--");
	CHECK_EQ(mprotect(mapping.start, mapping.length, PROT_READ | PROT_WRITE), -1);
	CHECK_EQ(errno, EACCES);
}

CASE(a_peers_mapping_is_read_only_and_ends_with_the_allocation_or_the_connection, .ranks = 2,
     .driver = "shm")
{
	route = open_raw_route(NULL);
	for (int closing = 0; closing < 2; closing++) {
		new_pool(ALLOCATED);
		if (my_rank == READER)
			CHECK_EQ(count_allocation_mappings(NULL), 0);
		move(BY_SEND);
		if (my_rank == READER)
			check_mapping_is_read_only();
		barrier();
		if (!closing)
			pool_free(&pool);
		else if (my_rank == OWNER)
			CHECK_OK(weft_conn_close(route.conn, WEFT_CLOSE_GRACEFUL));
		/* No traffic follows that could carry the news. */
		if (my_rank == READER)
			AWAIT(count_allocation_mappings(NULL) == 0);
		barrier();
	}
	pool_free(&pool);
}

/* Each allocation takes the address, descriptor and size of the one before. */
CASE(allocations_come_and_go_without_leaks_or_old_contents, .ranks = 2, .driver = "shm")
{
	struct transfer background;
	int descriptors;

	route = open_raw_route(NULL);
	CHECK(still_works(route.conn));
	descriptors = count_descriptors();
	for (int cycle = 0; cycle < 4 * WAYS; cycle++) {
		new_pool(ALLOCATED);
		background = post_send(route.conn, mixed_length(9, cycle), TAG + 1);
		CHECK_EQ(move(cycle % WAYS), my_rank == READER ? LENGTH : 0);
		pool_free(&pool);
		CHECK(receives(route.conn, background.size, TAG + 1));
		CHECK(was_sent(&background));
	}
	AWAIT(count_allocation_mappings(NULL) == 0);
	AWAIT(count_descriptors() == descriptors);
}

CASE(a_reader_out_of_descriptors_still_gets_the_data, .ranks = 2, .driver = "shm")
{
	struct weft_engine *engine = open_engine(NULL);
	/* Set-up may still be closing descriptors when it reports the connection. They lie above.
	 */
	rlim_t limit = exhaust_descriptors(), engines_own = set_limit(RLIMIT_NOFILE, limit);

	route = connect_route(engine);
	if (my_rank == READER)
		set_limit(RLIMIT_NOFILE, engines_own);
	/* A new allocation each time, so that every way is the one to find out. */
	for (int way = 0; way < WAYS; way++) {
		new_pool(ALLOCATED);
		CHECK_EQ(move(way), 0);
		CHECK_EQ(move(way), 0);
		pool_free(&pool);
	}
	if (my_rank == READER)
		set_limit(RLIMIT_NOFILE, limit);
	CHECK(still_works(route.conn));
}

static void cancel_and_overwrite(const struct lists *lists, bool under_way)
{
	struct weft_request *request;
	int error;

	if (!under_way)
		stop_rank(READER);
	CHECK_OK(weft_conn_isendv(route.conn, lists->segments, lists->segment_count, TAG, NULL,
				  &request));
	if (under_way) {
		await_announcement("flows");
		stop_rank(READER);
	}
	idle_for(1);
	CHECK_OK(weft_cancel(request));
	fill_poison(pool.bytes, LENGTH);
	error = result_of(request);
	CHECK(error == -ECANCELED || (under_way && error == 0));
	resume_rank(READER);
}

static void send_to_stopped_reader(size_t repeats, bool under_way)
{
	struct lists lists = repeated_lists(pool.bytes, LENGTH, repeats);
	struct weft_request *request = NULL;
	int error;

	if (my_rank == OWNER) {
		fill_pattern(pool.bytes, LENGTH, 1);
		barrier();
		cancel_and_overwrite(&lists, under_way);
	} else {
		fill_blank(pool.bytes, LENGTH);
		CHECK_OK(
			weft_conn_irecvv(route.conn, lists.segments, repeats, TAG, NULL, &request));
		barrier();
		if (under_way) {
			AWAIT(has_begun_to_fill(pool.bytes));
			announce("flows");
		}
	}
	lists_free(&lists);
	CHECK(still_works(route.conn));
	if (my_rank == READER) {
		/* The send may have been withdrawn before it matched. */
		CHECK_OK(weft_cancel(request));
		error = result_of(request);
		CHECK(error == -ECANCELED || error == -ECONNABORTED ||
		      (error == 0 && holds_pattern(pool.bytes, LENGTH, 1)));
	}
}

CASE(a_cancelled_direct_send_is_never_delivered_with_later_contents, .ranks = 2, .driver = "shm")
{
	route = open_raw_route(NULL);
	new_pool(ALLOCATED);
	send_to_stopped_reader(1, false);
	CHECK_EQ(move(BY_SEND), my_rank == READER ? LENGTH : 0);
	send_to_stopped_reader(1, false);
	send_to_stopped_reader(500, true);
	CHECK_EQ(move(BY_SEND), my_rank == READER ? LENGTH : 0);
	pool_free(&pool);
}

static void protect_tail(int protection)
{
	size_t tail = 2 * sysconf(_SC_PAGESIZE);

	buffer_protect(pool.bytes + LENGTH - tail, tail, protection);
}

static void freeze(int signal)
{
	announce("frozen");
	stay_away_until("overwritten");
	protect_tail(PROT_READ | PROT_WRITE);
}

/*
 * A fault holds the reader just before the end of its copy, the worst place to be stopped at. In
 * manual mode that copy runs on the case's own thread, where the handler can catch it.
 */
static void freeze_reader_in_mid_copy(void)
{
	const struct sigaction action = { .sa_handler = freeze };

	route = open_raw_route(NULL);
	new_pool(ALLOCATED);
	if (my_rank == READER) {
		CHECK_OK(sigaction(SIGSEGV, &action, NULL));
		protect_tail(PROT_NONE);
	}
}

static void overwrite_and_thaw(void)
{
	fill_poison(pool.bytes, LENGTH);
	announce("overwritten");
}

CASE(a_send_cancelled_in_mid_copy_fails_its_receive, .ranks = 2, .polls = MANUAL, .driver = "shm")
{
	struct weft_request *request;

	freeze_reader_in_mid_copy();
	if (my_rank == READER) {
		CHECK_EQ(weft_conn_recv(route.conn, pool.bytes, LENGTH, TAG, NULL), -ECONNABORTED);
	} else {
		CHECK_OK(weft_conn_isend(route.conn, pool.bytes, LENGTH, TAG, NULL, &request));
		await_announcement("frozen");
		CHECK_OK(weft_cancel(request));
		CHECK_EQ(result_of(request), -ECANCELED);
		overwrite_and_thaw();
	}
	CHECK_EQ(move(BY_SEND), my_rank == READER ? LENGTH : 0);
	pool_free(&pool);
}

CASE(a_get_revoked_in_mid_copy_fails, .ranks = 2, .polls = MANUAL, .driver = "shm")
{
	struct weft_grant *grant;
	struct weft_key granted;

	freeze_reader_in_mid_copy();
	grant = grant_range(&route, pool.region, 0, LENGTH, WEFT_RIGHT_READ);
	granted = swap_keys(grant_key(grant));
	if (my_rank == READER)
		CHECK_EQ(perform(&route, GET, pool.bytes, LENGTH, &granted, 0), -EKEYREVOKED);
	await_announcement("frozen");
	CHECK_OK(weft_grant_revoke(grant));
	if (my_rank == OWNER)
		overwrite_and_thaw();
	CHECK_EQ(move(BY_GET), my_rank == READER ? LENGTH : 0);
	pool_free(&pool);
}
