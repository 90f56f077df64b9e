/*
 * The process's CUDA streams, by CUDA's id for them. One that has lost its last reference stays
 * until the GPU has passed all that it queued, since that still names its beacon and mirrors.
 */
#ifndef API_STREAM_DIRECTORY_H
#define API_STREAM_DIRECTORY_H

#include "api/stream/stream.h"

/*
 * Calls CUDA. Gives a reference to the stream that makes a shipment's copies when the program names
 * none. It is a helper of the shipment's owner.
 */
int directory_get_helper(const struct shipment *shipment, struct stream **helper);
/* Returns the handle of a helper of a stream whose own is revoked, each once; or 0. */
uint64_t directory_take_helper(uint64_t owner);

/* No call finds it any more. */
void directory_remove(struct stream *stream);
/* Has stream_free() called, in the end. Any thread. */
void directory_bury(struct stream *stream);
/* Frees those that the GPU has passed. */
void directory_reap(void);

#endif
