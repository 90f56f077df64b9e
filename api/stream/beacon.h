/*
 * A beacon: the words in pinned memory through which a CUDA stream and its lane keep in step. Both
 * count the same places in the stream, cyclically.
 */
#ifndef API_STREAM_BEACON_H
#define API_STREAM_BEACON_H

#include "engine/base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

struct beacon {
	/* The GPU's: the last place that the stream has got to. */
	_Alignas(CACHE_LINE) _Atomic uint32_t reached;
	/* The lane's: how far the stream may go, and its first failure. */
	_Alignas(CACHE_LINE) _Atomic uint32_t released;
	_Atomic int32_t error;
	struct beacon *next_free;
};

static inline bool beacon_has_reached(const struct beacon *beacon, uint32_t place)
{
	/* Pairs with the fence before a stream's store, so its copies and kernels are seen. */
	return (int32_t)(atomic_load_explicit(&beacon->reached, memory_order_acquire) - place) >= 0;
}

/* Calls CUDA. Gives a zeroed one, and its address in the context. */
int beacon_take(void *context, struct beacon **beacon, uint64_t *address);
/* Its stream has passed all that names it. */
void beacon_give_back(struct beacon *beacon);

#endif
