/*
 * A stream's queue, which its communicator's lane runs. On a CUDA stream each command also waits
 * until the GPU has got to its place, and the last of those that hold it lets it on to the next.
 */
#ifndef API_STREAM_QUEUE_H
#define API_STREAM_QUEUE_H

#include "api/stream/stream.h"

/* Any thread. */

void queue_init(struct stream *stream);
/* Hands over a list that is not empty. If the lane has closed, it returns false and takes none. */
bool queue_add(struct stream *stream, struct list *commands);
/* Returns the stream's first error, or as command_run_and_wait(). */
int queue_await(struct stream *stream, int timeout_ms);

/* On the lane. */

/*
 * Aborts all that it has and all that is added later, and holds no CUDA stream any more. This
 * thread's failure text explains `error`.
 */
void queue_abandon(struct stream *stream, int error);

void queue_add_started(struct stream *stream, struct shipment *shipment);
/* Its request has ended. */
void queue_forget_started(struct shipment *shipment);

#endif
