/* Listening, connecting, and the forms that an address may take. */
#include "test/harness/harness.h"

enum {
	TAG = 1
};

/* Rank 0 listens at `host`, on any port, and rank 1 reaches it both ways. */
static void meet_at(const char *host, const char *dialled_host, const char *numeric_host)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_listener *listener = NULL;

	if (my_rank == 0) {
		listener = listen_as("server", engine, text("%s:0", host), NULL);
		publish("plain", text("%s:%d", dialled_host, weft_listener_port(listener)));
	}
	for (int opaque = 0; opaque < 2; opaque++) {
		struct weft_conn *conn =
			my_rank == 0
				? accept_one(listener)
				: connect_to(engine, look_up(opaque ? "server" : "plain"), NULL);
		struct weft_peer_info info = conn_info(conn);

		CHECK(uses_expected_driver(info));
		CHECK_CONTAINS(info.address, numeric_host);
		CHECK(still_works(conn));
	}
}

CASE(peers_meet_over_ipv4, .ranks = 2)
{
	meet_at("127.0.0.1", "127.0.0.1", "127.0.0.1:");
}

CASE(peers_meet_over_ipv6, .ranks = 2)
{
	/* A container often has IPv6 turned off, where a new network has it on. */
	enter_private_network();
	meet_at("[::1]", "[::1]", "[::1]:");
}

CASE(peers_meet_by_host_name, .ranks = 2)
{
	meet_at("localhost", "localhost", ":");
}

CASE(a_listener_may_take_every_interface, .ranks = 2)
{
	enter_private_network();
	meet_at("*", "127.0.0.1", ":");
}

CASE(addresses_that_lead_nowhere_are_told_apart, .ranks = 1)
{
	struct weft_listener *listener;
	struct weft_engine *engine;

	/* Here no packet and no name look-up can leave. */
	enter_private_network();
	engine = open_engine(NULL);
	CHECK_EQ(connect_result(engine, reserved_address(0), NULL), -ECONNREFUSED);
	CHECK_EQ(connect_result(engine, "192.0.2.1:7000", NULL), -ENETUNREACH);
	CHECK_EQ(connect_result(engine, "nowhere.invalid:7000", NULL), -ENXIO);
	CHECK_EQ(weft_listen(engine, "192.0.2.1:0", NULL, &listener), -EADDRNOTAVAIL);
	CHECK_EQ(weft_listen(engine, "nowhere.invalid:0", NULL, &listener), -ENXIO);
	CHECK_CONTAINS(weft_last_error(), "nowhere.invalid");
}

CASE(a_port_has_one_listener_at_a_time, .ranks = 1)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_listener *first, *second;

	CHECK_OK(weft_listen(engine, reserved_address(0), NULL, &first));
	CHECK_EQ(weft_listener_port(first), reserved_port(0));
	CHECK_EQ(weft_listen(engine, reserved_address(0), NULL, &second), -EADDRINUSE);
	CHECK_CONTAINS(weft_last_error(), text("%d", reserved_port(0)));
	CHECK_OK(weft_listener_close(first));
	CHECK_OK(weft_listen(engine, reserved_address(0), NULL, &second));
}

CASE(a_process_connects_to_its_own_listener, .ranks = 1)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_listener *listener = listen_as("server", engine, NULL, NULL);
	struct weft_conn *ends[2];

	ends[0] = connect_to(engine, look_up("server"), NULL);
	ends[1] = accept_one(listener);
	for (int round = 0; round < 4; round++) {
		size_t length = round < 2 ? SMALL : 3 * MIB;
		struct transfer send = post_send(ends[round % 2], length, TAG);

		CHECK(receives(ends[!(round % 2)], length, TAG));
		CHECK(was_sent(&send));
	}
	CHECK_OK(weft_conn_close(ends[0], WEFT_CLOSE_GRACEFUL));
	CHECK_EQ(weft_conn_recv(ends[1], NULL, 0, TAG, NULL), -EPIPE);
}

CASE(requests_wait_for_a_listener_that_comes_late, .ranks = 2)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn;

	if (my_rank == 0) {
		await_announcement("still connecting");
		conn = accept_one(listen_as("server", engine, reserved_address(0), NULL));
	} else {
		options.retry_ms = PATIENCE_MS;
		CHECK_OK(weft_connect(engine, reserved_address(0), &options, &conn));
		CHECK_EQ(weft_conn_wait(conn, QUIET_MS), -EINPROGRESS);
		CHECK_EQ(conn_info(conn).error, -EINPROGRESS);
		CHECK_EQ(conn_info(conn).driver[0], '\0');
		CHECK_EQ(weft_conn_iprobe(conn, TAG, NULL, NULL), 0);
		announce("still connecting");
	}
	CHECK(still_works(conn));
	CHECK(uses_expected_driver(conn_info(conn)));
}

CASE(a_failed_connect_fails_its_requests, .ranks = 1)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	int64_t start = now_ms();
	struct transfer send, receive;
	struct weft_conn *conn;

	options.retry_ms = 100;
	CHECK_OK(weft_connect(engine, reserved_address(0), &options, &conn));
	send = post_send(conn, SMALL, TAG);
	receive = post_receive(conn, SMALL, TAG);
	CHECK_EQ(outcome(&send), -ECONNREFUSED);
	CHECK_EQ(outcome(&receive), -ECONNREFUSED);
	CHECK_RANGE(now_ms() - start, options.retry_ms / 2, options.retry_ms + SLACK_MS);
	CHECK_EQ(weft_conn_wait(conn, 0), -ECONNREFUSED);
	CHECK_EQ(conn_info(conn).error, -ECONNREFUSED);
	CHECK_EQ(weft_conn_send(conn, NULL, 0, TAG), -ECONNREFUSED);
}

CASE(connections_wait_in_order_within_the_backlog, .ranks = 2)
{
	struct weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_listener *listener;
	struct weft_conn *conn;

	options.backlog = 3;
	if (my_rank == 1) {
		for (uint64_t i = 0; i < options.backlog; i++)
			CHECK(sends(connect_to(engine, look_up("server"), NULL), SMALL, i));
		CHECK_EQ(connect_result(engine, look_up("server"), NULL), -ECONNREFUSED);
		announce("backlog full");
		await_announcement("backlog drained");
		CHECK_OK(connect_result(engine, look_up("server"), NULL));
		return;
	}
	listener = listen_as("server", engine, NULL, &options);
	await_announcement("backlog full");
	for (uint64_t i = 0; i < options.backlog; i++)
		CHECK_EQ(await_message(accept_one(listener), WEFT_ANY_TAG, NULL).tag, i);
	CHECK_EQ(weft_accept(listener, 0, &conn), -EAGAIN);
	CHECK_EQ(weft_accept(listener, QUIET_MS, &conn), -EAGAIN);
	announce("backlog drained");
}

CASE(closing_a_listener_drops_only_waiting_connections, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *kept, *waiting;

	if (my_rank == 0) {
		struct weft_listener *listener =
			listen_as("server", engine, reserved_address(0), NULL);

		kept = accept_one(listener);
		barrier();
		CHECK_OK(weft_listener_close(listener));
		barrier();
	} else {
		kept = connect_to(engine, look_up("server"), NULL);
		waiting = connect_to(engine, look_up("server"), NULL);
		barrier();
		barrier();
		AWAIT(weft_conn_wait(waiting, 0) < 0);
		CHECK_EQ(connect_result(engine, reserved_address(0), NULL), -ECONNREFUSED);
	}
	CHECK(still_works(kept));
}

CASE(only_the_right_token_gets_in, .ranks = 2)
{
	static const char *const wrong[] = { NULL, "sesam", "sesame!", "SESAME" };
	struct weft_listen_options listening = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_connect_options connecting = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);

	if (my_rank == 0) {
		struct weft_listener *listener;

		listening.token = "sesame";
		listener = listen_as("server", engine, reserved_address(0), &listening);
		CHECK(still_works(accept_one(listener)));
		CHECK(still_works(accept_one(listener)));
		return;
	}
	await_announcement("server");
	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		connecting.token = wrong[i];
		CHECK_EQ(connect_result(engine, reserved_address(0), &connecting), -EACCES);
	}
	connecting.token = "sesame";
	CHECK(still_works(connect_to(engine, reserved_address(0), &connecting)));
	CHECK(still_works(connect_to(engine, look_up("server"), NULL)));
}

CASE(listeners_share_a_port_and_keep_their_own_peers, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_listener *listeners[3];

	if (my_rank == 1) {
		await_announcement("port");
		CHECK_EQ(connect_result(engine, look_up("port"), NULL), -EACCES);
		CHECK_EQ(connect_result(engine, look_up("server 2"), NULL), -EACCES);
		for (int i = 1; i >= 0; i--)
			CHECK(sends(connect_to(engine, look_up(text("server %d", i)), NULL), 0, i));
		return;
	}
	for (int i = 0; i < 3; i++) {
		listeners[i] = listen_as(text("server %d", i), engine, NULL, NULL);
		CHECK_EQ(weft_listener_port(listeners[i]), weft_listener_port(listeners[0]));
	}
	CHECK_OK(weft_listener_close(listeners[2]));
	publish("port", text("127.0.0.1:%d", weft_listener_port(listeners[0])));
	for (int i = 0; i < 2; i++)
		CHECK_EQ(await_message(accept_one(listeners[i]), WEFT_ANY_TAG, NULL).tag, i);
}

CASE(ports_come_from_the_configured_range, .ranks = 1)
{
	int first = reserved_port(1), last = reserved_port(3);
	struct weft_engine *engine = open_engine(text("tcp.port_range=%d-%d", first, last));
	struct weft_listener *shared, *own, *refused;

	plain_listen(first);
	shared = listen_as("server", engine, NULL, NULL);
	CHECK_OK(weft_listen(engine, "127.0.0.1:0", NULL, &own));
	CHECK_RANGE(weft_listener_port(shared), first + 1, last);
	CHECK_RANGE(weft_listener_port(own), first + 1, last);
	CHECK_EQ(weft_listen(engine, "127.0.0.1:0", NULL, &refused), -EADDRINUSE);
	CHECK_CONTAINS(weft_last_error(), "tcp.port_range");
	CHECK_OK(connect_result(engine, look_up("server"), NULL));
}

CASE(peers_dial_the_advertised_host, .ranks = 2)
{
	struct weft_engine *engine;
	struct weft_conn *conn;

	/* On every interface, the listener also answers at a second loopback address. */
	enter_private_network();
	engine = open_engine(my_rank == 0 ? "tcp.interfaces=auto tcp.advertise=127.0.0.2" : NULL);
	if (my_rank == 0) {
		conn = accept_one(listen_as("server", engine, NULL, NULL));
	} else {
		struct weft_peer_info info;

		conn = connect_to(engine, look_up("server"), NULL);
		info = conn_info(conn);
		CHECK_CONTAINS(info.address, "127.0.0.2:");
	}
	CHECK(still_works(conn));
}

CASE(a_restarted_process_does_not_answer_to_the_old_address, .ranks = 3)
{
	const char *one_port = text("tcp.port_range=%d-%d", reserved_port(0), reserved_port(0));
	struct weft_engine *engine = open_engine(my_rank == 0 ? NULL : one_port);

	if (my_rank == 1) {
		listen_as("old shared", engine, NULL, NULL);
		listen_as("old own", engine, reserved_address(1), NULL);
		await_death();
	} else if (my_rank == 2) {
		AWAIT(has_ended(1));
		listen_as("new shared", engine, NULL, NULL);
		listen_as("new own", engine, reserved_address(1), NULL);
	} else {
		await_announcement("old own");
		kill_rank(1);
		await_announcement("new own");
		CHECK_EQ(connect_result(engine, look_up("old shared"), NULL), -ESTALE);
		CHECK_EQ(connect_result(engine, look_up("old own"), NULL), -ESTALE);
		CHECK_OK(connect_result(engine, look_up("new shared"), NULL));
		CHECK_OK(connect_result(engine, reserved_address(1), NULL));
	}
}
