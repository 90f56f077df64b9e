/*
 * Promise 1: every request completes exactly once, with an error within peer_timeout of the peer's
 * death or silence. A peer that is only busy computing is alive.
 */
#include "test/harness/harness.h"

enum {
	UNMATCHED_TAG = 1,
	CLAIMED_TAG = 2,
	WHOLE_TAG = 3,
	VICTIM = 1,
};

/* One request in each state that depends on the peer. */
struct pending {
	struct transfer waited[6], with_callback, with_cq;
	struct weft_message *claimed;
	struct completion completion;
	struct weft_cq *cq;
};

/* Only rank 0 returns. The victim takes part until it is stopped or killed. */
static struct weft_conn *post_every_kind(struct weft_engine *engine, struct pending *pending)
{
	struct weft_conn *conn = connect_pair(engine);
	struct weft_op_options options = report_to(&pending->completion);

	if (my_rank == VICTIM) {
		CHECK(sends(conn, SMALL, WHOLE_TAG));
		pending->waited[2] = post_send(conn, LARGE, CLAIMED_TAG);
	} else {
		await_message(conn, CLAIMED_TAG, &pending->claimed);
		pending->waited[2] = post_send(conn, LARGE, UNMATCHED_TAG);
		pending->waited[3] = post_sync_send(conn, SMALL, UNMATCHED_TAG);
		pending->waited[4] = post_receive(conn, LARGE, UNMATCHED_TAG);
		pending->with_callback = post_receive_with(conn, SMALL, UNMATCHED_TAG, &options);
		options.callback = NULL;
		options.cq = pending->cq = open_cq(engine);
		pending->with_cq = post_send_with(conn, LARGE, UNMATCHED_TAG, &options);
	}
	pending->waited[0] = start_endless_transfer(conn, 0);
	pending->waited[1] = start_endless_transfer(conn, VICTIM);
	if (my_rank == VICTIM)
		await_death();
	return conn;
}

static void check_every_kind_fails(struct weft_conn *conn, struct pending *pending, int error)
{
	struct weft_event event;
	struct transfer late;

	pending->waited[5] = post_claimed_receive(&pending->claimed, LARGE);
	for (size_t i = 0; i < COUNT_OF(pending->waited); i++) {
		note("request %zu", i);
		CHECK_EQ(outcome(&pending->waited[i]), error);
	}
	AWAIT(pending->completion.calls);
	CHECK_EQ(pending->completion.status.error, error);
	CHECK_EQ(next_event(pending->cq).status.error, error);
	release(&pending->with_callback);
	release(&pending->with_cq);

	CHECK_EQ(weft_conn_wait(conn, 0), error);
	CHECK_EQ(weft_conn_iprobe(conn, UNMATCHED_TAG, NULL, NULL), error);
	late = post_send(conn, SMALL, UNMATCHED_TAG);
	CHECK_EQ(outcome(&late), error);
	CHECK(receives(conn, SMALL, WHOLE_TAG));

	/* Closing must report nothing a second time. */
	weft_conn_close(conn, WEFT_CLOSE_GRACEFUL);
	CHECK_EQ(weft_cq_read(pending->cq, &event, 1, QUIET_MS), 0);
	CHECK_OK(weft_cq_destroy(pending->cq));
}

static void check_short_timeout_since(int64_t start)
{
	CHECK_RANGE(now_ms() - start, SHORT_TIMEOUT_MS / 4, SHORT_TIMEOUT_MS + SLACK_MS);
}

CASE(promise_1_a_killed_peer_fails_every_request, .ranks = 2)
{
	static struct pending pending;
	struct weft_conn *conn = post_every_kind(open_engine(NULL), &pending);
	int64_t start = now_ms();

	kill_rank(VICTIM);
	check_every_kind_fails(conn, &pending, -ECONNRESET);
	CHECK_RANGE(now_ms() - start, 0, SLACK_MS);
}

CASE(promise_1_a_stopped_peer_fails_every_request, .ranks = 2)
{
	static struct pending pending;
	struct weft_conn *conn = post_every_kind(open_engine(SHORT_TIMEOUT), &pending);
	int64_t start = now_ms();

	stop_rank(VICTIM);
	check_every_kind_fails(conn, &pending, -EHOSTDOWN);
	check_short_timeout_since(start);
	kill_rank(VICTIM);
}

CASE(promise_1_sends_queued_toward_a_stopped_peer_fail, .ranks = 2, .polls = ADAPTIVE)
{
	static struct transfer outgoing[3000];
	struct weft_conn *conn =
		open_pair(my_rank == 0 ? SHORT_TIMEOUT : "engine.receive_credit=64M");
	int64_t start = now_ms();
	int error = 0;

	if (my_rank == VICTIM)
		await_death();
	stop_rank(VICTIM);
	/* The credit covers them all, so they back up in the link. */
	for (size_t i = 0; i < COUNT_OF(outgoing); i++)
		outgoing[i] = post_send(conn, 7 * KIB, i);
	for (size_t i = 0; i < COUNT_OF(outgoing); i++) {
		error = outcome(&outgoing[i]);
		CHECK(error == 0 || error == -EHOSTDOWN);
	}
	CHECK_EQ(error, -EHOSTDOWN);
	check_short_timeout_since(start);
	kill_rank(VICTIM);
}

CASE(promise_1_a_dead_rank_fails_only_what_depends_on_it, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct transfer from_victim, from_any, from_survivor;
	struct weft_message *message;

	for (int rank = 0; rank < rank_count; rank++)
		CHECK(trades_with(comm, rank));
	barrier();
	if (my_rank == VICTIM)
		await_death();
	if (my_rank == 2) {
		await_announcement("failures seen");
		CHECK(sends_to(comm, 0, LARGE, WHOLE_TAG));
		CHECK(sends_to(comm, 0, SMALL, WHOLE_TAG));
		return;
	}
	from_victim = post_receive_from(comm, VICTIM, SMALL, UNMATCHED_TAG);
	from_any = post_receive_from(comm, WEFT_ANY_SOURCE, SMALL, UNMATCHED_TAG);
	from_survivor = post_receive_from(comm, 2, LARGE, WHOLE_TAG);
	CHECK(is_pending(&from_any));
	kill_rank(VICTIM);
	CHECK_EQ(weft_mprobe(comm, VICTIM, UNMATCHED_TAG, &message, NULL), -ECONNRESET);
	CHECK_EQ(outcome(&from_victim), -ECONNRESET);
	CHECK_EQ(outcome(&from_any), -ECONNRESET);
	CHECK_EQ(from_any.status.peer, VICTIM);
	CHECK_EQ(weft_ssend(comm, NULL, 0, VICTIM, UNMATCHED_TAG), -ECONNRESET);

	from_any = post_receive_from(comm, WEFT_ANY_SOURCE, SMALL, WHOLE_TAG);
	announce("failures seen");
	CHECK(was_received(&from_survivor, LARGE, WHOLE_TAG));
	CHECK(was_received(&from_any, SMALL, WHOLE_TAG));
}

CASE(promise_1_a_rank_that_died_before_first_contact_fails_requests, .ranks = 2, .polls = ADAPTIVE)
{
	struct weft_comm *comm;
	int64_t start;
	int error;

	describe_job(my_rank, rank_count);
	CHECK_OK(weft_comm_open(open_engine(SHORT_TIMEOUT), NULL, &comm));
	barrier();
	if (my_rank == VICTIM)
		await_death();
	kill_rank(VICTIM);
	start = now_ms();
	error = weft_recv(comm, NULL, 0, VICTIM, UNMATCHED_TAG, NULL);
	CHECK(error == -ECONNREFUSED || error == -ECONNRESET);
	CHECK_RANGE(now_ms() - start, 0, SHORT_TIMEOUT_MS + SLACK_MS);
}

static void compute_for(int ms)
{
	for (int64_t end = now_ms() + ms; now_ms() < end;)
		continue;
}

/* Rank 1 leaves the library alone for well over rank 0's timeout. */
static void outlast_timeout(const char *settings_of_rank_1)
{
	struct weft_conn *conn = open_pair(my_rank == 0 ? SHORT_TIMEOUT : settings_of_rank_1);

	CHECK(still_works(conn));
	if (my_rank == 1)
		compute_for(SHORT_TIMEOUT_MS * 8 / 5);
	CHECK(still_works(conn));
}

CASE(promise_1_a_peer_that_only_computes_is_alive, .ranks = 2, .polls = ADAPTIVE | BUSY)
{
	outlast_timeout(SHORT_TIMEOUT);
}

CASE(promise_1_a_patient_peer_still_shows_life_often_enough, .ranks = 2, .polls = ADAPTIVE)
{
	outlast_timeout("engine.peer_timeout=600s");
}

CASE(promise_1_each_side_applies_its_own_timeout, .ranks = 2, .polls = ADAPTIVE)
{
	struct weft_conn *conn =
		open_pair(my_rank == 0 ? "engine.peer_timeout=600s" : SHORT_TIMEOUT);

	if (my_rank == VICTIM)
		await_death();
	stop_rank(VICTIM);
	idle_for(SHORT_TIMEOUT_MS * 3 / 2);
	CHECK_OK(weft_conn_wait(conn, 0));
	kill_rank(VICTIM);
}

CASE(promise_1_a_manual_peer_is_alive_only_while_it_steps, .ranks = 2, .polls = MANUAL)
{
	struct weft_conn *conn = open_pair(SHORT_TIMEOUT);
	int64_t start;

	idle_for(SHORT_TIMEOUT_MS * 3 / 2);
	CHECK(still_works(conn));
	barrier();
	start = now_ms();
	if (my_rank == 0) {
		CHECK_EQ(weft_conn_recv(conn, NULL, 0, UNMATCHED_TAG, NULL), -EHOSTDOWN);
		check_short_timeout_since(start);
		announce("given up");
		return;
	}
	while (!is_announced("given up"))
		stay_away(1);
	AWAIT(weft_conn_wait(conn, 0) < 0);
}

CASE(promise_1_a_graceful_close_gives_up_on_a_send_that_nobody_receives, .ranks = 2,
     .polls = ADAPTIVE)
{
	struct weft_conn *conn = open_pair(SHORT_TIMEOUT);
	int64_t start = now_ms();
	struct transfer send;

	if (my_rank == 1)
		return;
	send = post_send(conn, LARGE, UNMATCHED_TAG);
	weft_conn_close(conn, WEFT_CLOSE_GRACEFUL);
	check_short_timeout_since(start);
	CHECK(!is_pending(&send));
	CHECK(outcome(&send) < 0);
}

CASE(promise_1_a_peer_that_steps_seldom_is_alive, .ranks = 2, .polls = MANUAL, .driver = "shm")
{
	/* Rank 1's ticks are far shorter than the gaps between its steps. */
	struct weft_conn *conn =
		open_pair(my_rank ? "engine.peer_timeout=200ms" : "engine.peer_timeout=2s");

	for (int step = 0; my_rank == 1 && step < 8; step++) {
		stay_away(400);
		step_manual_engines();
	}
	barrier();
	CHECK(still_works(conn));
}
