/*
 * A simulated Ethernet for the dpdk driver's transport: hosts on one switch, a virtual clock, and
 * faults from a seed. It stands in for the engine too, and checks every byte that is delivered.
 */
#ifndef TEST_UNIT_DPDK_NETWORK_H
#define TEST_UNIT_DPDK_NETWORK_H

#include "drivers/dpdk/transport/records.h"
#include "engine/base/clock.h"

#include <setjmp.h>
#include <stdarg.h>

/* cmocka has a fail() of its own. */
#undef fail
#include <cmocka.h>

enum {
	HOSTS_MAX = 130,
	RECEIVE_RING = 512,
	GIGABITS = 25, /* of every link */
};

#define ENDLESS UINT64_MAX

/* It may be changed between runs. */
struct weather {
	double loss, duplication, corruption, reordering, shortage; /* chances */
	uint64_t reorder_time;
	uint64_t switch_bytes; /* queued toward one host */
	uint32_t mtu, longest_carried;
};

struct host {
	struct carrier carrier;
	struct station station;
	uint64_t cable_time;
	uint64_t packet_time; /* that it takes over each; 0 for none */
	bool is_cut_off;
	unsigned int doomed; /* this many of the packets that it sends next are lost */

	uint64_t lost, ring_drops, switch_drops, rejected;
	uint64_t longest_queue; /* in time, at the switch */

	uint64_t sends_until, switch_until, busy_until;
	struct list at_switch, coming, arrived;
	unsigned int arrived_count;
};

enum workload {
	BULK,
	MIXED,
	TINY,
};

struct end {
	struct host *host;
	struct end *peer;
	enum workload workload;
	uint64_t goal; /* records to send, in all */
	uint64_t sent, received, received_bytes;
	bool trusts_peer;

	uint64_t seed, landed;
	struct records records;
};

extern struct weather weather;
extern struct host hosts[HOSTS_MAX];
extern uint64_t now;

/* Starts afresh, with no faults, and a switch that has room for 2 ms. */
void network_open(uint64_t seed, unsigned int host_count, uint32_t mtu);
/* Fails unless every buffer has been given back. */
void network_close(void);
uint64_t network_random(void);

/* Returns the end at `from`. Both number their packets from just below where 32 bits wrap. */
struct end *network_connect(unsigned int from, unsigned int to, enum workload workload,
			    uint64_t goal);

void network_run(uint64_t time);
/* Runs until all goals are met and acknowledged. Returns how long that took. */
uint64_t network_finish(uint64_t patience);

/* The share of a link's rate that so many payload bytes are. */
double network_load(uint64_t bytes, uint64_t time);

static inline uint64_t host_count_of(unsigned int host, enum port_counter counter)
{
	return hosts[host].carrier.counters[counter];
}

#endif
