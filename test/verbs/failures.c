/* A dead peer or a dead link ends in errors that say what happened, and never in a hang. */
#include "test/verbs/fabric.h"

/* An idle link is tested only by keepalives, whose interval follows from the timeout. */
#define WATCHFUL QUICK_TO_FAIL " engine.peer_timeout=4s"

enum {
	SURVIVOR = 0,
	VICTIM = 1,
	NEWCOMER = 2,
};

/* Returns the error's text. */
static const char *check_fails(struct weft_conn *conn, struct transfer *transfer)
{
	struct weft_peer_info before = conn_info(conn);
	int error = outcome(transfer);
	const char *why = text("%s", weft_last_error());

	CHECK_EQ(error, -ECONNRESET);
	CHECK_CONTAINS(why, before.address);
	CHECK_EQ(conn_info(conn).error, error);
	CHECK_EQ(conn_info(conn).links, 0);
	return why;
}

/* The end whose device gives up first hangs up, so the other may have no failed completion. */
static void check_link_fails(const struct route *route, struct transfer *transfer,
			     const char *status)
{
	const char *why = check_fails(route->conn, transfer);
	bool noticed = strstr(why, status);

	if (noticed) {
		CHECK_CONTAINS(why, device_of(my_rank, 0));
		CHECK_CONTAINS(why, text("10.77.0.%d", !my_rank + 1));
		CHECK_EQ(port_info(route->engine, 0).failed_links, 1);
	}
	publish_number(text("noticed by %d", my_rank), noticed);
	CHECK(noticed || look_up_number(text("noticed by %d", !my_rank)));
}

static void meet_newcomer(struct weft_engine *engine)
{
	if (my_rank == SURVIVOR)
		CHECK(still_works(accept_one(listen_as("survivor", engine, NULL, NULL))));
	else
		CHECK(still_works(connect_to(engine, look_up("survivor"), NULL)));
}

/* `begin` runs on both ends, and returns what is pending when the victim dies. */
static void survive_death(struct transfer (*begin)(struct route *route))
{
	struct weft_engine *engine = open_on_rails(1, WATCHFUL);

	if (my_rank != NEWCOMER) {
		struct route route = connect_route(engine);
		struct transfer pending = begin(&route);

		if (my_rank == VICTIM)
			await_death();
		kill_rank(VICTIM);
		check_fails(route.conn, &pending);
		weft_conn_close(route.conn, WEFT_CLOSE_GRACEFUL);
	}
	meet_newcomer(engine);
}

static struct transfer begin_nothing(struct route *route)
{
	CHECK(still_works(route->conn));
	idle_for(QUIET_MS);
	return post_receive(route->conn, SMALL, 0);
}

static struct transfer begin_sending(struct route *route)
{
	return start_endless_transfer(route->conn, SURVIVOR);
}

static struct transfer begin_receiving(struct route *route)
{
	return start_endless_transfer(route->conn, VICTIM);
}

static struct transfer begin_putting(struct route *route)
{
	struct transfer put = prepare_send(ENDLESS_SPAN, 0);
	struct weft_key key;

	if (my_rank == VICTIM) {
		fill_blank(put.bytes, put.size);
		publish_key("victim", region_key(register_memory(route->engine, put.bytes, put.size,
								 ALL_RIGHTS)));
		AWAIT(has_begun_to_fill(put.bytes));
		announce("flowing");
		return put;
	}
	key = look_up_key("victim");
	put.request = post_endless_operation(route, PUT, put.bytes, &key, NULL);
	await_announcement("flowing");
	return put;
}

CASE(failure_of_an_idle_peer, .ranks = 3)
{
	survive_death(begin_nothing);
}

CASE(failure_of_a_peer_in_mid_send, .ranks = 3)
{
	survive_death(begin_sending);
}

CASE(failure_of_a_peer_in_mid_receive, .ranks = 3)
{
	survive_death(begin_receiving);
}

CASE(failure_of_a_peer_in_mid_put, .ranks = 3)
{
	survive_death(begin_putting);
}

static void recover(struct route route)
{
	weft_conn_close(route.conn, WEFT_CLOSE_GRACEFUL);
	barrier();
	if (my_rank == 0)
		mend_fabric();
	barrier();
	AWAIT(port_info(route.engine, 0).active);
	CHECK(still_works(connect_pair(route.engine)));
}

/* Rank 0's own end goes down, and rank 1 loses its carrier. */
static void survive_downed_link(struct transfer (*begin)(struct route *route))
{
	struct route route = open_rail_route(1, WATCHFUL);
	struct transfer pending = begin(&route);

	CHECK(port_info(route.engine, 0).active);
	barrier();
	if (my_rank == 0)
		take_down(netdev_of(0, 0));
	check_link_fails(&route, &pending, "(status ");
	AWAIT(!port_info(route.engine, 0).active);
	recover(route);
}

CASE(failure_of_an_idle_link, .ranks = 2)
{
	survive_downed_link(begin_nothing);
}

CASE(failure_of_a_link_at_the_sender, .ranks = 2)
{
	survive_downed_link(begin_sending);
}

CASE(failure_of_a_link_at_the_receiver, .ranks = 2)
{
	survive_downed_link(begin_receiving);
}

/* As when a cable beyond the first switch is pulled: no port reports anything. */
CASE(failure_of_the_path_between_two_active_ports, .ranks = 2)
{
	struct route route = open_rail_route(1, WATCHFUL);
	struct transfer pending = begin_sending(&route);

	if (my_rank == 0)
		lose_packets(0, 100);
	check_link_fails(&route, &pending, "retry counter exceeded");
	CHECK(port_info(route.engine, 0).active);
	recover(route);
}

CASE(failure_before_the_engine_opens_ends_when_the_port_comes_up, .ranks = 2)
{
	struct weft_engine *engine;

	if (my_rank == 0)
		take_down(netdev_of(0, 0));
	barrier();
	AWAIT(strstr(file_text("/sys/class/infiniband/rxe0b/ports/1/state"), "DOWN"));
	engine = open_on_rails(RAILS, NULL);
	CHECK_EQ(weft_engine_ports(engine), RAILS);
	CHECK(!port_info(engine, 0).active);
	CHECK(still_works(connect_links(engine, 1).conn));
	barrier();
	if (my_rank == 0)
		mend_fabric();
	AWAIT(port_info(engine, 0).active);
	barrier();
	CHECK(still_works(connect_links(engine, RAILS).conn));
}

/*
 * The device keeps resending through the outage. So once the rail is mended, whatever was only
 * forgotten, and not stopped, lands in memory that the application has taken back.
 */
static void check_untouched_after_outage(struct route *route, uint8_t *bytes, size_t size)
{
	fill_poison(bytes, size);
	mend_fabric();
	announce("mended");
	CHECK(still_works(route->conn));
	idle_for(QUIET_MS);
	CHECK(is_poison(bytes, size));
}

static void cancel_receive_in_outage(const char *settings)
{
	struct route route = open_rail_route(1, text(PERSISTENT " %s", settings));
	struct transfer transfer = start_endless_transfer(route.conn, 1);

	if (my_rank == 1) {
		await_announcement("mended");
		CHECK(still_works(route.conn));
		CHECK_EQ(outcome(&transfer), -ECONNABORTED);
		return;
	}
	lose_packets(0, 100);
	CHECK_OK(weft_cancel(transfer.request));
	CHECK_EQ(settle(&transfer), -ECANCELED);
	check_untouched_after_outage(&route, transfer.bytes, transfer.size);
}

CASE(outage_does_not_hold_up_cancelling_a_direct_receive, .ranks = 2)
{
	cancel_receive_in_outage("verbs.register_above=64K");
}

CASE(outage_does_not_hold_up_cancelling_a_copied_receive, .ranks = 2)
{
	cancel_receive_in_outage("verbs.register_above=1G");
}

CASE(outage_does_not_hold_up_cancelling_a_get, .ranks = 2)
{
	struct route route = open_rail_route(1, PERSISTENT);
	struct pool pool = pool_new(route.engine, ORDINARY, ENDLESS_SPAN);
	struct weft_key key = expose(&pool);
	struct weft_request *get = start_endless_operation(&route, GET, pool.bytes, &key, NULL);

	if (my_rank == TARGET) {
		await_announcement("mended");
		CHECK(still_works(route.conn));
		return;
	}
	lose_packets(0, 100);
	CHECK_OK(weft_cancel(get));
	CHECK_EQ(result_of(get), -ECANCELED);
	check_untouched_after_outage(&route, pool.bytes, pool.size);
}

static void withdraw_in_outage(bool is_grant)
{
	struct route route = open_rail_route(1, PERSISTENT);
	struct pool pool = pool_new(route.engine, ORDINARY, ENDLESS_SPAN);
	struct weft_key key = expose(&pool);
	struct weft_grant *grant = NULL;
	struct weft_request *put;

	if (is_grant) {
		grant = grant_range(&route, pool.region, 0, pool.size, WEFT_RIGHT_WRITE);
		key = swap_keys(grant_key(grant));
	}
	put = start_endless_operation(&route, PUT, pool.bytes, &key, NULL);
	if (my_rank == ORIGIN) {
		await_announcement("mended");
		CHECK_EQ(result_of(put), is_grant ? -EKEYREVOKED : -ESTALE);
		CHECK(still_works(route.conn));
		return;
	}
	lose_packets(0, 100);
	CHECK_OK(is_grant ? weft_grant_revoke(grant) : weft_region_deregister(pool.region));
	check_untouched_after_outage(&route, pool.bytes, pool.size);
}

CASE(outage_does_not_hold_up_revoking, .ranks = 2)
{
	withdraw_in_outage(true);
}

CASE(outage_does_not_hold_up_deregistering, .ranks = 2)
{
	withdraw_in_outage(false);
}

CASE(a_stopped_port_hands_its_traffic_to_the_other_rail_and_takes_it_back, .ranks = 2)
{
	struct route route = open_rail_route(RAILS, WATCHFUL);

	/* The side that listens cannot dial, so each has its turn. */
	for (int stopper = 0; stopper < 2; stopper++) {
		if (my_rank == stopper) {
			CHECK_OK(weft_engine_port_stop(route.engine, 0));
			CHECK_EQ(port_info(route.engine, 0).active, 0);
			CHECK_EQ(weft_engine_port_stop(route.engine, RAILS), -EINVAL);
		}
		AWAIT(conn_info(route.conn).links == RAILS - 1);
		CHECK(still_works(route.conn));
		idle_for(500);
		CHECK_EQ(conn_info(route.conn).recoveries, stopper);
		CHECK_CONTAINS(conn_info(route.conn).port, device_of(my_rank, 1));
		barrier();
		CHECK_OK(weft_engine_port_start(route.engine, 0));
		AWAIT(conn_info(route.conn).links == RAILS);
		CHECK(still_works(route.conn));
		barrier();
	}
}
