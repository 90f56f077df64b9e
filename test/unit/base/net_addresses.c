#include "engine/base/net.h"
#include "test/unit/base/support.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

static union net_address parsed(const char *host)
{
	union net_address address;

	assert_true(net_parse_host(host, &address));
	assert_int_equal(net_port(&address), 0);
	return address;
}

static bool is_in_subnet(const char *host, const char *network, unsigned int bits)
{
	union net_address address = parsed(host), subnet = parsed(network);

	return net_in_subnet(&address, &subnet, bits);
}

static bool is_same_host(const char *first, const char *second)
{
	union net_address a = parsed(first), b = parsed(second);

	net_set_port(&a, 1);
	return net_same_host(&a, &b);
}

static void addresses_parse_and_print(void **state)
{
	static const char *const forms[][3] = {
		{ "10.0.0.1", "10.0.0.1", "10.0.0.1:65535" },
		{ "FD00:0::1", "fd00::1", "[fd00::1]:65535" },
		{ "::ffff:10.0.0.1", "10.0.0.1", "10.0.0.1:65535" },
		{ "fe80::1%lo", "fe80::1%lo", "[fe80::1%lo]:65535" },
		{ "fe80::1%999999", "fe80::1%999999", "[fe80::1%999999]:65535" },
	};
	char text[NET_TEXT_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		union net_address address = parsed(forms[i][0]);

		net_set_port(&address, 65535);
		assert_string_equal(net_format_host(&address, text), forms[i][1]);
		assert_string_equal(net_format(&address, text), forms[i][2]);
		assert_int_equal(net_length(&address),
				 *text == '[' ? sizeof(address.v6) : sizeof(address.v4));
	}
}

static void only_bare_numeric_hosts_parse(void **state)
{
	static const char *const others[] = {
		"",	 "localhost",	"10.1",	    "10.0.0.256",      "10.0.0.1:80",
		"[::1]", "10.0.0.1%lo", "fe80::1%", "fe80::1%no-such", "fe80::1%4294967296",
	};
	union net_address address;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(net_parse_host(others[i], &address));
}

static void loopback_and_wildcard_are_recognised(void **state)
{
	static const struct {
		const char *host;
		bool loopback, wildcard;
	} kinds[] = {
		{ "127.9.9.9", true, false }, { "::1", true, false },
		{ "0.0.0.0", false, true },   { "::", false, true },
		{ "10.0.0.1", false, false }, { "7f00::1", false, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		union net_address address = parsed(kinds[i].host);

		assert_int_equal(net_is_loopback(&address), kinds[i].loopback);
		assert_int_equal(net_is_wildcard(&address), kinds[i].wildcard);
	}
}

static void hosts_and_subnets_compare_by_bit(void **state)
{
	assert_true(is_in_subnet("10.0.15.255", "10.0.0.0", 20));
	assert_false(is_in_subnet("10.0.16.0", "10.0.0.0", 20));
	assert_true(is_in_subnet("200.0.0.1", "10.0.0.0", 0));
	assert_false(is_in_subnet("10.0.0.1", "10.0.0.1", 33));
	assert_false(is_in_subnet("::1", "0.0.0.0", 0));
	assert_true(is_in_subnet("fd00::1", "fd00::", 127));
	assert_false(is_in_subnet("fd00::1", "fd00::", 128));

	assert_true(is_same_host("10.0.0.1", "10.0.0.1"));
	assert_false(is_same_host("10.0.0.1", "10.0.0.2"));
	assert_true(is_same_host("fe80::1%1", "fe80::1"));
	assert_false(is_same_host("fe80::1%1", "fe80::1%2"));
}

static void a_mapped_peer_becomes_ipv4(void **state)
{
	struct sockaddr_in6 mapped = { .sin6_family = AF_INET6, .sin6_port = htons(80) };
	struct sockaddr_storage storage = { 0 };
	union net_address address;
	char text[NET_TEXT_MAX];

	inet_pton(AF_INET6, "::ffff:127.0.0.1", &mapped.sin6_addr);
	memcpy(&storage, &mapped, sizeof(mapped));
	net_from_socket(&address, &storage);
	assert_string_equal(net_format(&address, text), "127.0.0.1:80");
}

static void names_resolve_or_are_explained(void **state)
{
	union net_address addresses[NET_ADDRESSES_MAX];
	int count = net_resolve("localhost", addresses);
	char too_long[300] = "";

	assert_in_range(count, 1, NET_ADDRESSES_MAX);
	for (int i = 0; i < count; i++)
		assert_true(net_is_loopback(&addresses[i]));
	assert_int_equal(net_resolve("::1", addresses), 1);
	assert_int_equal(net_resolve("", addresses), -ENXIO);

	/* No query can hold this name, so none is sent. */
	memset(too_long, 'x', sizeof(too_long) - 1);
	assert_int_equal(net_resolve(too_long, addresses), -ENXIO);
	assert_contains(failure_text(), "cannot resolve the host name 'xxx");
}

static void the_real_loopback_interface_is_found(void **state)
{
	const struct name_list filter = { 1, { "127.0.0.1" } };
	struct net_interface found[NET_ADDRESSES_MAX];

	assert_int_equal(net_interfaces(&filter, found), 1);
	assert_string_equal(found[0].name, "lo");
	assert_int_equal(found[0].prefix_bits, 8);
	assert_int_equal(found[0].numa_node, -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_parse_and_print),
		cmocka_unit_test(only_bare_numeric_hosts_parse),
		cmocka_unit_test(loopback_and_wildcard_are_recognised),
		cmocka_unit_test(hosts_and_subnets_compare_by_bit),
		cmocka_unit_test(a_mapped_peer_becomes_ipv4),
		cmocka_unit_test(names_resolve_or_are_explained),
		cmocka_unit_test(the_real_loopback_interface_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
