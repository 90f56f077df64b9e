/* A port's state and address, and the events that change them. */
#include "drivers/verbs/fabric.h"
#include "drivers/verbs/hub.h"
#include "engine/base/log.h"
#include "engine/base/net.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

enum {
	PKEY_FULL_MEMBER = 0x8000,
	/* More only takes the responder's memory: it covers a round trip of 4 KiB reads. */
	READS_MAX = 32,
	/* The kernel takes the length of the table as 16 bits. */
	GID_ENTRIES_MAX = UINT16_MAX / sizeof(struct ibv_gid_entry),
};

static union net_address ip_address_of(const struct ibv_gid_entry *entry)
{
	union net_address address = { .v6 = { .sin6_family = AF_INET6 } };
	struct sockaddr_storage storage = { 0 };

	memcpy(&address.v6.sin6_addr, entry->gid.raw, VERBS_GID_BYTES);
	memcpy(&storage, &address.v6, sizeof(address.v6));
	net_from_socket(&address, &storage);
	return address;
}

static unsigned int reach_of(const struct ibv_gid_entry *entry)
{
	if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
		return 1;
	if (verbs_gid_is_link_local(entry->gid.raw))
		return 2;
	return verbs_gid_is_ipv4(entry->gid.raw) ? 4 : 3;
}

/* The version counts most, as ports of different ones cannot pair; then the subnet, then reach. */
static unsigned int merit_of(const struct settings *settings, const struct ibv_gid_entry *entry)
{
	const struct name_list *subnets = &settings->verbs.subnets;
	enum roce_version version = entry->gid_type == IBV_GID_TYPE_ROCE_V2 ? ROCE_V2 : ROCE_V1;
	union net_address address = ip_address_of(entry);
	unsigned int place = 0;

	while (place < subnets->count && !net_fits_subnet(&address, subnets->names[place]))
		place++;
	return (unsigned int)(version == settings->verbs.roce_version) << 16 |
	       (subnets->count - place) << 8 | reach_of(entry);
}

static uint8_t prefix_bits_of(const struct ibv_gid_entry *entry)
{
	union net_address address = ip_address_of(entry);
	unsigned int bits;

	if (verbs_gid_is_link_local(entry->gid.raw))
		return 0;
	bits = net_prefix_bits(&address);
	return (uint8_t)(bits && verbs_gid_is_ipv4(entry->gid.raw) ? bits + 96 : bits);
}

static bool has_wanted_index(const struct settings *settings, const struct ibv_gid_entry *entry)
{
	return entry->gid_index == settings->verbs.gid_index;
}

/* Scripts bring a RoCE cluster's index to InfiniBand, where any of a port's GIDs does as well. */
static bool is_eligible(const struct settings *settings, const struct ibv_gid_entry *entry)
{
	return entry->gid_index <= UINT8_MAX &&
	       (settings->verbs.gid_index == SETTING_AUTO || has_wanted_index(settings, entry) ||
		(entry->gid_type == IBV_GID_TYPE_IB && entry->gid_index == 0));
}

static int choose_gid(const struct verbs_port *port, struct verbs_origin *origin)
{
	const struct settings *settings = port->fabric->settings;
	uint64_t wanted = settings->verbs.gid_index;
	struct ibv_gid_entry *entries = malloc(GID_ENTRIES_MAX * sizeof(*entries)), *best = NULL;
	ssize_t count = entries ? ibv.query_gid_table(port->device->context, entries,
						      GID_ENTRIES_MAX, 0, sizeof(*entries))
				: -ENOMEM;
	int rc = 0;

	for (ssize_t i = 0; i < count; i++) {
		if (entries[i].port_num == port->number && is_eligible(settings, &entries[i]) &&
		    (!best || has_wanted_index(settings, &entries[i]) ||
		     merit_of(settings, &entries[i]) > merit_of(settings, best)))
			best = &entries[i];
	}
	if (best) {
		memcpy(origin->address.gid, best->gid.raw, VERBS_GID_BYTES);
		origin->gid_index = (uint8_t)best->gid_index;
		origin->address.network = best->gid_type == IBV_GID_TYPE_IB ? NETWORK_INFINIBAND
					  : best->gid_type == IBV_GID_TYPE_ROCE_V1
						  ? NETWORK_ROCE_V1
						  : NETWORK_ROCE_V2;
		origin->address.prefix_bits = prefix_bits_of(best);
	} else if (count < 0) {
		rc = fail((int)count, "hides its GIDs: %s", error_name((int)count));
	} else if (wanted == SETTING_AUTO) {
		rc = fail(-ENODEV, "has no GID; give its interface an address");
	} else {
		rc = fail(-ENXIO, "has no GID %" PRIu64 " (verbs.gid_index)", wanted);
	}
	free(entries);
	return rc;
}

static int take_pkey_index(const struct verbs_port *port, unsigned int count,
			   struct verbs_origin *origin)
{
	uint64_t index = port->fabric->settings->verbs.pkey_index;
	__be16 pkey;

	if (index == SETTING_AUTO)
		return 0;
	if (index >= count)
		return fail(-ENXIO,
			    "has no entry %" PRIu64
			    " in its partition table of %u (verbs.pkey_index)",
			    index, count);
	/* A subnet manager that fills the entry later raises an event. */
	if (ibv.query_pkey(port->device->context, port->number, (int)index, &pkey) == 0 &&
	    !(be16toh(pkey) & ~PKEY_FULL_MEMBER))
		return fail(-ENXIO,
			    "has no partition in entry %" PRIu64 " of its table (verbs.pkey_index)",
			    index);
	origin->pkey_index = (uint16_t)index;
	return 0;
}

/* Of the two entries that a partition may have, full membership reaches more peers. */
static int choose_pkey(const struct verbs_port *port, unsigned int count,
		       struct verbs_origin *origin)
{
	uint64_t wanted = port->fabric->settings->verbs.pkey;
	bool found = false;

	if (wanted == SETTING_AUTO)
		return take_pkey_index(port, count, origin);
	for (unsigned int i = 0; i < count; i++) {
		__be16 pkey;

		if (ibv.query_pkey(port->device->context, port->number, (int)i, &pkey) != 0 ||
		    (be16toh(pkey) | PKEY_FULL_MEMBER) != (wanted | PKEY_FULL_MEMBER))
			continue;
		if (!found || (be16toh(pkey) & PKEY_FULL_MEMBER))
			origin->pkey_index = (uint16_t)i;
		found = true;
	}
	return found ? 0 : fail(-ENXIO, "is not in partition %#06" PRIx64 " (verbs.pkey)", wanted);
}

/* Both are one-bit codes. */
static uint32_t speed_of(const struct ibv_port_attr *state)
{
	static const uint32_t widths[] = { 1, 4, 8, 12, 2 };
	static const uint32_t speeds[] = { 2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000 };

	if (!state->active_speed || !state->active_width ||
	    (size_t)__builtin_ctz(state->active_width) >= ARRAY_SIZE(widths))
		return 0;
	return widths[__builtin_ctz(state->active_width)] *
	       speeds[__builtin_ctz(state->active_speed)];
}

/* Returns -ENXIO if the port is up, and it is the settings that rule it out. */
static int read_port(const struct verbs_port *port, struct ibv_port_attr *state,
		     struct verbs_origin *origin)
{
	const struct verbs_device *device = port->device;
	int rc = ibv.query_port(device->context, port->number, (void *)state);

	if (rc || atomic_load(&device->has_failed))
		return fail(-ENODEV, "has failed; see the kernel's log");
	if (state->state != IBV_PORT_ACTIVE)
		return fail(-ENETDOWN, state->state == IBV_PORT_INIT
					       ? "is waiting for a subnet manager"
					       : "is down");
	*origin = (struct verbs_origin){
		.address = { .lid = state->lid,
			     .manager_lid = state->sm_lid,
			     .mtu = state->active_mtu,
			     .reads = min_u64(READS_MAX, device->limits.max_qp_rd_atom),
			     .device = (uint8_t)device->index,
			     .needs_header = state->flags & IBV_QPF_GRH_REQUIRED },
		.message_max = state->max_msg_sz,
	};
	rc = choose_gid(port, origin);
	return rc < 0 ? rc : choose_pkey(port, state->pkey_tbl_len, origin);
}

void verbs_port_scan(struct verbs_port *port)
{
	bool was_active = atomic_load(&port->is_active);
	struct ibv_port_attr state = { 0 };
	struct verbs_origin origin;
	char text[VERBS_ADDRESS_TEXT];
	int rc = read_port(port, &state, &origin);

	pthread_mutex_lock(&port->fabric->ports_lock);
	port->origin = rc == 0 ? origin : (struct verbs_origin){ 0 };
	port->megabits_per_second = speed_of(&state);
	snprintf(port->obstacle, sizeof(port->obstacle), "%.127s", rc == 0 ? "" : failure_text());
	atomic_store(&port->is_active, rc == 0);
	pthread_mutex_unlock(&port->fabric->ports_lock);
	if (rc < 0)
		log_write(was_active || rc == -ENXIO ? LOG_WARN : LOG_INFO, "%s %s", port->name,
			  port->obstacle);
	else if (!was_active)
		log_write(LOG_INFO, "%s is active as %s, with GID %u", port->name,
			  verbs_address_format(&origin.address, text), origin.gid_index);
}

struct verbs_port *verbs_active_port(const struct verbs_device *device)
{
	struct verbs_fabric *fabric = device->fabric;

	for (unsigned int i = 0; i < fabric->fabric.port_count; i++) {
		if (fabric->ports[i].device == device && atomic_load(&fabric->ports[i].is_active))
			return &fabric->ports[i];
	}
	return NULL;
}

static void alert_hubs(struct verbs_port *port)
{
	for (unsigned int lane = 0; lane < LANES_MAX; lane++) {
		struct verbs_hub *hub = atomic_load(&port->hubs[lane]);

		if (hub)
			hub_alert(&hub->hub);
	}
}

/* Returns whether the device's ports may have changed. */
static bool take_event(struct verbs_device *device, enum ibv_event_type type)
{
	const char *name = device->context->device->name;

	switch (type) {
	case IBV_EVENT_DEVICE_FATAL:
	case IBV_EVENT_CQ_ERR:
	case IBV_EVENT_SRQ_ERR:
		log_write(LOG_ERROR, "%s reports a %s, and is no longer used", name,
			  ibv.event_type_str(type));
		atomic_store(&device->has_failed, true);
		return true;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_LID_CHANGE:
	case IBV_EVENT_GID_CHANGE:
	case IBV_EVENT_PKEY_CHANGE:
	case IBV_EVENT_SM_CHANGE:
	case IBV_EVENT_CLIENT_REREGISTER:
		return true;
	default: /* a queue pair's, whose requester learns of it from a completion */
		log_write(LOG_DEBUG, "%s reports: %s", name, ibv.event_type_str(type));
		return false;
	}
}

static void take_device_events(struct verbs_fabric *fabric, struct verbs_device *device)
{
	struct ibv_async_event event;
	bool changed = false;

	/* Destroying a queue waits until its events have been acknowledged. */
	while (ibv.get_async_event(device->context, &event) == 0) {
		ibv.ack_async_event(&event);
		changed |= take_event(device, event.event_type);
	}
	/* The descriptor of a device that has been removed stays ready for good. */
	if (errno == EIO &&
	    epoll_ctl(fabric->fabric.event_fd, EPOLL_CTL_DEL, device->context->async_fd, NULL) == 0)
		changed |= take_event(device, IBV_EVENT_DEVICE_FATAL);
	for (unsigned int i = 0; changed && i < fabric->fabric.port_count; i++) {
		if (fabric->ports[i].device == device) {
			verbs_port_scan(&fabric->ports[i]);
			alert_hubs(&fabric->ports[i]);
		}
	}
}

void verbs_take_events(struct fabric *fabric)
{
	for (unsigned int i = 0; i < verbs_fabric(fabric)->device_count; i++)
		take_device_events(verbs_fabric(fabric), &verbs_fabric(fabric)->devices[i]);
}

static bool is_first_of_its_device(const struct verbs_port *port)
{
	const struct verbs_port *first = port->fabric->ports;

	while (first->device != port->device)
		first++;
	return first == port;
}

void verbs_describe(struct fabric *fabric, unsigned int index, struct port_facts *facts)
{
	static const char *const kinds[] = { "", "InfiniBand", "RoCE v1", "RoCE v2" };
	struct verbs_port *port = &verbs_fabric(fabric)->ports[index];
	const struct verbs_address *address = &port->origin.address;

	pthread_mutex_lock(&port->fabric->ports_lock);
	*facts = (struct port_facts){ .name = port->name,
				      .kind = kinds[address->network],
				      .active = atomic_load(&port->is_active),
				      .numa_node = port->device->numa_node,
				      .mtu = address->mtu ? 128U << address->mtu : 0,
				      .megabits_per_second = port->megabits_per_second,
				      .guid = be64toh(port->device->limits.node_guid),
				      .number = port->number,
				      .gpu_direct = port->device->gpu_direct,
				      .pci_path = port->device->pci_path };
	verbs_address_format(address, facts->address);
	pthread_mutex_unlock(&port->fabric->ports_lock);
	if (is_first_of_its_device(port)) {
		facts->counters[COUNT_GPU_COPIED_BYTES] =
			atomic_load(&port->device->gpu_copied_bytes);
		facts->counters[COUNT_GPU_FLUSHES] = atomic_load(&port->device->gpu_flushes);
	}
	for (unsigned int lane = 0; lane < LANES_MAX; lane++) {
		struct verbs_hub *hub = atomic_load(&port->hubs[lane]);

		for (unsigned int i = 0; hub && i < PORT_COUNTERS; i++)
			facts->counters[i] +=
				atomic_load_explicit(&hub->counters[i], memory_order_relaxed);
	}
}
