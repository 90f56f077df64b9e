/* Addresses and the pairing of ports, on fabrics that the guest cannot provide. */
#include "drivers/verbs/pairing.h"

#include "drivers/verbs/qp.h"
#include "test/unit/base/support.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

static struct verbs_pairing pairing;
static struct verbs_pair pairs[LINKS_MAX];

static int start_afresh(void **state)
{
	memset(&pairing, 0, sizeof(pairing));
	return 0;
}

static struct verbs_address address_of(enum verbs_network network, const char *gid)
{
	struct verbs_address address = { .network = network, .mtu = IBV_MTU_4096, .reads = 16 };

	assert_int_equal(inet_pton(AF_INET6, gid, address.gid), 1);
	return address;
}

static struct verbs_address roce(int subnet, int host, int prefix_bits)
{
	struct verbs_address address;
	char gid[64];

	snprintf(gid, sizeof(gid), "::ffff:10.0.%d.%d", subnet, host);
	address = address_of(NETWORK_ROCE_V2, gid);
	address.prefix_bits = 96 + prefix_bits;
	return address;
}

static struct verbs_address infiniband(int lid, int manager_lid)
{
	struct verbs_address address = address_of(NETWORK_INFINIBAND, "fe80::2:c903:0:1");

	address.lid = lid;
	address.manager_lid = manager_lid;
	return address;
}

static void add(struct verbs_address own, struct verbs_address peer)
{
	pairing.own[pairing.own_count++] = own;
	pairing.peer[pairing.peer_count++] = peer;
}

static void assert_pair(int index, int own, int peer)
{
	assert_int_equal(pairs[index].own, own);
	assert_int_equal(pairs[index].peer, peer);
}

static void subnets_count_before_order(void **state)
{
	for (int i = 0; i < 8; i++)
		add(roce(i, 1, 24), roce(7 - i, 2, 24));
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 8);
	for (int i = 0; i < 8; i++)
		assert_pair(i, i, 7 - i);
}

static void routed_ports_go_by_their_place(void **state)
{
	for (int i = 0; i < 8; i++)
		add(roce(i, 1, 31), roce(i, 3, 31));
	assert_false(verbs_addresses_share_subnet(&pairing.own[0], &pairing.peer[0]));
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 8);
	for (int i = 0; i < 8; i++)
		assert_pair(i, i, i);
}

static void near_rails_come_first_and_stay_on_their_rail(void **state)
{
	for (int i = 0; i < 8; i++) {
		add(roce(0, i, 24), roce(0, 100 + i, 24));
		pairing.own[i].is_far = i < 4;
		pairing.peer[i].is_far = i >= 4;
	}
	assert_int_equal(verbs_pairing_propose(&pairing, 5, pairs), 5);
	for (int i = 0; i < 5; i++)
		assert_pair(i, (4 + i) % 8, (4 + i) % 8);
}

static void fabrics_that_look_alike_are_told_apart_by_test(void **state)
{
	add(infiniband(2, 1), infiniband(3, 1));
	add(infiniband(2, 1), infiniband(3, 1));
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 2);
	assert_pair(0, 0, 0);
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 2);
	assert_pair(0, 0, 1);
	assert_pair(1, 1, 0);
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 0);
}

static void subnet_managers_tell_fabrics_apart(void **state)
{
	add(infiniband(2, 1), infiniband(3, 9));
	add(infiniband(2, 9), infiniband(3, 1));
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 2);
	assert_pair(0, 0, 1);
}

static void a_doubted_pair_is_tried_only_as_the_last_resort(void **state)
{
	add(roce(0, 1, 24), roce(0, 2, 24));
	pairing.doubted[0] = 1;
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 1);

	pairing.tried[0] = 0;
	add(infiniband(2, 1), infiniband(3, 1));
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 1);
	assert_pair(0, 1, 1);
	verbs_pairing_keep(&pairing, pairs[0]);
	assert_int_equal(verbs_pairing_propose(&pairing, 7, pairs), 0);
}

static void ports_of_different_kinds_are_never_paired(void **state)
{
	add(roce(0, 1, 24), infiniband(3, 1));
	add(address_of(NETWORK_ROCE_V1, "fe80::1"), address_of(NETWORK_ROCE_V2, "fd00::2"));
	add((struct verbs_address){ 0 }, (struct verbs_address){ 0 });
	assert_int_equal(verbs_pairing_propose(&pairing, 8, pairs), 0);
}

static void an_address_has_a_fixed_layout(void **state)
{
	static const uint8_t tail[] = { 0x02, 0x01, 0x04, 0x03, 1, 0, 5, 16, 7, 3, 0, 0 };
	struct verbs_address address = infiniband(0x102, 0x304), decoded;
	uint8_t bytes[VERBS_ADDRESS_BYTES], again[VERBS_ADDRESS_BYTES];
	char text[VERBS_ADDRESS_TEXT];

	address.device = 7;
	address.needs_header = address.is_far = true;
	verbs_address_encode(&address, bytes);
	assert_memory_equal(bytes + VERBS_GID_BYTES, tail, sizeof(tail));
	verbs_address_decode(&decoded, bytes);
	verbs_address_encode(&decoded, again);
	assert_memory_equal(again, bytes, sizeof(bytes));
	assert_string_equal(verbs_address_format(&decoded, text), "LID 258");

	address.device = PORTS_MAX;
	verbs_address_encode(&address, bytes);
	verbs_address_decode(&decoded, bytes);
	assert_int_equal(decoded.network, NETWORK_NONE);
}

static void infiniband_goes_by_lid_and_roce_by_gid(void **state)
{
	static struct settings settings = { .verbs = { .service_level = 3, .traffic_class = 106 } };
	static struct verbs_fabric fabric = { .settings = &settings };
	struct verbs_port port = { .fabric = &fabric, .number = 2 };
	struct verbs_route route = { .port = &port,
				     .origin = { infiniband(2, 1), .gid_index = 5 },
				     .peer = infiniband(9, 1) };
	struct ibv_ah_attr path = verbs_route_path(&route);

	assert_int_equal(path.dlid, 9);
	assert_int_equal(path.sl, 3);
	assert_int_equal(path.port_num, 2);
	assert_false(path.is_global);
	route.peer.needs_header = true;
	assert_true(verbs_route_path(&route).is_global);

	route.origin.address = roce(0, 1, 24);
	route.peer = roce(0, 2, 24);
	path = verbs_route_path(&route);
	assert_true(path.is_global);
	assert_int_equal(path.grh.sgid_index, 5);
	assert_int_equal(path.grh.traffic_class, 106);
	assert_memory_equal(path.grh.dgid.raw, route.peer.gid, VERBS_GID_BYTES);

	route.has_traffic_class = true;
	route.traffic_class = 0x25;
	assert_int_equal(verbs_route_path(&route).grh.traffic_class, 0x25);
	assert_int_equal(verbs_route_path(&route).sl, 3);
	route.origin.address = infiniband(2, 1);
	assert_int_equal(verbs_route_path(&route).sl, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(subnets_count_before_order, start_afresh),
		cmocka_unit_test_setup(routed_ports_go_by_their_place, start_afresh),
		cmocka_unit_test_setup(near_rails_come_first_and_stay_on_their_rail, start_afresh),
		cmocka_unit_test_setup(fabrics_that_look_alike_are_told_apart_by_test,
				       start_afresh),
		cmocka_unit_test_setup(subnet_managers_tell_fabrics_apart, start_afresh),
		cmocka_unit_test_setup(a_doubted_pair_is_tried_only_as_the_last_resort,
				       start_afresh),
		cmocka_unit_test_setup(ports_of_different_kinds_are_never_paired, start_afresh),
		cmocka_unit_test(an_address_has_a_fixed_layout),
		cmocka_unit_test(infiniband_goes_by_lid_and_roce_by_gid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
