/* Promise 2: a completed send needs no further call, and survives close and a normal exit. */
#include "test/harness/harness.h"

#include <pthread.h>

enum {
	SENDER = 1,
	MESSAGES = 400,
	CHATTER_TAG = 1000000,
};

#define LENGTH (7 * KIB)

enum departure {
	CLOSE_GRACEFULLY,
	CLOSE_NOWAIT_THEN_EXIT,
	CLOSE_ENGINE,
	PLAIN_EXIT,
	EXIT_WHILE_CLOSING,
	EXIT_IN_CALLBACK,
};

static void *close_in_background(void *engine)
{
	weft_engine_close(engine);
	return NULL;
}

static void exit_from_lane(void *unused)
{
	exit(EXIT_SUCCESS);
}

/* _exit() after the calls that promise to linger shows that they, and not exit(), did it. */
static _Noreturn void depart(struct weft_engine *engine, struct weft_conn *conn,
			     enum departure departure)
{
	if (departure == CLOSE_GRACEFULLY) {
		CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
		_exit(EXIT_SUCCESS);
	}
	if (departure == CLOSE_ENGINE) {
		close_engine(engine);
		_exit(EXIT_SUCCESS);
	}
	if (departure == CLOSE_NOWAIT_THEN_EXIT)
		CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_NOWAIT));
	if (departure == EXIT_WHILE_CLOSING) {
		pthread_t closer;

		forget_engines();
		CHECK_OK(pthread_create(&closer, NULL, close_in_background, engine));
		CHECK_OK(pthread_detach(closer));
		AWAIT(weft_engine_lanes(engine) == -EBADF);
	}
	if (departure == EXIT_IN_CALLBACK) {
		CHECK_OK(weft_lane_call(engine, weft_engine_lanes(engine) - 1, exit_from_lane,
					NULL));
		for (;;)
			idle();
	}
	exit(EXIT_SUCCESS);
}

/* A byte that reaches a closed socket makes the kernel discard what that socket had yet to send. */
static void chatter_until_gone(struct weft_conn *conn)
{
	while (weft_conn_wait(conn, 0) == 0) {
		struct transfer chatter = post_send(conn, 8, CHATTER_TAG);

		idle();
		CHECK_OK(weft_cancel(chatter.request));
		CHECK(outcome(&chatter) != -ETIMEDOUT);
	}
}

/* Returns how many sends completed while the receiver was stopped. */
static int64_t send_to_stopped_receiver(struct weft_conn *conn)
{
	static struct transfer outgoing[MESSAGES];
	int64_t completed = 0;

	stop_rank(!SENDER);
	for (int i = 0; i < MESSAGES; i++)
		outgoing[i] = post_send(conn, LENGTH, i);
	CHECK_OK(settle(&outgoing[0]));
	for (; completed < MESSAGES; completed++) {
		struct transfer *send = &outgoing[completed];

		if (weft_wait(&send->request, QUIET_MS, NULL) != 0)
			break;
		poison(send);
		release(send);
	}
	return completed;
}

/* Rank 2 lets the receiver go on only once the sender is on its way out, with data undelivered. */
static void survive(enum departure departure, const char *settings)
{
	struct weft_engine *engine;
	struct weft_conn *conn;

	if (my_rank == 2) {
		await_announcement("completed");
		stay_away(QUIET_MS);
		resume_rank(!SENDER);
		return;
	}
	engine = open_engine(settings);
	conn = connect_pair(engine);
	if (my_rank == SENDER) {
		publish_number("completed", send_to_stopped_receiver(conn));
		depart(engine, conn, departure);
	}
	/* A graceful close waits for these messages to be taken in, never for their receives. */
	chatter_until_gone(conn);
	AWAIT(has_ended(SENDER));
	CHECK_EQ(weft_conn_wait(conn, 0), -EPIPE);
	for (int64_t i = 0; i < look_up_number("completed"); i++) {
		note("message %" PRId64, i);
		CHECK(receives(conn, LENGTH, i));
	}
}

CASE(promise_2_completed_sends_survive_a_graceful_close, .ranks = 3)
{
	survive(CLOSE_GRACEFULLY, NULL);
}

CASE(promise_2_completed_sends_survive_a_nowait_close, .ranks = 3)
{
	survive(CLOSE_NOWAIT_THEN_EXIT, NULL);
}

CASE(promise_2_completed_sends_survive_closing_the_engine, .ranks = 3)
{
	survive(CLOSE_ENGINE, NULL);
}

CASE(promise_2_completed_sends_survive_a_plain_exit, .ranks = 3)
{
	survive(PLAIN_EXIT, NULL);
}

CASE(promise_2_completed_sends_survive_an_exit_during_close, .ranks = 3)
{
	survive(EXIT_WHILE_CLOSING, NULL);
}

CASE(promise_2_completed_sends_survive_an_exit_on_their_lane, .ranks = 3)
{
	survive(EXIT_IN_CALLBACK, NULL);
}

CASE(promise_2_completed_sends_survive_an_exit_on_another_lane, .ranks = 3)
{
	survive(EXIT_IN_CALLBACK, "engine.threads=2");
}

CASE(promise_2_a_large_send_survives_an_immediate_exit, .ranks = 2)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct transfer receive;

	if (my_rank == SENDER) {
		CHECK(sends_to(comm, 0, 8 * MIB, 0));
		exit(EXIT_SUCCESS);
	}
	receive = post_receive_from(comm, SENDER, 8 * MIB, 0);
	while (is_pending(&receive))
		weft_send(comm, NULL, 0, SENDER, CHATTER_TAG);
	CHECK(was_received(&receive, 8 * MIB, 0));
}

CASE(promise_2_the_end_of_a_burst_needs_no_further_call, .ranks = 2, .polls = ADAPTIVE | BUSY)
{
	struct weft_conn *conn = open_pair(NULL);

	for (int round = 0; round < 3; round++) {
		int64_t start = now_ms();

		for (int i = 0; i < 10; i++)
			CHECK(my_rank == SENDER ? sends(conn, SMALL, i) : receives(conn, SMALL, i));
		barrier();
		CHECK_RANGE(now_ms() - start, 0, SLACK_MS);
	}
}

static void give_up_on_stopped_receiver(enum departure departure)
{
	struct weft_engine *engine = open_engine(SHORT_TIMEOUT);
	struct weft_conn *conn = connect_pair(engine);
	int64_t start = now_ms();

	if (my_rank != SENDER)
		await_death();
	stop_rank(!SENDER);
	CHECK(sends(conn, SMALL, 0));
	if (departure == CLOSE_GRACEFULLY)
		CHECK_EQ(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL), -EHOSTDOWN);
	else
		close_engine(engine);
	CHECK_RANGE(now_ms() - start, 0, SHORT_TIMEOUT_MS + SLACK_MS);
	kill_rank(!SENDER);
}

CASE(promise_2_a_close_reports_sends_that_were_never_acknowledged, .ranks = 2, .polls = ADAPTIVE)
{
	give_up_on_stopped_receiver(CLOSE_GRACEFULLY);
}

CASE(promise_2_an_engine_lingers_no_longer_than_the_timeout, .ranks = 2, .polls = MANUAL)
{
	give_up_on_stopped_receiver(CLOSE_ENGINE);
}

CASE(promise_2_an_exit_lingers_no_longer_than_the_timeout, .ranks = 3, .polls = ADAPTIVE)
{
	struct weft_conn *conn;
	int64_t start;

	if (my_rank == 2) {
		start = look_up_number("exiting at");
		AWAIT(has_ended(SENDER));
		CHECK_RANGE(now_ms() - start, 0, SHORT_TIMEOUT_MS + SLACK_MS);
		kill_rank(!SENDER);
		return;
	}
	conn = open_pair(SHORT_TIMEOUT);
	if (my_rank != SENDER)
		await_death();
	stop_rank(!SENDER);
	CHECK(sends(conn, SMALL, 0));
	publish_number("exiting at", now_ms());
	exit(EXIT_SUCCESS);
}
