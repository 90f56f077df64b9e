/* Promise 4, on the network: what is not weft disturbs nobody. */
#include "test/harness/harness.h"

#include <sys/resource.h>
#include <sys/socket.h>

enum {
	STRANGER = 2,
	IDLE_STRANGERS = 400,
};

static struct weft_engine *engine;
static struct weft_listener *listener;

/* Rank 0 listens at reserved port 0, and rank 1 connects there. */
static struct weft_conn *meet(void)
{
	return my_rank == 0 ? accept_one(listener) : connect_to(engine, look_up("server"), NULL);
}

static void start_server(const char *settings)
{
	if (my_rank != STRANGER)
		engine = open_engine(settings);
	if (my_rank == 0)
		listener = listen_as("server", engine, reserved_address(0), NULL);
	await_announcement("server");
}

static void check_nobody_else_got_in(void)
{
	struct weft_conn *conn;

	barrier();
	if (my_rank == 0)
		CHECK_EQ(weft_accept(listener, 0, &conn), -EAGAIN);
}

/* The other end may hang up at any point, so how much it takes does not matter. */
static void offer(int fd, const void *bytes, size_t length)
{
	send(fd, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void send_junk(void)
{
	static const char request[] =
		"GET /healthz HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n";
	static uint8_t junk[64 * KIB];
	uint64_t random = 50;

	for (int round = 0; round < 60; round++) {
		int fd = plain_connect(reserved_port(0));

		fill_pattern(junk, sizeof(junk), round);
		if (round < 2)
			memset(junk, round ? 0xff : 0, sizeof(junk));
		if (round == 2)
			offer(fd, request, sizeof(request) - 1);
		else if (round < 20)
			offer(fd, junk, sizeof(junk));
		else
			offer(fd, junk, random_below(&random, 64));

		if (round < 20)
			AWAIT(has_hung_up(fd));
		else if (round % 2)
			reset_socket(fd);
		close(fd);
	}
}

CASE(promise_4_junk_on_a_listeners_port_disturbs_nobody, .ranks = 3)
{
	start_server(NULL);
	if (my_rank == STRANGER) {
		await_announcement("connected");
		send_junk();
		announce("junk sent");
	} else {
		struct weft_conn *conn = meet();

		if (my_rank == 0)
			announce("connected");
		exchange((struct traffic){ .conn = conn, .seed = 9, .messages = 500 });
		await_announcement("junk sent");
		CHECK(still_works(conn));
		CHECK(still_works(meet()));
	}
	check_nobody_else_got_in();
}

CASE(promise_4_hundreds_of_idle_strangers_keep_nobody_out, .ranks = 3)
{
	start_server(NULL);
	if (my_rank == STRANGER) {
		for (int i = 0; i < IDLE_STRANGERS; i++)
			plain_connect(reserved_port(0));
		announce("crowded");
	} else {
		int64_t start;

		await_announcement("crowded");
		start = now_ms();
		CHECK(still_works(meet()));
		/* Sooner than the strangers time out. */
		CHECK_RANGE(now_ms() - start, 0, SLACK_MS);
	}
	check_nobody_else_got_in();
}

CASE(promise_4_a_silent_stranger_is_dropped, .ranks = 1, .driver = "tcp", .polls = ADAPTIVE)
{
	int64_t start = now_ms();
	int fd;

	start_server(SHORT_TIMEOUT);
	fd = plain_connect(reserved_port(0));
	AWAIT(has_hung_up(fd));
	CHECK_RANGE(now_ms() - start, 0, SHORT_TIMEOUT_MS + SLACK_MS);
	check_nobody_else_got_in();
}

CASE(promise_4_a_listener_recovers_from_running_out_of_descriptors, .ranks = 3, .polls = ADAPTIVE,
     .unsanitized = true)
{
	const struct rlimit few = { 64, 64 };
	int fds[100];

	start_server(NULL);
	if (my_rank == 0)
		CHECK_OK(setrlimit(RLIMIT_NOFILE, &few));
	barrier();
	if (my_rank == STRANGER) {
		for (size_t i = 0; i < COUNT_OF(fds); i++)
			fds[i] = plain_connect(reserved_port(0));
		stay_away(QUIET_MS);
		for (size_t i = 0; i < COUNT_OF(fds); i++)
			close(fds[i]);
		stay_away(QUIET_MS);
	}
	barrier();
	if (my_rank != STRANGER)
		CHECK(still_works(meet()));
}

/* Connects to a plain socket of this process, which answers with `reply`, if there is one. */
static int connect_to_impostor(const void *reply, size_t length)
{
	int server = plain_listen(reserved_port(0)), fd, error;
	struct weft_conn *conn;
	struct transfer send;

	CHECK_OK(weft_connect(engine, reserved_address(0), NULL, &conn));
	send = post_send(conn, SMALL, 0);
	fd = plain_accept(server);
	if (reply)
		offer(fd, reply, length);
	error = outcome(&send);
	CHECK_CONTAINS(weft_last_error(), reserved_address(0));
	CHECK_EQ(weft_conn_wait(conn, 0), error);
	AWAIT(has_hung_up(fd));
	close(fd);
	close(server);
	return error;
}

CASE(promise_4_a_server_that_is_not_weft_is_recognised, .ranks = 1)
{
	static const char greeting[] = "SSH-2.0-Example_1.0\r\n";
	uint8_t junk[4 * KIB];

	engine = open_engine(NULL);
	CHECK_EQ(connect_to_impostor(greeting, sizeof(greeting) - 1), -EPROTO);
	for (uint64_t seed = 0; seed < 5; seed++) {
		fill_pattern(junk, sizeof(junk), seed);
		CHECK_EQ(connect_to_impostor(junk, sizeof(junk)), -EPROTO);
	}
}

CASE(promise_4_a_silent_server_times_out, .ranks = 1, .driver = "tcp", .polls = ADAPTIVE | MANUAL)
{
	int64_t start = now_ms();

	engine = open_engine(SHORT_TIMEOUT);
	CHECK_EQ(connect_to_impostor(NULL, 0), -EHOSTDOWN);
	CHECK_RANGE(now_ms() - start, SHORT_TIMEOUT_MS / 2, SHORT_TIMEOUT_MS + SLACK_MS);
}

CASE(promise_4_a_server_that_hangs_up_fails_the_connect, .ranks = 1)
{
	int server = plain_listen(reserved_port(0)), error;
	struct weft_conn *conn;

	CHECK_OK(weft_connect(open_engine(NULL), reserved_address(0), NULL, &conn));
	close(plain_accept(server));
	close(server);
	error = weft_conn_wait(conn, PATIENCE_MS);
	CHECK(error == -ECONNREFUSED || error == -ECONNRESET || error == -EPROTO);
}
