/* The three close modes, as both ends see them. */
#include "test/harness/harness.h"

enum {
	TAG = 1,
	UNSENT_TAG = 2,
};

/* Also checks that the request was complete before this was called. */
static int immediate_outcome(struct transfer *transfer)
{
	CHECK(!is_pending(transfer));
	return outcome(transfer);
}

static void check_ended(struct weft_conn *conn, int error)
{
	struct transfer send;

	AWAIT(weft_conn_wait(conn, 0) != 0);
	CHECK_EQ(weft_conn_wait(conn, 0), error);
	CHECK_EQ(conn_info(conn).error, error);
	CHECK_EQ(weft_conn_iprobe(conn, UNSENT_TAG, NULL, NULL), error);
	CHECK_EQ(weft_conn_recv(conn, NULL, 0, UNSENT_TAG, NULL), error);
	send = post_send(conn, SMALL, TAG);
	CHECK_EQ(outcome(&send), error);
}

CASE(a_graceful_close_lets_posted_sends_finish, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct transfer receive = post_receive(conn, SMALL, UNSENT_TAG), large, small;

	if (my_rank == 0) {
		large = post_send(conn, 3 * MIB, TAG);
		small = post_send(conn, SMALL, TAG);
		announce("closing");
		CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
		CHECK_OK(immediate_outcome(&large));
		CHECK_OK(immediate_outcome(&small));
		CHECK_EQ(immediate_outcome(&receive), -ECANCELED);
		return;
	}
	await_announcement("closing");
	idle_for(QUIET_MS);
	CHECK(receives(conn, 3 * MIB, TAG));
	CHECK_EQ(outcome(&receive), -EPIPE);
	check_ended(conn, -EPIPE);
	CHECK_EQ(weft_conn_iprobe(conn, TAG, NULL, NULL), 1);
	CHECK(receives(conn, SMALL, TAG));
	CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
}

CASE(a_nowait_close_cancels_only_unfinished_sends, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct transfer receive = post_receive(conn, SMALL, UNSENT_TAG), large;

	if (my_rank == 0) {
		CHECK(sends(conn, SMALL, TAG));
		large = post_send(conn, LARGE, TAG);
		CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_NOWAIT));
		CHECK_EQ(immediate_outcome(&large), -ECANCELED);
		CHECK_EQ(immediate_outcome(&receive), -ECANCELED);
		return;
	}
	CHECK_EQ(outcome(&receive), -EPIPE);
	CHECK(receives(conn, SMALL, TAG));
	large = post_receive(conn, LARGE, TAG);
	CHECK_EQ(outcome(&large), -EPIPE);
	check_ended(conn, -EPIPE);
}

CASE(a_forced_close_is_a_failure_to_the_peer, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct transfer receive = post_receive(conn, SMALL, UNSENT_TAG);
	struct transfer send = post_send(conn, LARGE, TAG);

	await_message(conn, TAG, NULL);
	barrier();
	if (my_rank == 0) {
		CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_FORCE));
		CHECK_EQ(immediate_outcome(&send), -ECANCELED);
		CHECK_EQ(immediate_outcome(&receive), -ECANCELED);
		return;
	}
	CHECK_EQ(outcome(&send), -ECONNRESET);
	CHECK_EQ(outcome(&receive), -ECONNRESET);
	check_ended(conn, -ECONNRESET);
}

CASE(both_ends_close_with_sends_that_nobody_receives, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct transfer send = post_send(conn, LARGE, TAG);
	int64_t start;
	int error;

	await_message(conn, TAG, NULL);
	barrier();
	start = now_ms();
	weft_conn_close(conn, WEFT_CLOSE_GRACEFUL);
	CHECK_RANGE(now_ms() - start, 0, SLACK_MS);
	error = immediate_outcome(&send);
	CHECK(error == -EPIPE || error == -ECANCELED);
}

CASE(closing_ends_a_transfer_in_either_direction, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);

	for (int round = 0; round < 4; round++) {
		bool forced = round / 2;
		struct weft_conn *conn = connect_pair(engine);
		struct transfer transfer = start_endless_transfer(conn, round % 2);
		int error;

		note("round %d", round);
		if (my_rank == 0) {
			CHECK_OK(weft_conn_close(conn,
						 forced ? WEFT_CLOSE_FORCE : WEFT_CLOSE_NOWAIT));
			CHECK(!is_pending(&transfer));
		}
		error = settle(&transfer);
		revoke_buffer(&transfer);
		if (my_rank == 0)
			CHECK_EQ(error, -ECANCELED);
		else if (forced)
			CHECK_EQ(error, -ECONNRESET);
		else
			CHECK(error == -EPIPE || error == -ECONNABORTED);
		barrier();
		CHECK(was_left_alone(&transfer));
	}
}

CASE(closing_discards_claimed_messages, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct weft_message *small, *large;

	if (my_rank == 1) {
		struct transfer send;

		CHECK(sends(conn, SMALL, TAG));
		send = post_send(conn, LARGE, TAG);
		CHECK_EQ(outcome(&send), -EPIPE);
		return;
	}
	await_message(conn, TAG, &small);
	await_message(conn, TAG, &large);
	CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
	check_refused(HANDLE_MESSAGE, small);
	check_refused(HANDLE_MESSAGE, large);
}

CASE(a_graceful_close_finishes_the_handshake_first, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn;
	struct transfer send;

	if (my_rank == 0) {
		conn = accept_one(listen_as("server", engine, NULL, NULL));
		CHECK(receives(conn, LARGE, TAG));
		check_ended(conn, -EPIPE);
		return;
	}
	CHECK_OK(weft_connect(engine, look_up("server"), NULL, &conn));
	send = post_send(conn, LARGE, TAG);
	CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
	CHECK_OK(immediate_outcome(&send));
}

CASE(closing_abandons_a_connect, .ranks = 1)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);

	options.retry_ms = PATIENCE_MS;
	for (int mode = WEFT_CLOSE_NOWAIT; mode <= WEFT_CLOSE_FORCE; mode++) {
		struct weft_conn *conn;
		struct transfer send;

		CHECK_OK(weft_connect(engine, reserved_address(0), &options, &conn));
		send = post_send(conn, SMALL, TAG);
		CHECK_OK(weft_conn_close(conn, mode));
		CHECK_EQ(immediate_outcome(&send), -ECANCELED);
	}
}

CASE(a_communicator_closes_in_each_mode, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);

	for (int mode = WEFT_CLOSE_GRACEFUL; mode <= WEFT_CLOSE_FORCE; mode++) {
		struct weft_comm *comm = open_comm(engine, NULL);
		struct transfer receive = post_receive_from(comm, !my_rank, SMALL, UNSENT_TAG),
				send;

		note("close mode %d", mode);
		CHECK(trades_with(comm, !my_rank));
		barrier();
		if (my_rank == 0) {
			send = post_send_to(comm, 1, LARGE, TAG);
			CHECK_OK(weft_comm_close(comm, mode));
			CHECK_EQ(immediate_outcome(&send),
				 mode == WEFT_CLOSE_GRACEFUL ? 0 : -ECANCELED);
			CHECK_EQ(immediate_outcome(&receive), -ECANCELED);
			continue;
		}
		if (mode == WEFT_CLOSE_GRACEFUL)
			CHECK(receives_from(comm, 0, LARGE, TAG));
		CHECK_EQ(outcome(&receive), mode == WEFT_CLOSE_FORCE ? -ECONNRESET : -EPIPE);
		weft_comm_close(comm, WEFT_CLOSE_NOWAIT);
	}
}

CASE(closing_an_engine_closes_what_is_open_on_it, .ranks = 2)
{
	static struct completion completion;
	struct weft_op_options options = report_to(&completion);
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn = connect_pair(engine);
	struct transfer receive = post_receive(conn, SMALL, UNSENT_TAG);

	if (my_rank == 1) {
		CHECK_EQ(outcome(&receive), -EPIPE);
		return;
	}
	CHECK_OK(weft_conn_irecv(conn, NULL, 0, UNSENT_TAG, &options, NULL));
	close_engine(engine);
	CHECK_EQ(immediate_outcome(&receive), -ECANCELED);
	CHECK_EQ(completion.calls, 1);
	CHECK_EQ(completion.status.error, -ECANCELED);
	check_refused(HANDLE_CONN, conn);
}
