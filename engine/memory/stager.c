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
	BATCH_BYTES = 1 << 20
};

struct channel {
	struct channel *next;
	struct gpu_stream stream;
	struct list waiting, copying;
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
	struct iovec arena = blocks_arena();
	uint64_t unused;

	if (!channel)
		return fail(-ENOMEM, "no memory to stage a transfer");
	if (gpu_driver.pin(stream->context, arena.iov_base, arena.iov_len, &unused) < 0)
		log_write(LOG_WARN, "GPU copies will be slow, after failing at %s (cuda.staging)",
			  failure_text());
	*channel = (struct channel){ .next = channels, .stream = *stream };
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

	if (rc == 0)
		rc = gpu_driver.locate(block->anchor, &allocation);
	if (rc == 0)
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

/* CUDA takes an address that it does not know for the host's, and would fault on it. */
static int check_span(struct iovec span, struct gpu_allocation *last)
{
	uintptr_t start = (uintptr_t)span.iov_base;
	int rc = start >= last->start && start < last->end ? 0
							   : gpu_driver.locate(span.iov_base, last);

	if (rc == 0 && start + span.iov_len > last->end)
		rc = gpu_driver.locate((char *)span.iov_base + span.iov_len - 1, last);
	return rc;
}

static int start_copies(const struct channel *channel, const struct block *block)
{
	struct gpu_allocation last = { 0 };
	char *bytes = block->bytes;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < block->span_count; i++) {
		struct iovec span = block->spans[i];

		rc = check_span(span, &last);
		if (rc == 0 && block->is_for_gpu)
			rc = gpu_driver.copy(&channel->stream, span.iov_base, bytes, span.iov_len);
		else if (rc == 0)
			rc = gpu_driver.copy(&channel->stream, bytes, span.iov_base, span.iov_len);
		bytes += span.iov_len;
	}
	return rc;
}

/* Returns whether it did anything. A block that failed midway waits for its earlier spans. */
static bool advance(struct channel *channel)
{
	bool was_copying = !list_is_empty(&channel->copying);
	int rc = was_copying ? gpu_driver.is_idle(&channel->stream) : 1;
	struct block *block;

	if (rc == 0)
		return false;
	while ((block = pop(&channel->copying)))
		give_back(block, rc);
	for (size_t bytes = 0; bytes < BATCH_BYTES && (block = pop(&channel->waiting));) {
		note(block, start_copies(channel, block));
		list_append(&channel->copying, &block->among_copies);
		bytes += block->length;
	}
	return was_copying || !list_is_empty(&channel->copying);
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
			is_busy |= !list_is_empty(&channel->copying);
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
