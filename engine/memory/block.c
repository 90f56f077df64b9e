#include "engine/memory/block.h"

#include "engine/progress/request.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
	SHORT_BLOCK_BYTES = 16 << 10,
	SHORT_SHARE = 8, /* one part in so many of the arena is cut into short blocks */
	KEPT_SPANS_MAX = 1024,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block *headers, *free_short, *free_long;
static struct iovec arena;
static atomic_bool is_open;

/* The child has no copy of the arena. */
static void forget_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	free_short = free_long = NULL;
	atomic_store(&is_open, false);
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static void shelve(struct block *block)
{
	block->next_free = *block->home;
	*block->home = block;
}

static int make_arena(uint64_t length)
{
	size_t long_count = (length - length / SHORT_SHARE) / BLOCK_BYTES_MAX;
	size_t count = long_count + (length - long_count * BLOCK_BYTES_MAX) / SHORT_BLOCK_BYTES;
	char *next = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (next == MAP_FAILED)
		return fail_errno("mapping the memory of cuda.staging");
	headers = calloc(count, sizeof(*headers));
	if (!headers) {
		munmap(next, length);
		return fail(-ENOMEM, "no memory for the blocks of cuda.staging");
	}
	madvise(next, length, MADV_DONTFORK);
	arena = (struct iovec){ next, length };
	for (size_t i = 0; i < count; next += headers[i++].capacity) {
		headers[i] = (struct block){
			.bytes = next,
			.capacity = i < long_count ? BLOCK_BYTES_MAX : SHORT_BLOCK_BYTES,
			.home = i < long_count ? &free_long : &free_short,
		};
		shelve(&headers[i]);
	}
	atomic_store(&is_open, true);
	return 0;
}

int blocks_open(uint64_t length)
{
	int rc;

	if (likely(atomic_load(&is_open)))
		return 0;
	pthread_mutex_lock(&lock);
	rc = atomic_load(&is_open) ? 0 : make_arena(round_up(length, BLOCK_BYTES_MAX));
	pthread_mutex_unlock(&lock);
	return rc;
}

struct iovec blocks_arena(void)
{
	return arena;
}

static struct block *from_heap(uint32_t capacity)
{
	struct block *block = malloc(sizeof(*block) + capacity);

	if (block)
		*block = (struct block){ .bytes = (char *)(block + 1), .capacity = capacity };
	return block;
}

struct block *block_get(uint64_t length)
{
	struct block *block;

	pthread_mutex_lock(&lock);
	block = length <= SHORT_BLOCK_BYTES && free_short ? free_short : free_long;
	if (block)
		*block->home = block->next_free;
	pthread_mutex_unlock(&lock);
	return block ? block : from_heap((uint32_t)min_u64(length, BLOCK_BYTES_MAX));
}

void block_put(struct block *block)
{
	reason_put(block->reason);
	block->reason = NULL;
	block->error = 0;
	block->length = block->span_count = 0;
	if (!block->home || block->span_capacity > KEPT_SPANS_MAX) {
		free(block->spans);
		block->spans = NULL;
		block->span_capacity = 0;
	}
	if (!block->home) {
		free(block);
		return;
	}
	pthread_mutex_lock(&lock);
	shelve(block);
	pthread_mutex_unlock(&lock);
}

struct iovec *block_reserve_spans(struct block *block, uint32_t count)
{
	if (block->span_count + count > block->span_capacity) {
		uint32_t capacity = 2 * block->span_count + count;
		struct iovec *spans = realloc(block->spans, capacity * sizeof(*spans));

		if (!spans)
			return NULL;
		block->spans = spans;
		block->span_capacity = capacity;
	}
	return block->spans + block->span_count;
}
