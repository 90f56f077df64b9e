/* Registrations, which HCCL names by their address alone. */
#ifndef API_HCCL_MEMORY_H
#define API_HCCL_MEMORY_H

#include "api/hccl/runtime.h"

/* All zeroes is an empty one. Its user locks it. */
struct registry {
	void *addresses; /* a tree for tsearch() */
	void **undone;	 /* a ring of the latest addresses that have no registration left */
	size_t undone_count;
};

HcclResult registry_add(struct registry *registry, void *address, uint64_t size);
HcclResult registry_remove(struct registry *registry, void *address);
void registry_clear(struct registry *registry);

#endif
