/*
 * Blocks: host memory for a part of a transfer that is on its way to or from a GPU. They come from
 * one arena for the process, and from the heap while that is empty, so that a stalled transfer can
 * slow the others and never stop them.
 */
#ifndef ENGINE_MEMORY_BLOCK_H
#define ENGINE_MEMORY_BLOCK_H

#include "engine/progress/lane.h"

#include <sys/uio.h>

enum {
	/* Long enough to hide the cost of starting a copy, and short enough to overlap with links.
	 */
	BLOCK_BYTES_MAX = 256 << 10,
};

struct block {
	/* Fixed. */
	char *bytes;
	uint32_t capacity;
	struct block **home; /* its list in the arena, or NULL */

	/* Its owner fills these. The bytes are those of the GPU's spans, one after another. */
	uint32_t length;
	struct iovec *spans;
	uint32_t span_count, span_capacity;
	bool is_for_gpu;
	const void *anchor; /* the blocks that share this GPU address are copied in order */
	struct lane *lane;
	struct work work; /* posted to the lane once it has been copied */

	/* The staging thread's, while it has the block. */
	struct list among_copies;
	int error;
	struct reason *reason;

	/* Its owner's throughout. */
	struct request *request;
	struct list in_transfer;
	uint64_t offset;
	uint32_t cost;
	bool is_away;

	struct block *next_free;
};

/* Any thread. */

/* Makes the arena, unless there is one. It is never freed, since unpinning may wait for a GPU. */
int blocks_open(uint64_t length);
struct iovec blocks_arena(void);

/* Returns an empty block with room for `length`, up to BLOCK_BYTES_MAX; or NULL without memory. */
struct block *block_get(uint64_t length);
void block_put(struct block *block);

/* Returns room for `count` more spans, or NULL without memory. */
struct iovec *block_reserve_spans(struct block *block, uint32_t count);

#endif
