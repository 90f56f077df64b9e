/* What only RDMA ports show. These run in the guest, on the ends of its two rails. */
#include "test/facades/nccl/host/landing.h"
#include "test/facades/nccl/host/net_case.h"
#include "test/facades/nccl/host/wire.h"
#include "test/verbs/fabric.h"

#include <sys/mman.h>

static int rail_device(int rail)
{
	return device_named(device_of(my_rank, rail));
}

static void check_rails(void *comm, bool uses_first, bool uses_second)
{
	char names[RAILS][16];

	for (int rail = 0; rail < RAILS; rail++)
		snprintf(names[rail], sizeof(names[rail]), "%s", netdev_of(my_rank, rail));
	check_paths(comm, (const char *[]){ names[0], names[1] }, uses_first, uses_second);
}

static uint64_t read_guid(const char *device)
{
	const char *groups = file_text(text("/sys/class/infiniband/%s/node_guid", device));
	uint64_t guid = 0;

	for (size_t i = 0; i < 4; i++)
		guid = guid << 16 | strtoull(groups + 5 * i, NULL, 16);
	return guid;
}

NET_CASE(verbs_ports_are_devices_with_their_guid_and_speed, V12, .ranks = 1, .driver = "verbs")
{
	set_variables("WEFT_VERBS_DEVICES");
	open_net();
	check_devices("rxe0a rxe0b rxe1a rxe1b");
	for (int i = 0; i < 2 * RAILS; i++) {
		const char *name = device_of(i % 2, i / 2);
		struct properties port = properties_of(device_named(name));
		const char *rate = file_text(text("/sys/class/infiniband/%s/ports/1/rate", name));

		CHECK_EQ(port.speed, 1000 * strtod(rate, NULL));
		/* NCCL only compares these, so either byte order serves. */
		CHECK(port.guid == read_guid(name) ||
		      port.guid == __builtin_bswap64(read_guid(name)));
		CHECK_EQ(port.port, 1);
	}
}

NET_CASE(verbs_devices_follow_ib_hca_and_ib_disable, V12, .ranks = 1, .driver = "verbs")
{
	static const char *const choices[][2] = {
		{ "NCCL_IB_HCA=rxe0", "rxe0a rxe0b" },
		{ "NCCL_IB_HCA==rxe0,rxe1a", "rxe1a" },
		{ "NCCL_IB_HCA=rxe0a:1,rxe0b:2,rxe1b", "rxe0a rxe1b" },
		{ "NCCL_IB_HCA=^rxe1", "rxe0a rxe0b" },
		{ "NCCL_IB_HCA=^=rxe0,rxe1a:1,rxe1b:2", "rxe0a rxe0b rxe1b" },
		{ "NCCL_IB_HCA=mlx5", "lo" },
		{ "NCCL_IB_HCA=rxe0 WEFT_VERBS_DEVICES=rxe1b", "rxe1b" },
		{ "NCCL_IB_DISABLE=1", "lo" },
	};

	set_variables("WEFT_VERBS_DEVICES WEFT_ENGINE_DRIVERS");
	for (size_t i = 0; i < COUNT_OF(choices); i++)
		CHECK(lists(choices[i][0], choices[i][1]));
}

NET_CASE(verbs_ports_that_lack_the_gid_are_left_out_after_a_warning, V12, .ranks = 1,
	 .driver = "verbs")
{
	set_variables("WEFT_ENGINE_LOG NCCL_IB_GID_INDEX=9");
	open_net();
	check_devices("lo");
	CHECK(has_warned_of("has no GID 9"));
}

NET_CASE(verbs_traffic_keeps_to_its_rail_or_stripes_over_fused_ones, V12, .ranks = 2,
	 .driver = "verbs")
{
	struct net net = open_net();

	for (int rails = 1; rails <= 3; rails++) {
		void *comm;

		net.device =
			rails == 3 ? fuse(rail_device(0), rail_device(1)) : rail_device(rails - 1);
		comm = pair_up_fully(&net);
		CHECK(my_rank == RECEIVER || has_informed_of("over verbs"));
		check_rails(comm, rails & 1, rails & 2);
		part(comm, NULL);
	}
	close_net(&net);
}

NET_CASE(verbs_ports_that_cannot_meet_use_tcp_after_a_warning, V12, .ranks = 2, .driver = "verbs")
{
	struct net net;
	void *comm;

	set_variables("WEFT_ENGINE_DRIVERS=verbs,tcp WEFT_ENGINE_LOG NCCL_IB_TIMEOUT=14 "
		      "NCCL_IB_RETRY_CNT=3");
	if (my_rank == 0)
		lose_packets(0, 100);
	barrier();
	net = open_net();
	net.device = rail_device(0);
	comm = pair_up_fully(&net);
	CHECK(carries(comm, LARGE));
	CHECK(has_informed_of("over tcp"));
	CHECK(has_warned_of(text("uses tcp and not %s", device_of(my_rank, 0))));
	part(comm, &net);
}

static void check_marked(int traffic_class, int on_the_wire)
{
	struct net net = open_marked_net(traffic_class);
	void *comm;

	net.device = rail_device(0);
	comm = pair_up_fully(&net);
	check_marks(comm, text("%s", netdev_of(my_rank, 0)), on_the_wire);
	part(comm, &net);
}

NET_CASE(verbs_packets_carry_the_traffic_class, V10 | V12, .ranks = 2, .driver = "verbs")
{
	check_marked(104, 104);
}

NET_CASE(verbs_packets_carry_ib_tc_before_the_traffic_class, V12, .ranks = 2, .driver = "verbs")
{
	set_variables("NCCL_IB_TC=160");
	check_marked(104, 160);
}

NET_CASE(verbs_placement_is_ordered_over_fused_rails, V12, .ranks = 2, .driver = "verbs",
	 .unsanitized = true)
{
	struct net net;
	void *comm;

	/* A lane that is being stepped answers nobody. */
	set_variables(ENDLESS_TIMEOUT);
	if (my_rank == RECEIVER)
		observer_init();
	net = open_net();
	net.device = fuse(rail_device(0), rail_device(1));
	comm = pair_up_fully(&net);
	check_rails(comm, true, true);
	check_landing(comm, (struct landing){ .size = 4 * MIB + 5 * UNIT_BYTES, .stride = 64 });
}

NET_CASE(verbs_works_under_a_low_memlock_limit_after_a_warning, V12, .ranks = 2, .driver = "verbs")
{
	const size_t limit = 48 * MIB;
	uint8_t *bytes =
		mmap(NULL, 2 * limit, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct slot slot;
	struct net net;
	void *comm;

	CHECK(bytes != MAP_FAILED);
	limit_locked_memory(limit);
	set_variables("WEFT_ENGINE_LOG");
	net = open_net();
	comm = pair_up_fully(&net);
	slot = register_slot(comm, bytes, 2 * limit, 0);
	slot.size = LARGE;
	if (my_rank == SENDER)
		fill_pattern(bytes, LARGE, 1);
	CHECK_OK(await_request(my_rank == SENDER ? await_isend(comm, &slot)
						 : await_irecv(comm, &slot, 1, false),
			       NULL, 0));
	CHECK(holds_pattern(bytes, LARGE, 1));
	CHECK(my_rank == RECEIVER || has_warned_of("ulimit -l"));
	CHECK_OK(net_dereg_mr(comm, slot.mhandle));
	part(comm, &net);
}
