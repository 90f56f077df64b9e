/*
 * Handles that are not ours, and callers that are not weft. These run in a private network, since a
 * damaged handle that was believed could name any host.
 */
#include "test/facades/nccl/host/net_case.h"

#include <netinet/in.h>
#include <sys/socket.h>

enum {
	IDLE_STRANGERS = 20
};

static struct net net;
static void *listener;

static void start_listening(void)
{
	enter_private_network();
	net = open_net();
	listener = listen_under(&net, "handle");
}

static void check_listener_still_serves(void)
{
	struct loop loop = { .sending = connect_under(&net, "handle") };

	loop.receiving = accept_and_close(listener);
	CHECK(loop_works(loop));
	close_loop(loop);
	close_net(&net);
	AWAIT(is_back_at_baseline());
}

static void check_refusal(uint8_t *handle)
{
	void *comm;

	forget_lines();
	CHECK_EQ(net_connect(&net, handle, &comm), INVALID_ARGUMENT);
	CHECK(count_warnings() > 0);
	free_handle(handle);
}

NET_CASE(foreign_handles_are_refused, EVERY_TABLE, .ranks = 1, .driver = "tcp")
{
	/* Socket transports start theirs with the address to dial. */
	const struct sockaddr_in address = { .sin_family = AF_INET,
					     .sin_port = htons(reserved_port(0)),
					     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	start_listening();
	for (int round = 0; round < 100; round++) {
		uint8_t *handle = buffer_new(table->handle_bytes);

		note("round %d", round);
		fill_pattern(handle, table->handle_bytes, round);
		if (round < 3)
			memset(handle, round == 2 ? 0xff : 0, table->handle_bytes);
		if (round == 1)
			memcpy(handle, &address, sizeof(address));
		check_refusal(handle);
	}
	check_listener_still_serves();
}

NET_CASE(a_handle_with_any_bit_flipped_is_refused, V4 | V12, .ranks = 1, .driver = "tcp")
{
	start_listening();
	for (size_t bit = 0; bit < 8 * table->handle_bytes; bit++) {
		uint8_t *handle = copy_handle("handle");

		note("bit %zu", bit);
		handle[bit / 8] ^= 1 << bit % 8;
		check_refusal(handle);
	}
	check_listener_still_serves();
}

NET_CASE(a_handle_of_the_other_size_is_refused, V4 | V12, .ranks = 1, .driver = "tcp")
{
	const struct table *own = table, *other = find_table(table_is(V4) ? V12 : V4);
	uint8_t *handle = buffer_new(own->handle_bytes);
	struct net others;

	start_listening();
	load_plugin(other);
	others = open_net();
	CHECK_OK(net_close(CLOSE_LISTEN, listen_under(&others, "other")));
	close_net(&others);
	load_plugin(own);
	check_refusal(memcpy(handle, look_up("other"), own->handle_bytes));
	check_listener_still_serves();
}

static int find_listening_port(void)
{
	int fds[DESCRIPTORS_MAX], count = list_descriptors(fds);

	for (int i = 0; i < count; i++) {
		int is_listening = 0, family = 0;
		socklen_t length = sizeof(int);

		getsockopt(fds[i], SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &length);
		getsockopt(fds[i], SOL_SOCKET, SO_DOMAIN, &family, &length);
		if (fds[i] > STDERR_FILENO && is_listening && family != AF_UNIX)
			return local_port(fds[i]);
	}
	fail_at(__FILE__, __LINE__, "nothing listens");
}

NET_CASE(strangers_on_the_port_neither_fail_nor_stall_accept, V4 | V12, .ranks = 1)
{
	int silent[IDLE_STRANGERS], port;
	uint8_t junk[4 * KIB];
	struct loop loop = { 0 };

	start_listening();
	port = find_listening_port();
	CHECK_OK(net_accept(listener, &loop.receiving));
	for (int i = 0; i < IDLE_STRANGERS; i++) {
		int fd = plain_connect(port);

		fill_pattern(junk, sizeof(junk), i);
		CHECK(send(fd, junk, sizeof(junk), MSG_NOSIGNAL) > 0);
		AWAIT(has_hung_up(fd));
		close(fd);
		close(plain_connect(port));
		silent[i] = plain_connect(port);
	}
	if (table_is(TAGGED)) {
		CHECK_OK(net_accept(listener, &loop.receiving));
		CHECK(loop.receiving == NULL);
	}
	loop.sending = connect_under(&net, "handle");
	if (!loop.receiving)
		CHECK_OK(try_accept(listener, &loop.receiving));
	CHECK(loop_works(loop));
	close_loop(loop);
	for (int i = 0; i < IDLE_STRANGERS; i++)
		close(silent[i]);
	check_listener_still_serves();
}
