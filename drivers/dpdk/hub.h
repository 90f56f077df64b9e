/* One engine's use of a port, and in it each lane's: its queue pair, mailbox and links. */
#ifndef DRIVERS_DPDK_HUB_H
#define DRIVERS_DPDK_HUB_H

#include "drivers/dpdk/queue.h"
#include "drivers/dpdk/transport/carrier.h"

struct dpdk_link;

struct dpdk_hub {
	struct hub hub;
	struct dpdk_port *port;
	const struct fabric *fabric;
	struct dpdk_link **by_slot;
	unsigned int mailbox, home; /* the queue pair that it sends on, and is steered to */
	int cache;
	uint64_t other_queues;	 /* a bit for each on which its packets have arrived all the same */
	uint32_t loss_threshold; /* of a 32-bit draw */
	uint64_t loss_state;
	unsigned int idle_polls, local_links;
	bool has_put_off; /* the last poll left the carrier unsettled */
	bool has_worked;  /* since it was last armed */
	uint64_t idle_since, peer_timeout;
	struct list links;
	unsigned int burst_taken;
	struct dpdk_burst burst; /* the latest from its own queue */
	struct carrier carrier;
};

struct dpdk_fabric {
	struct fabric fabric;
	const struct settings *settings;
	struct dpdk_port *port;
	uint64_t counted_before[PORT_COUNTERS];
	/* The set-up thread makes each when it is first needed. */
	_Atomic(struct dpdk_hub *) hubs[LANES_MAX];
};

static inline struct dpdk_fabric *dpdk_fabric(struct fabric *fabric)
{
	return container_of(fabric, struct dpdk_fabric, fabric);
}

/* On the set-up thread. Returns 0, or a negative errno that is explained. */
int dpdk_hub_get(struct dpdk_fabric *fabric, const struct site *site, struct dpdk_hub **hub);
/* Its lane has finished. Harmless for NULL. */
void dpdk_hub_destroy(struct dpdk_hub *hub);

/* Reads the clock, and does all that the lane's streams have left for later. */
void dpdk_hub_settle(struct dpdk_hub *hub);

#endif
