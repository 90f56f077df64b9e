/* weft inside a program that has started EAL itself. */
#include "test/dpdk/port.h"

#include <rte_alarm.h>
#include <rte_eal.h>
#include <rte_ethdev.h>

enum {
	BUFFERS = 4096
};

/* It runs on every CPU that it may, so that weft's threads can. */
static void start_own_eal(void)
{
	char lcores[64];
	char *words[] = { "host",
			  lcores,
			  "--no-huge",
			  "-m",
			  "128",
			  "--no-pci",
			  "--no-shconf",
			  "--no-telemetry",
			  "--log-level=crit",
			  "--vdev=net_null0" };

	snprintf(lcores, sizeof(lcores), "--lcores=0@(%d,%d)", allowed_cpu(0), allowed_cpu(1));
	CHECK(rte_eal_init(COUNT_OF(words), words) >= 0);
}

static struct rte_mempool *start_own_port(void)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"host", 255, 32, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	CHECK(pool != NULL);
	CHECK_OK(rte_eth_dev_configure(0, 1, 1, &(struct rte_eth_conf){ 0 }));
	CHECK_OK(rte_eth_rx_queue_setup(0, 0, 64, 0, NULL, pool));
	CHECK_OK(rte_eth_tx_queue_setup(0, 0, 64, 0, NULL));
	CHECK_OK(rte_eth_dev_start(0));
	return pool;
}

static bool own_port_works(void)
{
	struct rte_mbuf *frames[8];

	return rte_eth_rx_burst(0, 0, frames, 8) == 8 && rte_eth_tx_burst(0, 0, frames, 8) == 8;
}

static void ring(void *has_rung)
{
	*(_Atomic bool *)has_rung = true;
}

CASE(weft_joins_a_running_eal_and_leaves_it_running, .ranks = 2)
{
	static _Atomic bool has_rung;
	struct weft_engine *engine;
	struct weft_conn *conn;

	start_own_eal();
	start_own_port();
	engine = open_engine(NULL);
	conn = connect_pair(engine);
	exchange((struct traffic){ .conn = conn, .seed = 1, .messages = 200 });
	CHECK_CONTAINS(port_info(engine).name, "net_memif0");
	CHECK_EQ(rte_lcore_id(), 0);
	CHECK_EQ(rte_lcore_count(), 1);
	CHECK(own_port_works());
	CHECK_OK(rte_eal_alarm_set(1000, ring, (void *)&has_rung));
	AWAIT(has_rung);

	barrier();
	close_engine(engine);
	CHECK(own_port_works());
	CHECK_OK(rte_eth_dev_stop(0));
}

CASE(a_port_that_the_host_uses_is_left_alone, .ranks = 1)
{
	start_own_eal();
	start_own_port();
	CHECK(is_refused_with("dpdk.port=net_null0", "has started net_null0", "dpdk.port"));
	CHECK(own_port_works());
	CHECK_EQ(rte_eth_find_next_owned_by(0, RTE_ETH_DEV_NO_OWNER), 0);
}

static struct rte_mempool *wefts_pool(void)
{
	struct rte_mempool *pool = rte_mempool_lookup("weft_0_0");

	CHECK(pool != NULL);
	return pool;
}

static unsigned int take_all(struct rte_mempool *pool, void *taken[BUFFERS])
{
	unsigned int count = 0;

	for (unsigned int lcore = 0; lcore < RTE_MAX_LCORE; lcore++)
		rte_mempool_cache_flush(&pool->local_cache[lcore], pool);
	while (rte_mempool_generic_get(pool, &taken[count], 1, NULL) == 0)
		count++;
	return count;
}

CASE(an_exhausted_mempool_is_counted_and_loses_nothing, .ranks = 2)
{
	static void *taken[BUFFERS];
	struct transfer send, receive;
	struct weft_engine *engine;
	struct weft_conn *conn;
	unsigned int count;

	/* No thread of weft's is then using the caches. */
	CHECK_OK(setenv("WEFT_ENGINE_POLL", "manual", true));
	engine = open_engine(NULL);
	conn = connect_pair(engine);
	CHECK(still_works(conn));
	CHECK_EQ(port_info(engine).buffer_shortages, 0);
	barrier();
	count = take_all(wefts_pool(), taken);
	receive = post_receive(conn, LARGE, 1);
	send = post_send(conn, LARGE, 1);
	AWAIT(port_info(engine).buffer_shortages > 0);
	idle_for(QUIET_MS);
	CHECK(is_pending(&send));
	barrier();
	rte_mempool_generic_put(wefts_pool(), taken, count, NULL);
	CHECK(was_sent(&send));
	CHECK(was_received(&receive, LARGE, 1));
}

CASE(every_buffer_is_back_when_the_engine_closes, .ranks = 2)
{
	struct weft_engine *engine = open_engine(TWO_LANES " dpdk.inject_loss=5%");

	for (int round = 0; round < 6; round++) {
		struct weft_conn *conn = connect_lanes(engine, round % 2);
		struct transfer endless = start_endless_transfer(conn, round / 3);

		weft_conn_close(conn, WEFT_CLOSE_FORCE);
		CHECK(outcome(&endless) < 0);
	}
	barrier();
	close_engine(engine);
	CHECK_EQ(rte_mempool_avail_count(wefts_pool()), BUFFERS);
}
