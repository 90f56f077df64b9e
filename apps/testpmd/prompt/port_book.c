#include "port_book.h"

#include "text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool is_software(const struct port_book *book, size_t port)
{
	return port == book->counters.count;
}

static struct weft_port_info describe(const struct port_book *book, size_t port)
{
	struct weft_port_info info = WEFT_PORT_INFO_INIT;

	if (!is_software(book, port) && weft_engine_port_info(book->engine, (int)port, &info) == 0)
		return info;
	return (struct weft_port_info){ .name = "software", .driver = "shm, tcp", .active = 1 };
}

void port_book_open(struct port_book *book, struct weft_engine *engine, struct weft_conn *anchor)
{
	*book = (struct port_book){ .engine = engine, .anchor = anchor };
	ports_read(&book->counters, engine);
}

static struct weft_peer_info peer_of(struct weft_conn *conn)
{
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;

	weft_conn_info(conn, &peer);
	return peer;
}

static size_t port_named(const struct port_book *book, const char *name)
{
	size_t port = 0;

	while (!is_software(book, port) && strcmp(book->counters.ports[port].name, name) != 0)
		port++;
	return port;
}

static void add(struct tally *tally, struct tally more)
{
	tally->packets += more.packets;
	tally->bytes += more.bytes;
}

void port_book_enter(struct port_book *book, struct flow *flows)
{
	for (struct flow *flow = flows; flow; flow = flow->next) {
		struct port_page *page = &book->pages[port_named(book, peer_of(flow->conn).port)];
		uint64_t bytes = larger(atomic_load(&flow->bytes_shown), flow->bytes_booked);
		struct tally more = { atomic_load(&flow->messages_shown) - flow->messages_booked,
				      bytes - flow->bytes_booked };
		enum mode mode = flow->workload.mode;

		flow->messages_booked += more.packets;
		flow->bytes_booked = bytes;
		if (mode != MODE_READ)
			add(&page->sent, more);
		if (mode == MODE_READ || mode == MODE_PINGPONG)
			add(&page->received, more);
	}
}

static const char *status_of(const struct port_book *book, size_t port)
{
	return book->pages[port].is_stopped  ? "stopped"
	       : describe(book, port).active ? "up"
					     : "down";
}

bool port_show_summary(struct port_book *book, size_t port)
{
	struct weft_port_info info = describe(book, port);

	print_line("Port %-3zu %-20s %-9s %-8s %s", port, info.name, info.driver,
		   status_of(book, port), info.address);
	return true;
}

static void show_interfaces(struct weft_engine *engine)
{
	struct weft_interface_info info = WEFT_INTERFACE_INFO_INIT;

	for (int i = 0; weft_engine_interface_info(engine, i, &info) == 0; i++)
		print_line("Interface: %s %s/%u", info.name, info.address, info.prefix_bits);
}

bool port_show_info(struct port_book *book, size_t port)
{
	struct weft_port_info info = describe(book, port);

	printf("\nInfos for port %zu\n", port);
	print_line("Device name: %s", info.name);
	print_line("Driver name: %s", info.driver);
	print_line("Link status: %s", status_of(book, port));
	if (is_software(book, port)) {
		show_interfaces(book->engine);
		return true;
	}
	print_line("Link speed: %u Mbps", info.megabits_per_second);
	print_line("Fabric: %s", info.fabric);
	print_line("Address: %s", info.address);
	print_line("MTU: %u", info.mtu);
	print_line("NUMA node: %d", info.numa_node);
	print_line("PCI path: %s", *info.pci_path ? info.pci_path : "none");
	return true;
}

/* `otherwise` is for the software port. */
static uint64_t counted(const struct port_book *book, size_t port, const char *name,
			uint64_t otherwise)
{
	for (size_t i = 0; !is_software(book, port) && i < PORT_COUNTERS; i++) {
		if (strcmp(port_counters[i].name, name) == 0)
			return port_difference(&book->counters.ports[port], i);
	}
	return otherwise;
}

static void show_rate(const char *side, struct tally now, struct tally before, double seconds)
{
	double scale = seconds > 0 ? 1 / seconds : 0;

	printf("  %s-pps: %14.0f    %s-bps: %16.0f\n", side,
	       scale * (double)(now.packets - before.packets), side,
	       scale * 8 * (double)(now.bytes - before.bytes));
}

bool port_show_stats(struct port_book *book, size_t port)
{
	struct port_page *page = &book->pages[port];
	struct tally sent = page->sent, received = page->received;
	uint64_t now = now_ns();
	double seconds = page->shown_at ? (double)(now - page->shown_at) / (double)SECOND : 0;

	ports_read(&book->counters, book->engine);
	sent.packets = counted(book, port, "packets_sent", sent.packets);
	received.packets = counted(book, port, "packets_received", received.packets);
	printf("\nNIC statistics for port %zu\n", port);
	printf("  RX-packets: %-14" PRIu64 " RX-missed: %-10" PRIu64 " RX-bytes: %" PRIu64 "\n",
	       received.packets,
	       counted(book, port, "dropped_in_device", 0) +
		       counted(book, port, "dropped_no_room", 0),
	       received.bytes);
	printf("  RX-errors: %" PRIu64 "\n", counted(book, port, "dropped_malformed", 0));
	printf("  RX-nombuf: %" PRIu64 "\n", counted(book, port, "buffer_shortages", 0));
	printf("  TX-packets: %-14" PRIu64 " TX-errors: %-10" PRIu64 " TX-bytes: %" PRIu64 "\n",
	       sent.packets, counted(book, port, "failed_links", 0), sent.bytes);
	puts("  Throughput (since last show)");
	show_rate("Rx", received, page->shown_received, seconds);
	show_rate("Tx", sent, page->shown_sent, seconds);
	page->shown_sent = sent;
	page->shown_received = received;
	page->shown_at = now;
	return true;
}

bool port_show_xstats(struct port_book *book, size_t port)
{
	const struct port_page *page = &book->pages[port];

	ports_read(&book->counters, book->engine);
	printf("\nNIC extended statistics for port %zu\n", port);
	printf("messages_sent: %" PRIu64 "\n", page->sent.packets);
	printf("bytes_sent: %" PRIu64 "\n", page->sent.bytes);
	printf("messages_received: %" PRIu64 "\n", page->received.packets);
	printf("bytes_received: %" PRIu64 "\n", page->received.bytes);
	for (size_t i = 0; !is_software(book, port) && i < PORT_COUNTERS; i++)
		printf("%s: %" PRIu64 "\n", port_counters[i].name,
		       port_difference(&book->counters.ports[port], i));
	return true;
}

bool port_clear_stats(struct port_book *book, size_t port)
{
	ports_read(&book->counters, book->engine);
	if (!is_software(book, port)) {
		struct port *counters = &book->counters.ports[port];

		memcpy(counters->first, counters->last, sizeof(counters->first));
	}
	book->pages[port] = (struct port_page){ .is_stopped = book->pages[port].is_stopped };
	printf("NIC statistics for port %zu cleared\n", port);
	return true;
}

static bool set_stopped(struct port_book *book, size_t port, bool is_stopped)
{
	if (is_software(book, port)) {
		complain("port %zu is shared memory and the kernel's TCP; to cut one of those "
			 "links, "
			 "take its interface down with 'ip link'",
			 port);
		return false;
	}
	if ((is_stopped ? weft_engine_port_stop : weft_engine_port_start)(book->engine, (int)port) <
	    0) {
		complain("%s", weft_last_error());
		return false;
	}
	book->pages[port].is_stopped = is_stopped;
	printf("Port %zu is %s\n", port, status_of(book, port));
	return true;
}

bool port_stop(struct port_book *book, size_t port)
{
	struct weft_peer_info peer = peer_of(book->anchor);

	if (!is_software(book, port) && port_named(book, peer.port) == port &&
	    peer.links + peer.standby_links == 1) {
		complain("port %zu has the only link to the listener, which would end; for a "
			 "standby, "
			 "add tcp to engine.drivers on both sides",
			 port);
		return false;
	}
	return set_stopped(book, port, true);
}

bool port_start(struct port_book *book, size_t port)
{
	return set_stopped(book, port, false);
}
