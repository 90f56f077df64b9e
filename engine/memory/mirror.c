#include "engine/memory/mirror.h"

#include "engine/base/log.h"
#include "engine/driver_gpu.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic(struct mirror *) unused;
static atomic_int waits;

/* The child has no copy of their memory, and no lane to release the waits. */
static void forget_in_child(void)
{
	atomic_store(&unused, NULL);
	atomic_store(&waits, 0);
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static int map_and_pin(struct mirror *mirror)
{
	int rc;

	mirror->bytes = mmap(NULL, mirror->length, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mirror->bytes == MAP_FAILED)
		return fail_errno("mapping %zu bytes", mirror->length);
	madvise(mirror->bytes, mirror->length, MADV_DONTFORK);
	rc = gpu_driver.pin(mirror->context, mirror->bytes, mirror->length, &mirror->address);
	if (rc < 0)
		munmap(mirror->bytes, mirror->length);
	return rc;
}

int mirror_create(void *context, size_t length, struct mirror **created)
{
	struct mirror *mirror = malloc(sizeof(*mirror));

	if (!mirror)
		return fail(-ENOMEM, "no memory for a region");
	*mirror = (struct mirror){ .length = round_up(length, (uint64_t)sysconf(_SC_PAGESIZE)),
				   .context = context,
				   .references = 1 };
	if (map_and_pin(mirror) < 0) {
		free(mirror);
		return fail(-ENOMEM,
			    "%s; a GPU region for streams needs as much pinned host memory, so "
			    "register only the buffers that travel",
			    failure_text());
	}
	*created = mirror;
	return 0;
}

void mirror_find_copier(struct mirror *mirror)
{
	bool may_load = atomic_load(&waits) == 0;

	mirror->copier = gpu_driver.find_copier(mirror->context, may_load);
	if (!mirror->copier && !may_load)
		log_write(LOG_INFO, "a GPU region does without cuda.copy_kernel, which cannot be "
				    "loaded while a CUDA stream waits for a message");
}

void mirrors_reap(void)
{
	struct mirror *mirror = atomic_exchange(&unused, NULL);

	while (mirror) {
		struct mirror *next = mirror->next_unused;

		/* CUDA would take other memory at an address that it still knows for these pages.
		 */
		if (gpu_driver.unpin(mirror->context, mirror->bytes) == 0)
			munmap(mirror->bytes, mirror->length);
		else
			madvise(mirror->bytes, mirror->length, MADV_DONTNEED);
		free(mirror);
		mirror = next;
	}
}

struct mirror *mirror_hold(struct mirror *mirror)
{
	atomic_fetch_add(&mirror->references, 1);
	return mirror;
}

void mirror_put(struct mirror *mirror)
{
	if (!mirror || atomic_fetch_sub(&mirror->references, 1) > 1)
		return;
	mirror->next_unused = atomic_load(&unused);
	while (!atomic_compare_exchange_weak(&unused, &mirror->next_unused, mirror))
		continue;
}

void mirrors_count_waits(int change)
{
	atomic_fetch_add(&waits, change);
}
