#include "engine/base/slab.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int slab_grow(struct slab *slab, size_t object_size)
{
	size_t size = CACHE_LINE + SLAB_CHUNK_OBJECTS * object_size;
	char *allocation;

	if (slab->chunk_count == SLAB_CHUNKS)
		return -ENOMEM;
	allocation = aligned_alloc(CACHE_LINE, size);
	if (!allocation)
		return -ENOMEM;

	memset(allocation, 0, size);
	memcpy(allocation, &slab->allocations, sizeof(void *));
	slab->allocations = allocation;
	atomic_store_explicit(&slab->chunks[slab->chunk_count], allocation + CACHE_LINE,
			      memory_order_release);
	return (int)(slab->chunk_count++ * SLAB_CHUNK_OBJECTS);
}

void slab_forget(struct slab *slab)
{
	for (uint32_t i = 0; i < slab->chunk_count; i++)
		atomic_store_explicit(&slab->chunks[i], NULL, memory_order_relaxed);
}
