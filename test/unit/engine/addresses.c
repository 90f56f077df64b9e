#include "engine/setup/address.h"
#include "test/unit/engine/support.h"

#include <stdio.h>
#include <stdlib.h>

#define HEX "000102030405060708090a0b0c0d0e0f"
#define OTHER_HEX "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff"
#define FULL(hosts) "weft1://" hosts ":4660/i=" OTHER_HEX "/t=" HEX

enum {
	HEADER_BYTES = 36
};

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
		{ "[host%eth0]:80", "malformed" },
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

static void the_packed_layout_is_fixed(void **state)
{
	static const char expected[] =
		"\xa1\x34\x12"
		"\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
		"\xf0\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff"
		"\x03"
		"\x00\x0a\x00\x00\x01"
		"\xff\xfd\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x02"
		"\x04node";
	char packed[128];

	assert_int_equal(weft_address_pack(FULL("10.0.0.1,[fd00::2],node"), packed, sizeof(packed)),
			 sizeof(expected) - 1);
	assert_memory_equal(packed, expected, sizeof(expected) - 1);
}

/* On the heap and of the exact size, so that a sanitizer sees any overrun. */
static int unpack_exactly(const uint8_t *packed, size_t size, char text[WEFT_ADDRESS_MAX])
{
	uint8_t *copy = malloc(size ? size : 1);
	int rc;

	assert_non_null(copy);
	rc = weft_address_unpack(memcpy(copy, packed, size), size, text, WEFT_ADDRESS_MAX);
	free(copy);
	return rc;
}

static void assert_packs_as(const char *address, size_t room, const char *expected)
{
	uint8_t packed[512];
	char text[WEFT_ADDRESS_MAX];
	int used;

	memset(packed, 0x5a, sizeof(packed));
	used = weft_address_pack(address, packed, room);
	assert_in_range(used, HEADER_BYTES + 2, room);
	assert_int_equal(packed[used], 0x5a);
	assert_int_equal(unpack_exactly(packed, room, text), strlen(expected));
	assert_string_equal(text, expected);
	assert_int_equal(unpack_exactly(packed, (size_t)used, text), strlen(expected));
	while (used--)
		assert_int_equal(unpack_exactly(packed, (size_t)used, text), -EINVAL);
}

static void packing_keeps_the_hosts_that_fit(void **state)
{
	static const char *const whole[] = {
		"10.0.0.1:80", "node:65535",	  "[fe80::1%eth0]:7", "[::ffff:10.0.0.1]:1",
		"010.0.0.1:1", FULL("[fd00::1]"), FULL("a,b,c"),      "weft1://a:1/i=" HEX,
	};

	for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
		assert_packs_as(whole[i], WEFT_PACKED_ADDRESS_MIN, whole[i]);
	assert_packs_as(FULL("10.0.0.1,10.0.0.2,10.0.0.3,10.0.0.4,10.0.0.5"), 56,
			FULL("10.0.0.1,10.0.0.2,10.0.0.3,10.0.0.4"));
	assert_packs_as(FULL("10.0.0.1,[fd00::1]"), 57, FULL("10.0.0.1"));
	assert_packs_as(FULL("10.0.0.1,[fd00::1]"), 58, FULL("10.0.0.1,[fd00::1]"));
}

static void a_first_host_fits_exactly_or_is_refused(void **state)
{
	static const int limits[][2] = { { 56, 19 }, { 112, 75 }, { 400, 254 } };
	char address[ADDRESS_NAME_MAX], packed[400] = "";

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		snprintf(address, sizeof(address), "n%0*d:1", limits[i][1] - 1, 0);
		assert_packs_as(address, (size_t)limits[i][0], address);
		snprintf(address, sizeof(address), "n%0*d:1", limits[i][1], 0);
		assert_int_equal(weft_address_pack(address, packed, (size_t)limits[i][0]), -ERANGE);
		assert_contains(failure_text(), "tcp.advertise");
	}
	for (size_t room = 0; room < HEADER_BYTES + 17; room++)
		assert_int_equal(weft_address_pack("[::1]:1", packed, room), -ERANGE);
	assert_int_equal(weft_address_pack("[a%b]:1", packed, sizeof(packed)), -EINVAL);
	assert_int_equal(weft_address_pack("node", packed, sizeof(packed)), -EINVAL);
	assert_memory_equal(packed, (char[sizeof(packed)]){ 0 }, sizeof(packed));
}

static void a_packed_name_cannot_add_to_the_text(void **state)
{
	static const char intruders[] = ",/[] %\n\x80";
	uint8_t packed[WEFT_PACKED_ADDRESS_MIN];
	char text[WEFT_ADDRESS_MAX];

	assert_true(weft_address_pack("node:1", packed, sizeof(packed)) > 0);
	for (size_t i = 0; i < sizeof(intruders); i++) {
		packed[HEADER_BYTES + 2] = (uint8_t)intruders[i];
		assert_int_equal(unpack_exactly(packed, HEADER_BYTES + 5, text), -EINVAL);
	}
}

static void damaged_bytes_are_refused_or_give_a_valid_address(void **state)
{
	uint8_t good[128] = { 0 }, damaged[sizeof(good)];
	int used = weft_address_pack(FULL("a,10.0.0.1,[fe80::1%x],[fd00::2]"), good, sizeof(good));
	char text[WEFT_ADDRESS_MAX];
	struct address address;

	for (int at = 0; at < used; at++) {
		for (int value = 0; value <= UINT8_MAX; value++) {
			memcpy(damaged, good, sizeof(good));
			damaged[at] = (uint8_t)value;
			if (unpack_exactly(damaged, sizeof(damaged), text) == -EINVAL)
				continue;
			assert_int_equal(damaged[0], good[0]);
			assert_int_equal(address_parse(&address, text), 0);
			assert_int_equal(address.host_count, damaged[HEADER_BYTES - 1]);
		}
	}
}

static void the_longest_packed_address_fits_the_longest_text(void **state)
{
	uint8_t packed[HEADER_BYTES + NET_ADDRESSES_MAX * 255];
	char text[WEFT_ADDRESS_MAX];
	struct address address;

	memset(packed, 'a', sizeof(packed));
	assert_true(weft_address_pack(FULL("a"), packed, sizeof(packed)) > 0);
	packed[HEADER_BYTES - 1] = NET_ADDRESSES_MAX;
	for (size_t at = HEADER_BYTES; at < sizeof(packed); at += 255)
		packed[at] = 254;
	assert_true(unpack_exactly(packed, sizeof(packed), text) > 0);
	assert_int_equal(address_parse(&address, text), 0);
	assert_int_equal(address.token.bytes[15], 15);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_addresses),
		cmocka_unit_test(mistakes_are_named_and_tokens_are_not),
		cmocka_unit_test(parts_of_a_later_release_are_skipped),
		cmocka_unit_test(written_addresses_read_back),
		cmocka_unit_test(the_packed_layout_is_fixed),
		cmocka_unit_test(packing_keeps_the_hosts_that_fit),
		cmocka_unit_test(a_first_host_fits_exactly_or_is_refused),
		cmocka_unit_test(a_packed_name_cannot_add_to_the_text),
		cmocka_unit_test(damaged_bytes_are_refused_or_give_a_valid_address),
		cmocka_unit_test(the_longest_packed_address_fits_the_longest_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
