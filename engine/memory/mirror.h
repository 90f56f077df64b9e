/*
 * A mirror: pinned host memory as long as a GPU region, through which CUDA streams copy its
 * buffers. A buffer's place in it is in use exactly while the buffer is, so however far ahead a
 * program queues, nothing is allocated and nothing runs out.
 */
#ifndef ENGINE_MEMORY_MIRROR_H
#define ENGINE_MEMORY_MIRROR_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

struct mirror {
	char *bytes;
	size_t length;
	void *context;			 /* the region's */
	uint64_t address;		 /* of its bytes, in that */
	const struct gpu_copier *copier; /* of that, or NULL */
	atomic_uint references;
	struct mirror *next_unused;
};

/* These two call CUDA. The second frees the mirrors that have lost their last reference. */
int mirror_create(void *context, size_t length, struct mirror **created);
void mirrors_reap(void);

/* For a new mirror, and only under cuda.copy_kernel: it may wait for the GPU to drain. */
void mirror_find_copier(struct mirror *mirror);

/* Any thread. The second ignores NULL. */
struct mirror *mirror_hold(struct mirror *mirror);
void mirror_put(struct mirror *mirror);

/*
 * Any thread. Counts the waits of CUDA streams that have yet to be released. No copier is loaded
 * while there is one, since that would wait for it, and it may wait for the loading thread. That
 * covers neither the program's own waits, nor one that is queued once the loading has begun.
 */
void mirrors_count_waits(int change);

#endif
