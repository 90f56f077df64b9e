/* makeVDevice, by which NCCL joins the devices near a GPU into one. */
#include "test/facades/nccl/host/net_case.h"
#include "test/facades/nccl/host/wire.h"

enum {
	DEVICES_MAX = 128
};

static int parts_max(void)
{
	return table_is(V12) ? FUSED_MAX : 4;
}

static struct net open_on_interfaces(int count)
{
	enter_unpinned_network();
	for (int i = 0; i < count; i++)
		add_interface(text("eth%d", i), text("10.%d.0.1/24", i + 1));
	return open_net();
}

NET_CASE(a_fused_device_is_counted_and_described, SINCE_V9, .ranks = 1, .driver = "tcp")
{
	const int parts[FUSED_MAX] = { 0, 1, 2, 3, 4, 5, 6, 7 }, count = parts_max();
	struct net net = open_on_interfaces(count);
	struct properties fused;

	CHECK_OK(net_make_v_device(parts, count, &net.device));
	CHECK_EQ(net.device, count);
	CHECK_EQ(count_devices(), count + 1);
	fused = properties_of(net.device);
	CHECK_EQ(fused.part_count, count);
	CHECK_OK(memcmp(fused.parts, parts, count * sizeof(int)));
	CHECK_EQ(fused.speed, count * properties_of(0).speed);
	CHECK_EQ(fused.pointer_types, HOST_MEMORY);
	CHECK_EQ(fused.max_receives, GROUP_MAX);
	CHECK_EQ(device_named(fused.name), net.device);
	CHECK(reaches_itself(&net));
}

NET_CASE(a_fused_device_stripes_over_its_interfaces, V9 | V12, .ranks = 2, .driver = "tcp")
{
	struct net net;
	void *comm;

	enter_cabled_networks();
	net = open_net();
	net.device = fuse(0, 1);
	comm = pair_up_fully(&net);
	AWAIT(list_tcp_connections((int[DESCRIPTORS_MAX]){ 0 }) == 2);
	check_paths(comm, cables, true, true);
	part(comm, &net);
}

NET_CASE(bad_lists_are_not_fused, V9 | V12, .ranks = 1, .driver = "tcp")
{
	const int zeros[FUSED_MAX] = { 0 };
	int index;

	open_on_interfaces(2);
	CHECK(net_make_v_device(zeros, 0, &index) != SUCCESS);
	CHECK(net_make_v_device(zeros, -1, &index) != SUCCESS);
	CHECK(net_make_v_device(zeros, parts_max() + 1, &index) != SUCCESS);
	CHECK(net_make_v_device((int[]){ 0, 2 }, 2, &index) != SUCCESS);
	CHECK(net_make_v_device((int[]){ -1, 1 }, 2, &index) != SUCCESS);
	CHECK_EQ(count_devices(), 2);
	index = fuse(0, 1);
	CHECK(net_make_v_device((int[]){ 0, index }, 2, &index) != SUCCESS);
	CHECK_EQ(count_devices(), 3);
}

NET_CASE(fusing_stops_at_128_devices, V12, .ranks = 1, .driver = "tcp")
{
	struct net net = open_on_interfaces(FUSED_MAX);
	int result = SUCCESS;

	/* Each set of two or more is a new device. */
	for (int set = 0; set < 1 << FUSED_MAX && result == SUCCESS; set++) {
		int parts[FUSED_MAX], count = 0, index;

		for (int i = 0; i < FUSED_MAX; i++) {
			if (set & 1 << i)
				parts[count++] = i;
		}
		if (count >= 2)
			result = net_make_v_device(parts, count, &index);
	}
	CHECK(result != SUCCESS);
	CHECK_EQ(count_devices(), DEVICES_MAX);
	net.device = DEVICES_MAX - 1;
	CHECK_EQ(device_named(properties_of(net.device).name), net.device);
	CHECK(reaches_itself(&net));
}

static void check_merge_level(const char *expected)
{
	const char *level, *home;

	open_net();
	level = getenv("NCCL_NET_MERGE_LEVEL");
	CHECK_OK(strcmp(level ? level : "unset", expected));
	home = getenv("HOME");
	CHECK_OK(strcmp(home ? home : "unset", "/nonexistent"));
}

NET_CASE(nccl_is_kept_from_fusing_devices_without_a_pci_path, V9 | V12, .ranks = 1, .driver = "tcp")
{
	enter_unpinned_network();
	add_interface("eth0", "10.1.0.1/24");
	CHECK(holds_with("NCCL_NET_MERGE_LEVEL", check_merge_level, "unset"));
	add_interface("net1", "10.2.0.1/24");
	CHECK(holds_with("NCCL_NET_MERGE_LEVEL", check_merge_level, "LOC"));
	CHECK(holds_with("NCCL_NET_MERGE_LEVEL=PIX", check_merge_level, "PIX"));
}

/* VLANs have their parent's hardware address. */
NET_CASE(fusing_counts_one_wire_once, V12, .ranks = 1, .driver = "tcp")
{
	enter_unpinned_network();
	for (int i = 0; i < 2; i++) {
		add_interface(text("eth%d", i), text("10.%d.0.1/24", i + 1));
		run_ip(text("link set dev eth%d address 02:00:00:00:00:01", i));
	}
	open_net();
	CHECK_EQ(properties_of(fuse(0, 1)).speed, properties_of(0).speed);
}

NET_CASE(merge_nics_0_refuses_to_fuse, V12, .ranks = 1, .driver = "tcp")
{
	int index;

	set_variables("NCCL_IB_MERGE_NICS=0");
	open_on_interfaces(2);
	CHECK(net_make_v_device((int[]){ 0, 1 }, 2, &index) != SUCCESS);
	CHECK_EQ(count_devices(), 2);
}

/* NCCL counts anew after a reload, and with NCCL_NET_PLUGIN_REF_COUNT=1 keeps its old indices. */
NET_CASE(fused_devices_outlive_finalize_uncounted, SINCE_V11, .ranks = 2, .driver = "tcp")
{
	struct net net;
	const char *name;
	void *comm;
	int fused;

	enter_cabled_networks();
	net = open_net();
	fused = fuse(0, 1);
	name = properties_of(fused).name;
	close_net(&net);

	net = open_net();
	CHECK_EQ(count_devices(), 2);
	CHECK_OK(strcmp(properties_of(fused).name, name));
	net.device = fused;
	comm = pair_up_fully(&net);
	AWAIT(list_tcp_connections((int[DESCRIPTORS_MAX]){ 0 }) == 2);
	check_paths(comm, cables, true, true);
	CHECK(fuse(0, 1) < count_devices());
	part(comm, &net);
}
