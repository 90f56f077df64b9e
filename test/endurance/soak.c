/*
 * Eight threads in each of two processes, for as long as asked. Each has a partner in the other
 * process. They trade over a communicator that all share and that lasts, and over connections that
 * come and go, through an engine for each driver.
 */
#include "test/endurance/bout.h"
#include "test/endurance/campaign.h"
#include "test/endurance/footprint.h"

#include <pthread.h>

/* Pools grow to the most that was ever in flight, which a later moment may still exceed. */
#define HEAP_SLACK ((int64_t)(4 * MIB))

/* After each, the threads pause and the process must hold no more than after the first. */
#define EPOCHS (is_long_form() ? 10 : 2)

enum {
	THREADS = 8
};

struct path {
	const char *driver, *settings;
	struct weft_engine *engine;
	struct weft_comm *comm;
};

/* dpdk is left out unless it is under test, since only then has it a port. */
static struct path paths[] = {
	{ .driver = "shm", .settings = "engine.drivers=shm " TWO_LANES },
	{ .driver = "tcp", .settings = "engine.drivers=tcp tcp.links=1" },
	{ .driver = "tcp", .settings = "engine.drivers=tcp tcp.links=2 " TWO_LANES },
	{ .driver = "dpdk", .settings = "engine.drivers=dpdk" },
};
static size_t path_count;
static struct weft_comm *teams[THREADS];
static pthread_barrier_t pause_point;
static int64_t start_ms;
static size_t rounds_done[THREADS], requests_done[THREADS];

static void swap_bytes(const struct path *path, int thread, const void *own, void *other,
		       size_t size)
{
	struct weft_request *requests[2];

	CHECK_OK(weft_irecv(path->comm, other, size, !my_rank, thread, NULL, &requests[0]));
	CHECK_OK(weft_isend(path->comm, own, size, !my_rank, thread, NULL, &requests[1]));
	CHECK_OK(weft_waitall(2, requests, PATIENCE_MS, NULL));
}

static struct weft_conn *meet(const struct path *path, int thread, bool dials)
{
	char own[WEFT_ADDRESS_MAX] = "", other[WEFT_ADDRESS_MAX];
	struct weft_listener *listener = NULL;
	struct weft_conn *conn;

	if (!dials) {
		CHECK_OK(weft_listen(path->engine, NULL, NULL, &listener));
		CHECK(weft_listener_address(listener, own, sizeof(own)) > 0);
	}
	swap_bytes(path, thread, own, other, sizeof(own));
	conn = dials ? connect_to(path->engine, other, NULL) : accept_one(listener);
	if (listener)
		CHECK_OK(weft_listener_close(listener));
	CHECK_CONTAINS(conn_info(conn).driver, path->driver);
	return conn;
}

/* One in four connections is dropped with requests in flight. */
static void use_a_connection(const struct path *path, int thread, uint64_t *random)
{
	struct bout *bout = bout_new(path->engine, next_random(random));
	struct weft_key key = region_key(bout->pool.region);
	size_t steps = 1 + random_below(random, BOUT_STEPS_MAX / 2);
	bool is_dropped = random_below(random, 4) == 0;
	enum weft_close_mode mode = random_below(random, 3);

	swap_bytes(path, thread, &key, &bout->peer_key, sizeof(key));
	bout->conn = meet(path, thread, random_below(random, 2) == (size_t)my_rank);
	exchange(
		(struct traffic){ .conn = bout->conn, .seed = next_random(random), .messages = 8 });
	swap_bytes(path, thread, NULL, NULL, 0);
	for (size_t step = 0; step < steps; step++)
		bout_step(bout, random_below(random, TRAFFIC_KINDS));
	if (is_dropped) {
		bout_close(bout, mode);
	} else {
		bout_drain(bout);
		CHECK_OK(bout->error);
		CHECK_OK(bout_close(bout, WEFT_CLOSE_GRACEFUL));
	}
	requests_done[thread] += bout->posted;
	bout_free(bout);
}

static void use_the_communicators(const struct path *path, int thread, uint64_t *random)
{
	size_t length = mixed_length(next_random(random), 0);
	struct transfer receive = post_receive_from(path->comm, !my_rank, length, thread);
	enum trial_kind kind = random_below(random, TRIAL_KINDS);

	CHECK(sends_to(path->comm, !my_rank, length, thread));
	CHECK(was_received(&receive, length, thread));
	CHECK(passes_trial(teams[thread], kind, length / 4, next_random(random)));
}

/* Rank 0's clock decides. Every epoch takes every path, however slow the machine. */
static bool epoch_goes_on(int thread, int epoch, size_t round)
{
	bool own = round < path_count || now_ms() < start_ms + soak_ms() * epoch / EPOCHS, other;

	swap_bytes(&paths[0], thread, &own, &other, sizeof(own));
	return my_rank == 0 ? own : other;
}

static void check_footprint(int epoch)
{
	static struct footprint first;
	struct footprint now;

	if (epoch == 1)
		first = footprint_at_rest();
	now = await_footprint(&first, HEAP_SLACK);
	report_totals("after %" PRId64 " s: %s", (now_ms() - start_ms) / 1000,
		      describe_growth(&first, &now));
	barrier();
}

static void soak_thread(int thread)
{
	for (int epoch = 1; epoch <= EPOCHS; epoch++) {
		for (size_t round = 0; epoch_goes_on(thread, epoch, round); round++) {
			const struct path *path = &paths[(round + thread) % path_count];
			uint64_t random = seed_for(thread, rounds_done[thread]);

			note("thread %d, round %zu, %s", thread, rounds_done[thread]++,
			     path->settings);
			use_the_communicators(path, thread, &random);
			use_a_connection(path, thread, &random);
			postpone_watchdog();
		}
		pthread_barrier_wait(&pause_point);
		if (thread == 0)
			check_footprint(epoch);
		pthread_barrier_wait(&pause_point);
	}
}

static void open_paths(void)
{
	path_count = COUNT_OF(paths) - !is_testing("dpdk");
	for (size_t i = 0; i < path_count; i++) {
		const char *addresses[] = { reserved_address(2 * (int)i),
					    reserved_address(2 * (int)i + 1) };

		paths[i].engine = open_engine(paths[i].settings);
		CHECK_OK(weft_comm_open_list(paths[i].engine, my_rank, 2, addresses, NULL,
					     &paths[i].comm));
	}
	for (int thread = 0; thread < THREADS; thread++) {
		CHECK_OK(
			weft_comm_duplicate(paths[thread % path_count].comm, NULL, &teams[thread]));
		CHECK(trades_with(teams[thread], !my_rank));
	}
}

CASE(soak, .ranks = 2, .polls = ADAPTIVE, .not_over = "verbs", .threaded = true)
{
	size_t rounds = 0, requests = 0;

	leave_the_hosts_ports_alone();
	open_paths();
	CHECK_OK(pthread_barrier_init(&pause_point, NULL, THREADS));
	start_ms = now_ms();
	run_threads(THREADS, soak_thread);
	for (int thread = 0; thread < THREADS; thread++) {
		rounds += rounds_done[thread];
		requests += requests_done[thread];
	}
	report_totals("%zu connections, with %zu requests", rounds, requests);
}
