/**
 * Streams: operations on a communicator that run one after another, while the caller does
 * something else. The communicator's progress thread starts each when the one before has completed.
 *
 * Queuing never blocks. A buffer belongs to weft from when the stream reaches its operation until
 * that has completed, and is not touched before. Keys are read when queuing. The order is that in
 * which one thread queues; different streams are in no order with each other.
 *
 * The first operation that fails stops the stream for good. The later ones are dropped, with their
 * buffers untouched, and weft_stream_synchronize() returns the error of request.h or region.h.
 *
 * Notifies order a stream against other streams and threads, of any rank. A notify is a counter at
 * a rank, named by any number but WEFT_ANY_TAG, that starts at 0 and needs no creating. A record
 * adds one. A wait lasts until it can take one: from `source`, or from WEFT_ANY_SOURCE. It fails as
 * a receive would (comm.h), so name the source to be sure to hear of its death. A record that has
 * not been taken costs 256 bytes of the target's `receive_credit`; without credit, a record lasts
 * until it is taken.
 */
#ifndef WEFT_STREAM_H
#define WEFT_STREAM_H

#include <weft/region.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_stream_options {
	size_t size;
};
#define WEFT_STREAM_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_stream_options)

/** Create a stream. Closing the communicator makes its operations fail with -ECANCELED. */
WEFT_API int weft_stream_create(struct weft_comm *comm, const struct weft_stream_options *options,
				struct weft_stream **stream);

/**
 * Cancel what has not completed and free the handle, also after the communicator or engine has
 * closed. On return no buffer is in use. It never waits for a peer.
 */
WEFT_API int weft_stream_destroy(struct weft_stream *stream);

/** Queue a weft_put(). It completes when its bytes are in the target's memory. */
WEFT_API int weft_stream_put(struct weft_stream *stream, const void *buffer, size_t length,
			     int target, const struct weft_key *key, uint64_t offset);

/** Queue a weft_get(). */
WEFT_API int weft_stream_get(struct weft_stream *stream, void *buffer, size_t length, int target,
			     const struct weft_key *key, uint64_t offset);

/** Queue a record of `target`'s notify. Whoever takes it sees all that the stream did before. */
WEFT_API int weft_stream_record(struct weft_stream *stream, int target, uint64_t notify);

/** Queue a wait for this rank's notify. */
WEFT_API int weft_stream_wait_notify(struct weft_stream *stream, int source, uint64_t notify);

/**
 * Wait for all that this thread has queued. With `timeout_ms` 0 it only asks.
 *
 * @return 0, the error that stopped the stream, or -ETIMEDOUT, after which the stream carries on.
 */
WEFT_API int weft_stream_synchronize(struct weft_stream *stream, int timeout_ms);

/** Record `target`'s notify from this thread. It blocks as weft_send() does. */
WEFT_API int weft_notify_record(struct weft_comm *comm, int target, uint64_t notify);

/** Wait for this rank's notify on this thread. After -ETIMEDOUT nothing has been taken. */
WEFT_API int weft_notify_wait(struct weft_comm *comm, int source, uint64_t notify, int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
