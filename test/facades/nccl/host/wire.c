#include "test/facades/nccl/host/wire.h"

#include "test/facades/nccl/host/net_case.h"
#include "test/verbs/fabric.h"

#include <fcntl.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/ip.h>
#include <sys/mount.h>

#define STRIPED (4 * MIB)
#define UNPINNED "WEFT_TCP_INTERFACES WEFT_TCP_LINKS WEFT_ENGINE_LOG"

enum {
	ECN_BITS = 3,
};

const char *const cables[2] = { VETH_NAME, "spare" };

/* The text lasts until the next call. */
static const char *read_attribute(const char *interface, const char *attribute)
{
	return file_text(text("/sys/class/net/%s/%s", interface, attribute));
}

/* Until the kernel has noticed the carrier, which asking hastens, weft ranks the interface last. */
static void await_carrier(const char *interface)
{
	AWAIT(*read_attribute(interface, "carrier") == '1' &&
	      strcmp(read_attribute(interface, "operstate"), "up\n") == 0);
}

void enter_unpinned_network(void)
{
	enter_private_network();
	mount_private_sysfs();
	set_variables(UNPINNED);
}

void enter_cabled_networks(void)
{
	enter_joined_networks();
	add_cable(cables[1], "198.51.100");
	mount_private_sysfs();
	await_carrier(cables[0]);
	await_carrier(cables[1]);
	set_variables(UNPINNED);
}

void add_interface(const char *name, const char *address)
{
	run_ip(text("link add name far-%s up type veth peer name %s", name, name));
	run_ip(text("address add %s dev %s%s", address, name,
		    strchr(address, ':') ? " nodad" : ""));
	run_ip(text("link set dev %s up", name));
	await_carrier(name);
}

void claim_speed(const char *interface, int megabits)
{
	char path[] = "/tmp/weft-speed-XXXXXX";
	int fd = mkostemp(path, O_CLOEXEC), rc;

	CHECK(fd >= 0 && dprintf(fd, "%d\n", megabits) > 0);
	rc = mount(path, text("/sys/class/net/%s/speed", interface), NULL, MS_BIND, NULL);
	CHECK_OK(unlink(path));
	close(fd);
	CHECK_OK(rc);
}

void check_paths(void *comm, const char *const interfaces[2], bool uses_first, bool uses_second)
{
	int64_t before[2] = { bytes_sent_by(interfaces[0]), bytes_sent_by(interfaces[1]) };

	barrier();
	CHECK(carries(comm, STRIPED));
	CHECK(carries(comm, STRIPED));
	barrier();
	for (int i = 0; i < 2; i++) {
		int64_t sent = bytes_sent_by(interfaces[i]) - before[i];

		note("%s sent %" PRId64 " bytes", interfaces[i], sent);
		if (!(i == 0 ? uses_first : uses_second))
			CHECK_RANGE(sent, 0, 4 * KIB);
		else if (my_rank == SENDER)
			CHECK(sent > (int64_t)(STRIPED / 8));
	}
	barrier();
}

/* Over verbs, tcp carries only the set-up. */
static bool is_data(const struct iphdr *header)
{
	return header->protocol == (is_testing("verbs") ? IPPROTO_UDP : IPPROTO_TCP);
}

void check_marks(void *comm, const char *interface, int traffic_class)
{
	struct sockaddr_ll from = { 0 };
	socklen_t length = sizeof(from);
	int fd = open_tap(interface), packets = 0;
	struct iphdr header;

	barrier();
	CHECK(carries(comm, SMALL));
	CHECK(carries(comm, eager_limit() + KIB));
	barrier();
	while (recvfrom(fd, &header, sizeof(header), 0, (struct sockaddr *)&from, &length) > 0) {
		if (from.sll_pkttype != PACKET_OUTGOING || from.sll_protocol != htons(ETH_P_IP) ||
		    !is_data(&header))
			continue;
		CHECK_EQ(header.tos & ~ECN_BITS, traffic_class);
		packets++;
	}
	CHECK(packets > 0);
	close(fd);
	barrier();
}
