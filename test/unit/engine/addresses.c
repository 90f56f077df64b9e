#include "engine/setup/address.h"
#include "test/unit/engine/support.h"

#include <stdio.h>

#define HEX "000102030405060708090a0b0c0d0e0f"

static void plain_addresses(void **state)
{
	static const struct {
		const char *text, *host;
		uint16_t port;
	} cases[] = {
		{ "10.0.0.1:80", "10.0.0.1", 80 },
		{ "node-3.example:65535", "node-3.example", 65535 },
		{ "[fe80::1%eth0]:7", "fe80::1%eth0", 7 },
		{ "*:0", "*", 0 },
	};
	struct address address;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(address_parse(&address, cases[i].text), 0);
		assert_int_equal(address.host_count, 1);
		assert_string_equal(address.hosts[0], cases[i].host);
		assert_int_equal(address.port, cases[i].port);
		assert_false(token_is_set(&address.token));
	}
}

static void mistakes_are_named_and_tokens_are_not(void **state)
{
	static const char *const cases[][2] = {
		{ "", "host is missing" },
		{ "host", "port is missing" },
		{ "host:65536", "port is missing" },
		{ "host:4294967376", "port is missing" },
		{ "host:80x", "follows the port" },
		{ "::1:80", "in brackets" },
		{ "[::1:80", "malformed" },
		{ "tcp://host:80", "scheme" },
		{ "weft2://host:80", "later release" },
		{ "weft1://host:80/t=0001020304", "cut short" },
		{ "weft1://host/t=" HEX, "port is missing" },
	};
	struct address address;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(address_parse(&address, cases[i][0]), -EINVAL);
		assert_contains(failure_text(), cases[i][1]);
		assert_null(strstr(failure_text(), "0001020304"));
	}
}

static void parts_of_a_later_release_are_skipped(void **state)
{
	struct address address;

	assert_int_equal(address_parse(&address, "weft1://a,[::1]:9/rails=mlx5_0/t=" HEX "/x"), 0);
	assert_string_equal(address.hosts[1], "::1");
	assert_int_equal(address.token.bytes[15], 15);
}

static void written_addresses_read_back(void **state)
{
	struct address written = { .host_count = NET_ADDRESSES_MAX, .port = 4000 }, read;
	char text[ADDRESS_TEXT_MAX];

	assert_int_equal(token_random(&written.token), 0);
	assert_int_equal(token_random(&written.incarnation), 0);
	for (int i = 0; i < NET_ADDRESSES_MAX; i++)
		snprintf(written.hosts[i], HOST_NAME_BYTES, i % 2 ? "fd00::%x" : "10.0.0.%d", i);
	address_format(&written, text);
	assert_int_equal(address_parse(&read, text), 0);
	assert_memory_equal(read.hosts, written.hosts, sizeof(read.hosts));

	/* Hosts give way when there is no room, never the port or the token. */
	for (int i = 0; i < NET_ADDRESSES_MAX; i++)
		memset(written.hosts[i], 'a', HOST_NAME_BYTES - 1);
	address_format(&written, text);
	assert_int_equal(address_parse(&read, text), 0);
	assert_int_equal(read.host_count, 3);
	assert_int_equal(read.port, 4000);
	assert_true(token_equal(&read.token, &written.token));
	assert_true(token_equal(&read.incarnation, &written.incarnation));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_addresses),
		cmocka_unit_test(mistakes_are_named_and_tokens_are_not),
		cmocka_unit_test(parts_of_a_later_release_are_skipped),
		cmocka_unit_test(written_addresses_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
