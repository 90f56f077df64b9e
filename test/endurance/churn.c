/* Thousands of short connections, and of short-lived senders. */
#include "test/endurance/campaign.h"
#include "test/endurance/footprint.h"

/* For three threads, and the allocator's own caches. */
#define HEAP_SLACK (4 * REQUEST_CACHE_BYTES)

enum {
	WARM_UP_SENDERS = 1,
	MOST_MESSAGES = 100,
	CHATTER_TAG = 1000,
};

static struct weft_engine *engine;
static struct weft_listener *listener;

/* A lane frees its spare blocks only while it has a connection. */
static void keep_lane_ticking(void)
{
	const char *name = text("rank %d itself", my_rank);

	listen_as(name, engine, NULL, NULL);
	connect_to(engine, look_up(name), NULL);
}

static void check_flat(const struct footprint *before, int64_t slack, size_t count,
		       const char *what)
{
	struct footprint after = await_footprint(before, slack);

	report_totals("%zu %s; %s", count, what, describe_growth(before, &after));
}

/* Whoever receives the last message may close in any way, and the other then sees which. */
static void connect_and_close(size_t cycle)
{
	uint64_t random = seed_for(0, cycle);
	bool dials = random_below(&random, 2) == (size_t)my_rank;
	bool leads = random_below(&random, 2) == (size_t)my_rank;
	enum weft_close_mode mode = random_below(&random, 3);
	size_t length = mixed_length(random, 0);
	struct weft_conn *conn;

	note("cycle %zu", cycle);
	conn = dials ? connect_to(engine, look_up(text("rank %d", !my_rank)), NULL)
		     : accept_one(listener);
	CHECK(uses_expected_driver(conn_info(conn)));
	CHECK(leads ? sends(conn, length, cycle) : receives(conn, length, cycle));
	CHECK(leads ? receives(conn, SMALL, cycle) : sends(conn, SMALL, cycle));
	if (leads) {
		CHECK_OK(weft_conn_close(conn, mode));
	} else {
		CHECK_EQ(weft_conn_recv(conn, NULL, 0, 0, NULL),
			 mode == WEFT_CLOSE_FORCE ? -ECONNRESET : -EPIPE);
		weft_conn_close(conn, mode);
	}
	postpone_watchdog();
}

CASE(connecting_and_closing_leaves_nothing_behind, .ranks = 2, .polls = ADAPTIVE)
{
	size_t warm_up = repeats(30, 1000), cycles = repeats(150, 10000);
	struct footprint before;

	leave_the_hosts_ports_alone();
	/* With several links, each forced close shows only after that time. */
	engine = open_engine(cycles > 1000 ? "engine.failover_time=60ms" : NULL);
	keep_lane_ticking();
	listener = listen_as(text("rank %d", my_rank), engine, NULL, NULL);
	for (size_t cycle = 0; cycle < warm_up; cycle++)
		connect_and_close(cycle);
	before = footprint_at_rest();
	barrier();
	for (size_t cycle = 0; cycle < cycles; cycle++)
		connect_and_close(warm_up + cycle);
	/* Over that many, half is less than the smallest block for each cycle. */
	check_flat(&before, cycles >= 10000 ? HEAP_SLACK / 2 : HEAP_SLACK, cycles, "cycles");
}

/* What one sender sends. Eager sends complete unreceived, so they can outlive it. */
struct errand {
	uint64_t seed;
	size_t messages;
	bool is_eager;
};

static struct errand plan_errand(size_t sender)
{
	uint64_t random = seed_for(1, sender);
	struct errand errand = { .seed = next_random(&random) };

	note("sender %zu", sender);
	errand.messages = 1 + random_below(&random, MOST_MESSAGES);
	errand.is_eager = random_below(&random, 2);
	return errand;
}

static size_t length_in(const struct errand *errand, size_t index)
{
	return mixed_length(errand->seed, index) % (errand->is_eager ? eager_limit() : SIZE_MAX);
}

/* It returns into exit() with everything open. */
static void send_and_exit(void *arg)
{
	const struct errand *errand = arg;
	struct weft_conn *conn;

	CHECK_OK(weft_connect(open_engine(NULL), look_up("receiver"), NULL, &conn));
	for (size_t i = 0; i < errand->messages; i++)
		CHECK(sends(conn, length_in(errand, i), i));
}

/* A byte that reaches a closed socket makes the kernel discard what that socket had yet to send. */
static void chatter(struct weft_conn *conn)
{
	struct transfer send = post_send(conn, 8, CHATTER_TAG);

	CHECK_OK(weft_cancel(send.request));
	CHECK(outcome(&send) != -ETIMEDOUT);
}

static size_t receive_from_sender(size_t sender)
{
	struct errand errand = plan_errand(sender);
	struct weft_conn *conn = accept_one(listener);

	CHECK(uses_expected_driver(conn_info(conn)));
	while (errand.is_eager && weft_conn_wait(conn, 0) == 0) {
		chatter(conn);
		idle();
	}
	for (size_t i = 0; i < errand.messages; i++) {
		struct transfer receive = post_receive(conn, length_in(&errand, i), WEFT_ANY_TAG);

		chatter(conn);
		CHECK(was_received(&receive, receive.size, i));
	}
	CHECK_EQ(weft_conn_recv(conn, NULL, 0, WEFT_ANY_TAG, NULL), -EPIPE);
	weft_conn_close(conn, WEFT_CLOSE_NOWAIT);
	postpone_watchdog();
	return errand.messages;
}

CASE(senders_that_exit_at_once_lose_nothing, .ranks = 2, .polls = ADAPTIVE)
{
	size_t senders = repeats(is_testing("dpdk") ? 4 : 20, 1000), messages = 0;
	struct footprint before;

	leave_the_hosts_ports_alone();
	if (my_rank == 1) {
		for (size_t sender = 0; sender < WARM_UP_SENDERS + senders; sender++) {
			struct errand errand = plan_errand(sender);

			barrier();
			CHECK(ends_well(spawn(send_and_exit, &errand)));
		}
		return;
	}
	engine = open_engine(NULL);
	keep_lane_ticking();
	listener = listen_as("receiver", engine, NULL, NULL);
	for (size_t sender = 0; sender < WARM_UP_SENDERS + senders; sender++) {
		if (sender == WARM_UP_SENDERS)
			before = footprint_at_rest();
		barrier();
		messages += receive_from_sender(sender);
	}
	check_flat(&before, HEAP_SLACK, senders, text("senders, %zu messages", messages));
}
