/*
 * An Ethernet port, which all the engines of a process share. It is set up once, is stopped while
 * no engine has it, and is never freed.
 */
#ifndef DRIVERS_DPDK_PORT_H
#define DRIVERS_DPDK_PORT_H

#include "drivers/dpdk/library.h"
#include "drivers/dpdk/transport/header.h"
#include "engine/base/list.h"
#include "engine/base/sysfs.h"
#include "engine/base/token.h"
#include "engine/driver_device.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	DPDK_UDP_PORT = 22342,
	/* A connection id, from its low end: its slot, its lane's mailbox, and random bits. */
	SLOT_BITS = 16,
	MAILBOX_BITS = 6,
	SLOTS_MAX = 1 << SLOT_BITS,
	NO_MAILBOX = LANES_MAX,
};

_Static_assert(1 << MAILBOX_BITS == LANES_MAX, "each lane of a process can have a mailbox");

struct dpdk_trial;

/* Whoever holds a claim may use that half of the queue pair. Mostly it is only ever one lane. */
struct dpdk_queue {
	_Alignas(CACHE_LINE) atomic_bool receive_claim;
	atomic_bool send_claim;
	atomic_bool was_polled; /* since the keeper last looked */
	atomic_uint lanes;	/* whose home it is */
};

/* Packets that another thread has taken from the port for a lane. */
struct dpdk_mailbox {
	struct inbox inbox;
	atomic_uint waiting;
	bool is_taken;
};

struct dpdk_slot {
	_Atomic uint64_t id; /* or 0 */
	struct dpdk_trial *trial;
};

/* What only the keeper uses. */
struct dpdk_upkeep {
	struct list node;
	bool is_started;
	uint64_t next_status, last_arp, last_dial, dial_patience;
};

struct dpdk_port {
	/* These change only while no engine has it. */
	struct nic *nic;
	struct nic_facts facts;
	struct nic_layout layout;
	struct station self;
	uint32_t prefix_bits, gateway;
	struct token identity;
	char pci_path[PCI_PATH_MAX];
	struct dpdk_slot *slots;
	struct list node;
	unsigned int engines;

	/* The keeper writes these. */
	atomic_bool is_up;
	atomic_bool is_barred; /* no claim may be taken */
	atomic_uint megabits_per_second;

	_Atomic uint64_t gateway_mac; /* 0 until it has answered */
	atomic_uint handshakes;

	/* Guards the slots' trials, and the choice of slots and mailboxes. Lanes take it. */
	_Alignas(CACHE_LINE) pthread_mutex_t lock;
	unsigned int first_free_slot;
	atomic_uint waiting;			  /* in all the mailboxes */
	_Atomic uint64_t counters[PORT_COUNTERS]; /* of what is no one lane's */

	pthread_mutex_t statistics_lock; /* held while the NIC is asked, which can take long */
	struct dpdk_upkeep upkeep;
	struct dpdk_queue queues[LANES_MAX];
	struct dpdk_mailbox mailboxes[LANES_MAX];
};

/* Returns 0, or a negative errno that is explained; -ENODEV if the settings ask for no port. */
int dpdk_port_open(const struct settings *settings, struct dpdk_port **port);
void dpdk_port_close(struct dpdk_port *port);

/*
 * A mempool's buffers: a quarter for the receive ring and an eighth for the send ring, and these
 * two shares. The rest is for caches and bursts.
 */
static inline unsigned int dpdk_resend_share(const struct dpdk_port *port)
{
	return port->layout.buffers / 4;
}

static inline unsigned int dpdk_handoff_share(const struct dpdk_port *port)
{
	return port->layout.buffers / 8;
}

/* Returns NO_MAILBOX if all are taken. */
unsigned int dpdk_port_take_mailbox(struct dpdk_port *port);
void dpdk_port_return_mailbox(struct dpdk_port *port, unsigned int mailbox);

/* Returns 0, or a negative errno that is explained. */
int dpdk_port_take_id(struct dpdk_port *port, unsigned int mailbox, uint64_t *id);
void dpdk_port_return_id(struct dpdk_port *port, uint64_t id);

static ALWAYS_INLINE unsigned int dpdk_slot_of(uint64_t id)
{
	return id % SLOTS_MAX;
}

static ALWAYS_INLINE unsigned int dpdk_mailbox_of(uint64_t id)
{
	return (id >> SLOT_BITS) % LANES_MAX;
}

/* The answer may be out of date at once, so it guards no memory. */
static inline bool dpdk_port_knows(struct dpdk_port *port, uint64_t id)
{
	return id &&
	       atomic_load_explicit(&port->slots[dpdk_slot_of(id)].id, memory_order_relaxed) == id;
}

static inline bool dpdk_port_is_neighbour(const struct dpdk_port *port, uint32_t ip)
{
	return (uint64_t)(ip ^ port->self.ip) >> (32 - port->prefix_bits) == 0;
}

/* Gives a peer outside the subnet the gateway's MAC. Returns false if that is not known. */
bool dpdk_port_route(struct dpdk_port *port, struct station *peer);

static inline void dpdk_port_count(struct dpdk_port *port, enum port_counter counter,
				   uint64_t amount)
{
	atomic_fetch_add_explicit(&port->counters[counter], amount, memory_order_relaxed);
}

/* The port's own counters, and its NIC's. */
void dpdk_port_read_counters(struct dpdk_port *port, uint64_t counters[PORT_COUNTERS]);

#endif
