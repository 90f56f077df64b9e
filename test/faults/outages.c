/* Networks that fail and come back, between two namespaces. */
#include "test/harness/harness.h"

#define BOTH_CABLES "tcp.interfaces=cable0,cable1 "

static _Atomic int departures, returns;

static void count_line(enum weft_log_level level, const char *line, void *unused)
{
	departures += level == WEFT_LOG_WARN && strstr(line, "carrying on over tcp");
	returns += level == WEFT_LOG_WARN && strstr(line, "is back, over tcp");
}

static struct route open_over_cables(const char *settings, uint32_t standby_links)
{
	struct route route;

	enter_joined_networks();
	lay_cables(2);
	route = open_raw_route(text(BOTH_CABLES "%s", settings));
	AWAIT(conn_info(route.conn).standby_links == standby_links);
	barrier();
	return route;
}

static void weather(struct route route, uint64_t seed)
{
	weather_outages((struct outages){
		.route = route, .seed = seed, .rails = 2, .cut = cut_cable, .mend = mend_cables });
}

CASE(outages_of_two_links_lose_nothing, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE,
     .threaded = true)
{
	weather(open_over_cables(QUICK_FAILOVER " " TWO_LINKS, 0), 600);
}

CASE(outages_of_a_link_and_its_standby_lose_nothing, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE,
     .threaded = true)
{
	weather(open_over_cables(QUICK_FAILOVER, 1), 700);
}

CASE(a_failover_and_a_recovery_are_each_logged_and_counted, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE | MANUAL)
{
	struct weft_conn *conn;

	weft_set_log_handler(count_line, NULL);
	conn = open_over_cables("engine.log=warn", 1).conn;
	if (my_rank == 1)
		cut_cable(0, 1);
	barrier();
	CHECK(still_works(conn));
	AWAIT(departures == 1);
	CHECK_EQ(conn_info(conn).failovers, 1);
	CHECK_EQ(conn_info(conn).recoveries, 0);
	barrier();
	if (my_rank == 1)
		mend_cables();
	AWAIT(returns == 1);
	CHECK_EQ(conn_info(conn).recoveries, 1);
	barrier();
	/* Only the first cable can carry this. */
	if (my_rank == 1)
		cut_cable(1, 1);
	barrier();
	CHECK(still_works(conn));
	CHECK_EQ(conn_info(conn).failovers, 1);
	barrier();
	if (my_rank == 1)
		mend_cables();
}

CASE(a_communicator_fails_over_too, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE | MANUAL)
{
	struct weft_engine *engine;
	struct weft_comm *comm;

	enter_joined_networks();
	lay_cables(2);
	engine = open_engine(BOTH_CABLES);
	describe_job(my_rank, 2);
	CHECK_OK(setenv("WEFT_ROOT", "198.18.0.1:7000", true));
	CHECK_OK(weft_comm_open(engine, NULL, &comm));
	barrier();
	CHECK(trades_with(comm, !my_rank));
	AWAIT(comm_info(comm, !my_rank).standby_links == 1);
	barrier();
	if (my_rank == 1)
		cut_cable(0, 0);
	CHECK(passes_trial(comm, TRIAL_ALLREDUCE, LARGE, 1));
	CHECK(trades_with(comm, !my_rank));
	AWAIT(comm_info(comm, !my_rank).failovers == 1);
	barrier();
}

CASE(requests_fail_only_when_every_path_has_been_gone_for_the_timeout, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE | MANUAL)
{
	struct weft_conn *conn = open_over_cables("engine.peer_timeout=2s", 1).conn;
	struct transfer receive = post_receive(conn, SMALL, 0);
	struct transfer flowing = start_endless_transfer(conn, 0);
	int64_t start = now_ms();

	barrier();
	for (int rail = 0; my_rank == 1 && rail < 2; rail++)
		cut_cable(rail, 0);
	CHECK_EQ(outcome(&flowing), -EHOSTDOWN);
	CHECK_RANGE(now_ms() - start, 1500, 2000 + SLACK_MS);
	CHECK_EQ(outcome(&receive), -EHOSTDOWN);
}

CASE(no_standby_is_kept_if_either_side_declines, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE)
{
	struct weft_conn *conn = open_over_cables(my_rank ? "" : "engine.standby=no", 0).conn;
	int fds[DESCRIPTORS_MAX];

	CHECK(still_works(conn));
	idle_for(4 * QUIET_MS);
	CHECK_EQ(list_tcp_connections(fds), 1);
	barrier();
}

/* The kernel alone would next try these sockets after more than 6 s. */
CASE(an_outage_of_every_path_that_ends_in_time_ends_nothing, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	struct weft_conn *conn = open_over_cables("engine.peer_timeout=6s", 1).conn;
	struct transfer send;

	CHECK(still_works(conn));
	barrier();
	for (int rail = 0; my_rank == 1 && rail < 2; rail++)
		cut_cable(rail, 1);
	barrier();
	send = post_send(conn, SMALL, 0);
	if (my_rank == 1) {
		stay_away(3400);
		mend_cables();
	}
	CHECK(receives(conn, SMALL, 0));
	CHECK(was_sent(&send));
	CHECK(still_works(conn));
}

/* Each side gives up the link on which it is deaf, and the peer could see it hang up there. */
CASE(cables_that_fail_in_opposite_directions_are_not_taken_for_a_death, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	struct weft_conn *conn = open_over_cables(QUICK_FAILOVER " " TWO_LINKS, 0).conn;

	for (int turn = 0; turn < 4; turn++) {
		struct transfer send;

		CHECK(still_works(conn));
		AWAIT(conn_info(conn).links == 2);
		barrier();
		for (int rail = 0; my_rank == 1 && rail < 2; rail++)
			cut_cable(rail, 1 + (rail + turn) % 2);
		barrier();
		send = post_send(conn, turn < 2 ? SMALL : LARGE, 0);
		if (my_rank == 1) {
			stay_away(600);
			mend_cables();
		}
		CHECK(receives(conn, turn < 2 ? SMALL : LARGE, 0));
		CHECK(was_sent(&send));
	}
}
