/* Checksums and headers. test/dpdk/ has the kernel judge the same on a real wire. */
#include "drivers/dpdk/transport/neighbour.h"
#include "test/unit/dpdk/network.h"

#include <stdlib.h>

static const struct station alice = { { 2, 0, 0, 0, 0, 1 }, 50000, 0xc0000201 };
static const struct station bob = { { 2, 0, 0, 0, 0, 2 }, 22342, 0xc0000202 };

static uint16_t plain_sum(const uint8_t *bytes, size_t length)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < length; i++) {
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
		sum = (sum & 0xffff) + (sum >> 16);
	}
	return (uint16_t)sum;
}

static void sums_equal_the_plain_definition(void **state)
{
	static const uint8_t from_the_rfc[] = { 0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7 };
	static uint8_t bytes[MTU_MAX + 100], copy[sizeof(bytes)];

	assert_int_equal(bswap_16(checksum_fold(checksum_add(from_the_rfc, 8))), 0xddf2);
	for (int is_full = 0; is_full < 2; is_full++) {
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = is_full ? 0xff : (uint8_t)network_random();
		for (size_t length = 0; length < MTU_MAX + 64; length += length < 600 ? 1 : 61) {
			const uint8_t *start = bytes + length % 13;

			assert_int_equal(bswap_16(checksum_fold(checksum_add(start, length))),
					 plain_sum(start, length));
			assert_int_equal(
				bswap_16(checksum_fold(checksum_copy(copy, start, length))),
				plain_sum(start, length));
			assert_memory_equal(copy, start, length);
		}
	}
}

static struct packet make_datagram(uint8_t *bytes, uint32_t length, bool nic_sums)
{
	struct packet packet = { .bytes = bytes, .length = length };
	struct heading heading;

	heading_make(&heading, &alice, &bob, 0xbb);
	datagram_begin(&heading, &packet);
	for (size_t i = DATAGRAM_AT; i < length; i++)
		bytes[i] = (uint8_t)network_random();
	datagram_finish(&heading, &packet, 0, DATAGRAM_AT, nic_sums);
	packet.nic_sums = false;
	return packet;
}

static bool is_taken(struct packet packet)
{
	return datagram_inspect(&packet, &bob) == KIND_DATAGRAM &&
	       datagram_is_intact(&packet, NULL);
}

static void every_flipped_bit_is_noticed(void **state)
{
	uint8_t bytes[201];
	struct packet packet = make_datagram(bytes, sizeof(bytes), false);

	assert_true(is_taken(packet));
	assert_int_equal(bytes[IP_CLASS_AT], 0xb8);
	for (size_t bit = 0; bit < 8 * sizeof(bytes); bit++) {
		bool is_source_mac = bit / 8 >= MAC_SOURCE_AT && bit / 8 < FRAME_TYPE_AT;

		bytes[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(is_taken(packet), is_source_mac);
		bytes[bit / 8] ^= 1 << bit % 8;
	}
}

static void a_checksum_is_never_zero_and_never_missing(void **state)
{
	uint8_t bytes[PAYLOAD_AT];
	int all_ones = 0;

	for (int i = 0; i < 400000; i++) {
		assert_true(is_taken(make_datagram(bytes, sizeof(bytes), false)));
		if (load16(bytes + UDP_CHECKSUM_AT) == 0xffff) {
			store16(bytes + UDP_CHECKSUM_AT, 0);
			assert_false(
				is_taken((struct packet){ .bytes = bytes, .length = PAYLOAD_AT }));
			all_ones++;
		}
	}
	assert_true(all_ones > 0);
}

static void a_nic_can_finish_the_checksum(void **state)
{
	uint8_t bytes[333];
	struct packet packet = make_datagram(bytes, sizeof(bytes), true);

	store_big16(bytes + UDP_CHECKSUM_AT, ~plain_sum(bytes + UDP_AT, sizeof(bytes) - UDP_AT));
	assert_true(is_taken(packet));
}

static void a_frame_may_be_padded_and_not_cut_short(void **state)
{
	uint8_t bytes[120] = { 0 };
	struct packet packet = make_datagram(bytes, 100, false);

	for (uint32_t length = 0; length <= sizeof(bytes); length++) {
		packet.bytes = memcpy(malloc(length + !length), bytes, length);
		packet.length = length;
		assert_int_equal(datagram_inspect(&packet, &bob),
				 length < 100 ? KIND_MALFORMED : KIND_DATAGRAM);
		assert_int_equal(packet.length, min_u64(length, 100));
		free(packet.bytes);
	}
}

static void arp_is_answered_only_for_ones_own_address(void **state)
{
	uint8_t bytes[ETH_ZLEN];
	struct packet packet = { .bytes = bytes };
	struct station sender;

	arp_ask(&packet, &alice, bob.ip + 1);
	assert_false(arp_answer(&packet, &bob));
	arp_ask(&packet, &bob, bob.ip);
	assert_false(arp_answer(&packet, &bob));

	arp_ask(&packet, &alice, bob.ip);
	assert_int_equal(datagram_inspect(&packet, &bob), KIND_ARP);
	assert_true(arp_answer(&packet, &bob));
	assert_memory_equal(bytes + MAC_TARGET_AT, alice.mac, MAC_BYTES);
	assert_true(arp_read_sender(&packet, &sender));
	assert_memory_equal(sender.mac, bob.mac, MAC_BYTES);
	assert_int_equal(sender.ip, bob.ip);
	assert_false(arp_answer(&packet, &alice));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_equal_the_plain_definition),
		cmocka_unit_test(every_flipped_bit_is_noticed),
		cmocka_unit_test(a_checksum_is_never_zero_and_never_missing),
		cmocka_unit_test(a_nic_can_finish_the_checksum),
		cmocka_unit_test(a_frame_may_be_padded_and_not_cut_short),
		cmocka_unit_test(arp_is_answered_only_for_ones_own_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
