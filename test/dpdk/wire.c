/* What is on the wire, over af_packet, with the kernel at the far end as judge and as stranger. */
#include "test/dpdk/port.h"

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip_icmp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From docs/wire.md. */
enum {
	UDP_PORT = 22342,
	IP_PROTOCOL_AT = 23,
	IP_TARGET_AT = 30,
	UDP_CHECKSUM_AT = 40,
	TYPE_AT = 42,
	CONNECTION_AT = 48,
	PAYLOAD_AT = 72,
	TYPE_DATA = 1,
};

#define JUMBO_FRAMES ",framesz=9216,blocksz=36864,framecnt=256"

struct frame {
	size_t length;
	uint8_t bytes[2048];
};

static struct sockaddr_in port_of_rank(int rank)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(UDP_PORT),
				     .sin_addr.s_addr = inet_addr(text("192.0.2.%d", 101 + rank)) };
}

static int open_socket(int family, int type, int protocol)
{
	int fd = socket(family, type, protocol);

	CHECK(fd >= 0);
	return fd;
}

static size_t receive_from(int fd, void *bytes, size_t capacity)
{
	ssize_t length;

	CHECK_EQ(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
	length = recv(fd, bytes, capacity, 0);
	CHECK(length >= 0);
	return (size_t)length;
}

/* A ping socket has the kernel find the MAC, and check both checksums of the answer. */
static void ping(size_t length)
{
	struct sockaddr_in target = port_of_rank(0);
	uint8_t request[9000] = { ICMP_ECHO }, reply[sizeof(request)];
	int fd = open_socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP);

	fill_pattern(request + ICMP_MINLEN, length - ICMP_MINLEN, length);
	CHECK_EQ(sendto(fd, request, length, 0, (struct sockaddr *)&target, sizeof(target)),
		 length);
	CHECK_EQ(receive_from(fd, reply, sizeof(reply)), length);
	CHECK_EQ(reply[0], ICMP_ECHOREPLY);
	CHECK(holds_pattern(reply + ICMP_MINLEN, length - ICMP_MINLEN, length));
	close(fd);
}

CASE(an_idle_port_answers_the_kernels_arp_and_ping, .ranks = 2)
{
	FILE *groups;

	use_af_packet(JUMBO_FRAMES);
	run_ip("link set dev " VETH_NAME " mtu 9000");
	if (my_rank == 0)
		open_engine("dpdk.mtu=9000");
	barrier();
	if (my_rank == 0)
		return;
	groups = fopen("/proc/sys/net/ipv4/ping_group_range", "we");
	CHECK(groups && fprintf(groups, "%u %u", getegid(), getegid()) > 0 && fclose(groups) == 0);
	ping(ICMP_MINLEN);
	ping(ICMP_MINLEN + 57);
	ping(8980);
}

static int64_t udp_statistic(const char *name)
{
	char names[512] = "", values[512] = "", *name_rest, *value_rest;
	FILE *file = fopen("/proc/self/net/snmp", "re");

	CHECK(file != NULL);
	while (strncmp(names, "Udp:", 4) != 0)
		CHECK(fgets(names, sizeof(names), file) != NULL);
	CHECK(fgets(values, sizeof(values), file) != NULL);
	fclose(file);
	for (char *key = strtok_r(names, " \n", &name_rest),
		  *value = strtok_r(values, " ", &value_rest);
	     key && value;
	     key = strtok_r(NULL, " \n", &name_rest), value = strtok_r(NULL, " ", &value_rest)) {
		if (strcmp(key, name) == 0)
			return strtoll(value, NULL, 10);
	}
	return -1;
}

/* The kernel gets the port's address too. It counts a datagram as NoPorts only if it is intact. */
CASE(the_kernel_finds_every_packet_valid, .ranks = 2)
{
	struct weft_engine *engine;
	struct weft_conn *conn;

	use_af_packet(JUMBO_FRAMES);
	run_ip("link set dev " VETH_NAME " mtu 9000");
	engine = open_engine("dpdk.mtu=9000");
	conn = connect_pair(engine);
	run_ip(text("address add 192.0.2.%d/32 dev " VETH_NAME, 101 + my_rank));
	barrier();
	exchange((struct traffic){ .conn = conn, .seed = 7, .messages = 500 });
	CHECK(udp_statistic("NoPorts") > (int64_t)port_info(engine).packets_received / 2);
	CHECK_EQ(udp_statistic("InCsumErrors"), 0);
	CHECK_EQ(udp_statistic("InErrors"), 0);
}

static int open_tap(void)
{
	struct sockaddr_ll cable = { .sll_family = AF_PACKET,
				     .sll_protocol = htons(ETH_P_ALL),
				     .sll_ifindex = (int)if_nametoindex(VETH_NAME) };
	int fd = open_socket(AF_PACKET, SOCK_RAW, 0);

	CHECK_OK(bind(fd, (struct sockaddr *)&cable, sizeof(cable)));
	return fd;
}

/* A long data packet for rank 0, as it arrives there. */
static struct frame capture(int tap)
{
	struct sockaddr_in target = port_of_rank(0);
	struct frame frame;

	do
		frame.length = receive_from(tap, frame.bytes, sizeof(frame.bytes));
	while (frame.length < 1000 || frame.bytes[IP_PROTOCOL_AT] != IPPROTO_UDP ||
	       frame.bytes[TYPE_AT] != TYPE_DATA ||
	       memcmp(frame.bytes + IP_TARGET_AT, &target.sin_addr, sizeof(target.sin_addr)) != 0);
	return frame;
}

/* All of it, since the length depends on which records happened to share the packet. */
static void share_from_rank_0(struct frame *frame)
{
	enum {
		PIECE = 512
	};

	for (size_t at = 0; at < sizeof(frame->bytes); at += PIECE) {
		if (my_rank == 0)
			publish_bytes(text("bytes %zu", at), frame->bytes + at, PIECE);
		memcpy(frame->bytes + at, look_up(text("bytes %zu", at)), PIECE);
	}
	if (my_rank == 0)
		publish_number("length", (int64_t)frame->length);
	frame->length = (size_t)look_up_number("length");
}

/* Both ranks call it. Rank 1 sends the frame, and rank 0 waits for `counter` to show it. */
static void inject(int tap, const struct frame *frame, struct weft_engine *engine, size_t counter)
{
	struct weft_port_info info = port_info(engine);
	uint64_t *count = (uint64_t *)((char *)&info + counter), before = *count;

	note("a frame of %zu bytes, for the counter at offset %zu", frame->length, counter);
	barrier();
	if (my_rank == 1)
		CHECK_EQ(send(tap, frame->bytes, frame->length, 0), frame->length);
	else
		AWAIT((info = port_info(engine), *count > before));
	barrier();
}

#define COUNTER(name) offsetof(struct weft_port_info, name)

CASE(replayed_damaged_and_stale_packets_are_counted_and_harmless, .ranks = 2)
{
	struct weft_engine *engine;
	struct frame frame, changed;
	struct weft_conn *conn;
	int tap;

	use_af_packet("");
	engine = open_engine(NULL);
	conn = connect_pair(engine);
	tap = open_tap();
	barrier();
	CHECK(my_rank ? sends(conn, 1100, 0) : receives(conn, 1100, 0));
	if (my_rank == 0)
		frame = capture(tap);
	share_from_rank_0(&frame);

	inject(tap, &frame, engine, COUNTER(duplicates));
	changed = frame;
	changed.bytes[1000] ^= 1;
	inject(tap, &changed, engine, COUNTER(dropped_malformed));
	changed = frame;
	memset(changed.bytes + UDP_CHECKSUM_AT, 0, 2);
	inject(tap, &changed, engine, COUNTER(dropped_malformed));
	for (size_t length = ETH_HLEN + 1; length < frame.length; length += length < 80 ? 7 : 300) {
		changed = frame;
		changed.length = length;
		inject(tap, &changed, engine, COUNTER(dropped_malformed));
	}
	CHECK(still_works(conn));

	/* The next connection takes the same slot. */
	barrier();
	weft_conn_close(conn, WEFT_CLOSE_GRACEFUL);
	stay_away(QUIET_MS);
	conn = connect_pair(engine);
	inject(tap, &frame, engine, COUNTER(dropped_foreign));
	CHECK(still_works(conn));
	CHECK_EQ(conn_info(conn).messages_received, 2);
	close(tap);
}

static int junk_socket;

static void send_junk(size_t index)
{
	struct sockaddr_in target = port_of_rank(!my_rank);
	uint8_t bytes[1400];

	fill_pattern(bytes, sizeof(bytes), index);
	bytes[0] = (uint8_t)(index % 7);
	sendto(junk_socket, bytes, index * 37 % (index % 2 ? 40 : sizeof(bytes)), 0,
	       (struct sockaddr *)&target, sizeof(target));
}

CASE(a_strangers_datagrams_disturb_no_connection, .ranks = 2)
{
	struct weft_engine *engine;

	use_af_packet("");
	engine = open_engine(NULL);
	junk_socket = open_socket(AF_INET, SOCK_DGRAM, 0);
	exchange((struct traffic){ .conn = connect_pair(engine),
				   .seed = 8,
				   .messages = 1000,
				   .interfere = send_junk });
	CHECK(port_info(engine).dropped_malformed > 100);
	CHECK(port_info(engine).dropped_foreign > 100);
}
