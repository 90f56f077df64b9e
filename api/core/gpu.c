#include "api/core/gpu.h"

#include "engine/memory/gpu_region.h"
#include "engine/protocol/staging.h"

_Static_assert((int)WEFT_PATH_STAGED == REGION_STAGED &&
		       (int)WEFT_PATH_DMA_BUF == REGION_BY_DMA_BUF &&
		       (int)WEFT_PATH_PEER_MEMORY == REGION_BY_PEER_MEMORY,
	       "paths");

static bool is_on_lane(void)
{
	return this_caller && caller_lane(this_caller);
}

int gpu_is_allowed(void)
{
	return is_on_lane() ? fail(-EDEADLK, "this calls CUDA, which a callback or poller may not")
			    : 0;
}

static int check_type(uint32_t memory)
{
	return memory < MEMORY_TYPES
		       ? 0
		       : fail(-EOPNOTSUPP, "this release knows no memory type %u", memory);
}

static int check_operation(const struct request *request)
{
	if (request->operation <= OP_GET || request->operation == OP_RECEIVE ||
	    request->operation == OP_RECEIVE_CLAIMED)
		return 0;
	return fail(-EOPNOTSUPP, "only sends, receives, puts and gets take GPU memory");
}

static int set_from_region(struct request *request, uint64_t handle)
{
	struct region *region = handle_get(handle, HANDLE_REGION);
	int rc = 0;

	if (!region)
		return handle_refuse(HANDLE_REGION);
	if (!buffer_is_inside(&request->buffer, &region->memory))
		rc = fail(-ERANGE, "the buffer at %p is not inside its region, of %zu bytes at %p",
			  (void *)request->buffer.base, (size_t)region->memory.length,
			  (void *)region->memory.base);
	else if (region->path != REGION_ON_HOST)
		rc = check_operation(request);
	if (rc == 0 && region->path != REGION_ON_HOST && request->buffer.length)
		rc = staging_attach(request, region, 0);
	if (!request_is_on_gpu(request))
		handle_put(handle);
	return rc;
}

/* The staging thread checks every span, so a callback, which may not ask, only hears of it later.
 */
static int set_from_address(struct request *request)
{
	struct gpu_allocation allocation = { 0 };
	uint64_t length = request->buffer.length;
	struct iovec first;
	int rc = check_operation(request);

	if (rc < 0 || !length)
		return rc;
	buffer_spans(&request->buffer, 0, &length, &first, 1);
	if (!is_on_lane())
		rc = gpu_locate_span(first.iov_base, first.iov_len, &allocation);
	return rc < 0 ? rc : staging_attach(request, NULL, allocation.id);
}

int memory_set(struct request *request, uint32_t memory, struct weft_region *region)
{
	int rc = check_type(memory);

	if (rc < 0)
		return rc;
	return region ? set_from_region(request, to_handle(region)) : set_from_address(request);
}

int memory_read_spec(struct region_spec *spec, const struct weft_region_options *options)
{
	bool has_dma_buf = options->flags & WEFT_REGION_DMA_BUF;
	int rc = check_type(options->memory);

	if (rc < 0)
		return rc;
	if (has_dma_buf && (options->memory == MEMORY_HOST || options->dma_buf_fd < 0))
		return fail(-EINVAL, "WEFT_REGION_DMA_BUF takes GPU memory, and a descriptor");
	if (options->memory == MEMORY_HOST)
		return 0;
	if (spec->rights & RIGHT_ATOMIC)
		return fail(-EOPNOTSUPP, "a region in GPU memory cannot have WEFT_RIGHT_ATOMIC");
	spec->memory.type = (uint16_t)options->memory;
	spec->is_streamed = options->flags & WEFT_REGION_STREAMED;
	spec->is_unflushed = options->flags & WEFT_REGION_UNFLUSHED;
	spec->dma_buf = has_dma_buf ? options->dma_buf_fd : -1;
	spec->dma_buf_offset = options->dma_buf_offset;
	return gpu_is_allowed();
}

bool memory_has_mirror(struct weft_region *region)
{
	const struct region *found = handle_get(to_handle(region), HANDLE_REGION);
	bool has_mirror = found && found->mirror;

	if (found)
		handle_put(to_handle(region));
	return has_mirror;
}

int weft_memory_type(const void *address)
{
	struct gpu_allocation allocation;
	int rc = gpu_is_allowed();

	if (rc < 0 || !gpu_driver.is_in_use())
		return rc < 0 ? rc : WEFT_MEMORY_HOST;
	rc = gpu_driver.locate(address, &allocation);
	if (rc == -EFAULT || (rc == 0 && allocation.kind == GPU_MEMORY_PINNED_HOST))
		return WEFT_MEMORY_HOST;
	return rc < 0 ? rc : WEFT_MEMORY_CUDA;
}

int weft_gpu_check(void)
{
	int rc = gpu_is_allowed();

	return rc < 0 ? rc : gpu_driver.load();
}

int weft_region_path(struct weft_region *region)
{
	const struct region *found = handle_get(to_handle(region), HANDLE_REGION);
	int path;

	if (!found)
		return handle_refuse(HANDLE_REGION);
	path = (int)found->path;
	handle_put(to_handle(region));
	return path;
}

int weft_region_flush(struct weft_region *region)
{
	const struct region *found = handle_get(to_handle(region), HANDLE_REGION);
	int rc = 0;

	if (!found)
		return handle_refuse(HANDLE_REGION);
	if (found->path != REGION_ON_HOST && found->pin)
		rc = found->pin->ops->flush_gpu(found->pin, true);
	handle_put(to_handle(region));
	return rc;
}
