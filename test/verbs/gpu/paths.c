/* Which way a region of GPU memory is given to the devices, and what that leaves behind. */
#include "test/verbs/gpu/memory.h"

#include <fcntl.h>

#define BOTH_BITS (WEFT_GPU_DIRECT_DMA_BUF | WEFT_GPU_DIRECT_PEER_MEMORY)
#define READ_WRITE (WEFT_RIGHT_READ | WEFT_RIGHT_WRITE)

struct choice {
	unsigned int offered, refused;
	const char *settings;
	uint32_t port_bits;
	enum weft_region_path path;
};

static int path_of(struct weft_engine *engine, const struct gpu_memory *memory)
{
	struct weft_region *region = register_gpu(engine, memory, 0, 0);
	int path = weft_region_path(region);

	CHECK_EQ(nic_state().registrations > 0, path != WEFT_PATH_STAGED);
	CHECK_OK(weft_region_deregister(region));
	CHECK_EQ(nic_state().registrations, 0);
	return path;
}

static void check_choice(const struct choice *choice, const struct gpu_memory *memory)
{
	struct weft_engine *engine;
	struct weft_region *region;
	int rc;

	note("ways %u, refusing %u, with %s", choice->offered, choice->refused, choice->settings);
	nic_offer(choice->offered, choice->refused);
	engine = open_on_rails(1, choice->settings);
	CHECK_EQ(port_info(engine, 0).gpu_direct, choice->port_bits);
	CHECK_EQ(path_of(engine, memory), choice->path);
	rc = try_register_gpu(engine, memory, 0, WEFT_REGION_PINNED, &region);
	CHECK_EQ(rc < 0, choice->path == WEFT_PATH_STAGED);
	CHECK(choice->port_bits || rc == -EOPNOTSUPP);
	close_engine(engine);
	CHECK_EQ(nic_state().registrations, 0);
}

CASE(gpu_memory_goes_by_dma_buf_then_peer_memory_then_staging, .ranks = 1)
{
	static const struct choice choices[] = {
		{ NIC_BOTH_WAYS, 0, "", BOTH_BITS, WEFT_PATH_DMA_BUF },
		{ NIC_BOTH_WAYS, NIC_DMA_BUF, "", BOTH_BITS, WEFT_PATH_PEER_MEMORY },
		{ NIC_BOTH_WAYS, NIC_BOTH_WAYS, "", BOTH_BITS, WEFT_PATH_STAGED },
		{ NIC_PEER_MEMORY, 0, "", WEFT_GPU_DIRECT_PEER_MEMORY, WEFT_PATH_PEER_MEMORY },
		{ NIC_DMA_BUF, 0, TRUSTED_WITH_ORDER,
		  WEFT_GPU_DIRECT_DMA_BUF | WEFT_GPU_DIRECT_ORDERED, WEFT_PATH_DMA_BUF },
		{ 0, 0, TRUSTED_WITH_ORDER, 0, WEFT_PATH_STAGED },
		{ NIC_BOTH_WAYS, 0, "verbs.gpu_direct=peermem", WEFT_GPU_DIRECT_PEER_MEMORY,
		  WEFT_PATH_PEER_MEMORY },
		{ NIC_BOTH_WAYS, NIC_DMA_BUF, "verbs.gpu_direct=dma-buf", WEFT_GPU_DIRECT_DMA_BUF,
		  WEFT_PATH_STAGED },
		{ NIC_DMA_BUF, 0, "verbs.gpu_direct=peermem", 0, WEFT_PATH_STAGED },
		{ NIC_BOTH_WAYS, 0, "verbs.gpu_direct=no", 0, WEFT_PATH_STAGED },
	};
	struct gpu_memory memory;

	start_gpu_direct(0);
	memory = gpu_memory_new(SMALL);
	for (size_t i = 0; i < COUNT_OF(choices); i++)
		check_choice(&choices[i], &memory);
	gpu_memory_free(&memory);
}

CASE(gpu_memory_takes_a_way_that_the_gpu_and_all_its_ports_have, .ranks = 1)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	struct weft_engine *engine;
	struct weft_region *region;
	struct gpu_memory memory;

	start_gpu_direct(NIC_BOTH_WAYS);
	nic_withhold_dma_buf(device_of(0, 1));
	engine = open_on_rails(RAILS, NULL);
	memory = gpu_memory_new(SMALL);
	CHECK_EQ(path_of(engine, &memory), WEFT_PATH_PEER_MEMORY);

	options.memory = WEFT_MEMORY_CUDA;
	options.ports = "rxe0a:1";
	CHECK_OK(weft_region_register(engine, memory.address, SMALL, 0, &options, &region));
	CHECK_EQ(weft_region_path(region), WEFT_PATH_DMA_BUF);
	cuda_stand_in_set_attribute(0, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 0);
	CHECK_OK(weft_region_register(engine, memory.address, SMALL, 0, &options, &region));
	CHECK_EQ(weft_region_path(region), WEFT_PATH_PEER_MEMORY);
}

CASE(gpu_memory_that_a_device_registers_and_cannot_read_is_staged, .ranks = 1)
{
	struct weft_engine *engine;
	struct weft_region *region;
	struct gpu_memory memory;

	start_gpu_direct(NIC_BOTH_WAYS);
	engine = open_on_rails(RAILS, NULL);
	memory = gpu_memory_new(SMALL);
	nic_spoil_loopback(device_of(0, 1), NIC_REJECTS, NIC_ALWAYS);
	CHECK_EQ(path_of(engine, &memory), WEFT_PATH_STAGED);
	CHECK_EQ(try_register_gpu(engine, &memory, 0, WEFT_REGION_PINNED, &region), -EIO);
	CHECK_CONTAINS(weft_last_error(), text("%s cannot reach GPU memory", device_of(0, 1)));
	nic_spoil_loopback(NULL, NIC_REJECTS, 0);
	CHECK_EQ(path_of(engine, &memory), WEFT_PATH_DMA_BUF);
}

static struct weft_region *register_dma_buf(struct weft_engine *engine,
					    const struct gpu_memory *memory, unsigned int rights)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	struct weft_region *region;
	uint64_t calls;

	options.memory = WEFT_MEMORY_CUDA;
	options.flags = WEFT_REGION_DMA_BUF;
	options.dma_buf_fd = export_dma_buf(memory);
	options.dma_buf_offset = (uintptr_t)memory->address % (size_t)sysconf(_SC_PAGESIZE);
	calls = cuda_stand_in_totals().calls;
	CHECK_OK(weft_region_register(engine, memory->address, memory->size, rights, &options,
				      &region));
	CHECK_EQ(cuda_stand_in_totals().calls, calls);
	CHECK_OK(close(options.dma_buf_fd));
	return region;
}

static int count_inheritable(void)
{
	int fds[DESCRIPTORS_MAX], count = list_descriptors(fds), inheritable = 0;

	for (int i = 0; i < count; i++)
		inheritable += !(fcntl(fds[i], F_GETFD) & FD_CLOEXEC);
	return inheritable;
}

CASE(gpu_dma_buf_is_kept_open_only_until_its_key_is_made, .ranks = 1)
{
	struct weft_engine *engine;
	struct weft_region *region;
	struct gpu_memory memory;
	int descriptors, inheritable;

	start_gpu_direct(NIC_DMA_BUF);
	engine = open_on_rails(RAILS, NULL);
	memory = gpu_memory_new(LARGE);
	descriptors = count_descriptors();
	inheritable = count_inheritable();

	register_dma_buf(engine, &memory, 0);
	register_gpu(engine, &memory, 0, WEFT_REGION_PINNED);
	CHECK_EQ(count_descriptors(), descriptors);

	region = register_dma_buf(engine, &memory, READ_WRITE);
	CHECK_EQ(count_descriptors(), descriptors + 1);
	CHECK_EQ(count_inheritable(), inheritable);
	CHECK_OK(weft_region_deregister(region));
	CHECK_EQ(count_descriptors(), descriptors);

	region = register_dma_buf(engine, &memory, READ_WRITE);
	CHECK_EQ(nic_state().open_to_remote_writes, 0);
	region_key(region);
	CHECK_EQ(nic_state().open_to_remote_writes, RAILS);
	CHECK_EQ(count_descriptors(), descriptors);
	CHECK_OK(weft_region_deregister(region));
	CHECK_EQ(nic_state().open_to_remote_writes, 0);
}

/* The offset alone says where it is: the program may have mapped the memory anywhere. */
CASE(gpu_dma_buf_may_lie_otherwise_in_its_page_than_its_address, .ranks = 2)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;
	struct weft_region *region;
	struct gpu_memory memory;
	struct route route;

	start_gpu_direct(NIC_DMA_BUF);
	route = open_rail_route(1, NULL);
	memory = gpu_memory_at(0, LARGE + 100);
	options.memory = WEFT_MEMORY_CUDA;
	options.flags = WEFT_REGION_DMA_BUF;
	options.dma_buf_fd = export_dma_buf(&memory);
	options.dma_buf_offset = 100;
	CHECK_OK(weft_region_register(route.engine, memory.address, LARGE, 0, &options, &region));
	memory.image += 100;
	memory.size = LARGE;
	pass_message(route.conn, &memory, on_gpu(region), SMALL);
	pass_message(route.conn, &memory, on_gpu(region), LARGE);
	CHECK(is_blank(memory.image - 100, 100));
}

CASE(gpu_region_of_freed_memory_is_not_used_at_its_recycled_address, .ranks = 2)
{
	struct gpu_memory freed, memory;
	struct route route;
	uint64_t copies;

	start_gpu_direct(NIC_PEER_MEMORY);
	route = open_rail_route(1, NULL);
	freed = gpu_memory_new(LARGE);
	register_gpu(route.engine, &freed, 0, WEFT_REGION_PINNED);
	pass_message(route.conn, &freed, on_gpu(NULL), LARGE);
	CHECK_EQ(cuda_stand_in_totals().copies, 0);
	gpu_memory_free(&freed);

	memory = gpu_memory_new(LARGE);
	CHECK(memory.address == freed.address);
	pass_message(route.conn, &memory, on_gpu(NULL), LARGE);
	CHECK_EQ(cuda_stand_in_totals().copied_bytes, LARGE);

	copies = cuda_stand_in_totals().copies;
	register_gpu(route.engine, &memory, 0, WEFT_REGION_PINNED);
	pass_message(route.conn, &memory, on_gpu(NULL), LARGE);
	CHECK_EQ(cuda_stand_in_totals().copies, copies);
}
