/*
 * A bare ethdev ping-pong of 64-byte frames, the floor under the dpdk driver's latency. Each side
 * takes a new mbuf for what it sends, and reads what it receives. It forks its second rank, and
 * takes each rank's EAL options from BENCH_EAL_0 and BENCH_EAL_1. Prints a "name value unit" line.
 */
#include "pair.h"

#include <rte_eal.h>
#include <rte_ethdev.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	FRAME_BYTES = 64,
	BURST = 32,
	RING = 1024,
	WORDS_MAX = 64,
	ROUNDS_PER_BATCH = 1000,
};

static const double MEASURED_SECONDS = 0.15;
static struct rte_mempool *pool;

static void start_eal(int rank)
{
	const char *options = getenv(rank ? "BENCH_EAL_1" : "BENCH_EAL_0");
	char *words[WORDS_MAX], *line = NULL, *rest;
	int count = 0;

	require(options && asprintf(&line,
				    "ethdev_pingpong --lcores=0@%d --no-shconf --no-telemetry "
				    "--log-level=critical %s",
				    sched_getcpu(), options) > 0,
		"reading BENCH_EAL_0 and BENCH_EAL_1");
	for (char *word = strtok_r(line, " ", &rest); word && count < WORDS_MAX;
	     word = strtok_r(NULL, " ", &rest))
		words[count++] = word;
	require(rte_eal_init(count, words) >= 0, "rte_eal_init");
}

static void meet(void)
{
	char word = 0;

	pair_swap(&word, 1, &word, 1);
}

/* Rank 0 first, since a memif client needs its server. */
static void start_port(int rank)
{
	struct rte_eth_link link = { 0 };

	pool = rte_pktmbuf_pool_create("frames", 4 * RING - 1, 2 * BURST, 0,
				       RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	require(pool && rte_eth_dev_configure(0, 1, 1, &(struct rte_eth_conf){ 0 }) == 0 &&
			rte_eth_rx_queue_setup(0, 0, RING, 0, NULL, pool) == 0 &&
			rte_eth_tx_queue_setup(0, 0, RING, 0, NULL) == 0,
		"setting up port 0");
	for (int turn = 0; turn < 2; turn++) {
		require(turn != rank || rte_eth_dev_start(0) == 0, "rte_eth_dev_start");
		meet();
	}
	while (rte_eth_link_get_nowait(0, &link) == 0 && !link.link_status)
		usleep(1000);
	meet();
}

static void send_word(uint64_t word)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);
	uint64_t *words = frame ? (void *)rte_pktmbuf_append(frame, FRAME_BYTES) : NULL;

	if (!words)
		exit(1);
	*words = word;
	while (!rte_eth_tx_burst(0, 0, &frame, 1))
		continue;
}

static uint64_t receive_word(void)
{
	struct rte_mbuf *frames[BURST];
	uint64_t word;

	while (!rte_eth_rx_burst(0, 0, frames, BURST))
		continue;
	word = *rte_pktmbuf_mtod(frames[0], uint64_t *);
	rte_pktmbuf_free(frames[0]);
	return word;
}

static double ping_for(double seconds)
{
	uint64_t start = rte_get_timer_cycles(), rounds = 0;
	double elapsed;

	do {
		for (int i = 0; i < ROUNDS_PER_BATCH; i++) {
			send_word(++rounds);
			if (receive_word() != rounds)
				exit(1);
		}
		elapsed = (double)(rte_get_timer_cycles() - start) / (double)rte_get_timer_hz();
	} while (elapsed < seconds);
	return elapsed / (double)rounds;
}

int main(void)
{
	int rank = pair_fork(NULL);

	start_eal(rank);
	start_port(rank);
	if (rank == 0) {
		ping_for(MEASURED_SECONDS / 4);
		printf("latency_8B %.1f ns\n", ping_for(MEASURED_SECONDS) / 2 * 1e9);
		send_word(0);
	} else {
		for (uint64_t word; (word = receive_word());)
			send_word(word);
	}
	meet();
	pair_join();
	return 0;
}
