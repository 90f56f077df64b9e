/* Finds this host's interfaces, and chooses among them. */
#include "engine/base/net.h"
#include "engine/base/sysfs.h"

#include <errno.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

enum preference {
	PREFER_FIRST,
	PREFER_LATER,
	PREFER_LOOPBACK,
};

/* What one pass over the interfaces looks for: an entry of the filter, or else a preference. */
struct wanted {
	const char *entry;
	enum preference preference;
};

struct found_list {
	const struct name_list *filter;
	struct net_interface *interfaces;
	int count;
};

/* Other hosts can rarely reach these, and often have the same addresses on their own. */
static const char *const virtual_names[] = {
	"docker*", "br-*",     "podman*", "cni*",	  "flannel*", "cali*",
	"cilium*", "kube-*",   "veth*",	  "lxcbr*",	  "lxdbr*",   "incusbr*",
	"virbr*",  "vboxnet*", "vmnet*",  "nodelocaldns",
};

int net_numa_node(const char *name)
{
	/* An alias such as eth0:1 belongs to eth0. */
	int length = (int)strcspn(name, ":");
	int node = sysfs_read_number("/sys/class/net/%.*s/device/numa_node", length, name);

	/* A virtio NIC sits one level below its PCI device. */
	return node >= 0
		       ? node
		       : sysfs_read_number("/sys/class/net/%.*s/device/../numa_node", length, name);
}

/* Returns false for an entry that cannot carry our traffic. */
static bool describe(const struct ifaddrs *entry, struct net_interface *interface)
{
	union net_address mask;

	if (!(entry->ifa_flags & IFF_UP) || !net_is_ip(entry->ifa_addr) || !entry->ifa_netmask)
		return false;
	*interface = (struct net_interface){ .numa_node = -1 };
	snprintf(interface->name, sizeof(interface->name), "%s", entry->ifa_name);
	net_copy(&interface->address, entry->ifa_addr, entry->ifa_addr->sa_family);
	net_copy(&mask, entry->ifa_netmask, entry->ifa_addr->sa_family);
	interface->prefix_bits = net_mask_bits(&mask);
	return interface->address.any.sa_family != AF_INET6 ||
	       !IN6_IS_ADDR_LINKLOCAL(&interface->address.v6.sin6_addr);
}

unsigned int net_prefix_bits(const union net_address *address)
{
	struct net_interface interface;
	unsigned int bits = 0;
	struct ifaddrs *all;

	if (getifaddrs(&all) < 0)
		return 0;
	for (const struct ifaddrs *entry = all; entry && !bits; entry = entry->ifa_next) {
		if (describe(entry, &interface) && net_same_host(&interface.address, address))
			bits = interface.prefix_bits;
	}
	freeifaddrs(all);
	return bits;
}

static enum preference preference_of(const struct ifaddrs *entry)
{
	if (entry->ifa_flags & IFF_LOOPBACK)
		return PREFER_LOOPBACK;
	for (size_t i = 0; i < ARRAY_SIZE(virtual_names); i++) {
		if (fnmatch(virtual_names[i], entry->ifa_name, 0) == 0)
			return PREFER_LATER;
	}
	return entry->ifa_flags & IFF_RUNNING ? PREFER_FIRST : PREFER_LATER;
}

static bool fits_entry(const void *thing, const char *entry)
{
	const struct net_interface *interface = thing;

	return net_fits_subnet(&interface->address, entry) ||
	       fnmatch(entry, interface->name, 0) == 0;
}

static void add_once(struct found_list *list, const struct net_interface *labelled)
{
	struct net_interface interface = *labelled;

	/* Leaving out eth0 leaves out its alias eth0:1 too. */
	*strchrnul(interface.name, ':') = '\0';
	if (name_list_excludes(list->filter, labelled, fits_entry) ||
	    name_list_excludes(list->filter, &interface, fits_entry))
		return;
	for (int i = 0; i < list->count; i++) {
		if (net_same_host(&list->interfaces[i].address, &interface.address))
			return;
	}
	if (list->count < NET_ADDRESSES_MAX) {
		interface.numa_node = net_numa_node(interface.name);
		list->interfaces[list->count++] = interface;
	}
}

static void collect(const struct ifaddrs *all, struct wanted wanted, struct found_list *list)
{
	static const int families[] = { AF_INET, AF_INET6 };
	struct net_interface interface;

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
			if (!describe(at, &interface) ||
			    interface.address.any.sa_family != families[i])
				continue;
			interface.is_last_resort =
				!wanted.entry && wanted.preference != PREFER_FIRST;
			if (wanted.entry ? fits_entry(&interface, wanted.entry)
					 : preference_of(at) == wanted.preference)
				add_once(list, &interface);
		}
	}
}

static int refuse_filter(const struct ifaddrs *all, const struct name_list *filter)
{
	const char *separator = "; this host has ";
	struct net_interface interface;
	char host[NET_TEXT_MAX];

	failure_set("no interface that is up fits tcp.interfaces = %s",
		    filter->count ? filter->names[0] : "auto");
	for (uint32_t i = 1; i < filter->count; i++)
		failure_set("%.300s,%s", failure_text(), filter->names[i]);
	for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
		if (describe(at, &interface)) {
			failure_set("%s%s%s (%s/%u)", failure_text(), separator, interface.name,
				    net_format_host(&interface.address, host),
				    interface.prefix_bits);
			separator = ", ";
		}
	}
	if (*separator == ';')
		failure_set("%s; none is up with an address, not even loopback", failure_text());
	return -EADDRNOTAVAIL;
}

int net_interfaces(const struct name_list *filter, struct net_interface found[NET_ADDRESSES_MAX])
{
	struct found_list list = { .filter = filter, .interfaces = found };
	struct ifaddrs *all;
	int rc;

	if (getifaddrs(&all) < 0)
		return fail_errno("cannot list the network interfaces");
	for (uint32_t i = 0; i < filter->count; i++) {
		if (!name_list_exclusion(filter, i))
			collect(all, (struct wanted){ .entry = filter->names[i] }, &list);
	}
	if (name_list_is_auto(filter)) {
		collect(all, (struct wanted){ .preference = PREFER_FIRST }, &list);
		collect(all, (struct wanted){ .preference = PREFER_LATER }, &list);
		if (list.count == 0)
			collect(all, (struct wanted){ .preference = PREFER_LOOPBACK }, &list);
	}
	rc = list.count ? list.count : refuse_filter(all, filter);
	freeifaddrs(all);
	return rc;
}
