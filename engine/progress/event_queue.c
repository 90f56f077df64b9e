#include "engine/progress/event_queue.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/progress/lease.h"
#include "engine/progress/wait.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

struct event_queue {
	pthread_mutex_t lock;
	struct list events;
	size_t length;
	int fd;		/* opened when first needed; until then events cost no system call */
	bool signalled; /* `fd` is readable */
	bool destroyed;
	uint64_t manual_engine;
};

static void release(void *object)
{
	struct event_queue *queue = object;

	fd_close(&queue->fd);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}

int event_queue_create(uint64_t manual_engine, uint64_t *handle)
{
	struct event_queue *queue = malloc(sizeof(*queue));

	if (queue) {
		*queue = (struct event_queue){ .fd = -1, .manual_engine = manual_engine };
		pthread_mutex_init(&queue->lock, NULL);
		list_init(&queue->events);
		*handle = handle_create(HANDLE_QUEUE, queue, NULL, release);
		if (*handle)
			return 0;
		release(queue);
	}
	return fail(-ENOMEM, "no memory for a completion queue");
}

/* Brings the descriptor in line with the queue, and unlocks. */
static void unlock(struct event_queue *queue)
{
	bool readable = queue->length || queue->destroyed;

	if (queue->fd >= 0 && readable != queue->signalled) {
		if (readable)
			fd_signal(queue->fd);
		else
			fd_drain(queue->fd);
		queue->signalled = readable;
	}
	pthread_mutex_unlock(&queue->lock);
}

int event_queue_destroy(struct caller *self, uint64_t handle,
			void (*dropped)(const struct request *event))
{
	struct event_queue *queue = handle_revoke(handle, HANDLE_QUEUE);
	struct list unread, *node;

	if (!queue)
		return handle_refuse(HANDLE_QUEUE);
	pthread_mutex_lock(&queue->lock);
	list_move_all(&unread, &queue->events);
	queue->length = 0;
	queue->destroyed = true;
	unlock(queue);

	while ((node = list_pop(&unread))) {
		struct request *event = container_of(node, struct request, node);

		if (dropped)
			dropped(event);
		request_free(self, event);
	}
	handle_put(handle);
	return 0;
}

static int descriptor(struct event_queue *queue)
{
	int fd;

	pthread_mutex_lock(&queue->lock);
	if (queue->fd < 0)
		queue->fd = fd_event();
	fd = queue->fd >= 0 ? queue->fd : fail_errno("opening a queue's descriptor");
	unlock(queue);
	return fd;
}

int event_queue_fd(uint64_t handle)
{
	struct event_queue *queue = handle_get(handle, HANDLE_QUEUE);
	int fd;

	if (!queue)
		return handle_refuse(HANDLE_QUEUE);
	fd = descriptor(queue);
	handle_put(handle);
	return fd;
}

bool event_queue_offer(struct request *request)
{
	uint64_t handle = request->report.queue;
	struct event_queue *queue = handle_get(handle, HANDLE_QUEUE);
	bool queued = false;

	if (queue) {
		pthread_mutex_lock(&queue->lock);
		queued = !queue->destroyed;
		if (queued) {
			list_append(&queue->events, &request->node);
			queue->length++;
		}
		unlock(queue);
		handle_put(handle);
	}
	return queued;
}

static void deliver(struct request *request)
{
	if (!event_queue_offer(request))
		request_free(this_caller, request);
}

bool event_queue_bind(struct request *request, uint64_t handle)
{
	if (!handle_find(handle, HANDLE_QUEUE))
		return false;
	request->report.queue = handle;
	request->continuation = deliver;
	return true;
}

struct request *event_bind(struct request *event, uint64_t queue, enum event_type type,
			   uint64_t subject, void *user_data)
{
	if (!event || !event_queue_bind(event, queue)) {
		request_unreserve(event);
		return NULL;
	}
	event->event.type = type;
	event->event.listener = 0;
	event->subject = subject;
	event->user_data = user_data;
	event->error = event->peer = 0;
	event->tag = event->length = event->message_length = 0;
	return event;
}

static int take(struct event_queue *queue, struct list *taken, size_t capacity)
{
	int count = 0;

	pthread_mutex_lock(&queue->lock);
	for (; queue->length && (size_t)count < min_u64(capacity, INT_MAX); count++) {
		list_append(taken, list_pop(&queue->events));
		queue->length--;
	}
	if (queue->destroyed)
		count = handle_refuse(HANDLE_QUEUE);
	unlock(queue);
	return count;
}

/* The caller may go on to sleep on the descriptor, so it keeps no lane. */
static int take_after_help(struct caller *self, struct event_queue *queue, struct list *taken,
			   size_t capacity)
{
	if (caller_lane(self))
		return 0;
	if (queue->manual_engine)
		engine_step(self, queue->manual_engine);
	else
		lease_return_all(self);
	return take(queue, taken, capacity);
}

static int take_when_ready(struct caller *self, struct event_queue *queue, struct list *taken,
			   size_t capacity, int timeout_ms)
{
	uint64_t deadline = clock_deadline(timeout_ms);
	int count = wait_is_allowed(self);
	int fd = count < 0 ? count : descriptor(queue);

	if (fd < 0)
		return fd;
	while (!count && clock_now() < deadline) {
		wait_idle(self, queue->manual_engine, fd, deadline);
		count = take(queue, taken, capacity);
	}
	return count;
}

int event_queue_take(struct caller *self, uint64_t handle, struct list *taken, size_t capacity,
		     int timeout_ms)
{
	struct event_queue *queue = handle_get(handle, HANDLE_QUEUE);
	int count;

	list_init(taken);
	if (!queue)
		return handle_refuse(HANDLE_QUEUE);
	count = take(queue, taken, capacity);
	if (!count)
		count = take_after_help(self, queue, taken, capacity);
	if (!count && timeout_ms)
		count = take_when_ready(self, queue, taken, capacity, timeout_ms);
	handle_put(handle);
	return count;
}
