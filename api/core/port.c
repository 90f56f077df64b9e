#include "api/core/arguments.h"
#include "engine/base/net.h"
#include "engine/base/net_hardware.h"
#include "engine/engine.h"
#include "engine/setup/fabrics.h"

#include <errno.h>
#include <stdio.h>
#include <weft/port.h>

_Static_assert((int)WEFT_GPU_DIRECT_DMA_BUF == GPU_DIRECT_DMA_BUF &&
		       (int)WEFT_GPU_DIRECT_PEER_MEMORY == GPU_DIRECT_PEER_MEMORY &&
		       (int)WEFT_GPU_DIRECT_ORDERED == GPU_DIRECT_ORDERED,
	       "ways to a GPU");

int weft_engine_ports(struct weft_engine *opaque)
{
	struct engine *engine = engine_get(to_handle(opaque));
	int count;

	if (!engine)
		return -EBADF;
	count = (int)fabrics_port_count(&engine->setup);
	engine_put(engine);
	return count;
}

static int write_info(struct weft_port_info *info, const struct driver *driver,
		      const struct port_facts *facts)
{
	const uint64_t *counters = facts->counters;
	struct weft_port_info ours = { .active = facts->active,
				       .numa_node = facts->numa_node,
				       .mtu = facts->mtu,
				       .megabits_per_second = facts->megabits_per_second,
				       .frames_sent = counters[COUNT_FRAMES_SENT],
				       .packets_sent = counters[COUNT_PACKETS_SENT],
				       .packets_received = counters[COUNT_PACKETS_RECEIVED],
				       .work_requests = counters[COUNT_WORK_REQUESTS],
				       .doorbells = counters[COUNT_DOORBELLS],
				       .send_completions = counters[COUNT_SEND_COMPLETIONS],
				       .credit_stalls = counters[COUNT_CREDIT_STALLS],
				       .rdma_read_bytes = counters[COUNT_READ_BYTES],
				       .rdma_written_bytes = counters[COUNT_WRITTEN_BYTES],
				       .rdma_atomics = counters[COUNT_ATOMICS],
				       .copied_bytes = counters[COUNT_COPIED_BYTES],
				       .transfer_registrations = counters[COUNT_REGISTRATIONS],
				       .queue_pair_renewals = counters[COUNT_RENEWALS],
				       .failed_links = counters[COUNT_FAILED_LINKS],
				       .retransmissions = counters[COUNT_RETRANSMISSIONS],
				       .tail_probes = counters[COUNT_TAIL_PROBES],
				       .duplicates = counters[COUNT_DUPLICATES],
				       .handoffs = counters[COUNT_HANDOFFS],
				       .misdirected = counters[COUNT_MISDIRECTED],
				       .buffer_shortages = counters[COUNT_BUFFER_SHORTAGES],
				       .dropped_malformed = counters[COUNT_DROPS_MALFORMED],
				       .dropped_foreign = counters[COUNT_DROPS_FOREIGN],
				       .dropped_no_room = counters[COUNT_DROPS_NO_ROOM],
				       .dropped_in_device = counters[COUNT_DROPS_IN_DEVICE],
				       .dropped_injected = counters[COUNT_DROPS_INJECTED],
				       .gpu_copied_bytes = counters[COUNT_GPU_COPIED_BYTES],
				       .gpu_flushes = counters[COUNT_GPU_FLUSHES],
				       .gpu_direct = facts->gpu_direct,
				       .guid = facts->guid,
				       .number = facts->number };

	snprintf(ours.driver, sizeof(ours.driver), "%s", driver->name);
	snprintf(ours.name, sizeof(ours.name), "%s", facts->name);
	snprintf(ours.fabric, sizeof(ours.fabric), "%s", facts->kind);
	snprintf(ours.address, sizeof(ours.address), "%s", facts->address);
	snprintf(ours.pci_path, sizeof(ours.pci_path), "%s", facts->pci_path);
	return info_write(info, &ours, sizeof(ours));
}

static int refuse_port(const struct engine *engine, int port, int error)
{
	return fail(error, "there is no port %d: the engine has %u", port,
		    fabrics_port_count(&engine->setup));
}

int weft_engine_port_info(struct weft_engine *opaque, int port, struct weft_port_info *info)
{
	struct engine *engine = engine_get(to_handle(opaque));
	const struct driver *driver;
	struct port_facts facts;
	int rc;

	if (!engine)
		return -EBADF;
	driver = fabrics_describe(&engine->setup, (unsigned int)port, &facts);
	rc = driver ? write_info(info, driver, &facts)
		    : refuse_port(engine, port, port < 0 ? -EINVAL : -ENOENT);
	engine_put(engine);
	return rc;
}

static int set_stopped(struct weft_engine *opaque, int port, bool is_stopped)
{
	struct engine *engine = engine_get(to_handle(opaque));
	int rc = 0;

	if (!engine)
		return -EBADF;
	if (!fabrics_set_stopped(&engine->setup, (unsigned int)port, is_stopped))
		rc = refuse_port(engine, port, -EINVAL);
	engine_put(engine);
	return rc;
}

int weft_engine_port_stop(struct weft_engine *engine, int port)
{
	return set_stopped(engine, port, true);
}

int weft_engine_port_start(struct weft_engine *engine, int port)
{
	return set_stopped(engine, port, false);
}

/* `found` has an entry for each address. Returns the first one of an interface, or NULL. */
static const struct net_interface *interface_at(const struct net_interface *found, int count,
						int index)
{
	for (int i = 0; i < count; i++) {
		int first = 0;

		while (strcmp(found[first].name, found[i].name) != 0)
			first++;
		if (first == i && index-- == 0)
			return &found[i];
	}
	return NULL;
}

static int write_interface_info(struct weft_interface_info *info,
				const struct net_interface *interface)
{
	struct weft_interface_info ours = { .prefix_bits = interface->prefix_bits,
					    .is_last_resort = interface->is_last_resort };
	struct net_hardware hardware;
	char host[NET_TEXT_MAX];
	int rc = net_hardware_describe(interface->name, &hardware);

	if (rc < 0)
		return rc;
	ours.numa_node = hardware.numa_node;
	ours.megabits_per_second = hardware.megabits_per_second;
	ours.guid = hardware.guid;
	snprintf(ours.name, sizeof(ours.name), "%.15s", interface->name);
	snprintf(ours.address, sizeof(ours.address), "%.63s",
		 net_format_host(&interface->address, host));
	snprintf(ours.pci_path, sizeof(ours.pci_path), "%s", hardware.pci_path);
	return info_write(info, &ours, sizeof(ours));
}

int weft_engine_interface_info(struct weft_engine *opaque, int index,
			       struct weft_interface_info *info)
{
	struct engine *engine = engine_get(to_handle(opaque));
	struct net_interface found[NET_ADDRESSES_MAX];
	const struct net_interface *interface;
	int count;

	if (!engine)
		return -EBADF;
	count = net_interfaces(&engine->setup.settings->tcp.interfaces, found);
	engine_put(engine);
	if (index < 0)
		return fail(-EINVAL, "the index is %d; interfaces count from 0", index);
	if (count < 0)
		return count;
	interface = interface_at(found, count, index);
	return interface ? write_interface_info(info, interface)
			 : fail(-ENOENT, "there is no interface %d", index);
}
