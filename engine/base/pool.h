/* Keeps freed blocks by size, so that steady traffic allocates nothing. One owner. */
#ifndef ENGINE_BASE_POOL_H
#define ENGINE_BASE_POOL_H

#include <stdbool.h>
#include <stddef.h>

enum {
	POOL_GRADES = 24,
	POOL_BLOCK_MAX = 1 << 20
};

/* All zeroes is an empty pool. */
struct pool {
	void *spare[POOL_GRADES];
	size_t spare_bytes;
	bool used;
};

/* `size` is at most POOL_BLOCK_MAX, and the same in both calls. */
void *pool_get(struct pool *pool, size_t size);
void pool_put(struct pool *pool, void *block, size_t size);

/* Frees the spare blocks. */
void pool_empty(struct pool *pool);
/* Frees them if none has been asked for since the last call. */
void pool_trim(struct pool *pool);

#endif
