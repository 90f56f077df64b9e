/*
 * The handshake's test of a path. The caller sends trials, and whoever takes one from the
 * listener's port answers with a verdict of the same length that names the queue on which it
 * arrived.
 *
 * That also does the steering. A NIC picks a queue by hashing the UDP source port, among other
 * things, so the caller tries ports until it has one for each direction that reaches the right
 * lane. This needs neither flow rules nor the hash's key.
 */
#ifndef DRIVERS_DPDK_TRIAL_H
#define DRIVERS_DPDK_TRIAL_H

#include "drivers/dpdk/port.h"

/* What the two ends tell each other. */
struct dpdk_end {
	struct station station; /* its port is the one that it listens on */
	uint64_t id;
	uint32_t mtu;
	uint8_t queue, queues;
};

struct dpdk_findings {
	unsigned int verdicts;
	bool carries_mtu;
	uint16_t own_source, peer_source; /* ports that lead to the right queue, or 0 */
};

/* While it is open, `findings` is the port's to write, under its lock, and the rest is fixed. */
struct dpdk_trial {
	struct dpdk_end own, peer;
	uint8_t traffic_class;
	struct dpdk_findings findings;
};

void dpdk_trial_open(struct dpdk_port *port, struct dpdk_trial *trial);
/* Harmless if it is not open. */
void dpdk_trial_close(struct dpdk_port *port, struct dpdk_trial *trial);

void dpdk_trial_send(struct dpdk_port *port, const struct dpdk_trial *trial, uint16_t source,
		     bool fills_mtu);
struct dpdk_findings dpdk_trial_findings(struct dpdk_port *port, const struct dpdk_trial *trial);

/* Takes an intact trial or verdict. Returns true if it has turned the packet into an answer. */
bool dpdk_trial_hear(struct dpdk_port *port, struct packet *packet);

/* For what this end sends from the UDP port `source`. Returns false until the gateway is known. */
bool dpdk_trial_heading(struct dpdk_port *port, const struct dpdk_trial *trial, uint16_t source,
			struct heading *heading);

static inline uint32_t dpdk_trial_mtu(const struct dpdk_trial *trial)
{
	return (uint32_t)min_u64(trial->own.mtu, trial->peer.mtu);
}

#endif
