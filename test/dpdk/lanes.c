/* Several lanes on one port, loss, and peers that come and go. */
#include "test/dpdk/port.h"

#include <unistd.h>

static struct weft_conn *conns[4];

static void exchange_on(int index)
{
	exchange((struct traffic){ .conn = conns[index], .seed = index, .messages = 300 });
}

CASE(lanes_that_share_a_queue_hand_packets_to_each_other, .ranks = 2, .threaded = true)
{
	struct weft_engine *engine = open_engine("engine.threads=4");

	for (int lane = 0; lane < 4; lane++)
		conns[lane] = connect_lanes(engine, lane);
	run_threads(4, exchange_on);
	CHECK(port_info(engine).handoffs > 0);
}

/* virtio-user keeps its only pointer to one allocation in DPDK's heap, which LeakSanitizer skips.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier): the name is LeakSanitizer's */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:librte_net_virtio\n";
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Rank 0 is a vhost-user device, and rank 1 its virtio driver. */
static struct weft_engine *open_over_vhost(const char *settings)
{
	const char *path = text("/tmp/weft-test-vhost-%d", reserved_port(0));
	struct weft_engine *engine;

	/* Rank 0 cannot say that it listens: its open waits for the link. */
	while (my_rank == 1 && access(path, F_OK) < 0)
		stay_away(1);
	set_eal(text(my_rank ? VIRTUAL_EAL "--vdev net_virtio_user0,path=%s,queues=2"
			     : VIRTUAL_EAL "--vdev net_vhost0,iface=%s,queues=2",
		     path));
	engine = open_engine(settings);
	if (my_rank == 1)
		CHECK_OK(unlink(path));
	return engine;
}

/* vhost joins each queue to the peer's of the same number, whatever the packet. */
CASE(a_lane_is_reached_through_another_lanes_queue, .ranks = 2, .threaded = true)
{
	struct weft_engine *engine = open_over_vhost(TWO_LANES);

	conns[0] = connect_lanes(engine, my_rank);
	conns[1] = connect_lanes(engine, my_rank);
	conns[2] = connect_lanes(engine, 0);
	conns[3] = connect_lanes(engine, 1);
	run_threads(4, exchange_on);
	CHECK(port_info(engine).misdirected > 0);
}

/* af_packet spreads packets over its queues by a hash that it does not tell. */
CASE(a_hashing_device_is_steered_to_each_lanes_own_queue, .ranks = 2)
{
	struct weft_port_info before, after;
	struct weft_engine *engine;

	use_af_packet(",qpairs=4");
	engine = open_engine("engine.threads=4");
	for (int lane = 0; lane < 4; lane++)
		conns[lane] = connect_lanes(engine, lane);
	before = port_info(engine);
	for (int lane = 0; lane < 4; lane++)
		exchange_on(lane);
	after = port_info(engine);
	CHECK(after.packets_received - before.packets_received > 2000);
	for (int lane = 0; lane < 4; lane++)
		CHECK(uses_expected_driver(conn_info(conns[lane])));
	/* Unsteered, three in four would be. A queue that is nearly full spills into the next. */
	CHECK_RANGE(after.misdirected - before.misdirected, 0,
		    (after.packets_received - before.packets_received) / 8);
}

CASE(an_engine_that_is_not_stepped_holds_up_no_other, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL), *lazy;
	struct weft_conn *conn = connect_pair(engine), *neglected;

	if (my_rank == 0) {
		struct weft_listener *listener;

		CHECK_OK(try_open_engine("engine.poll=manual", &lazy));
		listener = listen_as("lazy", lazy, NULL, NULL);
		neglected = accept_one(listener);
		CHECK(receives(neglected, SMALL, 0));
	} else {
		neglected = connect_to(engine, look_up("lazy"), NULL);
		CHECK(sends(neglected, SMALL, 0));
	}
	barrier();
	for (int i = 0; my_rank == 1 && i < 200; i++)
		CHECK_OK(weft_conn_send(neglected, "x", 1, 1));
	exchange((struct traffic){ .conn = conn, .seed = 5, .messages = 300 });
	for (int i = 0; my_rank == 0 && i < 200; i++)
		CHECK_OK(weft_conn_recv(neglected, (char[1]){ 0 }, 1, 1, NULL));
	if (my_rank == 0)
		CHECK_OK(weft_engine_close(lazy));
}

CASE(heavy_loss_is_made_good_and_counted, .ranks = 2)
{
	struct weft_engine *engine = open_engine("dpdk.inject_loss=20%");
	struct weft_conn *conn = connect_pair(engine);
	struct weft_port_info port;
	struct weft_peer_info peer;

	exchange((struct traffic){ .conn = conn, .seed = 6, .messages = 500 });
	peer = conn_info(conn);
	port = port_info(engine);
	CHECK_RANGE(100 * port.dropped_injected / port.packets_received, 15, 25);
	CHECK_RANGE(peer.retransmissions, 100, port.retransmissions);
	CHECK(port.tail_probes > 0);
	CHECK(peer.window_bytes > 0 && peer.round_trip_ns > 0);
	CHECK_EQ(port.dropped_malformed, 0);
}

CASE(the_smaller_mtu_is_used, .ranks = 2)
{
	struct weft_engine *engine = open_engine(my_rank ? "dpdk.mtu=576" : "dpdk.mtu=9000");

	CHECK(still_works(connect_pair(engine)));
	CHECK(port_info(engine).packets_received > LARGE / 576);
	CHECK_EQ(port_info(engine).dropped_malformed, 0);
}

/* Each time, DPDK unmaps the rings that the other side's lane is polling. */
CASE(a_memif_peer_comes_and_goes_under_a_busy_lane, .ranks = 2)
{
	for (int stayer = 0; stayer < 2; stayer++) {
		struct weft_engine *lasting =
			my_rank == stayer ? open_engine("engine.poll=busy") : NULL;

		for (int round = 0; round < 10; round++) {
			struct weft_engine *engine = lasting ? lasting : open_engine(NULL);

			CHECK(still_works(connect_pair(engine)));
			barrier();
			if (lasting)
				AWAIT(!port_info(engine).active);
			else
				close_engine(engine);
			barrier();
		}
		if (lasting)
			close_engine(lasting);
	}
}
