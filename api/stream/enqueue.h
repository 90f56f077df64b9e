/*
 * Queuing, on the caller's thread: commands for the lane and, on a CUDA stream, the copies and
 * memory operations that go with them. The caller has references to the stream and the shipments.
 */
#ifndef API_STREAM_ENQUEUE_H
#define API_STREAM_ENQUEUE_H

#include "api/stream/stream.h"

/* Takes the request, which is filled but not posted. */
int enqueue_operation(struct stream *stream, struct request *request);

/* These take a list of COMMAND_START or of COMMAND_AWAIT, and return as weft_stream_post() and
 * _wait().
 */
int enqueue_starts(struct stream *stream, struct list *commands);
int enqueue_waits(struct stream *stream, struct list *commands);

/* Claims a shipment for posting. Returns 0 or -EALREADY. */
int enqueue_claim(struct shipment *shipment, bool may_mirror);

#endif
