#include "api/stream/beacon.h"

#include "engine/base/log.h"
#include "engine/driver_gpu.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <weft/stream.h>

#define TABLE_BYTES (WEFT_CUDA_STREAMS_MAX * sizeof(struct beacon))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct beacon *table, *free_beacons; /* never freed, since unpinning may wait for a GPU */

/* The child has no copy of the table. */
static void forget_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	table = free_beacons = NULL;
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static int make_table(void)
{
	void *pages =
		mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return fail_errno("mapping memory for CUDA streams");
	madvise(pages, TABLE_BYTES, MADV_DONTFORK);
	free_beacons = table = pages;
	for (size_t i = 0; i + 1 < WEFT_CUDA_STREAMS_MAX; i++)
		table[i].next_free = &table[i + 1];
	return 0;
}

static int pop(struct beacon **beacon)
{
	int rc = table ? 0 : make_table();

	if (rc < 0)
		return rc;
	*beacon = free_beacons;
	if (!*beacon)
		return fail(
			-ENOSPC,
			"weft has handles for %d CUDA streams; destroy those that are done with",
			WEFT_CUDA_STREAMS_MAX);
	free_beacons = (*beacon)->next_free;
	return 0;
}

int beacon_take(void *context, struct beacon **beacon, uint64_t *address)
{
	struct beacon *taken = NULL;
	int rc;

	pthread_mutex_lock(&lock);
	rc = pop(&taken);
	pthread_mutex_unlock(&lock);
	if (rc < 0)
		return rc;
	rc = gpu_driver.pin(context, table, TABLE_BYTES, address);
	if (rc < 0) {
		beacon_give_back(taken);
		return rc;
	}
	atomic_store(&taken->reached, 0);
	atomic_store(&taken->released, 0);
	atomic_store(&taken->error, 0);
	*address += (uint64_t)(taken - table) * sizeof(*table);
	*beacon = taken;
	return 0;
}

void beacon_give_back(struct beacon *beacon)
{
	pthread_mutex_lock(&lock);
	beacon->next_free = free_beacons;
	free_beacons = beacon;
	pthread_mutex_unlock(&lock);
}
