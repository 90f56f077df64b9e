#include "engine/base/net_hardware.h"

#include "engine/base/config_text.h"
#include "engine/base/fd.h"
#include "engine/base/net.h"

#include <dirent.h>
#include <endian.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#define LOWER_PREFIX "lower_"

enum {
	MAC_BYTES = 6,
	IPOIB_BYTES = 20,
	LINK_ADDRESS_MAX = 24, /* what getifaddrs() has room for */
	NESTING_MAX = 8,       /* the kernel's limit on stacked interfaces */
	EUI_LOCAL_BIT = 0x02,
};

struct identity {
	unsigned int index; /* 0 if the interface has gone */
	size_t length;
	uint8_t address[LINK_ADDRESS_MAX];
};

static int identify(const char *name, struct identity *identity)
{
	struct ifaddrs *all;

	*identity = (struct identity){ .index = if_nametoindex(name) };
	if (getifaddrs(&all) < 0)
		return fail_errno("cannot list the network interfaces");
	for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
		const uint8_t *link = (const uint8_t *)at->ifa_addr;

		if (!link || at->ifa_addr->sa_family != AF_PACKET ||
		    strcmp(at->ifa_name, name) != 0)
			continue;
		/* A long address runs past the end of sll_addr. */
		identity->length =
			min_u64(link[offsetof(struct sockaddr_ll, sll_halen)], LINK_ADDRESS_MAX);
		memcpy(identity->address, link + offsetof(struct sockaddr_ll, sll_addr),
		       identity->length);
	}
	freeifaddrs(all);
	return 0;
}

/* sysfs shows the namespace of whoever mounted it, where the name may be another interface's. */
static bool is_in_sysfs(const char *name, const struct identity *identity)
{
	char ours[3 * LINK_ADDRESS_MAX] = "", theirs[sizeof(ours)] = "";
	struct text_buffer out = { ours, sizeof(ours), 0 };

	for (size_t i = 0; i < identity->length; i++)
		text_add(&out, "%s%02x", i ? ":" : "", identity->address[i]);
	sysfs_read(theirs, sizeof(theirs), "/sys/class/net/%s/address", name);
	return sysfs_read_number("/sys/class/net/%s/ifindex", name) == (int)identity->index &&
	       strcmp(ours, theirs) == 0;
}

/* Returns a negative number if the driver does not know. */
static int ask_speed(const char *name)
{
	struct ethtool_cmd command = { .cmd = ETHTOOL_GSET };
	struct ifreq request = { .ifr_data = (void *)&command };
	int fd = fd_socket(AF_INET, SOCK_DGRAM), rc;

	if (fd < 0)
		return -1;
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	rc = ioctl(fd, SIOCETHTOOL, &request);
	fd_close(&fd);
	return rc < 0 ? -1 : (int)((uint32_t)command.speed_hi << 16 | command.speed);
}

uint64_t net_hardware_guid(const uint8_t *address, size_t length, unsigned int index)
{
	static const uint8_t no_mac[MAC_BYTES];
	uint64_t guid = 0;

	if (length == IPOIB_BYTES) {
		memcpy(&guid, address + IPOIB_BYTES - sizeof(guid), sizeof(guid));
	} else if (length == MAC_BYTES && memcmp(address, no_mac, MAC_BYTES) != 0) {
		/* With the bit flipped, as in the node GUID of a RoCE device with this MAC. */
		const uint8_t eui[] = { address[0] ^ EUI_LOCAL_BIT,
					address[1],
					address[2],
					0xff,
					0xfe,
					address[3],
					address[4],
					address[5] };

		memcpy(&guid, eui, sizeof(guid));
	}
	return guid ? be64toh(guid) : (uint64_t)EUI_LOCAL_BIT << 56 | index;
}

/* Replaces `name` with the first by name of those below it, so that every process finds the same.
 */
static bool step_down(char name[IF_NAMESIZE])
{
	char folder[32 + IF_NAMESIZE], first[IF_NAMESIZE] = "";
	const struct dirent *entry;
	DIR *listing;

	snprintf(folder, sizeof(folder), "/sys/class/net/%s", name);
	listing = opendir(folder);
	if (!listing)
		return false;
	while ((entry = readdir(listing))) {
		const char *lower = entry->d_name + strlen(LOWER_PREFIX);

		if (strncmp(entry->d_name, LOWER_PREFIX, strlen(LOWER_PREFIX)) == 0 &&
		    (!*first || strverscmp(lower, first) < 0))
			snprintf(first, sizeof(first), "%.*s", IF_NAMESIZE - 1, lower);
	}
	closedir(listing);
	memcpy(name, first, sizeof(first));
	return *name;
}

bool net_hardware_pci_path(const char *name, char path[PCI_PATH_MAX])
{
	char current[IF_NAMESIZE];

	snprintf(current, sizeof(current), "%s", name);
	for (int depth = 0; !sysfs_pci_path(path, "/sys/class/net/%s", current); depth++) {
		if (depth == NESTING_MAX || !step_down(current))
			return false;
	}
	return true;
}

int net_hardware_describe(const char *name, struct net_hardware *hardware)
{
	struct identity identity;
	int speed, rc = identify(name, &identity);

	if (rc < 0)
		return rc;
	*hardware = (struct net_hardware){
		.guid = net_hardware_guid(identity.address, identity.length, identity.index),
		.numa_node = -1,
	};
	if (is_in_sysfs(name, &identity)) {
		speed = sysfs_read_number("/sys/class/net/%s/speed", name);
		hardware->numa_node =
			net_hardware_pci_path(name, hardware->pci_path)
				? sysfs_read_number("%s/numa_node", hardware->pci_path)
				: net_numa_node(name);
	} else {
		speed = ask_speed(name);
	}
	hardware->megabits_per_second = speed > 0 ? (uint32_t)speed : 0;
	return 0;
}
