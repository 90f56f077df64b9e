/* When the devices are made to push their writes through to the GPU. */
#include "test/verbs/gpu/memory.h"

#define STRIPED (3 * MIB)
#define READ_WRITE (WEFT_RIGHT_READ | WEFT_RIGHT_WRITE)

static uint64_t count_flushes(const struct route *route)
{
	return port_totals(route->engine).gpu_flushes;
}

static bool is_flushed(void)
{
	return nic_state().unflushed_devices == 0;
}

CASE(gpu_receives_and_gets_end_only_after_a_flush, .ranks = 2)
{
	static const size_t lengths[] = { SMALL, 40 * KIB, STRIPED };
	struct weft_op_options options;
	struct gpu_memory memory;
	struct weft_key key;
	struct route route;

	start_gpu_direct(NIC_DMA_BUF);
	route = open_rail_route(RAILS, NULL);
	memory = gpu_memory_new(STRIPED);
	options = on_gpu(register_gpu(route.engine, &memory, READ_WRITE, 0));
	key = swap_keys(region_key(options.region));
	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		uint64_t before = count_flushes(&route);

		pass_message(route.conn, &memory, options, lengths[i]);
		CHECK(is_flushed());
		CHECK_EQ(count_flushes(&route) > before, my_rank == 0);
	}
	barrier();
	for (size_t i = 0; my_rank == ORIGIN && i < COUNT_OF(lengths); i++) {
		uint64_t before = count_flushes(&route);

		CHECK_OK(result_of(post_operation(&route, GET, memory.address, lengths[i], &key, 0,
						  &options)));
		CHECK(is_flushed());
		CHECK(count_flushes(&route) > before);
	}
	barrier();
}

CASE(gpu_that_orders_writes_by_itself_is_not_flushed, .ranks = 2)
{
	struct weft_op_options options;
	struct gpu_memory memory;
	struct route route;

	start_gpu_direct(NIC_DMA_BUF);
	cuda_stand_in_set_attribute(0, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING,
				    CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER);
	route = open_rail_route(1, NULL);
	memory = gpu_memory_new(LARGE);
	options = on_gpu(register_gpu(route.engine, &memory, 0, 0));
	pass_message(route.conn, &memory, options, SMALL);
	pass_message(route.conn, &memory, options, LARGE);
	CHECK_EQ(nic_state().unflushed_devices, my_rank == 0);
	CHECK_EQ(count_flushes(&route), 0);
}

static uint64_t flush(const struct route *route, struct weft_region *region)
{
	uint64_t before = count_flushes(route), calls = cuda_stand_in_totals().calls;

	CHECK_OK(weft_region_flush(region));
	CHECK(is_flushed());
	CHECK_EQ(cuda_stand_in_totals().calls, calls);
	return count_flushes(route) - before;
}

CASE(gpu_flush_by_the_program_covers_each_device_that_may_have_written, .ranks = 2)
{
	struct weft_region *region;
	struct gpu_memory memory;
	struct route route;

	start_gpu_direct(NIC_PEER_MEMORY);
	route = open_rail_route(RAILS, NULL);
	memory = gpu_memory_new(STRIPED);
	region = register_gpu(route.engine, &memory, READ_WRITE, WEFT_REGION_UNFLUSHED);
	CHECK_EQ(flush(&route, region), 0);

	pass_message(route.conn, &memory, on_gpu(region), SMALL);
	CHECK_EQ(nic_state().unflushed_devices, my_rank == 0);
	CHECK_EQ(flush(&route, region), my_rank == 0);

	pass_message(route.conn, &memory, on_gpu(region), STRIPED);
	CHECK_EQ(nic_state().unflushed_devices, my_rank == 0 ? RAILS : 0);
	CHECK_EQ(flush(&route, region), my_rank == 0 ? RAILS : 0);
	/* Neither copies nor loans have let a peer write. */
	CHECK_EQ(nic_state().open_to_remote_writes, 0);

	region_key(region);
	CHECK_EQ(flush(&route, region), RAILS);
}
