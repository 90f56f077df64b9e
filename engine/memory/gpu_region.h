/* Regions in GPU memory: choosing how they are reached, and finding the one that holds a buffer. */
#ifndef ENGINE_MEMORY_GPU_REGION_H
#define ENGINE_MEMORY_GPU_REGION_H

#include "engine/memory/region.h"

/* These two call CUDA. */

/* Checks that a span, which is not empty, is GPU memory, and describes its first allocation. */
int gpu_locate_span(const char *base, uint64_t length, struct gpu_allocation *allocation);
/* Sets a new region's path, and its pin or mirror. */
int gpu_region_open(struct region *region, const struct region_spec *spec);

/* Under the registry's lock. They do nothing for a region that cannot be found by address. */
void gpu_region_list(struct region *region);
void gpu_region_unlist(struct region *region);

/*
 * Any thread. Returns a pinned region that holds the buffer, with a reference; or NULL. Addresses
 * recur, so it must be of the same allocation.
 */
struct region *gpu_region_find(struct registry *registry, const struct buffer *buffer,
			       uint64_t allocation);

#endif
