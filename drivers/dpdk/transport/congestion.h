/*
 * How many bytes a stream may have in the network. Once a round trip, the window follows the least
 * queueing that any packet of that round met: a queue that stands, not a burst that passes.
 */
#ifndef DRIVERS_DPDK_TRANSPORT_CONGESTION_H
#define DRIVERS_DPDK_TRANSPORT_CONGESTION_H

#include <stdbool.h>
#include <stdint.h>

/* Times are in nanoseconds. */
struct congestion {
	uint32_t window;
	bool is_limiting; /* the stream sets it when the window holds a packet back */

	/* This round. */
	uint32_t delivered_bytes, lost_bytes;
	uint64_t least_delay;

	uint32_t packet_bytes;
	uint32_t parked_window; /* set aside while the queue is left to drain */
	uint32_t calm_rounds, wary_rounds, futile_rounds, rounds_to_drain, drain_period;
	uint64_t allowance;
	uint64_t base, last_round_trip; /* the path's round trip when no queue is on it */
};

/* `allowance` is about how long a queue a few streams may keep. */
void congestion_init(struct congestion *congestion, uint32_t packet_bytes, uint64_t allowance);

/*
 * Of the round trip, at most `at_hosts` passed while one end or the other was not looking. It
 * `is_sure` if the clock was read before the packet left, and not just after.
 */
void congestion_sample(struct congestion *congestion, uint64_t round_trip, uint64_t at_hosts,
		       bool is_sure);

/* A packet that was sent since the last call has been answered, and sampled. */
void congestion_end_round(struct congestion *congestion);

/* After a long pause, what was learnt of the other streams is out of date. */
void congestion_restart(struct congestion *congestion);

#endif
