/*
 * All that the driver knows of DPDK, and the module in ethdev/ of the driver. Only that module
 * links with DPDK, so a host without it loses nothing else. The two are of one release, or refuse
 * to meet.
 */
#ifndef DRIVERS_DPDK_NIC_H
#define DRIVERS_DPDK_NIC_H

#include "drivers/dpdk/transport/packet.h"
#include "engine/base/settings.h"

#define NIC_MODULE_FILE "libweft-dpdk.so"
#define NIC_MODULE_SYMBOL "weft_dpdk_module"

enum {
	NIC_BURST_MAX = 32,
	NO_CACHE = -1,
	/* Lanes that may each keep a mempool cache on one queue pair. */
	CACHES_PER_QUEUE = 2,
};

struct nic;

struct nic_facts {
	char name[DEVICE_NAME_BYTES];
	uint8_t mac[MAC_BYTES];
	int numa_node; /* or -1 */
	unsigned int queues_max;
	bool sums_udp; /* it finishes the checksums of what it sends */
	/*
	 * memif. Its other end is a process, and when that goes, EAL's interrupt thread unmaps the
	 * rings without asking who is using them.
	 */
	bool is_fragile;
	bool dials; /* it reaches that other end only when it is started */
};

struct nic_layout {
	unsigned int queues, mtu;
	unsigned int buffers, receive_ring, send_ring; /* of each queue pair */
};

struct nic_status {
	bool is_up;
	uint32_t megabits_per_second; /* or 0 */
};

struct nic_losses {
	uint64_t packets, buffer_shortages;
};

/* The module has no log, and no failure text, of its own. */
struct nic_host {
	void (*log_write)(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
	void (*failure_set)(const char *format, ...) PRINTF_LIKE(1, 2);
};

/* What returns an int returns 0, or a negative errno that it has explained. */
struct nic_ops {
	const char *release;
	void (*meet)(const struct nic_host *host);

	bool (*is_eal_started)(void);
	/* Once only. It binds the calling thread, which should then end, to the first lcore. */
	int (*start_eal)(int argc, char **argv);
	/* Adds a device to a running EAL, unless it is there. */
	int (*probe)(const char *device);
	/* Has EAL's interrupt thread call `run`, once. */
	int (*set_alarm)(uint64_t microseconds, void (*run)(void *arg), void *arg);

	/* By name or number; an empty one means the only port. The result lasts for good. */
	int (*find)(const char *name, struct nic **nic, struct nic_facts *facts);
	/* Takes the port for weft. It succeeds only once, and may lower the sizes of the rings. */
	int (*configure)(struct nic *nic, struct nic_layout *layout);
	int (*start)(struct nic *nic);
	void (*stop)(struct nic *nic);
	struct nic_status (*status)(struct nic *nic);
	struct nic_losses (*losses)(struct nic *nic);

	/*
	 * Data path: one thread at a time receives on a queue, and one sends. `cache` is a number
	 * below LANES_MAX that no other thread is using, or NO_CACHE. Counts are at most
	 * NIC_BURST_MAX, but for allocate(). The last three are as in struct carrier_ops.
	 */

	/* A frame that is too long for one buffer has a length of 0. */
	unsigned int (*receive)(struct nic *nic, unsigned int queue, int cache,
				struct packet **packets, unsigned int count);
	unsigned int (*send)(struct nic *nic, unsigned int queue, int cache,
			     struct packet **packets, unsigned int count);
	bool (*allocate)(struct nic *nic, unsigned int queue, int cache, struct packet **packets,
			 unsigned int count);
	void (*free)(struct nic *nic, int cache, struct packet **packets, unsigned int count);
};

#endif
