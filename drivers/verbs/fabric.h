/* One engine's devices and ports. */
#ifndef DRIVERS_VERBS_FABRIC_H
#define DRIVERS_VERBS_FABRIC_H

#include "drivers/verbs/address.h"
#include "drivers/verbs/library.h"
#include "engine/base/intervals.h"
#include "engine/base/list.h"
#include "engine/base/sysfs.h"
#include "engine/driver_rdma.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	VERBS_DEAD_ENDS_MAX = 256,
	VENDOR_NVIDIA = 0x02c9,
	VENDOR_BROADCOM = 0x14e4,
	VENDOR_SOFT_ROCE = 0xffffff,
};

struct verbs_device {
	struct verbs_fabric *fabric;
	struct ibv_context *context;
	struct ibv_pd *domain;
	struct ibv_device_attr limits;
	unsigned int index;
	int numa_node;
	char pci_path[PCI_PATH_MAX]; /* or empty */
	uint32_t gpu_direct;	     /* enum gpu_direct */
	atomic_bool has_failed, fails_on_gpu;
	_Atomic uint64_t register_above; /* 0 until it has been timed */
	_Atomic uint64_t gpu_copied_bytes, gpu_flushes;

	pthread_mutex_t loopback_lock;	 /* taken after the fabric's `atomics_lock` */
	struct verbs_loopback *loopback; /* opened on first use, and again after a failure */
};

/* What a queue pair needs to know of its own port. */
struct verbs_origin {
	struct verbs_address address;
	uint8_t gid_index;
	uint16_t pkey_index;
	uint32_t message_max;
};

struct verbs_port {
	/* Fixed. */
	struct verbs_fabric *fabric;
	struct verbs_device *device;
	uint8_t number;
	char name[PORT_NAME_MAX];

	/* The set-up thread writes these under the fabric's `ports_lock`. */
	atomic_bool is_active;
	struct verbs_origin origin;
	uint32_t megabits_per_second;
	char obstacle[128]; /* why it is not active */

	_Atomic(struct verbs_hub *) hubs[LANES_MAX]; /* made by the set-up thread, on first use */
};

/* A pair of ports that failed its test, and is not waited for again for a while. */
struct verbs_dead_end {
	const struct verbs_port *port;
	uint8_t gid[VERBS_GID_BYTES];
	uint64_t until;
};

struct verbs_fabric {
	struct fabric fabric;
	const struct settings *settings;
	unsigned int device_count;
	struct verbs_device devices[PORTS_MAX];
	struct verbs_port ports[PORTS_MAX];
	pthread_mutex_t ports_lock;

	/* The set-up thread's. */
	struct verbs_dead_end dead_ends[VERBS_DEAD_ENDS_MAX];
	unsigned int next_dead_end;

	pthread_mutex_t pins_lock;		       /* never held across a system call */
	struct intervals pins, device_pins[PORTS_MAX]; /* all, and those that each device knows */
	_Atomic uint64_t no_registering_until;

	pthread_mutex_t atomics_lock;
	struct intervals atomic_pins; /* those whose words the first port's device may change */
};

static inline struct verbs_fabric *verbs_fabric(struct fabric *fabric)
{
	return container_of(fabric, struct verbs_fabric, fabric);
}

int verbs_open(const struct settings *settings, struct fabric **opened);
void verbs_close(struct fabric *base);

/*
 * NVIDIA's NICs write an aligned unit in one PCIe transaction, as NCCL's own transport assumes.
 * Nothing says so of the others, and Soft-RoCE calls memcpy().
 */
static inline bool verbs_keeps_order(const struct verbs_device *device)
{
	enum agent agent = device->fabric->settings->verbs.ordered_placement;

	return agent == AGENT_DEVICE ||
	       (agent == AGENT_AUTO && device->limits.vendor_id == VENDOR_NVIDIA);
}

/* port.c */

/* Asks the device for the port's state and address. */
void verbs_port_scan(struct verbs_port *port);
/* The first of the device's that is, or NULL. */
struct verbs_port *verbs_active_port(const struct verbs_device *device);
void verbs_take_events(struct fabric *fabric);
void verbs_describe(struct fabric *fabric, unsigned int index, struct port_facts *facts);

static inline bool verbs_port_is_far(const struct verbs_port *port, const struct site *site)
{
	int node = port->device->numa_node;

	return node >= 0 && site->numa_node >= 0 && node != site->numa_node;
}

#endif
