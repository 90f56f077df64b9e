/* Rails that fail and come back. The guest's loopback interface carries the set-up socket. */
#include "test/verbs/fabric.h"

#define WITH_STANDBY "engine.drivers=verbs,tcp "
/* The guest is slow, and would fail a link that is only late. */
#define WATCHFUL "engine.failover_time=600ms engine.peer_timeout=120s"

static void cut_rail(int rail, uint64_t choice)
{
	if (choice % 3)
		lose_packets(rail, 100);
	else
		take_down(netdev_of((int)(choice / 3 % 2), rail));
}

static void weather(int rails, bool has_standby, uint64_t seed)
{
	struct route route =
		open_rail_route(rails, text("%s" WATCHFUL, has_standby ? WITH_STANDBY : ""));

	CHECK_EQ(conn_info(route.conn).standby_links, has_standby);
	weather_outages((struct outages){ .route = route,
					  .seed = seed,
					  .rails = rails,
					  .outlives_all_rails = has_standby,
					  .cut = cut_rail,
					  .mend = mend_fabric });
}

CASE(outages_of_two_rails_lose_nothing, .ranks = 2)
{
	weather(RAILS, false, 800);
}

CASE(outages_of_two_rails_with_a_standby_lose_nothing, .ranks = 2)
{
	weather(RAILS, true, 900);
}

static bool is_over(struct weft_conn *conn, const char *driver)
{
	return strcmp(conn_info(conn).driver, driver) == 0;
}

/* The device keeps resending, so what was only forgotten would land once the rail is mended. */
CASE(a_write_that_was_held_up_on_a_failed_rail_touches_nothing, .ranks = 2)
{
	struct route route = open_rail_route(1, WITH_STANDBY PERSISTENT);
	struct pool pool = pool_new(route.engine, ORDINARY, MIB);
	struct weft_key key = expose(&pool);

	if (my_rank == ORIGIN) {
		CHECK(round_trips(&route, MIB, &key, 0, 1));
		CHECK(port_totals(route.engine).rdma_written_bytes > 0);
		lose_packets(0, 100);
		CHECK(round_trips(&route, MIB, &key, 0, 2));
	}
	barrier();
	AWAIT(is_over(route.conn, "tcp"));
	fill_poison(pool.bytes, pool.size);
	barrier();
	if (my_rank == ORIGIN)
		mend_fabric();
	AWAIT(is_over(route.conn, "verbs"));
	CHECK(still_works(route.conn));
	idle_for(10 * QUIET_MS);
	CHECK(is_poison(pool.bytes, pool.size));
}

static void lose_set_up_socket(const char *settings, uint32_t standby_links)
{
	struct route route = open_rail_route(1, settings);
	int fds[DESCRIPTORS_MAX];

	CHECK_EQ(list_tcp_connections(fds), 1);
	barrier();
	if (my_rank == 1)
		reset_socket(fds[0]);
	/* Twice as long as a hang-up leaves the peer in doubt. */
	idle_for(4000);
	CHECK(still_works(route.conn));
	CHECK(is_over(route.conn, "verbs"));
	CHECK_EQ(conn_info(route.conn).failovers, 0);
	AWAIT(conn_info(route.conn).standby_links == standby_links);
	barrier();
}

CASE(losing_only_the_set_up_socket_ends_nothing, .ranks = 2)
{
	lose_set_up_socket("engine.failover_time=4s", 0);
}

CASE(a_lost_standby_is_replaced, .ranks = 2)
{
	lose_set_up_socket(WITH_STANDBY "engine.failover_time=4s", 1);
}
