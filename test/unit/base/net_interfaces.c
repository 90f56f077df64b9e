/* The choice of interfaces on a made-up host: this program replaces getifaddrs(). */
#include "engine/base/config_text.h"
#include "engine/base/net.h"
#include "test/unit/base/support.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>

#define LIVE (IFF_UP | IFF_RUNNING)

static struct entry {
	struct ifaddrs listed;
	union net_address address, mask;
} entries[32];
static size_t entry_count;

int getifaddrs(struct ifaddrs **ifap)
{
	*ifap = entry_count ? &entries[0].listed : NULL;
	return 0;
}

void freeifaddrs(struct ifaddrs *ifa)
{
}

static void add(char *name, unsigned int flags, const char *host)
{
	struct entry *entry = &entries[entry_count];

	entry->listed = (struct ifaddrs){ .ifa_name = name, .ifa_flags = flags };
	if (host) {
		assert_true(net_parse_host(host, &entry->address));
		net_parse_host(entry->address.any.sa_family == AF_INET ? "255.255.240.0" : "ffff::",
			       &entry->mask);
		entry->listed.ifa_addr = &entry->address.any;
		entry->listed.ifa_netmask = &entry->mask.any;
	}
	if (entry_count++ > 0)
		entry[-1].listed.ifa_next = &entry->listed;
}

static int make_host(void **state)
{
	entry_count = 0;
	add("lo", LIVE | IFF_LOOPBACK, "127.0.0.1");
	add("tun0", LIVE, NULL);
	add("docker0", LIVE, "172.17.0.1");
	add("eth0", LIVE, "fd00::1");
	add("eth0", LIVE, "fe80::1");
	add("eth0", LIVE, "10.0.0.1");
	add("eth1", 0, "10.1.0.1");
	add("eno1", IFF_UP, "10.3.0.1");
	add("ib0", LIVE, "10.2.0.1");
	return 0;
}

static int choose(const char *filter, struct net_interface found[NET_ADDRESSES_MAX])
{
	struct settings settings = default_settings();

	assert_int_equal(config_set(&settings, "tcp.interfaces", filter), 0);
	return net_interfaces(&settings.tcp.interfaces, found);
}

static void assert_chosen(const char *filter, const char *expected)
{
	struct net_interface found[NET_ADDRESSES_MAX];
	char hosts[512] = "", host[NET_TEXT_MAX];
	struct text_buffer out = { hosts, sizeof(hosts), 0 };
	int count = choose(filter, found);

	for (int i = 0; i < count; i++)
		text_add(&out, "%s%s", i ? " " : "", net_format_host(&found[i].address, host));
	assert_string_equal(hosts, expected);
}

static void auto_puts_bridges_and_unplugged_ports_last(void **state)
{
	assert_chosen("auto", "10.0.0.1 10.2.0.1 fd00::1 172.17.0.1 10.3.0.1");
}

static void auto_falls_back_to_loopback(void **state)
{
	entries[0].listed.ifa_next = NULL;
	assert_chosen("auto", "127.0.0.1");
}

static void a_filter_gives_the_order(void **state)
{
	assert_chosen("ib0, eth*", "10.2.0.1 10.0.0.1 fd00::1");
	assert_chosen("fd00::/64, eth0, lo", "fd00::1 10.0.0.1 127.0.0.1");
	assert_chosen("missing, 10.2.0.0/16, 172.17.0.1", "10.2.0.1 172.17.0.1");
}

static void exclusions_alone_mean_auto_without_them(void **state)
{
	struct net_interface found[NET_ADDRESSES_MAX];

	assert_chosen("!eth0", "10.2.0.1 172.17.0.1 10.3.0.1");
	assert_chosen("auto, !docker*, !::/0", "10.0.0.1 10.2.0.1 10.3.0.1");
	assert_chosen("!0.0.0.0/0", "fd00::1");
	assert_chosen("!e*, !ib0, !172.17.0.1", "127.0.0.1");
	assert_int_equal(choose("!*", found), -EADDRNOTAVAIL);
	assert_contains(failure_text(), "tcp.interfaces = !*");
}

static void an_exclusion_counts_wherever_it_stands(void **state)
{
	assert_chosen("!fd00::/64, ib0, eth*", "10.2.0.1 10.0.0.1");
	assert_chosen("ib0, eth*, !ib*", "10.0.0.1 fd00::1");
	assert_chosen("ib0, !ib0", "");
}

static void an_alias_belongs_to_its_interface(void **state)
{
	struct net_interface found[NET_ADDRESSES_MAX];

	add("ib0:1", LIVE, "10.4.0.1");
	assert_int_equal(choose("ib0:1", found), 1);
	assert_string_equal(found[0].name, "ib0");
	assert_chosen("ib*, !ib0:1", "10.2.0.1");
	assert_chosen("ib*, lo, !ib0", "127.0.0.1");
}

static void only_what_was_not_asked_for_is_a_last_resort(void **state)
{
	struct net_interface found[NET_ADDRESSES_MAX];

	assert_int_equal(choose("!eth0", found), 3);
	assert_false(found[0].is_last_resort);
	assert_true(found[1].is_last_resort && found[2].is_last_resort);
	assert_int_equal(choose("docker0, lo", found), 2);
	assert_false(found[0].is_last_resort || found[1].is_last_resort);
}

static void no_match_names_what_exists(void **state)
{
	struct net_interface found[NET_ADDRESSES_MAX];

	assert_int_equal(choose("eth1, ETH0", found), -EADDRNOTAVAIL);
	assert_contains(failure_text(), "tcp.interfaces = eth1,ETH0");
	assert_contains(failure_text(), "eth0 (fd00::1/16), eth0 (10.0.0.1/20)");
	entry_count = 0;
	assert_int_equal(choose("auto", found), -EADDRNOTAVAIL);
	assert_contains(failure_text(), "not even loopback");
}

static void the_list_stops_at_its_limit(void **state)
{
	struct net_interface found[NET_ADDRESSES_MAX];
	char host[NET_TEXT_MAX];

	for (int i = 0; i < NET_ADDRESSES_MAX; i++) {
		snprintf(host, sizeof(host), "10.9.0.%d", i);
		add("eth9", LIVE, host);
	}
	assert_int_equal(choose("auto", found), NET_ADDRESSES_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(auto_puts_bridges_and_unplugged_ports_last, make_host),
		cmocka_unit_test_setup(auto_falls_back_to_loopback, make_host),
		cmocka_unit_test_setup(a_filter_gives_the_order, make_host),
		cmocka_unit_test_setup(exclusions_alone_mean_auto_without_them, make_host),
		cmocka_unit_test_setup(an_exclusion_counts_wherever_it_stands, make_host),
		cmocka_unit_test_setup(an_alias_belongs_to_its_interface, make_host),
		cmocka_unit_test_setup(only_what_was_not_asked_for_is_a_last_resort, make_host),
		cmocka_unit_test_setup(no_match_names_what_exists, make_host),
		cmocka_unit_test_setup(the_list_stops_at_its_limit, make_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
