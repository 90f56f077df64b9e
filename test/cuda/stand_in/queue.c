/* Queued work: the order in which it may run, the threads that run it, and waiting for it. */
#include "test/cuda/stand_in/internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* What one call has queued. */
struct work {
	struct list link;
	uint64_t number;
	unsigned int count;
	struct step steps[];
};

bool queue_is_shared;
unsigned int queue_depth = 1024;

static struct list busy_streams = { &busy_streams, &busy_streams };
static pthread_cond_t work_finished = PTHREAD_COND_INITIALIZER;
static uint64_t next_number;

static struct CUstream_st *stream_at(struct list *node)
{
	return container_of(node, struct CUstream_st, busy_link);
}

static struct work *oldest_work(const struct CUstream_st *stream)
{
	return container_of(stream->queue.next, struct work, link);
}

/* Whether CUDA itself orders their work, as it does the legacy stream's with blocking ones'. */
static bool are_ordered(const struct CUstream_st *a, const struct CUstream_st *b)
{
	return a == b || (a->context == b->context && a->blocking && b->blocking &&
			  (a->alias == CU_STREAM_LEGACY || b->alias == CU_STREAM_LEGACY));
}

static bool may_start(const struct CUstream_st *stream)
{
	if (list_is_empty(&stream->queue))
		return false;
	list_for_each(node, &busy_streams) {
		const struct CUstream_st *other = stream_at(node);

		if (oldest_work(other)->number < oldest_work(stream)->number &&
		    (queue_is_shared || are_ordered(stream, other)))
			return false;
	}
	return true;
}

static void wake_waiters(void)
{
	list_for_each(node, &busy_streams) {
		if (may_start(stream_at(node)))
			pthread_cond_signal(&stream_at(node)->wake);
	}
	pthread_cond_broadcast(&work_finished);
}

static void count_users(const struct step *steps, unsigned int count, int change)
{
	for (unsigned int i = 0; i < count; i++) {
		for (int side = 0; side < 2; side++) {
			if (steps[i].ranges[side])
				steps[i].ranges[side]->users += change;
		}
	}
}

static void run_oldest_work(struct CUstream_st *stream)
{
	struct work *work = oldest_work(stream);

	pthread_mutex_unlock(&big_lock);
	for (unsigned int i = 0; i < work->count; i++)
		step_run(&work->steps[i]);
	pthread_mutex_lock(&big_lock);

	count_users(work->steps, work->count, -1);
	list_pop(&stream->queue);
	free(work);
	totals.unfinished--;
	if (--stream->depth == 0)
		list_remove(&stream->busy_link);
	wake_waiters();
}

static void free_stream(struct CUstream_st *stream)
{
	pthread_cond_destroy(&stream->wake);
	free(stream);
}

static void *run_worker(void *argument)
{
	struct CUstream_st *stream = argument;

	is_worker = true;
	prctl(PR_SET_NAME, "cuda-stream");
	prctl(PR_SET_TIMERSLACK, 1000UL);
	pthread_mutex_lock(&big_lock);
	while (!stream->destroyed || stream->depth > 0) {
		if (may_start(stream))
			run_oldest_work(stream);
		else
			pthread_cond_wait(&stream->wake, &big_lock);
	}
	free_stream(stream);
	pthread_mutex_unlock(&big_lock);
	return NULL;
}

static void start_worker(struct CUstream_st *stream)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run_worker, stream) != 0)
		die("cannot start a stream's thread");
	pthread_detach(thread);
	stream->has_worker = true;
}

void queue_add(struct CUstream_st *stream, const struct step *steps, unsigned int count)
{
	struct work *work = allocate_zeroed(sizeof(*work) + count * sizeof(*steps));

	work->count = count;
	memcpy(work->steps, steps, count * sizeof(*steps));
	count_users(steps, count, 1);
	while ((queue_is_shared ? totals.unfinished : stream->depth) >= queue_depth)
		pthread_cond_wait(&work_finished, &big_lock);

	work->number = next_number++;
	list_append(&stream->queue, &work->link);
	totals.unfinished++;
	if (stream->depth++ > 0)
		return;
	list_append(&busy_streams, &stream->busy_link);
	if (!stream->has_worker)
		start_worker(stream);
	pthread_cond_signal(&stream->wake);
}

/* Whether waiting for `stream` means waiting for work that is older than `number`. */
static bool stream_lags(const struct CUstream_st *stream, uint64_t number)
{
	list_for_each(node, &busy_streams) {
		const struct CUstream_st *other = stream_at(node);

		if (other != stream && stream->alias != CU_STREAM_LEGACY)
			continue;
		if (are_ordered(stream, other) && oldest_work(other)->number < number)
			return true;
	}
	return false;
}

static bool context_lags(CUcontext context, uint64_t number)
{
	list_for_each(node, &busy_streams) {
		const struct CUstream_st *stream = stream_at(node);

		if ((!context || stream->context == context) &&
		    oldest_work(stream)->number < number)
			return true;
	}
	return false;
}

bool queue_is_idle(const struct CUstream_st *stream)
{
	return !stream_lags(stream, next_number);
}

void queue_drain_stream(const struct CUstream_st *stream)
{
	uint64_t number = next_number;

	totals.blocking_calls++;
	while (stream_lags(stream, number))
		pthread_cond_wait(&work_finished, &big_lock);
}

void queue_drain_context(CUcontext context)
{
	uint64_t number = next_number;

	totals.blocking_calls++;
	while (context_lags(context, number))
		pthread_cond_wait(&work_finished, &big_lock);
}

void queue_close(struct CUstream_st *stream)
{
	stream->destroyed = true;
	if (stream->has_worker)
		pthread_cond_signal(&stream->wake);
	else
		free_stream(stream);
}

void cuda_stand_in_share_queue(bool shared)
{
	pthread_mutex_lock(&big_lock);
	queue_is_shared = shared;
	wake_waiters();
	pthread_mutex_unlock(&big_lock);
}

void cuda_stand_in_set_queue_depth(unsigned int depth)
{
	if (depth == 0)
		die("a queue needs room for one call");
	pthread_mutex_lock(&big_lock);
	queue_depth = depth;
	wake_waiters();
	pthread_mutex_unlock(&big_lock);
}
