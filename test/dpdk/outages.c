/* A port's cable fails and comes back, while the kernel has one of its own. */
#include "test/dpdk/port.h"

static void unplug(int rail, uint64_t choice)
{
	unplug_cable(VETH_NAME);
}

static void plug_in(void)
{
	run_ip("link set dev " VETH_NAME " up");
}

static struct route open_with_standby(const char *settings)
{
	struct route route;

	use_af_packet("");
	lay_cables(1);
	route = open_raw_route(text("engine.drivers=dpdk,tcp tcp.interfaces=cable0 %s", settings));
	CHECK_EQ(conn_info(route.conn).standby_links, 1);
	return route;
}

/* Not `threaded`: ThreadSanitizer's own thread rules out the user namespace. */
CASE(outages_of_a_port_with_a_standby_lose_nothing, .ranks = 2)
{
	weather_outages((struct outages){ .route = open_with_standby(QUICK_FAILOVER),
					  .seed = 1000,
					  .rails = 1,
					  .outlives_all_rails = true,
					  .cut = unplug,
					  .mend = plug_in });
}

CASE(a_silent_set_up_network_ends_nothing, .ranks = 2)
{
	struct weft_conn *conn = open_with_standby("engine.peer_timeout=2s").conn;

	barrier();
	if (my_rank == 1)
		cut_cable(0, 0);
	AWAIT(conn_info(conn).standby_links == 0);
	CHECK(still_works(conn));
	CHECK_EQ(conn_info(conn).failovers, 0);
	barrier();
	if (my_rank == 1)
		mend_cables();
	AWAIT(conn_info(conn).standby_links == 1);
	barrier();
}
