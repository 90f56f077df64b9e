/*
 * A table of equal objects that grows and never shrinks. Any index can be looked up at any time,
 * from any thread, and the memory keeps its type for the life of the process. That is what lets a
 * stale or made-up handle be checked instead of trusted.
 */
#ifndef ENGINE_BASE_SLAB_H
#define ENGINE_BASE_SLAB_H

#include "engine/base/compiler.h"

#include <stdatomic.h>

enum {
	SLAB_INDEX_BITS = 26,
	SLAB_CHUNK_OBJECTS = 256,
	SLAB_CHUNKS = (1 << SLAB_INDEX_BITS) / SLAB_CHUNK_OBJECTS,
};

struct slab {
	uint32_t chunk_count;
	void *allocations; /* a list of every chunk, forgotten ones too */
	_Atomic(char *) chunks[SLAB_CHUNKS];
};

/*
 * Adds SLAB_CHUNK_OBJECTS zeroed objects and returns the first one's index, or -ENOMEM. The caller
 * serialises this call and the next.
 */
int slab_grow(struct slab *slab, size_t object_size);

/* Makes every look-up fail, without touching the objects. For the child of a fork(). */
void slab_forget(struct slab *slab);

/* `index` is below 1 << SLAB_INDEX_BITS. Returns NULL if there is no such object. */
static ALWAYS_INLINE void *slab_at(struct slab *slab, uint32_t index, size_t object_size)
{
	/* Pairs with the release in slab_grow(). */
	char *chunk = atomic_load_explicit(&slab->chunks[index / SLAB_CHUNK_OBJECTS],
					   memory_order_acquire);

	return likely(chunk) ? chunk + index % SLAB_CHUNK_OBJECTS * object_size : NULL;
}

#endif
