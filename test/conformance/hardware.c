/* What a plugin learns of the host, and how it chooses among drivers and interfaces. */
#include "test/harness/harness.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
	VETH_MEGABITS = 10000
};

static struct weft_interface_info interface_info(struct weft_engine *engine, int index)
{
	struct weft_interface_info info = WEFT_INTERFACE_INFO_INIT;

	CHECK_OK(weft_engine_interface_info(engine, index, &info));
	return info;
}

/* `expected` has a '?' after each last resort. */
static bool lists_interfaces(const char *filter, const char *expected)
{
	struct weft_engine *engine = open_engine(text("tcp.interfaces=%s", filter));
	struct weft_interface_info info = WEFT_INTERFACE_INFO_INIT;
	const char *names = "";
	int rc;

	for (int i = 0; (rc = weft_engine_interface_info(engine, i, &info)) == 0; i++)
		names = text("%s%s%s%s", names, i ? " " : "", info.name,
			     info.is_last_resort ? "?" : "");
	CHECK_EQ(rc, *expected ? -ENOENT : -EADDRNOTAVAIL);
	close_engine(engine);
	return strcmp(names, expected) == 0 || complain("the interfaces are \"%s\"", names);
}

static void ask_interface(unsigned long command, const char *name, struct ifreq *request)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", name);
	CHECK_OK(ioctl(fd, command, request));
	close(fd);
}

/* The kernel takes up to a second to notice a new carrier. */
static bool has_carrier(const char *name)
{
	struct ifreq request = { 0 };

	ask_interface(SIOCGIFFLAGS, name, &request);
	return request.ifr_flags & IFF_RUNNING;
}

/* Both ranks get a network of their own: a bridge's name first, then a cable with an alias. */
static void enter_crowded_network(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	struct ifreq request = { 0 };

	enter_joined_networks();
	add_cable("docker0", "198.51.100");
	add_cable("eth0", "203.0.113");
	CHECK_EQ(inet_pton(AF_INET, text("10.9.0.%d", my_rank + 1), &address.sin_addr), 1);
	memcpy(&request.ifr_addr, &address, sizeof(address));
	ask_interface(SIOCSIFADDR, VETH_NAME ":1", &request);
	AWAIT(has_carrier(VETH_NAME) && has_carrier("eth0"));
}

CASE(loopback_is_described_like_any_interface, .ranks = 1, .polls = ADAPTIVE)
{
	struct weft_engine *engine = open_engine("tcp.interfaces=lo");
	struct weft_interface_info info = interface_info(engine, 0);

	CHECK_OK(strcmp(info.name, "lo"));
	CHECK_OK(strcmp(info.address, "127.0.0.1"));
	CHECK_OK(strcmp(info.pci_path, ""));
	CHECK_EQ(info.prefix_bits, 8);
	CHECK_EQ(info.is_last_resort, 0);
	CHECK_EQ(info.numa_node, -1);
	CHECK_EQ(info.megabits_per_second, 0);
	CHECK(info.guid != 0);
	CHECK_EQ(weft_engine_interface_info(engine, 1, &info), -ENOENT);
	CHECK_INVALID(weft_engine_interface_info(engine, -1, &info));
	CHECK_INVALID(weft_engine_interface_info(engine, 0, NULL));
	close_engine(engine);
	CHECK_EQ(weft_engine_interface_info(engine, 0, &info), -EBADF);
}

CASE(interfaces_are_listed_once_each_in_order_of_preference, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	enter_crowded_network();
	CHECK(lists_interfaces("auto", "cable eth0 docker0?"));
	CHECK(lists_interfaces("docker0,10.9.0.0/24,lo,cable", "docker0 cable lo"));
	CHECK(lists_interfaces("!cable", "eth0 docker0?"));
	CHECK(lists_interfaces("auto,!docker*,!203.0.113.0/24", "cable"));
	CHECK(lists_interfaces("!cable,!*0", "lo?"));
	CHECK(lists_interfaces("!*", ""));
}

/* sysfs still shows the host's network, which is likely to have an eth0 too. */
CASE(an_interface_in_another_namespace_has_only_its_own_facts, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	struct weft_interface_info info;
	struct ifreq request = { 0 };
	const uint8_t *mac = (const uint8_t *)request.ifr_hwaddr.sa_data;

	enter_crowded_network();
	info = interface_info(open_engine("tcp.interfaces=eth0"), 0);
	ask_interface(SIOCGIFHWADDR, "eth0", &request);
	CHECK_OK(strcmp(info.address, text("203.0.113.%d", my_rank + 1)));
	CHECK_OK(strcmp(info.pci_path, ""));
	CHECK_EQ(info.prefix_bits, 24);
	CHECK_EQ(info.numa_node, -1);
	CHECK_EQ(info.megabits_per_second, VETH_MEGABITS);
	CHECK_OK(strcmp(text("%016" PRIx64, info.guid),
			text("%02x%02x%02xfffe%02x%02x%02x", mac[0] ^ 2, mac[1], mac[2], mac[3],
			     mac[4], mac[5])));
}

CASE(a_listener_is_not_reached_through_an_excluded_interface, .ranks = 2, .driver = "tcp",
     .polls = ADAPTIVE)
{
	struct weft_engine *engine;
	int port;

	enter_crowded_network();
	engine = open_engine(my_rank == 0 ? "tcp.interfaces=!cable" : "tcp.interfaces=auto");
	if (my_rank == 0) {
		publish_number("port",
			       weft_listener_port(listen_as("listener", engine, "*:0", NULL)));
		return;
	}
	port = (int)look_up_number("port");
	CHECK(!strstr(look_up("listener"), "192.0.2.1") &&
	      !strstr(look_up("listener"), "10.9.0.1"));
	CHECK_EQ(connect_result(engine, text("192.0.2.1:%d", port), NULL), -ECONNREFUSED);
	CHECK_OK(connect_result(engine, text("203.0.113.1:%d", port), NULL));
}

static int warnings;

static void count_warning(enum weft_log_level level, const char *line, void *arg)
{
	warnings += level == WEFT_LOG_WARN;
}

CASE(an_excluded_driver_carries_nothing, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE)
{
	static const char *const choices[][2] = {
		{ "auto,!verbs", "shm" },
		{ "!verbs,!shm", "tcp" },
		{ "!shm,shm,tcp", "tcp" },
	};
	struct weft_engine *engine;

	weft_set_log_handler(count_warning, NULL);
	for (size_t i = 0; i < COUNT_OF(choices); i++) {
		expect_driver(choices[i][1]);
		CHECK(uses_expected_driver(
			conn_info(open_pair(text("engine.drivers=%s", choices[i][0])))));
	}
	CHECK_EQ(warnings, 0);
	CHECK_EQ(try_open_engine("engine.drivers=tcp,!tcp", &engine), -ENODEV);
	CHECK_CONTAINS(weft_last_error(), "engine.drivers leaves out every driver");
}

static int buffer_of(int fd, int option)
{
	socklen_t size = sizeof(int);
	int bytes = 0;

	CHECK_OK(getsockopt(fd, SOL_SOCKET, option, &bytes, &size));
	return bytes;
}

CASE(every_tcp_link_gets_the_buffer_sizes, .ranks = 2, .driver = "tcp", .polls = ADAPTIVE)
{
	struct weft_engine *engine =
		open_engine(TWO_LINKS " tcp.send_buffer=40K tcp.receive_buffer=48K");
	int fds[DESCRIPTORS_MAX];
	struct weft_conn *conn = connect_two_links(engine, fds);

	/* The kernel doubles them, for its own bookkeeping. */
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(buffer_of(fds[i], SO_SNDBUF), 80 * KIB);
		CHECK_EQ(buffer_of(fds[i], SO_RCVBUF), 96 * KIB);
	}
	CHECK(my_rank == 0 ? sends(conn, LARGE, 1) : receives(conn, LARGE, 1));
}

CASE(a_packed_address_reaches_its_listener, .ranks = 2, .polls = ADAPTIVE)
{
	char packed[WEFT_PACKED_ADDRESS_MIN] = "", address[WEFT_ADDRESS_MAX];
	struct weft_engine *engine = open_engine(NULL);
	int length;

	if (my_rank == 0) {
		CHECK(still_works(accept_one(listen_as("listener", engine, NULL, NULL))));
		return;
	}
	CHECK_RANGE(weft_address_pack(look_up("listener"), packed, sizeof(packed)), 1,
		    sizeof(packed));
	length = weft_address_unpack(packed, sizeof(packed), address, sizeof(address));
	CHECK_EQ(length, strlen(address));
	CHECK(still_works(connect_to(engine, address, NULL)));

	CHECK_EQ(weft_address_unpack(packed, sizeof(packed), address, length + 1), length);
	CHECK_EQ(weft_address_unpack(packed, sizeof(packed), address, length), -ERANGE);
	CHECK_INVALID(weft_address_unpack(NULL, sizeof(packed), address, sizeof(address)));
	CHECK_INVALID(weft_address_unpack(packed, sizeof(packed), NULL, sizeof(address)));
	CHECK_INVALID(weft_address_pack(NULL, packed, sizeof(packed)));
	CHECK_INVALID(weft_address_pack(address, NULL, sizeof(packed)));
}

CASE(the_log_handler_reads_back, .ranks = 1, .polls = ADAPTIVE)
{
	void *arg = NULL;

	weft_set_log_handler(count_warning, &warnings);
	CHECK(weft_get_log_handler(&arg) == count_warning && arg == &warnings);
	weft_set_log_handler(NULL, NULL);
	CHECK(weft_get_log_handler(NULL) == NULL);
}

CASE(running_out_of_descriptors_names_the_limit, .ranks = 1, .polls = ADAPTIVE)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_interface_info info = WEFT_INTERFACE_INFO_INIT;
	rlim_t usual = exhaust_descriptors();
	int rc = weft_engine_interface_info(engine, 0, &info);
	rlim_t lowered = set_limit(RLIMIT_NOFILE, usual);

	CHECK_EQ(rc, -EMFILE);
	CHECK_CONTAINS(weft_last_error(), text("(ulimit -n), which is %d", (int)lowered));
}
