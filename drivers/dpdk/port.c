#include "drivers/dpdk/port.h"

#include "drivers/dpdk/keeper.h"
#include "drivers/dpdk/queue.h"
#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/base/net.h"

#include <errno.h>
#include <stdlib.h>

#define LONGEST_NEGOTIATION (10 * SECOND)
#define NEGOTIATION_NAP (10 * MILLISECOND)

enum {
	RING_MAX = 4096
};

/* Guards the list, each port's `engines`, and all that library.h does. */
static pthread_mutex_t ports_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list ports = { &ports, &ports };
static bool is_inherited;

/* DPDK's memory is still shared with the parent, and its threads are gone. */
static void disown_in_child(void)
{
	pthread_mutex_init(&ports_lock, NULL);
	is_inherited = ethdev.release != NULL;
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, disown_in_child);
}

static unsigned int ring_of(uint64_t share)
{
	return (unsigned int)min_u64(UINT64_C(1) << (63 - __builtin_clzll(share)), RING_MAX);
}

static int lay_out(struct dpdk_port *port, const struct settings *settings)
{
	uint64_t queues = settings->dpdk.queues, most = min_u64(port->facts.queues_max, LANES_MAX);

	if (queues > most)
		return fail(-EINVAL, "dpdk.queues is %u, and %s allows only %u",
			    (unsigned int)queues, port->facts.name, (unsigned int)most);
	if (!queues)
		queues = min_u64(settings_lanes(settings), most);
	port->layout = (struct nic_layout){ .queues = (unsigned int)queues,
					    .mtu = (unsigned int)settings->dpdk.mtu,
					    .buffers = (unsigned int)settings->dpdk.buffers,
					    .receive_ring = ring_of(settings->dpdk.buffers / 4),
					    .send_ring = ring_of(settings->dpdk.buffers / 8) };
	return 0;
}

static int configure(struct dpdk_port *port)
{
	int rc = ethdev.configure(port->nic, &port->layout);

	/* A client that has come meanwhile would be turned away, and be slow to learn of it. */
	if (rc == 0 && port->facts.is_fragile && !port->facts.dials)
		ethdev.start(port->nic);
	return rc;
}

static int create(struct nic *nic, const struct nic_facts *facts, const struct settings *settings,
		  struct dpdk_port **created)
{
	struct dpdk_port *port = aligned_alloc(CACHE_LINE, sizeof(*port));
	struct dpdk_slot *slots = calloc(SLOTS_MAX, sizeof(*slots));
	int rc = port && slots ? 0 : fail(-ENOMEM, "no memory for a port");

	if (rc == 0) {
		*port = (struct dpdk_port){ .nic = nic, .facts = *facts, .slots = slots };
		rc = token_random(&port->identity);
	}
	if (rc == 0)
		rc = lay_out(port, settings);
	if (rc == 0)
		rc = dpdk_keeper_call(port, configure);
	if (rc < 0) {
		free(slots);
		free(port);
		return rc;
	}
	pthread_mutex_init(&port->lock, NULL);
	pthread_mutex_init(&port->statistics_lock, NULL);
	for (unsigned int i = 0; i < LANES_MAX; i++)
		inbox_init(&port->mailboxes[i].inbox);
	sysfs_pci_path(port->pci_path, "/sys/bus/pci/devices/%s", facts->name);
	list_append(&ports, &port->node);
	*created = port;
	return 0;
}

static struct dpdk_port *port_of(const struct nic *nic)
{
	list_for_each(node, &ports) {
		if (container_of(node, struct dpdk_port, node)->nic == nic)
			return container_of(node, struct dpdk_port, node);
	}
	return NULL;
}

/* Without this, an engine would place its threads, and NCCL list its devices, without the port. */
static void await_link(struct dpdk_port *port, uint64_t patience)
{
	uint64_t deadline = clock_now() + min_u64(patience, LONGEST_NEGOTIATION);

	while (!atomic_load(&port->is_up) && clock_now() < deadline)
		fd_sleep(-1, -1, clock_now() + NEGOTIATION_NAP);
	if (!atomic_load(&port->is_up))
		log_write(LOG_WARN, "%s has no link; check its cable", port->facts.name);
}

static int start(struct dpdk_port *port, const struct settings *settings)
{
	int rc;

	port->self = (struct station){ .port = DPDK_UDP_PORT, .ip = settings->dpdk.address.ip };
	memcpy(port->self.mac, port->facts.mac, MAC_BYTES);
	port->prefix_bits = settings->dpdk.address.prefix_bits;
	port->gateway = settings->dpdk.gateway;
	atomic_store(&port->gateway_mac, 0);
	rc = dpdk_keeper_start(port);
	if (rc == 0 && !port->facts.is_fragile)
		await_link(port, settings->engine.peer_timeout);
	return rc;
}

static int check_agreement(const struct dpdk_port *port, const struct settings *settings)
{
	char text[NET_TEXT_MAX];

	if (settings->dpdk.mtu > port->layout.mtu)
		return fail(-EBUSY, "this process has already set %s up with dpdk.mtu = %u",
			    port->facts.name, port->layout.mtu);
	if (port->engines && (port->self.ip != settings->dpdk.address.ip ||
			      port->prefix_bits != settings->dpdk.address.prefix_bits ||
			      port->gateway != settings->dpdk.gateway))
		return fail(-EBUSY,
			    "another engine of this process has %s as %s/%u; give both the same "
			    "dpdk.address and dpdk.gateway",
			    port->facts.name, net_format_ip(port->self.ip, text),
			    port->prefix_bits);
	return 0;
}

static int open_locked(const struct settings *settings, struct dpdk_port **opened)
{
	struct dpdk_port *port;
	struct nic_facts facts;
	struct nic *nic;
	int rc;

	if (is_inherited)
		return fail(-EPERM,
			    "DPDK cannot be used after fork(); open the engine only afterwards");
	rc = dpdk_find_nic(settings, &nic, &facts);
	if (rc < 0)
		return rc;
	port = port_of(nic);
	rc = port ? check_agreement(port, settings) : create(nic, &facts, settings, &port);
	if (rc == 0 && !port->engines)
		rc = start(port, settings);
	if (rc < 0)
		return rc;
	port->engines++;
	*opened = port;
	return 0;
}

int dpdk_port_open(const struct settings *settings, struct dpdk_port **port)
{
	int rc;

	if (!settings->dpdk.address.ip)
		return fail(*settings->dpdk.eal || *settings->dpdk.port ? -EINVAL : -ENODEV,
			    "dpdk.address is not set");
	if (settings->dpdk.gateway == settings->dpdk.address.ip)
		return fail(-EINVAL, "dpdk.gateway is this port's own address");
	pthread_mutex_lock(&ports_lock);
	rc = open_locked(settings, port);
	pthread_mutex_unlock(&ports_lock);
	return rc;
}

void dpdk_port_close(struct dpdk_port *port)
{
	pthread_mutex_lock(&ports_lock);
	if (!--port->engines)
		dpdk_keeper_stop(port);
	pthread_mutex_unlock(&ports_lock);
}

unsigned int dpdk_port_take_mailbox(struct dpdk_port *port)
{
	unsigned int mailbox = 0;

	pthread_mutex_lock(&port->lock);
	while (mailbox < NO_MAILBOX && port->mailboxes[mailbox].is_taken)
		mailbox++;
	if (mailbox < NO_MAILBOX)
		port->mailboxes[mailbox].is_taken = true;
	pthread_mutex_unlock(&port->lock);
	return mailbox;
}

/* A packet that is being put in just now waits for the mailbox's next owner, who drops it. */
void dpdk_port_return_mailbox(struct dpdk_port *port, unsigned int mailbox)
{
	for (struct packet *packet; (packet = dpdk_mailbox_pop(port, mailbox));)
		ethdev.free(port->nic, NO_CACHE, &packet, 1);
	pthread_mutex_lock(&port->lock);
	port->mailboxes[mailbox].is_taken = false;
	pthread_mutex_unlock(&port->lock);
}

int dpdk_port_take_id(struct dpdk_port *port, unsigned int mailbox, uint64_t *id)
{
	struct token random;
	int rc = token_random(&random);
	uint64_t slot;

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&port->lock);
	for (slot = port->first_free_slot; slot < SLOTS_MAX && atomic_load(&port->slots[slot].id);)
		slot++;
	port->first_free_slot = (unsigned int)slot;
	*id = ((load64(random.bytes) | 1) << MAILBOX_BITS | mailbox) << SLOT_BITS | slot;
	if (slot < SLOTS_MAX)
		atomic_store(&port->slots[slot].id, *id);
	pthread_mutex_unlock(&port->lock);
	if (slot == SLOTS_MAX)
		return fail(-ENOSPC, "%s has %d connections, which is the most", port->facts.name,
			    SLOTS_MAX);
	return 0;
}

void dpdk_port_return_id(struct dpdk_port *port, uint64_t id)
{
	pthread_mutex_lock(&port->lock);
	atomic_store(&port->slots[dpdk_slot_of(id)].id, 0);
	port->first_free_slot = (unsigned int)min_u64(port->first_free_slot, dpdk_slot_of(id));
	pthread_mutex_unlock(&port->lock);
}

bool dpdk_port_route(struct dpdk_port *port, struct station *peer)
{
	uint64_t mac = atomic_load_explicit(&port->gateway_mac, memory_order_relaxed);

	if (dpdk_port_is_neighbour(port, peer->ip))
		return true;
	memcpy(peer->mac, &mac, MAC_BYTES);
	return mac != 0;
}

void dpdk_port_read_counters(struct dpdk_port *port, uint64_t counters[PORT_COUNTERS])
{
	struct nic_losses losses = { 0 };

	/* memif counts no losses, and its statistics are not safe from the interrupt thread. */
	pthread_mutex_lock(&port->statistics_lock);
	if (!port->facts.is_fragile)
		losses = ethdev.losses(port->nic);
	pthread_mutex_unlock(&port->statistics_lock);
	for (unsigned int i = 0; i < PORT_COUNTERS; i++)
		counters[i] = atomic_load_explicit(&port->counters[i], memory_order_relaxed);
	counters[COUNT_DROPS_IN_DEVICE] += losses.packets;
	counters[COUNT_BUFFER_SHORTAGES] += losses.buffer_shortages;
}
