/* Promise 7: a failure says what failed, with which peer, and what to change. */
#include "test/harness/harness.h"

enum {
	TAG = 1
};

/* Leaves the failure's text in weft_last_error(). */
static int failed_connect(struct weft_engine *engine, const char *address,
			  const struct weft_connect_options *options)
{
	struct weft_conn *conn;

	CHECK_OK(weft_connect(engine, address, options, &conn));
	return weft_conn_wait(conn, PATIENCE_MS);
}

CASE(promise_7_a_dead_peer_is_named, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn = connect_pair(engine);
	struct weft_peer_info info = conn_info(conn);
	struct weft_comm *comm = open_comm(engine, NULL);

	CHECK(trades_with(comm, !my_rank));
	barrier();
	if (my_rank == 1)
		await_death();
	kill_rank(1);
	CHECK_EQ(weft_conn_recv(conn, NULL, 0, TAG, NULL), -ECONNRESET);
	CHECK_CONTAINS(weft_last_error(), info.address);
	CHECK_EQ(weft_recv(comm, NULL, 0, 1, TAG, NULL), -ECONNRESET);
	CHECK_CONTAINS(weft_last_error(), "rank 1");
}

static atomic_bool explained;

static void check_text_in_callback(const struct weft_status *status)
{
	CHECK_EQ(status->error, -EHOSTDOWN);
	CHECK_CONTAINS(weft_last_error(), "rank 1");
	explained = true;
}

CASE(promise_7_a_silent_peer_is_named_with_the_timeout, .ranks = 2, .polls = ADAPTIVE)
{
	struct weft_op_options calling = WEFT_OP_OPTIONS_INIT, queueing = WEFT_OP_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(SHORT_TIMEOUT);
	struct weft_comm *comm = open_comm(engine, NULL);

	CHECK(trades_with(comm, !my_rank));
	barrier();
	if (my_rank == 1)
		await_death();
	calling.callback = check_text_in_callback;
	queueing.cq = open_cq(engine);
	CHECK_OK(weft_irecv(comm, NULL, 0, 1, TAG, &calling, NULL));
	CHECK_OK(weft_irecv(comm, NULL, 0, 1, TAG, &queueing, NULL));
	stop_rank(1);

	CHECK_EQ(next_event(queueing.cq).status.error, -EHOSTDOWN);
	CHECK_CONTAINS(weft_last_error(), "rank 1");
	CHECK_CONTAINS(weft_last_error(), "127.0.0.1:");
	CHECK_CONTAINS(weft_last_error(), "peer_timeout");
	AWAIT(explained);
	CHECK_OK(weft_cq_destroy(queueing.cq));
	kill_rank(1);
}

CASE(promise_7_a_refused_connect_names_the_address_and_the_cause, .ranks = 1)
{
	struct weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_connect_options wrong = WEFT_CONNECT_OPTIONS_INIT;

	CHECK_EQ(failed_connect(engine, reserved_address(0), NULL), -ECONNREFUSED);
	CHECK_CONTAINS(weft_last_error(), reserved_address(0));

	options.token = "hush-right";
	options.backlog = 1;
	wrong.token = "hush-wrong";
	listen_as("server", engine, reserved_address(0), &options);
	CHECK_EQ(failed_connect(engine, reserved_address(0), &wrong), -EACCES);
	CHECK_CONTAINS(weft_last_error(), reserved_address(0));
	CHECK_CONTAINS(weft_last_error(), "token");
	CHECK(!strstr(weft_last_error(), "hush"));

	connect_to(engine, look_up("server"), NULL);
	CHECK_EQ(failed_connect(engine, look_up("server"), NULL), -ECONNREFUSED);
	CHECK_CONTAINS(weft_last_error(), "backlog");
	/* That address holds the token. */
	CHECK(!strstr(weft_last_error(), look_up("server")));
}

CASE(promise_7_a_driver_mismatch_names_the_setting, .ranks = 2, .driver = "shm")
{
	if (my_rank == 0) {
		listen_as("server", open_engine("engine.drivers=tcp"), reserved_address(0), NULL);
		return;
	}
	await_announcement("server");
	CHECK_EQ(failed_connect(open_engine(NULL), reserved_address(0), NULL), -EPROTONOSUPPORT);
	CHECK_CONTAINS(weft_last_error(), reserved_address(0));
	CHECK_CONTAINS(weft_last_error(), "engine.drivers");
}

CASE(promise_7_an_engine_without_a_usable_driver_names_the_setting, .ranks = 1, .driver = "shm")
{
	struct weft_engine *engine;

	/* It has no device and no address here. */
	CHECK_EQ(try_open_engine("engine.drivers=dpdk", &engine), -ENODEV);
	CHECK_CONTAINS(weft_last_error(), "engine.drivers");
}

CASE(promise_7_a_missing_interface_names_the_setting, .ranks = 1)
{
	struct weft_listener *listener;

	CHECK_EQ(weft_listen(open_engine("tcp.interfaces=absent0"), NULL, NULL, &listener),
		 -EADDRNOTAVAIL);
	CHECK_CONTAINS(weft_last_error(), "tcp.interfaces");
	CHECK_CONTAINS(weft_last_error(), "absent0");
}

CASE(promise_7_an_aborted_transfer_names_the_peer, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct weft_peer_info info = conn_info(conn);
	struct transfer transfer = start_endless_transfer(conn, 0);

	if (my_rank == 0) {
		CHECK_OK(weft_cancel(transfer.request));
		CHECK_EQ(outcome(&transfer), -ECANCELED);
	} else {
		CHECK_EQ(outcome(&transfer), -ECONNABORTED);
		CHECK_CONTAINS(weft_last_error(), info.address);
	}
}

CASE(promise_7_a_truncation_gives_both_lengths, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct transfer receive = post_receive(conn, 123, TAG);

	CHECK(sends(conn, 456, TAG));
	CHECK_EQ(outcome(&receive), -EMSGSIZE);
	CHECK_CONTAINS(weft_last_error(), "123");
	CHECK_CONTAINS(weft_last_error(), "456");
}
