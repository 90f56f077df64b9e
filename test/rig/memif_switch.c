/*
 * usage: memif_switch EAL_OPTION...
 *
 * A learning switch between all of EAL's ports, for cases with more than the two ranks that one
 * memif link joins. It drops what a port has no room for, and runs until it is killed.
 */
#include <rte_alarm.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	BURST = 32,
	BUFFERS = 1023,
	BUFFER_BYTES = RTE_PKTMBUF_HEADROOM + 16384,
	ROUNDS_PER_TURN = 256,
	NAP_US = 50,
};

static struct rte_ether_addr stations[RTE_MAX_ETHPORTS];
static struct rte_mempool *pool;
static uint16_t port_count;

static void send_to(uint16_t port, struct rte_mbuf *frame)
{
	if (frame && !rte_eth_tx_burst(port, 0, &frame, 1))
		rte_pktmbuf_free(frame);
}

static void forward(uint16_t from, struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);

	stations[from] = header->src_addr;
	for (uint16_t to = 0; to < port_count; to++) {
		if (rte_is_same_ether_addr(&stations[to], &header->dst_addr)) {
			send_to(to, frame);
			return;
		}
	}
	for (uint16_t to = 0; to < port_count; to++) {
		if (to != from)
			send_to(to, rte_pktmbuf_copy(frame, pool, 0, UINT32_MAX));
	}
	rte_pktmbuf_free(frame);
}

/* On the interrupt thread, since that is the one that unmaps a departed client's rings. */
static void take_turn(void *unused)
{
	bool is_busy = true;

	for (int round = 0; is_busy && round < ROUNDS_PER_TURN; round++) {
		is_busy = false;
		for (uint16_t port = 0; port < port_count; port++) {
			struct rte_mbuf *frames[BURST];
			uint16_t count = rte_eth_rx_burst(port, 0, frames, BURST);

			for (uint16_t i = 0; i < count; i++)
				forward(port, frames[i]);
			is_busy |= count > 0;
		}
	}
	if (rte_eal_alarm_set(NAP_US, take_turn, NULL) < 0)
		rte_exit(EXIT_FAILURE, "cannot set an alarm\n");
}

static void start_ports(void *unused)
{
	for (uint16_t port = 0; port < port_count; port++) {
		if (rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){ 0 }) < 0 ||
		    rte_eth_rx_queue_setup(port, 0, 0, 0, NULL, pool) < 0 ||
		    rte_eth_tx_queue_setup(port, 0, 0, 0, NULL) < 0 || rte_eth_dev_start(port) < 0)
			rte_exit(EXIT_FAILURE, "cannot start port %u\n", port);
	}
	take_turn(NULL);
}

int main(int argc, char **argv)
{
	if (rte_eal_init(argc, argv) < 0)
		return EXIT_FAILURE;
	port_count = rte_eth_dev_count_avail();
	pool = rte_pktmbuf_pool_create("frames", BUFFERS, 0, 0, BUFFER_BYTES, SOCKET_ID_ANY);
	if (!pool || rte_eal_alarm_set(1, start_ports, NULL) < 0)
		return EXIT_FAILURE;
	for (;;)
		pause();
}
