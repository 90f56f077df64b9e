/*
 * A stream's queue, which its communicator's lane owns. It holds steps, which are requests that are
 * filled but not yet posted, and marks, which complete when all that was ahead of them has.
 */
#ifndef API_STREAM_QUEUE_H
#define API_STREAM_QUEUE_H

#include "engine/progress/request.h"

struct stream {
	/* Fixed. */
	uint64_t handle, comm;
	struct lane *lane;
	int size;

	/* The lane's. */
	struct list waiting;
	struct request *running;
	int error;
	struct reason *reason;
};

/*
 * These hand a request to the lane, and return false if that has closed. A step takes over one
 * reference to the stream, and frees itself. A mark's owner keeps one until it has completed.
 */
bool stream_add_step(struct stream *stream, struct request *step);
bool stream_add_mark(struct stream *stream, struct request *mark);

/* For lane_call(), with a mark: completes it now with -ETIMEDOUT, unless it has been reached. */
int stream_drop_mark(struct lane *lane, void *mark);
/* For lane_call(), with a stream: cancels all that it has, and all that is added later. */
int stream_cancel(struct lane *lane, void *stream);

#endif
