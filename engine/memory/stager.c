/*
 * Each of the driver's streams has one batch of blocks under way, and the next gathers meanwhile.
 * The thread never waits inside CUDA for a batch, so a stream that is held up holds no other.
 */
#include "engine/memory/stager.h"

#include "engine/base/clock.h"
#include "engine/driver_gpu.h"
#include "engine/progress/request.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define THREAD_NAME "weft-stage"
/* How long it polls after its last work: with nothing under way, and with a batch. */
#define IDLE_SPIN (100 * MICROSECOND)
#define BUSY_SPIN (2 * MILLISECOND)
#define NAP (200 * MICROSECOND)

enum {
	BATCH_BYTES = 1 << 20,
	BATCH_COPIES = 256, /* well short of what fills a stream, and would block the caller */
};

struct channel {
	struct channel *next;
	struct gpu_stream stream;
	char *bounce; /* pinned, for one block of the heap's at a time */
	struct list waiting, copying;
	bool is_copying;
	size_t offset, next_span, span_offset; /* how far the first waiting block has been queued */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrival = PTHREAD_COND_INITIALIZER;
static struct list submitted = { &submitted, &submitted };
static atomic_bool is_running, has_submitted;

/* The thread's own. */
static struct channel *channels;

static void forget_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	pthread_cond_init(&arrival, NULL);
	list_init(&submitted);
	for (struct channel *channel = channels; channel; channel = channel->next) {
		list_init(&channel->waiting);
		list_init(&channel->copying);
		channel->is_copying = false;
	}
	atomic_store(&is_running, false);
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static struct block *pop(struct list *list)
{
	struct list *node = list_pop(list);

	return node ? container_of(node, struct block, among_copies) : NULL;
}

/* This thread's failure text explains `rc`, if it is an error. */
static void note(struct block *block, int rc)
{
	if (rc >= 0 || block->error)
		return;
	block->error = rc;
	block->reason = reason_new(failure_text());
}

static void give_back(struct block *block, int rc)
{
	note(block, rc);
	lane_post(block->lane, &block->work);
}

static int open_channel(const struct gpu_stream *stream, struct channel **opened)
{
	struct channel *channel = malloc(sizeof(*channel));
	char *bounce = aligned_alloc((size_t)sysconf(_SC_PAGESIZE), BLOCK_BYTES_MAX);
	struct iovec arena = blocks_arena();
	uint64_t unused;

	if (!channel || !bounce) {
		free(channel);
		free(bounce);
		return fail(-ENOMEM, "no memory to stage a transfer");
	}
	if (gpu_driver.pin(stream->context, arena.iov_base, arena.iov_len, &unused) < 0 ||
	    gpu_driver.pin(stream->context, bounce, BLOCK_BYTES_MAX, &unused) < 0)
		log_write(LOG_WARN, "GPU copies will be slow, after failing at %s (cuda.staging)",
			  failure_text());
	*channel = (struct channel){ .next = channels, .stream = *stream, .bounce = bounce };
	list_init(&channel->waiting);
	list_init(&channel->copying);
	*opened = channels = channel;
	return 0;
}

static int find_channel(const struct block *block, struct channel **found)
{
	struct gpu_allocation allocation;
	struct gpu_stream stream;
	int rc = gpu_driver.load();

	if (rc >= 0)
		rc = gpu_driver.locate(block->anchor, &allocation);
	if (rc >= 0)
		rc = gpu_driver.own_stream(allocation.context,
					   block->is_for_gpu ? GPU_FOR_WRITING : GPU_FOR_READING,
					   &stream);
	if (rc < 0)
		return rc;
	for (*found = channels; *found; *found = (*found)->next) {
		if ((*found)->stream.handle == stream.handle && (*found)->stream.id == stream.id)
			return 0;
	}
	return open_channel(&stream, found);
}

static bool sort_submitted(void)
{
	struct block *block;
	struct list taken;

	if (!atomic_load_explicit(&has_submitted, memory_order_relaxed))
		return false;
	pthread_mutex_lock(&lock);
	list_move_all(&taken, &submitted);
	atomic_store_explicit(&has_submitted, false, memory_order_relaxed);
	pthread_mutex_unlock(&lock);
	while ((block = pop(&taken))) {
		struct channel *channel = NULL;
		int rc = find_channel(block, &channel);

		if (rc < 0)
			give_back(block, rc);
		else
			list_append(&channel->waiting, &block->among_copies);
	}
	return true;
}

/* CUDA waits for its stream before it copies to or from memory that is not pinned. */
static bool is_bounced(const struct block *block)
{
	return !block->home;
}

/*
 * Queues a copy of the start of what is left of the first waiting block. It ends with its
 * allocation: spans that happen to touch have been joined, and CUDA copies within one only. An
 * address that CUDA does not know it would take for the host's, and fault on.
 */
static int start_copy(struct channel *channel, const struct block *block,
		      struct gpu_allocation *last)
{
	struct iovec span = block->spans[channel->next_span];
	char *gpu = (char *)span.iov_base + channel->span_offset;
	char *host = (is_bounced(block) ? channel->bounce : block->bytes) + channel->offset;
	size_t length = span.iov_len - channel->span_offset;
	int rc = (uintptr_t)gpu >= last->start && (uintptr_t)gpu < last->end
			 ? 0
			 : gpu_driver.locate(gpu, last);

	if (rc < 0)
		return rc;
	if (last->end > (uintptr_t)gpu)
		length = min_u64(length, last->end - (uintptr_t)gpu);
	channel->offset += length;
	channel->span_offset += length;
	if (channel->span_offset == span.iov_len) {
		channel->next_span++;
		channel->span_offset = 0;
	}
	return block->is_for_gpu ? gpu_driver.copy(&channel->stream, gpu, host, length)
				 : gpu_driver.copy(&channel->stream, host, gpu, length);
}

/* A block that has failed midway still waits for its earlier copies. */
static void start_batch(struct channel *channel)
{
	struct gpu_allocation last = { 0 };
	bool bounce_is_taken = false;
	size_t bytes = 0;

	for (int copies = 0;
	     copies < BATCH_COPIES && bytes < BATCH_BYTES && !list_is_empty(&channel->waiting);
	     copies++) {
		struct block *block =
			container_of(channel->waiting.next, struct block, among_copies);

		if (is_bounced(block) && bounce_is_taken)
			break;
		if (is_bounced(block) && block->is_for_gpu && !channel->offset)
			memcpy(channel->bounce, block->bytes, block->length);
		channel->is_copying = true;
		note(block, start_copy(channel, block, &last));
		if (!block->error && channel->offset < block->length)
			continue;
		channel->offset = channel->span_offset = channel->next_span = 0;
		list_append(&channel->copying, list_pop(&channel->waiting));
		bounce_is_taken |= is_bounced(block);
		bytes += block->length;
	}
}

/* Returns whether it did anything. */
static bool advance(struct channel *channel)
{
	bool was_copying = channel->is_copying;
	int rc = was_copying ? gpu_driver.is_idle(&channel->stream) : 1;
	struct block *block;

	if (rc == 0)
		return false;
	if (channel->offset)
		note(container_of(channel->waiting.next, struct block, among_copies), rc);
	while ((block = pop(&channel->copying))) {
		if (is_bounced(block) && !block->is_for_gpu)
			memcpy(block->bytes, channel->bounce, block->length);
		give_back(block, rc);
	}
	channel->is_copying = false;
	start_batch(channel);
	return was_copying || channel->is_copying;
}

static void sleep_until(uint64_t deadline)
{
	struct timespec until = clock_timespec(deadline);

	pthread_mutex_lock(&lock);
	if (list_is_empty(&submitted) && deadline == NEVER)
		pthread_cond_wait(&arrival, &lock);
	else if (list_is_empty(&submitted))
		pthread_cond_clockwait(&arrival, &lock, CLOCK_MONOTONIC, &until);
	pthread_mutex_unlock(&lock);
}

/* A progress thread may have started it, and it wants neither that one's name nor its CPU. */
static void disinherit(void)
{
	cpu_set_t cpus;

	prctl(PR_SET_NAME, THREAD_NAME);
	if (sched_getaffinity(getpid(), sizeof(cpus), &cpus) == 0)
		sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *run(void *unused)
{
	uint64_t last_work = 0;

	disinherit();
	for (;;) {
		bool worked = sort_submitted(), is_busy = false;
		uint64_t now;

		for (struct channel *channel = channels; channel; channel = channel->next) {
			worked |= advance(channel);
			is_busy |= channel->is_copying;
		}
		now = clock_now();
		if (worked)
			last_work = now;
		else if (now - last_work < (is_busy ? BUSY_SPIN : IDLE_SPIN))
			sched_yield();
		else
			sleep_until(is_busy ? now + NAP : NEVER);
	}
	return NULL;
}

int stager_start(void)
{
	pthread_t thread;
	int rc = 0;

	if (likely(atomic_load(&is_running)))
		return 0;
	pthread_mutex_lock(&lock);
	if (!atomic_load(&is_running)) {
		rc = placement_start_thread(NULL, THREAD_NAME, run, NULL, &thread);
		if (rc == 0)
			pthread_detach(thread);
		atomic_store(&is_running, rc == 0);
	}
	pthread_mutex_unlock(&lock);
	return rc;
}

void stager_submit(struct block *block)
{
	pthread_mutex_lock(&lock);
	list_append(&submitted, &block->among_copies);
	atomic_store_explicit(&has_submitted, true, memory_order_relaxed);
	pthread_mutex_unlock(&lock);
	pthread_cond_signal(&arrival);
}
