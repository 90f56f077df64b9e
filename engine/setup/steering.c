#include "engine/setup/steering.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool add_port(struct steering *steering, const struct setup *setup, const char *name)
{
	for (unsigned int i = 0; setup->drivers[i]; i++) {
		struct fabric *fabric = setup->fabrics[i];

		for (unsigned int port = 0; fabric && port < fabric->port_count; port++) {
			struct port_facts facts;

			fabric->driver->devices->describe(fabric, port, &facts);
			if (strcmp(facts.name, name) == 0) {
				steering->ports[i] |= 1U << port;
				steering->names_ports = true;
				return true;
			}
		}
	}
	return false;
}

bool steering_names_interface(const struct steering *steering, const char *name)
{
	for (unsigned int i = 0; i < steering->interface_count; i++) {
		if (strcmp(name, steering->interfaces[i]) == 0)
			return true;
	}
	return false;
}

static int add_interface(struct steering *steering, const struct setup *setup, const char *name)
{
	struct net_interface found[NET_ADDRESSES_MAX];
	int count = net_interfaces(&setup->settings->tcp.interfaces, found);

	for (int i = 0; i < count; i++) {
		if (strcmp(found[i].name, name) != 0)
			continue;
		if (!steering_names_interface(steering, name))
			memcpy(steering->interfaces[steering->interface_count++], name,
			       strlen(name) + 1);
		return 0;
	}
	if (count < 0 && count != -EADDRNOTAVAIL)
		return count;
	return fail(-ENODEV,
		    "'%s' is neither a port of the engine's (verbs.devices, dpdk.port) nor an "
		    "interface that is up and fits tcp.interfaces",
		    name);
}

int steering_set_names(struct steering *steering, const struct setup *setup, const char *names)
{
	int rc = 0;

	for (unsigned int count = 0; rc == 0 && names; count++) {
		size_t length = strcspn(names, ",");
		char name[PORT_NAME_MAX];

		if (!length || length >= sizeof(name) || count == LINKS_MAX)
			return fail(-EINVAL, "ports takes 1 to %d names, separated by commas",
				    LINKS_MAX);
		snprintf(name, sizeof(name), "%.*s", (int)length, names);
		if (!add_port(steering, setup, name))
			rc = add_interface(steering, setup, name);
		names = names[length] ? names + length + 1 : NULL;
	}
	return rc;
}

uint16_t steering_ports(const struct steering *steering, const struct setup *setup,
			const struct fabric *fabric)
{
	for (unsigned int i = 0; steering->names_ports && setup->drivers[i]; i++) {
		if (setup->fabrics[i] == fabric)
			return steering->ports[i];
	}
	return ALL_PORTS;
}

static uint16_t stopped_ports(const struct fabric *fabric)
{
	uint16_t ports = 0;

	for (unsigned int port = 0; fabric && port < fabric->port_count; port++)
		ports |= atomic_load(&fabric->is_stopped[port]) << port;
	return ports;
}

struct site steering_site(const struct steering *steering, const struct setup *setup,
			  const struct fabric *fabric, struct lane *lane)
{
	return (struct site){ .lane = lane,
			      .index = lane->index,
			      .numa_node = lane->placement.numa_node,
			      .ports = steering_ports(steering, setup, fabric) &
				       ~stopped_ports(fabric),
			      .has_traffic_class = steering->has_traffic_class,
			      .traffic_class = steering->traffic_class };
}

void steering_mark_socket(const struct steering *steering, int fd)
{
	int value = steering->traffic_class;

	if (!steering->has_traffic_class)
		return;
	/* An IPv6 socket may carry IPv4, so both are set; an IPv4 one refuses the second. */
	setsockopt(fd, IPPROTO_IP, IP_TOS, &value, sizeof(value));
	setsockopt(fd, IPPROTO_IPV6, IPV6_TCLASS, &value, sizeof(value));
}
