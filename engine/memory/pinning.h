/* Making an engine's regions and allocations known to its RDMA devices. Any thread. */
#ifndef ENGINE_MEMORY_PINNING_H
#define ENGINE_MEMORY_PINNING_H

#include "engine/memory/region.h"

/* Returns 0 also if the devices refuse and `region->pinning` allows that. */
int pinning_pin_region(struct region *region, uint16_t ports);
/* Adds to a region's key what lets the peer's devices use it. Returns the same. */
int pinning_publish(struct region *region, struct key *key);
/* Logs this thread's failure as the reason why a region is not pinned, and returns 0. */
int pinning_do_without(struct registry *registry);
/* Best effort. It lasts until the allocation is freed, or the engine closes. */
void pinning_pin_allocation(struct registry *registry, void *base);

#endif
