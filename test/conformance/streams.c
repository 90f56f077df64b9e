/* Ordered streams and notifies. */
#include "test/harness/harness.h"

enum {
	READY = 1,
	DONE = 2,
};

struct scene {
	struct weft_engine *engine;
	struct weft_comm *comm;
	struct weft_stream *stream;
	struct pool pool;
	struct weft_key key; /* of the next rank's pool */
	int next, previous;
};

static struct scene open_scene(const char *settings)
{
	struct scene scene = { .engine = open_engine(settings),
			       .next = (my_rank + 1) % rank_count,
			       .previous = (my_rank + rank_count - 1) % rank_count };

	scene.comm = open_comm(scene.engine, NULL);
	scene.pool = pool_new(scene.engine, ORDINARY, LARGE);
	scene.key = expose(&scene.pool);
	CHECK_OK(weft_stream_create(scene.comm, NULL, &scene.stream));
	return scene;
}

static void close_scene(struct scene *scene)
{
	CHECK_OK(weft_stream_destroy(scene->stream));
	barrier();
	pool_free(&scene->pool);
}

/* Each round's bytes go round the ring. Only the order of the streams keeps the rounds apart. */
static void run_ring(void)
{
	enum {
		ROUNDS = 8
	};
	struct scene scene = open_scene(NULL);
	struct weft_key own = region_key(scene.pool.region);
	uint8_t *sent = buffer_new(ROUNDS * LARGE), *kept = buffer_new(ROUNDS * LARGE);

	for (size_t round = 0; round < ROUNDS; round++) {
		size_t length = round % 2 ? SMALL : LARGE;

		fill_pattern(sent + round * LARGE, length, 10 * round + (size_t)my_rank);
		CHECK_OK(weft_stream_put(scene.stream, sent + round * LARGE, length, scene.next,
					 &scene.key, 0));
		CHECK_OK(weft_stream_record(scene.stream, scene.next, READY));
		CHECK_OK(weft_stream_wait_notify(scene.stream, scene.previous, READY));
		CHECK_OK(weft_stream_get(scene.stream, kept + round * LARGE, length, my_rank, &own,
					 0));
		CHECK_OK(weft_stream_record(scene.stream, scene.previous, DONE));
		CHECK_OK(weft_stream_wait_notify(scene.stream, scene.next, DONE));
	}
	CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
	for (size_t round = 0; round < ROUNDS; round++)
		CHECK(holds_pattern(kept + round * LARGE, round % 2 ? SMALL : LARGE,
				    10 * round + (size_t)scene.previous));
	buffer_free(sent, ROUNDS * LARGE);
	buffer_free(kept, ROUNDS * LARGE);
	close_scene(&scene);
}

CASE(a_stream_runs_in_order_around_a_ring, .ranks = 3)
{
	run_ring();
}

CASE(a_lone_ranks_stream_runs_in_order, .ranks = 1)
{
	run_ring();
}

CASE(a_stream_runs_while_its_caller_is_away, .ranks = 2, .polls = ADAPTIVE | BUSY)
{
	struct scene scene = open_scene(NULL);
	static uint8_t sent[LARGE];

	if (my_rank == 0) {
		fill_pattern(sent, LARGE, 1);
		CHECK_OK(weft_stream_wait_notify(scene.stream, 1, READY));
		CHECK_OK(weft_stream_put(scene.stream, sent, LARGE, 1, &scene.key, 0));
		CHECK_OK(weft_stream_record(scene.stream, 1, DONE));
		announce("queued");
		stay_away_until("arrived");
	} else {
		await_announcement("queued");
		CHECK_OK(weft_notify_record(scene.comm, 0, READY));
		CHECK_OK(weft_notify_wait(scene.comm, 0, DONE, PATIENCE_MS));
		CHECK(holds_pattern(scene.pool.bytes, LARGE, 1));
		announce("arrived");
	}
	close_scene(&scene);
}

CASE(a_wait_holds_a_stream_and_its_buffers_until_the_record, .ranks = 1)
{
	struct scene scene = open_scene(NULL);
	static uint8_t sent[LARGE];

	seal_memory(sent, LARGE);
	CHECK_OK(weft_stream_wait_notify(scene.stream, WEFT_ANY_SOURCE, READY));
	CHECK_OK(weft_stream_put(scene.stream, sent, LARGE, 0, &scene.key, 0));
	CHECK_OK(weft_notify_record(scene.comm, 0, DONE));
	CHECK_EQ(weft_stream_synchronize(scene.stream, 0), -ETIMEDOUT);
	CHECK_EQ(weft_stream_synchronize(scene.stream, QUIET_MS), -ETIMEDOUT);
	CHECK(is_blank(scene.pool.bytes, LARGE));

	CHECK(seal_held(sent, LARGE));
	fill_pattern(sent, LARGE, 2);
	CHECK_OK(weft_notify_record(scene.comm, 0, READY));
	CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
	CHECK(holds_pattern(scene.pool.bytes, LARGE, 2));
	CHECK_OK(weft_stream_synchronize(scene.stream, 0));
	close_scene(&scene);
}

CASE(a_held_stream_holds_no_other, .ranks = 1)
{
	struct scene scene = open_scene(NULL);
	struct weft_stream *other;

	CHECK_OK(weft_stream_create(scene.comm, NULL, &other));
	CHECK_OK(weft_stream_wait_notify(scene.stream, 0, READY));
	CHECK_OK(weft_stream_record(other, 0, READY));
	CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
	CHECK_OK(weft_stream_destroy(other));
	close_scene(&scene);
}

CASE(a_notify_counts_and_is_no_message, .ranks = 2)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	int peer = 1 - my_rank;

	CHECK_EQ(weft_notify_wait(comm, peer, READY, QUIET_MS), -ETIMEDOUT);
	CHECK_CONTAINS(weft_last_error(), "notify 1");
	barrier();
	for (int i = 0; i < 3; i++)
		CHECK_OK(weft_notify_record(comm, peer, READY));
	CHECK_OK(weft_notify_record(comm, peer, DONE));
	CHECK_OK(weft_notify_wait(comm, peer, DONE, PATIENCE_MS));
	CHECK_EQ(weft_iprobe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, NULL), 0);
	CHECK_EQ(weft_notify_wait(comm, my_rank, READY, 0), -ETIMEDOUT);
	for (int i = 0; i < 3; i++)
		CHECK_OK(weft_notify_wait(comm, i ? peer : WEFT_ANY_SOURCE, READY, 0));
	CHECK_EQ(weft_notify_wait(comm, peer, READY, 0), -ETIMEDOUT);
}

CASE(records_beyond_the_credit_wait_and_none_is_lost, .ranks = 2)
{
	struct scene scene = open_scene(LITTLE_CREDIT);
	size_t records = workload(2000, 400);

	for (size_t i = 0; my_rank == 0 && i < records; i++)
		CHECK_OK(weft_stream_record(scene.stream, 1, READY));
	if (my_rank == 0)
		CHECK_EQ(weft_stream_synchronize(scene.stream, QUIET_MS), -ETIMEDOUT);
	barrier();
	for (size_t i = 0; my_rank == 1 && i < records; i++)
		CHECK_OK(weft_stream_wait_notify(scene.stream, 0, READY));
	CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
	CHECK_EQ(weft_notify_wait(scene.comm, WEFT_ANY_SOURCE, READY, 0), -ETIMEDOUT);
	close_scene(&scene);
}

CASE(a_stream_passes_sends_that_have_reached_their_limit, .ranks = 2, .not_over = "verbs")
{
	const struct weft_op_options options = { .size = sizeof(options), .flags = WEFT_OP_SYNC };
	struct scene scene = open_scene(NULL);
	struct weft_request *send;

	if (my_rank == 0) {
		while (weft_isend(scene.comm, NULL, 0, 1, 0, &options, &send) == 0)
			continue;
		CHECK_CONTAINS(weft_last_error(), "unfinished");
		CHECK_OK(weft_stream_record(scene.stream, 1, READY));
		CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
	} else {
		CHECK_OK(weft_notify_wait(scene.comm, 0, READY, PATIENCE_MS));
	}
	close_scene(&scene);
}

CASE(a_long_queue_runs_or_is_dropped_without_deep_calls, .ranks = 1)
{
	struct scene scene = open_scene(NULL);
	size_t steps = workload(100000, 2000);

	for (int is_dropped = 0; is_dropped <= 1; is_dropped++) {
		CHECK_OK(weft_stream_wait_notify(scene.stream, 0, READY));
		for (size_t i = 0; i < steps; i++)
			CHECK_OK(weft_stream_put(scene.stream, "x", 1, 0, &scene.key, i));
		if (is_dropped)
			break;
		CHECK_OK(weft_notify_record(scene.comm, 0, READY));
		CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
		CHECK_EQ(scene.pool.bytes[steps - 1], 'x');
	}
	close_scene(&scene);
}

CASE(the_first_failure_stops_a_stream_for_good, .ranks = 2)
{
	struct scene scene = open_scene(NULL);

	CHECK_OK(weft_stream_put(scene.stream, "ab", 2, scene.next, &scene.key, LARGE - 1));
	CHECK_OK(weft_stream_put(scene.stream, "c", 1, scene.next, &scene.key, 0));
	CHECK_OK(weft_stream_record(scene.stream, scene.next, DONE));
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(weft_stream_synchronize(scene.stream, PATIENCE_MS), -ERANGE);
		CHECK_OK(weft_stream_put(scene.stream, "c", 1, scene.next, &scene.key, 0));
	}
	CHECK_OK(weft_barrier(scene.comm));
	CHECK_EQ(weft_notify_wait(scene.comm, scene.next, DONE, PATIENCE_MS), -ECONNABORTED);
	CHECK(is_blank(scene.pool.bytes, LARGE));
	close_scene(&scene);
}

CASE(a_bad_operation_is_refused_and_leaves_the_stream_running, .ranks = 1)
{
	struct scene scene = open_scene(NULL);

	CHECK_INVALID(weft_stream_create(scene.comm, NULL, NULL));
	CHECK_INVALID(weft_stream_put(scene.stream, "x", 1, 1, &scene.key, 0));
	CHECK_CONTAINS(weft_last_error(), "no rank 1");
	CHECK_INVALID(weft_stream_put(scene.stream, NULL, 1, 0, &scene.key, 0));
	CHECK_INVALID(weft_stream_get(scene.stream, scene.pool.bytes, 1, 0, NULL, 0));
	CHECK_INVALID(weft_stream_record(scene.stream, WEFT_ANY_SOURCE, READY));
	CHECK_INVALID(weft_stream_record(scene.stream, 0, WEFT_ANY_TAG));
	CHECK_INVALID(weft_stream_wait_notify(scene.stream, -2, READY));
	CHECK_INVALID(weft_notify_record(scene.comm, 1, READY));
	CHECK_INVALID(weft_notify_wait(scene.comm, 0, WEFT_ANY_TAG, 0));
	CHECK_OK(weft_stream_put(scene.stream, "x", 1, 0, &scene.key, 0));
	CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
	CHECK_EQ(scene.pool.bytes[0], 'x');
	close_scene(&scene);
}

CASE(a_dead_rank_stops_the_stream_that_waits_for_it, .ranks = 2)
{
	struct scene scene = open_scene(SHORT_TIMEOUT);
	int rc;

	CHECK_OK(weft_barrier(scene.comm));
	barrier();
	if (my_rank == 1)
		await_death();
	CHECK_OK(weft_stream_wait_notify(scene.stream, 1, READY));
	CHECK_OK(weft_stream_record(scene.stream, 0, DONE));
	kill_rank(1);
	rc = weft_stream_synchronize(scene.stream, PATIENCE_MS);
	CHECK(rc == -ECONNRESET || rc == -EHOSTDOWN);
	CHECK_CONTAINS(weft_last_error(), "rank 1");
	CHECK_EQ(weft_notify_wait(scene.comm, 0, DONE, PATIENCE_MS), -ECONNABORTED);
	close_scene(&scene);
}

CASE(destroying_a_stream_waits_for_no_peer_and_takes_no_record, .ranks = 2)
{
	struct scene scene = open_scene(NULL);
	static uint8_t fetched[LARGE];

	CHECK_OK(weft_barrier(scene.comm));
	barrier();
	if (my_rank == 0) {
		stop_rank(1);
		CHECK_OK(weft_stream_wait_notify(scene.stream, 1, READY));
		CHECK_OK(weft_stream_get(scene.stream, fetched, LARGE, 1, &scene.key, 0));
		CHECK_OK(weft_stream_destroy(scene.stream));
		seal_memory(fetched, LARGE);
		resume_rank(1);
		announce("destroyed");
		CHECK_OK(weft_notify_wait(scene.comm, 1, READY, PATIENCE_MS));
		CHECK(seal_held(fetched, LARGE));
		CHECK_OK(weft_stream_create(scene.comm, NULL, &scene.stream));
	} else {
		await_announcement("destroyed");
		CHECK_OK(weft_notify_record(scene.comm, 0, READY));
	}
	close_scene(&scene);
}

CASE(a_stream_outlives_its_communicator_and_engine, .ranks = 1)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_stream *held, *idle_one;
	struct weft_comm *comm;

	CHECK_OK(weft_comm_open(engine, NULL, &comm));
	CHECK_OK(weft_stream_create(comm, NULL, &held));
	CHECK_OK(weft_stream_create(comm, NULL, &idle_one));
	CHECK_OK(weft_stream_wait_notify(held, 0, READY));
	CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
	CHECK_EQ(weft_stream_synchronize(held, PATIENCE_MS), -ECANCELED);
	CHECK_OK(weft_stream_record(idle_one, 0, READY));
	CHECK_EQ(weft_stream_synchronize(idle_one, PATIENCE_MS), -ECANCELED);
	close_engine(engine);
	CHECK_EQ(weft_stream_record(held, 0, READY), -ECANCELED);
	CHECK_EQ(weft_stream_synchronize(held, PATIENCE_MS), -ECANCELED);
	CHECK_OK(weft_stream_destroy(held));
	CHECK_OK(weft_stream_destroy(idle_one));
}

static struct scene shared;

enum {
	THREADS = 4,
	THREAD_ROUNDS = 200,
};

static void queue_and_check(int index)
{
	size_t offset = (size_t)index * sizeof(uint64_t);

	for (uint64_t round = 0; round < workload(THREAD_ROUNDS, 10); round++) {
		uint64_t back = BLANK_WORD;

		CHECK_OK(weft_stream_put(shared.stream, &round, sizeof(round), shared.next,
					 &shared.key, offset));
		CHECK_OK(weft_stream_get(shared.stream, &back, sizeof(back), shared.next,
					 &shared.key, offset));
		CHECK_OK(weft_stream_synchronize(shared.stream, PATIENCE_MS));
		CHECK_EQ(back, round);
	}
}

CASE(threads_share_a_stream_each_in_its_own_order, .ranks = 2, .threaded = true)
{
	shared = open_scene(NULL);
	run_threads(THREADS, queue_and_check);
	close_scene(&shared);
}

static void use_or_destroy(int index)
{
	int rc;

	if (index == 0) {
		idle_for(1);
		CHECK_OK(weft_stream_destroy(shared.stream));
		return;
	}
	do {
		rc = weft_stream_wait_notify(shared.stream, 0, READY);
		if (rc == 0)
			rc = weft_stream_synchronize(shared.stream, index == 1 ? PATIENCE_MS : 0);
	} while (rc == -ETIMEDOUT && index != 1);
	CHECK(rc == -ECANCELED || rc == -EBADF);
}

CASE(destroying_a_stream_releases_the_threads_that_use_it, .ranks = 1, .threaded = true)
{
	shared = open_scene(NULL);
	for (size_t round = 0; round < workload(50, 5); round++) {
		run_threads(THREADS, use_or_destroy);
		CHECK_OK(weft_stream_create(shared.comm, NULL, &shared.stream));
	}
	close_scene(&shared);
}
