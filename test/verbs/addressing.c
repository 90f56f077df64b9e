/* The settings that choose a port and its address, checked against the packets on the wire. */
#include "test/verbs/fabric.h"

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <sys/socket.h>

enum {
	ROCE_V2_PORT = 4791
};

struct headers {
	int ip_version;
	int traffic_class;
	uint16_t source_port;
};

static bool is_roce(int protocol, const struct udphdr *udp)
{
	return protocol == IPPROTO_UDP && udp->dest == htons(ROCE_V2_PORT);
}

/* Returns false once the tap holds no more RoCE packets. */
static bool next_headers(int fd, struct headers *headers)
{
	union {
		struct {
			struct iphdr ip;
			struct udphdr udp;
		} v4;
		struct {
			struct ip6_hdr ip;
			struct udphdr udp;
		} v6;
	} packet;

	while (recv(fd, &packet, sizeof(packet), 0) > 0) {
		headers->ip_version = packet.v4.ip.version;
		if (headers->ip_version == 4 && is_roce(packet.v4.ip.protocol, &packet.v4.udp)) {
			headers->traffic_class = packet.v4.ip.tos;
			headers->source_port = packet.v4.udp.source;
			return true;
		}
		if (headers->ip_version == 6 && is_roce(packet.v6.ip.ip6_nxt, &packet.v6.udp)) {
			headers->traffic_class = (uint8_t)(ntohl(packet.v6.ip.ip6_flow) >> 20);
			headers->source_port = packet.v6.udp.source;
			return true;
		}
	}
	return false;
}

/* Sends, reads and writes may each have a queue pair of their own, so all three are seen. */
static void check_wire(struct route route, struct headers expected)
{
	const size_t length = 5 * KIB;
	struct pool pool = pool_new(route.engine, ORDINARY, length);
	struct weft_key key = expose(&pool);
	int fd = open_tap(netdev_of(my_rank, 0)), packets = 0;

	barrier();
	CHECK(round_trips(&route, length, &key, 0, my_rank));
	CHECK(still_works(route.conn));
	for (struct headers seen; next_headers(fd, &seen); packets++) {
		CHECK_EQ(seen.ip_version, expected.ip_version);
		CHECK_EQ(seen.traffic_class, expected.traffic_class);
	}
	CHECK(packets > 0);
	close(fd);
}

CASE(addressing_prefers_the_ipv4_roce_v2_gid, .ranks = 2)
{
	struct route route = open_rail_route(1, NULL);
	struct weft_port_info port = port_info(route.engine, 0);

	CHECK_EQ(weft_engine_ports(route.engine), 1);
	CHECK_OK(strcmp(port.driver, "verbs"));
	CHECK_OK(strcmp(port.name, text("%s:1", device_of(my_rank, 0))));
	CHECK_OK(strcmp(port.name, conn_info(route.conn).port));
	CHECK_OK(strcmp(port.fabric, "RoCE v2"));
	CHECK_OK(strcmp(port.address, text("10.77.0.%d", my_rank + 1)));
	CHECK_EQ(port.mtu, 4096);
	check_wire(route, (struct headers){ .ip_version = 4 });
}

CASE(addressing_takes_the_gid_that_is_asked_for, .ranks = 2)
{
	struct route route;

	enter_fabric();
	/* For a second after a link comes up, its IPv6 address is on probation. */
	AWAIT(!*run_in_guest(text("ip -6 address show dev %s tentative", netdev_of(my_rank, 0))));
	barrier();
	route = open_rail_route(1, "verbs.gid_index=0");
	CHECK_CONTAINS(port_info(route.engine, 0).address, "fe80:");
	check_wire(route, (struct headers){ .ip_version = 6 });
}

static bool takes_address(const char *settings, const char *expected)
{
	struct weft_engine *engine = open_on_rails(1, settings);
	struct weft_port_info port = port_info(engine, 0);

	close_engine(engine);
	return strstr(port.address, expected) || complain("%s gives %s", settings, port.address);
}

CASE(addressing_prefers_subnets_and_a_version_without_insisting, .ranks = 1)
{
	inject("ip address add 10.88.0.1/24 dev rail0a; ip address add fd77::1/64 dev rail0a nodad",
	       "ip address del 10.88.0.1/24 dev rail0a; ip address del fd77::1/64 dev rail0a");
	AWAIT(strstr(run_in_guest("cat /sys/class/infiniband/rxe0a/ports/1/gids/[0-3]"), "fd77:"));
	CHECK(takes_address("verbs.subnets=auto", "10.77.0.1"));
	CHECK(takes_address("verbs.subnets=10.88.0.0/16", "10.88.0.1"));
	CHECK(takes_address("verbs.subnets=::/0", "fd77::1"));
	CHECK(takes_address("verbs.subnets=192.0.2.0/24,fd77::/64,10.0.0.0/8", "fd77::1"));
	CHECK(takes_address("verbs.subnets=192.0.2.0/24", "10.77.0.1"));
	CHECK(takes_address("verbs.subnets=10.88.0.0/16 verbs.gid_index=1", "10.77.0.1"));
	/* Soft-RoCE has only v2. */
	CHECK(takes_address("verbs.subnets=10.88.0.0/16 verbs.roce_version=1", "10.88.0.1"));
	mend_fabric();
}

CASE(addressing_takes_a_partition_by_its_place_unless_its_key_is_set, .ranks = 2)
{
	check_wire(open_rail_route(1, my_rank == 0 ? "verbs.pkey_index=0"
						   : "verbs.pkey_index=9 verbs.pkey=0xffff"),
		   (struct headers){ .ip_version = 4 });
}

CASE(addressing_puts_the_traffic_class_on_the_wire, .ranks = 2)
{
	check_wire(open_rail_route(1, "verbs.traffic_class=104 verbs.service_level=3 "
				      "verbs.pkey=0xffff verbs.relaxed_ordering=no"),
		   (struct headers){ .ip_version = 4, .traffic_class = 104 });
}

struct spread {
	int queue_pairs;
	int flows; /* as a switch tells them apart, by their UDP source ports */
};

static struct spread spread_of_a_transfer(const char *settings)
{
	struct weft_engine *engine = open_on_rails(1, settings);
	struct spread spread = { .queue_pairs = -count_resources(device_of(my_rank, 0), "qp") };
	bool seen[UINT16_MAX + 1] = { false };
	struct weft_conn *conn;
	int fd;

	barrier();
	conn = connect_pair(engine);
	fd = open_tap(netdev_of(my_rank, 0));
	barrier();
	for (int i = 0; i < 4; i++)
		CHECK(my_rank == 0 ? sends(conn, LARGE, i) : receives(conn, LARGE, i));
	for (struct headers packet; next_headers(fd, &packet);) {
		spread.flows += !seen[packet.source_port];
		seen[packet.source_port] = true;
	}
	close(fd);
	spread.queue_pairs += count_resources(device_of(my_rank, 0), "qp");
	return spread;
}

CASE(addressing_spreads_transfers_over_the_queue_pairs_that_either_side_asks_for, .ranks = 2)
{
	struct spread plain = spread_of_a_transfer(NULL);
	struct spread wide = spread_of_a_transfer(my_rank == 0 ? "verbs.queue_pairs=4" : NULL);

	/* Short messages keep their order, and so their one queue pair. */
	CHECK(plain.queue_pairs > 1);
	CHECK_EQ(wide.queue_pairs - 1, 4 * (plain.queue_pairs - 1));
	CHECK(wide.flows >= plain.flows + 3);
}

/* The engine opens, since an address or a partition may come later. */
static void explain_unusable_port(const char *setting, const char *key)
{
	struct weft_engine *engine = open_on_rails(1, my_rank == 1 ? setting : NULL);
	const char *why = why_unconnectable(engine);

	CHECK_EQ(port_info(engine, 0).active, my_rank != 1);
	CHECK_CONTAINS(why, key);
	CHECK_CONTAINS(why, device_of(1, 0));
}

CASE(addressing_explains_a_gid_that_the_port_lacks, .ranks = 2)
{
	explain_unusable_port("verbs.gid_index=9", "verbs.gid_index");
}

CASE(addressing_explains_a_partition_that_the_port_lacks, .ranks = 2)
{
	explain_unusable_port("verbs.pkey=0x8001", "verbs.pkey");
}

CASE(addressing_explains_a_place_past_the_partition_table, .ranks = 2)
{
	explain_unusable_port("verbs.pkey_index=1", "verbs.pkey_index");
}

CASE(addressing_explains_an_unknown_device_or_port, .ranks = 1)
{
	static const char *const names[] = { "mlx5_9", "rxe0a:2" };

	enter_fabric();
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *why = why_unopenable(text("verbs.devices=%s", names[i]));

		CHECK_CONTAINS(why, "verbs.devices");
		CHECK_CONTAINS(why, "rxe1b");
	}
}

CASE(addressing_finds_every_port_by_default, .ranks = 1)
{
	struct weft_port_info info = WEFT_PORT_INFO_INIT;
	struct weft_engine *engine;

	enter_fabric();
	engine = open_engine(NULL);
	CHECK_EQ(weft_engine_ports(engine), 2 * RAILS);
	for (int port = 0; port < 2 * RAILS; port++)
		CHECK(port_info(engine, port).active);
	CHECK_EQ(weft_engine_port_info(engine, 2 * RAILS, &info), -ENOENT);
	CHECK_INVALID(weft_engine_port_info(engine, -1, &info));
}

static bool has_ports(const char *devices, const char *expected)
{
	struct weft_engine *engine = open_engine(text("verbs.devices=%s", devices));
	const char *names = "";

	for (int i = 0; i < weft_engine_ports(engine); i++) {
		struct weft_port_info port = port_info(engine, i);

		names = text("%s%s%s", names, i ? " " : "", port.name);
	}
	close_engine(engine);
	return strcmp(names, expected) == 0 || complain("the ports are %s", names);
}

CASE(addressing_leaves_out_excluded_devices_and_ports, .ranks = 1)
{
	struct weft_engine *engine;

	enter_fabric();
	CHECK(has_ports("!rxe0*", "rxe1a:1 rxe1b:1"));
	CHECK(has_ports("auto,!rxe?a:1,!rxe0b:2", "rxe0b:1 rxe1b:1"));
	CHECK(has_ports("!rxe1a,rxe1*,rxe0a", "rxe1b:1 rxe0a:1"));
	CHECK_CONTAINS(why_unopenable("verbs.devices=!*"), "verbs.devices");
	engine = open_engine("engine.drivers=!verbs");
	CHECK_EQ(weft_engine_ports(engine), 0);
}

CASE(addressing_describes_a_port_as_sysfs_does, .ranks = 1)
{
	struct weft_port_info port = port_info(open_on_rails(1, NULL), 0);

	CHECK_CONTAINS(run_in_guest("tr -d : </sys/class/infiniband/rxe0a/node_guid"),
		       text("%016" PRIx64, port.guid));
	CHECK_EQ(port.number, 1);
	CHECK_OK(strcmp(port.pci_path, ""));
}
