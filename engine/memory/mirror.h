/*
 * A mirror: pinned host memory as long as a GPU region, through which CUDA streams copy its
 * buffers. A buffer's place in it is in use exactly while the buffer is, so however far ahead a
 * program queues, nothing is allocated and nothing runs out.
 */
#ifndef ENGINE_MEMORY_MIRROR_H
#define ENGINE_MEMORY_MIRROR_H

#include <stdatomic.h>
#include <stddef.h>

struct mirror {
	char *bytes;
	size_t length;
	void *context; /* the region's */
	atomic_uint references;
	struct mirror *next_unused;
};

/* These two call CUDA. The second frees the mirrors that have lost their last reference. */
int mirror_create(void *context, size_t length, struct mirror **created);
void mirrors_reap(void);

/* Any thread. The second ignores NULL. */
struct mirror *mirror_hold(struct mirror *mirror);
void mirror_put(struct mirror *mirror);

#endif
