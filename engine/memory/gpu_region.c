#include "engine/memory/gpu_region.h"

#include "engine/memory/mirror.h"
#include "engine/memory/pinning.h"

#include <errno.h>
#include <unistd.h>

int gpu_locate_span(const char *base, uint64_t length, struct gpu_allocation *allocation)
{
	struct gpu_allocation last;
	int rc = gpu_driver.load();

	if (rc < 0)
		return rc;
	rc = gpu_driver.locate(base, allocation);
	if (rc < 0)
		return rc;
	/* Mappings of cuMemMap() may lie side by side, and serve as one. */
	for (last = *allocation; rc == 0 && (uintptr_t)base + length > last.end;)
		rc = gpu_driver.locate((const char *)last.end, &last);
	/* A range may be reserved further than it is mapped. */
	return rc < 0 ? rc : gpu_driver.locate(base + length - 1, &last);
}

/* The enum gpu_direct that any of the ports has. */
static unsigned int ways_of(struct fabric *fabric, uint16_t ports)
{
	unsigned int ways = 0;

	for (unsigned int i = 0; fabric && i < fabric->port_count; i++) {
		struct port_facts facts;

		fabric->driver->devices->describe(fabric, i, &facts);
		if ((ports >> i & 1) && facts.active)
			ways |= facts.gpu_direct;
	}
	return ways & (GPU_DIRECT_DMA_BUF | GPU_DIRECT_PEER_MEMORY);
}

static int refuse_without_ports(void)
{
	return fail(-EOPNOTSUPP, "no port has GPUDirect for this memory: that takes an RDMA NIC, "
				 "dma-buf or nvidia-peermem, and device memory (verbs.gpu_direct)");
}

static int pin(struct region *region, uint16_t ports, int dma_buf, uint64_t offset)
{
	struct fabric *fabric = region->registry->fabric;
	struct gpu_span span = { region->memory.base, region->memory.length, dma_buf, offset,
				 region->rights != 0 };
	int rc = fabric->driver->rdma->pin_gpu(fabric, ports, &span, &region->pin);

	if (rc == 0)
		region->path = dma_buf < 0 ? REGION_BY_PEER_MEMORY : REGION_BY_DMA_BUF;
	return rc;
}

static int pin_exported(struct region *region, uint16_t ports,
			const struct gpu_allocation *allocation)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t offset = (uintptr_t)region->memory.base % page;
	int fd = gpu_driver.export_dma_buf(allocation, region->memory.base - offset,
					   round_up(offset + region->memory.length, page));
	int rc = fd < 0 ? fd : pin(region, ports, fd, offset);

	if (fd >= 0)
		close(fd);
	return rc;
}

/* Fails only if pinning is required. Managed memory moves, so no device can be given it. */
static int try_pinning(struct region *region, const struct region_spec *spec,
		       const struct gpu_allocation *allocation)
{
	bool is_required = spec->pinning == PINNING_REQUIRED;
	unsigned int ways = spec->pinning != PINNING_NEVER && allocation->kind == GPU_MEMORY_DEVICE
				    ? ways_of(region->registry->fabric, spec->ports)
				    : 0;
	int rc = -EOPNOTSUPP;

	if (!ways)
		return is_required ? refuse_without_ports() : 0;
	region->needs_flush &= gpu_driver.open_to_devices(allocation);
	if (ways & GPU_DIRECT_DMA_BUF)
		rc = pin_exported(region, spec->ports, allocation);
	if (rc < 0 && (ways & GPU_DIRECT_PEER_MEMORY))
		rc = pin(region, spec->ports, -1, 0);
	return rc == 0 || is_required ? rc : pinning_do_without(region->registry);
}

int gpu_region_open(struct region *region, const struct region_spec *spec)
{
	struct gpu_allocation allocation;
	int rc;

	region->needs_flush = !spec->is_unflushed;
	region->is_streamed = spec->is_streamed;
	if (spec->dma_buf >= 0 &&
	    !(ways_of(region->registry->fabric, spec->ports) & GPU_DIRECT_DMA_BUF))
		return refuse_without_ports();
	if (spec->dma_buf >= 0)
		return pin(region, spec->ports, spec->dma_buf, spec->dma_buf_offset);

	rc = gpu_locate_span(region->memory.base, region->memory.length, &allocation);
	if (rc == 0)
		rc = try_pinning(region, spec, &allocation);
	if (rc < 0)
		return rc;
	if (region->pin) {
		region->gpu_allocation = allocation.id;
		return 0;
	}
	region->path = REGION_STAGED;
	if (!spec->is_streamed)
		return 0;
	rc = mirror_create(allocation.context, region->memory.length, &region->mirror);
	if (rc == 0 && region->registry->uses_copier)
		mirror_find_copier(region->mirror);
	return rc;
}

static struct region *listed_at(struct registry *registry, const void *address)
{
	struct interval *found = intervals_find(&registry->gpu_regions, (uintptr_t)address);

	return found ? container_of(found, struct region, among_gpu_regions) : NULL;
}

void gpu_region_list(struct region *region)
{
	struct region *stale;

	if (!region->gpu_allocation)
		return;
	/* One whose memory was freed under it would hide this one. */
	while ((stale = listed_at(region->registry, region->memory.base)) &&
	       stale->gpu_allocation != region->gpu_allocation)
		gpu_region_unlist(stale);
	region->among_gpu_regions.start = (uintptr_t)region->memory.base;
	region->among_gpu_regions.end = (uintptr_t)region->memory.base + region->memory.length;
	intervals_add(&region->registry->gpu_regions, &region->among_gpu_regions);
}

void gpu_region_unlist(struct region *region)
{
	if (region->gpu_allocation)
		intervals_remove(&region->registry->gpu_regions, &region->among_gpu_regions);
	region->gpu_allocation = 0;
}

struct region *gpu_region_find(struct registry *registry, const struct buffer *buffer,
			       uint64_t allocation)
{
	struct region *region;

	if (!registry->fabric || !allocation)
		return NULL;
	pthread_mutex_lock(&registry->lock);
	region = listed_at(registry, buffer->base);
	if (region && region->gpu_allocation == allocation)
		handle_hold(region->handle);
	else
		region = NULL;
	pthread_mutex_unlock(&registry->lock);
	if (!region || buffer_is_inside(buffer, &region->memory))
		return region;
	handle_put(region->handle);
	return NULL;
}
