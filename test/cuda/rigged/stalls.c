/* Transfers whose copies stand still, as behind a busy GPU. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/cuda/support/buffers.h"

#include <pthread.h>

enum {
	/* The rank whose GPU stalls. The other has host memory. */
	STALLED = 0,
	OTHER = 1,
};

struct stall {
	struct route route;
	struct buffer buffer;
	struct weft_request *request;
};

static struct route open_route(const char *settings)
{
	start_gpu();
	return open_raw_route(settings);
}

static struct stall prepare_stall(struct route route, size_t length)
{
	struct stall stall = { route, buffer_in(my_rank == STALLED ? DEVICE : HOST, length), NULL };

	cuda_stand_in_pause_copies(length > LARGE ? 2 : 0);
	return stall;
}

static void await_stall(void)
{
	if (my_rank == STALLED)
		AWAIT(cuda_stand_in_totals().paused_copies > 0);
	barrier();
}

static struct stall stall_message(struct route route, int sender, size_t length)
{
	struct stall stall = prepare_stall(route, length);

	note("%zu bytes from rank %d", length, sender);
	if (my_rank == sender) {
		fill(stall.buffer, length);
		stall.request = start_send(&route, stall.buffer, length);
	} else {
		stall.request = start_receive(&route, stall.buffer, length);
	}
	await_stall();
	return stall;
}

static void *resume_later(void *unused)
{
	usleep(QUIET_MS * 1000);
	cuda_stand_in_resume_copies();
	return NULL;
}

/* For a call that must wait for the copies: one that does not returns while they are paused. */
static pthread_t start_resuming(void)
{
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, resume_later, NULL));
	return thread;
}

/* Called by both ranks; by STALLED as soon as weft has given its buffer back. */
static void check_copies_have_ended(const struct route *route)
{
	struct cuda_stand_in_totals before = cuda_stand_in_totals();

	CHECK_EQ(before.unfinished, 0);
	if (route)
		CHECK(still_works(route->conn));
	else
		idle_for(QUIET_MS);
	CHECK_EQ(cuda_stand_in_totals().copies, before.copies);
}

CASE(host_traffic_flows_past_a_stalled_message, .ranks = 2)
{
	struct route route = open_route(NULL);

	for (int trial = 0; trial < 4; trial++) {
		size_t length = trial % 2 ? SMALL : HUGE;
		struct stall stall = stall_message(route, trial / 2, length);

		CHECK(still_works(route.conn));
		if (my_rank == STALLED)
			CHECK_EQ(weft_test(&stall.request, NULL), 0);
		cuda_stand_in_resume_copies();
		CHECK_OK(result_of(stall.request));
		CHECK(holds(stall.buffer, length));
		discard(stall.buffer);
	}
}

static void cancel_stalled(struct stall *stall)
{
	pthread_t thread = start_resuming();

	CHECK_OK(weft_cancel(stall->request));
	check_copies_have_ended(&stall->route);
	CHECK_EQ(weft_test(&stall->request, NULL), -ECANCELED);
	CHECK_OK(pthread_join(thread, NULL));
}

CASE(cancelling_waits_for_stalled_copies, .ranks = 2)
{
	struct route route = open_route(NULL);

	for (int sender = 0; sender < 2; sender++) {
		struct stall stall = stall_message(route, sender, HUGE);

		if (my_rank == STALLED) {
			cancel_stalled(&stall);
		} else {
			CHECK_EQ(result_of(stall.request), -ECONNABORTED);
			CHECK(still_works(route.conn));
		}
		discard(stall.buffer);
	}
}

CASE(a_message_that_the_peer_cancels_ends_after_its_copies, .ranks = 2)
{
	struct route route = open_route(NULL);

	for (int sender = 0; sender < 2; sender++) {
		struct stall stall = stall_message(route, sender, HUGE);

		if (my_rank == OTHER)
			CHECK_OK(weft_cancel(stall.request));
		CHECK(still_works(route.conn));
		if (my_rank == STALLED)
			CHECK_EQ(weft_test(&stall.request, NULL), 0);
		cuda_stand_in_resume_copies();
		CHECK_EQ(result_of(stall.request), my_rank == OTHER ? -ECANCELED : -ECONNABORTED);
		check_copies_have_ended(&route);
		discard(stall.buffer);
	}
}

static void close_stalled(int sender, size_t length, bool closes_engine)
{
	struct route route = open_route(NULL);
	struct stall stall = stall_message(route, sender, length);
	pthread_t thread;

	if (my_rank == STALLED) {
		thread = start_resuming();
		if (closes_engine)
			close_engine(route.engine);
		else
			weft_conn_close(route.conn, WEFT_CLOSE_NOWAIT);
		check_copies_have_ended(NULL);
		CHECK_OK(pthread_join(thread, NULL));
	} else {
		CHECK(result_of(stall.request) != -ETIMEDOUT);
	}
	if (my_rank == OTHER || !closes_engine)
		close_engine(route.engine);
	discard(stall.buffer);
}

CASE(closing_a_connection_waits_for_stalled_copies, .ranks = 2, .not_over = "dpdk")
{
	close_stalled(STALLED, SMALL, false);
	close_stalled(OTHER, SMALL, false);
	close_stalled(STALLED, HUGE, false);
	close_stalled(OTHER, HUGE, false);
}

CASE(closing_an_engine_waits_for_stalled_copies, .ranks = 2, .not_over = "dpdk")
{
	close_stalled(STALLED, HUGE, true);
	close_stalled(OTHER, HUGE, true);
}

static void outlive_the_peer(int sender)
{
	struct stall stall = stall_message(open_route(SHORT_TIMEOUT), sender, HUGE);

	if (my_rank == OTHER)
		await_death();
	kill_rank(OTHER);
	AWAIT(weft_conn_wait(stall.route.conn, 0) != 0);
	CHECK_EQ(weft_wait(&stall.request, QUIET_MS, NULL), -ETIMEDOUT);
	cuda_stand_in_resume_copies();
	CHECK(tells_of_death(result_of(stall.request)));
	check_copies_have_ended(NULL);
	discard(stall.buffer);
}

CASE(a_send_to_a_dead_peer_ends_after_its_copies, .ranks = 2)
{
	outlive_the_peer(STALLED);
}

CASE(a_receive_from_a_dead_peer_ends_after_its_copies, .ranks = 2)
{
	outlive_the_peer(OTHER);
}

static void withdraw_stalled(struct route route, enum operation operation, bool is_grant)
{
	struct stall stall = prepare_stall(route, HUGE);
	struct weft_grant *grant = NULL;
	struct weft_key key = { 0 };
	pthread_t thread;

	note("operation %d", operation);
	if (my_rank == OTHER) {
		key = swap_keys(key);
		stall.request = start_access(&route, operation, stall.buffer, &key, 0);
		await_stall();
		CHECK_EQ(result_of(stall.request), is_grant ? -EKEYREVOKED : -ESTALE);
		CHECK(still_works(route.conn));
		discard(stall.buffer);
		return;
	}
	key = enrol(route.engine, &stall.buffer, 0);
	if (is_grant)
		grant = grant_range(&route, stall.buffer.region, 0, HUGE, READ_WRITE);
	swap_keys(is_grant ? grant_key(grant) : key);
	await_stall();
	thread = start_resuming();
	CHECK_OK(is_grant ? weft_grant_revoke(grant) : weft_region_deregister(stall.buffer.region));
	check_copies_have_ended(&route);
	CHECK_OK(pthread_join(thread, NULL));
	if (!is_grant)
		stall.buffer.region = NULL;
	discard(stall.buffer);
}

CASE(deregistering_waits_for_stalled_copies, .ranks = 2)
{
	struct route route = open_route(NULL);

	withdraw_stalled(route, PUT, false);
	withdraw_stalled(route, GET, false);
}

CASE(revoking_waits_for_stalled_copies, .ranks = 2)
{
	struct route route = open_route(NULL);

	withdraw_stalled(route, PUT, true);
	withdraw_stalled(route, GET, true);
}

CASE(a_stalled_put_neither_completes_nor_notifies, .ranks = 2)
{
	struct route route = open_route(NULL);

	for (int trial = 0; trial < 2; trial++) {
		struct stall stall = prepare_stall(route, trial ? SMALL : LARGE);
		struct weft_key key = swap_keys(enrol(route.engine, &stall.buffer, 0));
		struct weft_op_options options = notify_with(7);
		struct weft_request *flush = NULL;

		if (my_rank == OTHER) {
			fill(stall.buffer, trial);
			stall.request = post_operation(&route, PUT, stall.buffer.bytes,
						       stall.buffer.size, &key, 0, &options);
			CHECK_OK(weft_conn_iflush(route.conn, NULL, &flush));
		} else {
			CHECK_OK(weft_conn_irecv(route.conn, NULL, 0, 7, NULL, &stall.request));
		}
		await_stall();
		CHECK(still_works(route.conn));
		CHECK_EQ(weft_test(&stall.request, NULL), 0);
		CHECK(!flush || weft_test(&flush, NULL) == 0);
		barrier();
		cuda_stand_in_resume_copies();
		CHECK_OK(result_of(stall.request));
		CHECK_OK(weft_wait(&flush, PATIENCE_MS, NULL));
		CHECK(holds(stall.buffer, trial));
		discard(stall.buffer);
	}
}

static int64_t settled_resident_bytes(void)
{
	int64_t earlier, now = resident_bytes();

	do {
		earlier = now;
		idle_for(2 * QUIET_MS);
		now = resident_bytes();
	} while (now > earlier);
	return now;
}

/* The flood is several times the bound, and the pool is too small to hide it. */
static void flood_with_puts(size_t length, size_t count)
{
	struct route route = open_route("cuda.staging=1M");
	struct stall stall = prepare_stall(route, length);
	struct weft_key key = swap_keys(enrol(route.engine, &stall.buffer, 0));
	int64_t before = resident_bytes();

	if (my_rank == OTHER)
		fill(stall.buffer, 1);
	for (size_t i = 0; my_rank == OTHER && i < count; i++)
		CHECK_OK(weft_conn_iput(route.conn, stall.buffer.bytes, length, &key, 0, NULL,
					NULL));
	await_stall();
	CHECK(still_works(route.conn));
	if (my_rank == STALLED)
		CHECK_RANGE(settled_resident_bytes() - before, INT64_MIN, 24 * MIB);
	cuda_stand_in_resume_copies();
	if (my_rank == OTHER)
		CHECK_OK(weft_conn_flush(route.conn));
	barrier();
	CHECK(holds(stall.buffer, 1));
	discard(stall.buffer);
}

CASE(a_stalled_gpu_bounds_a_flood_of_large_puts, .ranks = 2, .unsanitized = true)
{
	flood_with_puts(MIB, 96);
}

CASE(a_stalled_gpu_bounds_a_flood_of_small_puts, .ranks = 2, .unsanitized = true)
{
	flood_with_puts(6 * KIB, 10000);
}

static bool has_crept_past(struct weft_conn *conn, size_t length)
{
	cuda_stand_in_pause_copies(1);
	return conn_info(conn).staged_bytes > length;
}

CASE(a_staged_message_resumes_on_the_other_link, .ranks = 2, .driver = "tcp")
{
	struct route route = { 0 };
	int fds[DESCRIPTORS_MAX];

	start_gpu();
	route.engine = open_engine(TWO_LINKS);
	for (int trial = 0; trial < 4; trial++) {
		struct stall stall;

		route.conn = connect_two_links(route.engine, fds);
		stall = stall_message(route, trial / 2, HUGE);
		if (my_rank == STALLED) {
			AWAIT(has_crept_past(route.conn, MIB));
			reset_socket(fds[trial % 2]);
		}
		cuda_stand_in_resume_copies();
		CHECK_OK(result_of(stall.request));
		CHECK(holds(stall.buffer, HUGE));
		AWAIT(conn_info(route.conn).failovers == 1);
		barrier();
		CHECK_OK(weft_conn_close(route.conn, WEFT_CLOSE_GRACEFUL));
		discard(stall.buffer);
	}
}
