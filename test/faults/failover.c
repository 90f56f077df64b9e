/* A connection with two tcp links outlives either of them. */
#include "test/harness/harness.h"

enum {
	MESSAGES = 500,
	LINKS = 2,
};

static int link_fds[DESCRIPTORS_MAX];

/* What the cutting rank does, and when. */
static struct {
	void (*cut)(int fd);
	int fd;
	size_t at_message;
} plan;

static void cut_as_planned(size_t message)
{
	if (plan.cut && message == plan.at_message)
		plan.cut(plan.fd);
}

/* Returns how many frames this side sent again. */
static uint64_t survive_cut(struct weft_engine *engine, void (*cut)(int fd), int link,
			    uint64_t seed)
{
	struct weft_conn *conn = connect_two_links(engine, link_fds);
	uint64_t random = seed, replayed;

	plan.cut = my_rank == (int)(seed % 2) ? cut : NULL;
	plan.fd = link_fds[link];
	plan.at_message = random_below(&random, MESSAGES);
	exchange((struct traffic){
		.conn = conn, .seed = seed, .messages = MESSAGES, .interfere = cut_as_planned });

	AWAIT(conn_info(conn).failovers > 0);
	CHECK(still_works(conn));
	CHECK_EQ(weft_conn_iprobe(conn, WEFT_ANY_TAG, NULL, NULL), 0);
	CHECK_EQ(conn_info(conn).messages_received, MESSAGES + 2);
	replayed = conn_info(conn).replayed_frames;
	barrier();
	CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
	return replayed;
}

static void cut_each_link_from_each_end(void (*cut)(int fd), uint64_t first_seed)
{
	struct weft_engine *engine = open_engine(TWO_LINKS);
	uint64_t replayed = 0;

	for (int round = 0; round < (poll_mode() == BUSY ? 4 : 8); round++)
		replayed += survive_cut(engine, cut, round / 2 % LINKS, first_seed + round);
	publish_number(text("replayed by %d", my_rank), (int64_t)replayed);
	CHECK(replayed + look_up_number(text("replayed by %d", !my_rank)) > 0);
}

CASE(promise_1_shutting_down_one_link_loses_nothing, .ranks = 2, .driver = "tcp")
{
	cut_each_link_from_each_end(shut_down_socket, 100);
}

CASE(promise_1_resetting_one_link_loses_nothing, .ranks = 2, .driver = "tcp")
{
	cut_each_link_from_each_end(reset_socket, 200);
}

/* Only the dialling end has a port that no other link shares. */
static void drop_packets(int fd)
{
	int port = local_port(fd);

	run_nft(text("add rule inet cut input tcp sport %d drop; "
		     "add rule inet cut input tcp dport %d drop",
		     port, port));
}

static struct weft_engine *open_engine_behind_filter(void)
{
	enter_private_network();
	if (my_rank == 1)
		run_nft("add table inet cut; "
			"add chain inet cut input { type filter hook input priority 0; }");
	return open_engine(TWO_LINKS " engine.peer_timeout=2s");
}

CASE(promise_1_a_link_that_goes_silent_loses_nothing, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	struct weft_engine *engine = open_engine_behind_filter();

	/* Odd seeds make rank 1, which dials, the one that cuts. */
	for (int link = 0; link < LINKS; link++)
		survive_cut(engine, drop_packets, link, 301 + 2 * link);
}

CASE(promise_2_a_link_that_goes_silent_while_closing_loses_nothing, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	struct weft_conn *conn = connect_two_links(open_engine_behind_filter(), link_fds);

	if (my_rank == 0) {
		CHECK(receives(conn, SMALL, 0));
		AWAIT(weft_conn_wait(conn, 0) == -EPIPE);
		return;
	}
	drop_packets(link_fds[0]);
	CHECK(sends(conn, SMALL, 0));
	CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
}

static void unplug_first_cable(int fd)
{
	unplug_cable(VETH_NAME);
}

/* It could not survive if both links had taken the cable that the first address is on. */
CASE(promise_1_links_take_different_interfaces, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE)
{
	enter_joined_networks();
	add_cable("spare", "198.51.100");
	survive_cut(
		open_engine(TWO_LINKS " engine.peer_timeout=2s tcp.interfaces=" VETH_NAME ",spare"),
		unplug_first_cable, 0, 401);
}

CASE(promise_1_a_large_transfer_resumes_on_the_other_link, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE | MANUAL)
{
	const size_t length = 48 * MIB;
	struct weft_engine *engine = open_engine(TWO_LINKS);

	for (int link = 0; link < LINKS; link++) {
		struct weft_conn *conn = connect_two_links(engine, link_fds);
		struct transfer transfer;

		if (my_rank == 0) {
			CHECK(sends(conn, length, link));
		} else {
			transfer = post_receive(conn, length, link);
			AWAIT(has_begun_to_fill(transfer.bytes));
			reset_socket(link_fds[link]);
			CHECK(was_received(&transfer, length, link));
		}
		AWAIT(conn_info(conn).failovers == 1);
		barrier();
		CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
	}
}

static void cut_both(int fd)
{
	reset_socket(link_fds[0]);
	shut_down_socket(link_fds[1]);
}

CASE(promise_1_resetting_both_links_loses_nothing, .ranks = 2, .driver = "tcp")
{
	/* The listener's side waits half of that for the caller to come back. */
	struct weft_engine *engine = open_engine(TWO_LINKS " engine.failover_time=5s");

	for (uint64_t seed = 0; seed < 2; seed++)
		survive_cut(engine, cut_both, 0, seed);
}

CASE(promise_2_links_rejoin_a_connection_that_lingers, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	struct weft_engine *engine = open_engine_behind_filter();

	for (int closer = 0; closer < 2; closer++) {
		struct weft_conn *conn = connect_two_links(engine, link_fds);

		for (int link = 0; my_rank == 1 && link < LINKS; link++)
			drop_packets(link_fds[link]);
		barrier();
		if (my_rank == closer) {
			CHECK(sends(conn, SMALL, 0));
			CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_NOWAIT));
		} else {
			CHECK(receives(conn, SMALL, 0));
			AWAIT(weft_conn_wait(conn, 0) == -EPIPE);
			weft_conn_close(conn, WEFT_CLOSE_GRACEFUL);
		}
	}
}

CASE(a_reset_link_does_not_end_a_paused_peer, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE)
{
	struct weft_engine *engine = open_engine(TWO_LINKS " engine.failover_time=60ms");
	struct weft_conn *conn = connect_two_links(engine, link_fds);

	if (my_rank == 0) {
		stop_rank(1);
		shut_down_socket(link_fds[0]);
		idle_for(300);
		resume_rank(1);
	}
	CHECK(still_works(conn));
}

CASE(links_rejoin_through_a_port_that_changes_hands, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE)
{
	struct weft_engine *engine = open_engine(TWO_LINKS);
	struct weft_listener *listener;
	struct weft_conn *conn;

	if (my_rank == 0) {
		listener = listen_as("first", engine, reserved_address(0), NULL);
		conn = accept_one(listener);
		CHECK_OK(weft_listener_close(listener));
		plain_listen(reserved_port(1));
		CHECK_EQ(weft_listen(engine, reserved_address(1), NULL, &listener), -EADDRINUSE);
		CHECK_OK(weft_listener_close(
			listen_as("second", engine, reserved_address(0), NULL)));
	} else {
		conn = connect_to(engine, look_up("first"), NULL);
	}
	AWAIT(conn_info(conn).links == LINKS);
	barrier();
	AWAIT(list_tcp_connections(link_fds) == LINKS);
	if (my_rank == 0)
		reset_socket(link_fds[0]);
	AWAIT(conn_info(conn).recoveries == 1);
	CHECK(still_works(conn));
}
