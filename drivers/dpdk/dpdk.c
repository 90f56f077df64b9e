#include "drivers/dpdk/dpdk.h"

#include "drivers/dpdk/link.h"
#include "drivers/dpdk/parley.h"
#include "engine/base/net.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static int open_fabric(const struct settings *settings, struct fabric **opened)
{
	struct dpdk_fabric *fabric = calloc(1, sizeof(*fabric));
	int rc = fabric ? dpdk_port_open(settings, &fabric->port)
			: fail(-ENOMEM, "no memory for the dpdk driver");

	if (rc < 0) {
		free(fabric);
		return rc;
	}
	fabric->fabric = (struct fabric){ .driver = &dpdk_driver, .event_fd = -1, .port_count = 1 };
	fabric->settings = settings;
	dpdk_port_read_counters(fabric->port, fabric->counted_before);
	if (settings->dpdk.inject_loss)
		log_write(LOG_WARN, "dropping %g%% of the packets, as dpdk.inject_loss asks",
			  100.0 * (double)settings->dpdk.inject_loss / MILLION);
	*opened = &fabric->fabric;
	return 0;
}

static void close_fabric(struct fabric *base)
{
	struct dpdk_fabric *fabric = dpdk_fabric(base);

	for (unsigned int lane = 0; lane < LANES_MAX; lane++)
		dpdk_hub_destroy(atomic_load(&fabric->hubs[lane]));
	dpdk_port_close(fabric->port);
	free(fabric);
}

static void read_counters(struct dpdk_fabric *fabric, uint64_t counters[PORT_COUNTERS])
{
	dpdk_port_read_counters(fabric->port, counters);
	/* A device may start its own counts afresh. */
	for (unsigned int i = 0; i < PORT_COUNTERS; i++)
		counters[i] -= min_u64(fabric->counted_before[i], counters[i]);
	for (unsigned int lane = 0; lane < LANES_MAX; lane++) {
		struct dpdk_hub *hub = atomic_load(&fabric->hubs[lane]);

		for (unsigned int i = 0; hub && i < PORT_COUNTERS; i++)
			counters[i] += atomic_load_explicit(&hub->carrier.counters[i],
							    memory_order_relaxed);
	}
}

static void describe(struct fabric *base, unsigned int index, struct port_facts *facts)
{
	struct dpdk_fabric *fabric = dpdk_fabric(base);
	struct dpdk_port *port = fabric->port;
	char address[NET_TEXT_MAX];

	*facts =
		(struct port_facts){ .name = port->facts.name,
				     .kind = "Ethernet",
				     .active = atomic_load(&port->is_up),
				     .numa_node = port->facts.numa_node,
				     .mtu = (uint32_t)fabric->settings->dpdk.mtu,
				     .megabits_per_second = atomic_load(&port->megabits_per_second),
				     .number = 1,
				     .pci_path = port->pci_path };
	snprintf(facts->address, sizeof(facts->address), "%.63s",
		 net_format_ip(port->self.ip, address));
	for (unsigned int i = 0; i < MAC_BYTES; i++)
		facts->guid = facts->guid << 8 | port->self.mac[i];
	read_counters(fabric, facts->counters);
}

static const struct device_ops device_ops = {
	.open = open_fabric,
	.close = close_fabric,
	.describe = describe,
	.offer = dpdk_offer,
	.begin = dpdk_parley_begin,
	.step = dpdk_parley_step,
	.end = dpdk_parley_end,
};

const struct driver dpdk_driver = {
	.name = "dpdk",
	.reserve = records_reserve,
	.commit = records_commit,
	.flush = dpdk_link_flush,
	.send_chunk = dpdk_link_send_chunk,
	.is_delivered = dpdk_link_is_delivered,
	.attach = dpdk_link_attach,
	.gauge = dpdk_link_gauge,
	.close = dpdk_link_close,
	.devices = &device_ops,
};
