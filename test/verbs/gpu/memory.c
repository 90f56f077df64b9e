#include "test/verbs/gpu/memory.h"

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))

enum {
	ODD_OFFSET = 4001,
	SPARE_BYTES = 64,
};

static size_t whole_pages(size_t size)
{
	return (size + PAGE - 1) / PAGE * PAGE;
}

void start_gpu_direct(unsigned int ways)
{
	CUcontext context;

	CHECK_OK(cuInit(0));
	CHECK_OK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK_OK(cuCtxPushCurrent(context));
	nic_offer(ways, 0);
}

struct gpu_memory gpu_memory_at(size_t offset, size_t size)
{
	size_t whole = whole_pages(offset + size) + 2 * PAGE;
	CUdeviceptr base;
	uint8_t *image;

	CHECK_OK(cuMemAlloc(&base, whole));
	CHECK_EQ(base % PAGE, 0);
	image = cuda_stand_in_backing(base, whole);
	CHECK(image != NULL);
	fill_poison(image, whole);
	fill_blank(image + PAGE + offset, size);
	return (struct gpu_memory){ (uint8_t *)(uintptr_t)base + PAGE + offset,
				    image + PAGE + offset, size };
}

struct gpu_memory gpu_memory_new(size_t size)
{
	return gpu_memory_at(ODD_OFFSET, size);
}

void gpu_memory_free(const struct gpu_memory *memory)
{
	size_t before = PAGE + (uintptr_t)memory->address % PAGE;

	CHECK(is_poison(memory->image - before, before));
	CHECK(is_poison(memory->image + memory->size, PAGE));
	CHECK_OK(cuMemFree((uintptr_t)memory->address - before));
}

int export_dma_buf(const struct gpu_memory *memory)
{
	size_t offset = (uintptr_t)memory->address % PAGE;
	int fd;

	CHECK_OK(cuMemGetHandleForAddressRange(&fd, (uintptr_t)memory->address - offset,
					       whole_pages(offset + memory->size),
					       CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0));
	return fd;
}

int try_register_gpu(struct weft_engine *engine, const struct gpu_memory *memory,
		     unsigned int rights, uint32_t flags, struct weft_region **region)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;

	options.memory = WEFT_MEMORY_CUDA;
	options.flags = flags;
	return weft_region_register(engine, memory->address, memory->size, rights, &options,
				    region);
}

struct weft_region *register_gpu(struct weft_engine *engine, const struct gpu_memory *memory,
				 unsigned int rights, uint32_t flags)
{
	struct weft_region *region;

	CHECK_OK(try_register_gpu(engine, memory, rights, flags, &region));
	return region;
}

struct weft_op_options on_gpu(struct weft_region *region)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	options.memory = WEFT_MEMORY_CUDA;
	options.region = region;
	return options;
}

void pass_message(struct weft_conn *conn, const struct gpu_memory *memory,
		  struct weft_op_options options, size_t length)
{
	size_t spare = memory->size - length < SPARE_BYTES ? memory->size - length : SPARE_BYTES;
	static uint64_t seed;
	struct weft_request *request;
	struct weft_status status;

	note("a message of %zu bytes", length);
	seed++;
	if (my_rank == 1) {
		fill_pattern(memory->image, length, seed);
		CHECK_OK(weft_conn_isend(conn, memory->address, length, seed, &options, &request));
	} else {
		fill_blank(memory->image, length + spare);
		CHECK_OK(weft_conn_irecv(conn, memory->address, length + spare, seed, &options,
					 &request));
	}
	CHECK_OK(weft_wait(&request, PATIENCE_MS, &status));
	CHECK_EQ(status.length, length);
	CHECK(holds_pattern(memory->image, length, seed));
	CHECK(my_rank == 1 || is_blank(memory->image + length, spare));
}
