/**
 * Completion queues, for event loops. Name one in the options of a request, listener, connection or
 * communicator, and its events arrive there. Progress threads fill the queue, so a loop may sleep
 * on its descriptor at any time.
 */
#ifndef WEFT_CQ_H
#define WEFT_CQ_H

#include <weft/request.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Skip the types that you do not know: later releases may add some. */
enum weft_event_type {
	/** A request finished; `status` is its outcome. */
	WEFT_EVENT_COMPLETION = 1,
	/** `listener` accepted `conn`, which is now yours to close. */
	WEFT_EVENT_ACCEPT = 2,
	/** weft_connect() has established `conn`. */
	WEFT_EVENT_CONNECT = 3,
	/**
	 * `conn`, or rank `status.peer` of `comm`, has gone or could not be reached; `status.error`
	 * says why. Closing on this side raises no event, but one may already be queued.
	 */
	WEFT_EVENT_DISCONNECT = 4,
};

/** Its size never changes. `status.user_data` comes from the options that named the queue. */
struct weft_event {
	uint32_t type; /**< enum weft_event_type */
	uint32_t reserved;
	struct weft_conn *conn; /**< these three are NULL where they do not apply */
	struct weft_comm *comm;
	struct weft_listener *listener;
	struct weft_status status;
};

/** Create a queue. It grows as needed and never overflows. */
WEFT_API int weft_cq_create(struct weft_engine *engine, struct weft_cq **cq);

/** Destroy a queue, even after its engine. Its unread and future events are dropped. */
WEFT_API int weft_cq_destroy(struct weft_cq *cq);

/** Returns a descriptor that is readable while events wait. Poll it; never read or close it. */
WEFT_API int weft_cq_fd(struct weft_cq *cq);

/**
 * Take up to `capacity` events, oldest first, waiting up to `timeout_ms` for the first.
 *
 * @return How many were taken; 0 if none came in time.
 */
WEFT_API int weft_cq_read(struct weft_cq *cq, struct weft_event *events, size_t capacity,
			  int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
