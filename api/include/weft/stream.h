/**
 * Streams: operations on a communicator that run one after another, while the caller does
 * something else. A host stream is weft's own. A CUDA stream is the program's, and weft's
 * operations take their turn among its kernels, with no synchronising and no host callback.
 *
 * Queuing waits for nothing but room in a CUDA stream. A buffer belongs to weft from when the
 * stream reaches its operation until that has completed, and is not touched before. Keys are read
 * when queuing. The order is that in which one thread queues; different streams are in no order
 * with each other.
 *
 * Failure. The first operation that fails stops the stream for good, and weft_stream_synchronize()
 * returns its error. The later ones fail in their turn. A send or receive among them is as if
 * aborted (weft_transfer_abort()), and a record fails the wait that takes it, with -ECONNABORTED.
 * No failure holds a CUDA stream: its kernels still run, and can read weft_stream_info's
 * `error_word`.
 *
 * Transfers are sends and receives that a stream starts and then passes. They match those of
 * comm.h, in the order in which they start. A transfer is prepared, posted once, and waited for by
 * any streams and threads of its communicator, or by none. Its handle needs no freeing: it lasts
 * until it has finished and WEFT_TRANSFERS_KEPT more have been prepared on its stream, or until
 * that is destroyed. After that a stream's wait passes it, and the other calls return -ESTALE.
 *
 * GPU buffers. To go on a CUDA stream, or be started by weft_transfer_start(), a buffer in GPU
 * memory needs `region` in its options, and that region WEFT_REGION_STREAMED. Without GPUDirect it
 * is then copied on the stream itself: a send where it is posted, and a receive where it is first
 * waited for or tested: until then its message is not in the buffer, whatever
 * weft_stream_synchronize() returns. That copy's length is fixed before the message comes, so a
 * short message may zero the rest of the buffer, and a failed receive leaves all of it undefined.
 *
 * Notifies order a stream against other streams and threads, of any rank. A notify is a counter at
 * a rank, named by any number but WEFT_ANY_TAG, that starts at 0 and needs no creating. A record
 * adds one. A wait lasts until it can take one: from `source`, or from WEFT_ANY_SOURCE. It fails as
 * a receive would (comm.h), so name the source to be sure to hear of its death. A record that has
 * not been taken costs 256 bytes of the target's `receive_credit`; without credit, a record lasts
 * until it is taken.
 *
 * Queuing on a CUDA stream may also return:
 *   -EDEADLK     Called from a callback or poller.
 *   -EOPNOTSUPP  The stream is being captured into a graph. Nothing was queued.
 *   -EIO         CUDA refused a call. The stream is given up, as by weft_stream_destroy(), but
 * keeps its handle.
 */
#ifndef WEFT_STREAM_H
#define WEFT_STREAM_H

#include <weft/region.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What both cudaStream_t and CUstream point to. */
struct CUstream_st;

/** Finished transfers whose outcome a stream remembers, at least. */
#define WEFT_TRANSFERS_KEPT 4096
/** Transfers of one stream, unfinished or remembered, at which preparing returns -EAGAIN. */
#define WEFT_TRANSFERS_MAX (1 << 18)
/** Most CUDA streams that a process may have handles for at once. */
#define WEFT_CUDA_STREAMS_MAX 4096

enum weft_stream_flags {
	/** A failure is recorded as usual, and the later operations still run. */
	WEFT_STREAM_CARRY_ON = 1 << 0,
};

struct weft_stream_options {
	size_t size;
	uint32_t flags; /**< enum weft_stream_flags */
	uint32_t reserved;
};
#define WEFT_STREAM_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_stream_options)

/** Create a host stream. Closing the communicator makes its operations fail with -ECANCELED. */
WEFT_API int weft_stream_create(struct weft_comm *comm, const struct weft_stream_options *options,
				struct weft_stream **stream);

/**
 * Get the communicator's handle for a CUDA stream. Until that is destroyed, further calls quickly
 * find the same one, and ignore their options. NULL and CUDA's other default streams mean what they
 * do to this thread now, so use such a handle on this thread alone. The first call pins memory.
 *
 * @return 1 if the handle is new, 0 if it was found.
 * @retval -EOPNOTSUPP There is no GPU (gpu.h), or it lacks stream memory operations, or the stream
 *                     is being captured.
 * @retval -EINVAL     It is a default stream, and this thread has no CUDA context.
 * @retval -ENOSPC     The process has WEFT_CUDA_STREAMS_MAX.
 */
WEFT_API int weft_stream_from_cuda(struct weft_comm *comm, struct CUstream_st *cuda_stream,
				   const struct weft_stream_options *options,
				   struct weft_stream **stream);

/**
 * Abort what has not completed, with the transfers that it has prepared, posted or is to wait for,
 * and free the handle, also after the communicator or engine has closed. On return weft uses no
 * buffer, and holds no CUDA stream; copies that are queued on that still run. It never waits for a
 * peer or a kernel, only for a copy that weft_transfer_test() or weft_transfer_wait() started.
 */
WEFT_API int weft_stream_destroy(struct weft_stream *stream);

/**
 * Give up, with -ETIME, whatever holds the stream for longer than this. The default is
 * WEFT_FOREVER. It applies to what is queued from now on, and is the way out when ranks wait for
 * each other.
 */
WEFT_API int weft_stream_set_timeout(struct weft_stream *stream, int timeout_ms);

struct weft_stream_info {
	size_t size;
	int32_t error; /**< its first failure, or 0 */
	uint32_t reserved;
	/** The same, where kernels can read it, set before the stream is let go. NULL on the host.
	 */
	const int32_t *error_word;
};
#define WEFT_STREAM_INFO_INIT WEFT_OPTIONS_INIT(weft_stream_info)

WEFT_API int weft_stream_describe(struct weft_stream *stream, struct weft_stream_info *info);

/**
 * Wait for all of weft's operations that this thread has queued, and for the transfers that they
 * post. With `timeout_ms` 0 it only asks.
 *
 * @return 0, the stream's first error, or -ETIMEDOUT, after which the stream carries on.
 */
WEFT_API int weft_stream_synchronize(struct weft_stream *stream, int timeout_ms);

/**
 * Describe a send, and neither read its buffer nor queue anything. The options are those of
 * weft_isend(), without `cq`. Their callback runs before any stream that waits for it goes on.
 */
WEFT_API int weft_stream_prepare_send(struct weft_stream *stream, const void *buffer, size_t length,
				      int destination, uint64_t tag,
				      const struct weft_op_options *options,
				      struct weft_transfer **transfer);

/** The same for a receive. */
WEFT_API int weft_stream_prepare_recv(struct weft_stream *stream, void *buffer, size_t capacity,
				      int source, uint64_t tag,
				      const struct weft_op_options *options,
				      struct weft_transfer **transfer);

/**
 * Queue the start of prepared transfers, in the array's order, on any stream of their communicator.
 * NULL entries are skipped. However many they are, they cost a CUDA stream one trigger.
 *
 * @retval -EALREADY One has been posted before. None was queued.
 * @retval -EINVAL   One is another communicator's, or cannot go on a CUDA stream. None was queued.
 */
WEFT_API int weft_stream_post(struct weft_stream *stream, size_t count,
			      struct weft_transfer *const *transfers);

/**
 * Hold the stream until all the transfers have finished, and take on their failures. NULL entries
 * are skipped. However many they are, they cost a CUDA stream one wait.
 *
 * @retval -EINVAL One has not been posted, or is another communicator's; or this is a host stream,
 *                 and one is a receive that is copied on a CUDA stream. Nothing was queued.
 */
WEFT_API int weft_stream_wait(struct weft_stream *stream, size_t count,
			      struct weft_transfer *const *transfers);

/** These two prepare and post. `transfer` is optional. */
WEFT_API int weft_stream_isend(struct weft_stream *stream, const void *buffer, size_t length,
			       int destination, uint64_t tag, const struct weft_op_options *options,
			       struct weft_transfer **transfer);
WEFT_API int weft_stream_irecv(struct weft_stream *stream, void *buffer, size_t capacity,
			       int source, uint64_t tag, const struct weft_op_options *options,
			       struct weft_transfer **transfer);

/** These two prepare, post and wait. `transfer` is optional. */
WEFT_API int weft_stream_send(struct weft_stream *stream, const void *buffer, size_t length,
			      int destination, uint64_t tag, const struct weft_op_options *options,
			      struct weft_transfer **transfer);
WEFT_API int weft_stream_recv(struct weft_stream *stream, void *buffer, size_t capacity, int source,
			      uint64_t tag, const struct weft_op_options *options,
			      struct weft_transfer **transfer);

/**
 * Post a prepared transfer now, behind no stream. A send that is copied starts once that copy has
 * run, so later ones may overtake it. Wait for it before closing or exiting, which cancel a
 * transfer that has yet to start. Returns as weft_stream_post() does.
 */
WEFT_API int weft_transfer_start(struct weft_transfer *transfer);

/**
 * Check a transfer without blocking. A receive that is copied on a stream has finished only after
 * that copy; if no stream waits for it, this starts one. `status` is optional.
 *
 * @return 1 if it succeeded, 0 if it is pending, or its error.
 */
WEFT_API int weft_transfer_test(struct weft_transfer *transfer, struct weft_status *status);

/**
 * Wait for a posted transfer on this thread.
 *
 * @return 0, the transfer's error, or -ETIMEDOUT, after which it is still pending.
 */
WEFT_API int weft_transfer_wait(struct weft_transfer *transfer, int timeout_ms,
				struct weft_status *status);

/**
 * Make an unfinished transfer fail soon, with -ECANCELED. One that has started is cancelled as by
 * weft_cancel(). One that has not still takes its place in the order, so that the peer is not left
 * waiting: a send fails the receive that matches it with -ECONNABORTED, and a receive takes its
 * message and drops it. A send that is copied finishes only when its stream gets there. A transfer
 * that was only prepared counts as posted from then on.
 */
WEFT_API int weft_transfer_abort(struct weft_transfer *transfer);

/* These four hold the stream until they have completed. Their buffers are in host memory. */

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

/** Record `target`'s notify from this thread. It blocks as weft_send() does. */
WEFT_API int weft_notify_record(struct weft_comm *comm, int target, uint64_t notify);

/** Wait for this rank's notify on this thread. After -ETIMEDOUT nothing has been taken. */
WEFT_API int weft_notify_wait(struct weft_comm *comm, int source, uint64_t notify, int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
