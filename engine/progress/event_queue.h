/*
 * A queue of finished requests and connection events, with a descriptor that is readable while it
 * holds any. An event is a request too, so queueing never needs memory. Any thread may call these.
 */
#ifndef ENGINE_PROGRESS_EVENT_QUEUE_H
#define ENGINE_PROGRESS_EVENT_QUEUE_H

#include "engine/progress/request.h"

enum event_type {
	EVENT_ACCEPT = 2,
	EVENT_CONNECT,
	EVENT_DISCONNECT,
};

/* `manual_engine` is the handle of an engine that readers must step, or 0. */
int event_queue_create(uint64_t manual_engine, uint64_t *handle);
/* Wakes the readers and drops later events. `dropped` (optional) sees each one that was unread. */
int event_queue_destroy(struct caller *self, uint64_t handle,
			void (*dropped)(const struct request *event));
int event_queue_fd(uint64_t handle);

/* Has `request` reported to the queue. Returns false for a bad handle. */
bool event_queue_bind(struct request *request, uint64_t handle);
/* For a continuation of one's own. Returns false, and leaves the request, if the queue is gone. */
bool event_queue_offer(struct request *request);

/*
 * Makes a reserved request an event about `subject`. Returns NULL if it is NULL, or if the queue is
 * gone, and then discards it.
 */
struct request *event_bind(struct request *event, uint64_t queue, enum event_type type,
			   uint64_t subject, void *user_data);

/*
 * Moves up to `capacity` requests to `taken`, which the caller then frees, waiting for the first.
 * Returns how many.
 */
int event_queue_take(struct caller *self, uint64_t handle, struct list *taken, size_t capacity,
		     int timeout_ms);

#endif
