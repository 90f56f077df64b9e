/**
 * Requests: sends, receives and one-sided operations in flight.
 *
 * Every request completes exactly once. From posting until then, its buffers belong to weft;
 * afterwards nothing touches them. Segment arrays and options are copied when posted. Requests
 * advance in the background, so none needs a further call to finish.
 *
 * A request ends with one of these errors:
 *   0              A send's buffer is reusable, or a receive's buffer holds the message.
 *   -EMSGSIZE      The message was longer than the receive's buffer, which holds its start.
 *   -ECANCELED     Cancelled, or its connection was closed on this side.
 *   -ECONNABORTED  The other side cancelled the transfer after it had been matched, or aborted it.
 *   -EPIPE         The peer closed the connection in good order.
 *   -ECONNRESET    The peer died or dropped the connection.
 *   -EHOSTDOWN     The peer was silent for `peer_timeout`.
 *   -EPROTO        The peer broke the protocol.
 *   other          Why connecting failed (see weft_connect()), an error of region.h or gpu.h, or
 *                  -ENOMEM.
 * It is never -ETIMEDOUT, which always means that a wait gave up. Posting toward a peer that is
 * gone succeeds, and the request fails. Messages that arrived whole before can still be received.
 *
 * Only one thread at a time may test or wait for a given request; any thread may cancel it.
 */
#ifndef WEFT_REQUEST_H
#define WEFT_REQUEST_H

#include <weft/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The outcome of a request or probe. Its size never changes. */
struct weft_status {
	int32_t error;
	int32_t peer; /**< source or destination rank; 0 on a raw connection */
	uint64_t tag;
	uint64_t length;	 /**< bytes transferred; for a probe, the message's length */
	uint64_t message_length; /**< more than `length` after truncation */
	void *user_data;
	uint32_t label; /**< for a probe, the sender's WEFT_OP_LABEL(); otherwise 0 */
	uint32_t reserved[5];
};

enum weft_memory {
	WEFT_MEMORY_HOST = 0,
	WEFT_MEMORY_CUDA = 1, /**< device or managed memory; see gpu.h */
};

enum weft_op_flags {
	/** A send completes only once a receive has taken the message. */
	WEFT_OP_SYNC = 1 << 0,
	/** A put tells the target when all of it is there; see region.h. -EINVAL elsewhere. */
	WEFT_OP_NOTIFY = 1 << 1,
	/**
	 * A send and a receive match only if both have this flag or neither has, and no probe sees
	 * such a message. It lets a library talk past its user's wildcards.
	 */
	WEFT_OP_PRIVATE = 1 << 2,
};

/** A send's flag: n, from 0 to 255, says what it holds. Probes report it; matching ignores it. */
#define WEFT_OP_LABEL(n) ((uint32_t)(n) << 24)

/** Runs on the thread that drives the lane, never inside the call that posted the request. */
typedef void (*weft_callback)(const struct weft_status *status);

/**
 * Options for one request. With `callback` or `cq` (not both) the request is reported there
 * and then freed. Its handle is then optional, and serves only for weft_cancel().
 */
struct weft_op_options {
	size_t size;
	uint32_t flags;	 /**< enum weft_op_flags, and WEFT_OP_LABEL() */
	uint32_t memory; /**< enum weft_memory: where the buffers live */
	void *user_data; /**< returned in the status */
	weft_callback callback;
	struct weft_cq *cq;
	uint64_t notify_tag; /**< with WEFT_OP_NOTIFY */
	/**
	 * Optional: a region of the same engine that holds the buffers (else -ERANGE). It stands in
	 * for `memory`, and with it posting makes no CUDA call.
	 */
	struct weft_region *region;
};
#define WEFT_OP_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_op_options)

/**
 * Check a request without blocking. A finished request is freed, `*request` becomes NULL, and
 * `status` (optional) is filled. A NULL `*request` counts as finished, with an empty status.
 *
 * @return 1 if it succeeded, 0 if it is pending, or its error.
 */
WEFT_API int weft_test(struct weft_request **request, struct weft_status *status);

/**
 * Check many requests without blocking, skipping NULL entries. Finished ones, failed or not, are
 * freed and set to NULL. Their positions, ascending, are packed into `indices`, and their outcomes
 * into `statuses` (optional); both need room for `count`.
 *
 * @return How many finished. After -EBADF nothing has been freed.
 */
WEFT_API int weft_testsome(size_t count, struct weft_request **requests, size_t *indices,
			   struct weft_status *statuses);

/**
 * Wait for a request, then finish it as weft_test() does.
 *
 * @return 0, the request's error, or -ETIMEDOUT, after which it is still pending.
 */
WEFT_API int weft_wait(struct weft_request **request, int timeout_ms, struct weft_status *status);

/**
 * Wait for all the requests. Each finished one is freed and set to NULL, and fills its own place in
 * `statuses` (optional). The places of entries that are NULL or still pending are left alone, so
 * the call can be repeated with the same arrays.
 *
 * @return -ETIMEDOUT if any is still pending, else the first error among those it finished, else 0.
 */
WEFT_API int weft_waitall(size_t count, struct weft_request **requests, int timeout_ms,
			  struct weft_status *statuses);

/**
 * Stop a request without waiting for the peer. On return it has completed, with -ECANCELED or with
 * the result that it already had, and is reported as usual.
 *
 * A receive that was already matched loses its message, and the send fails. A send that was already
 * matched fails its receive, unless all of it was under way: then it may still be delivered, whole.
 *
 * @retval -EINPROGRESS Called from a callback: on another lane, or while a GPU copy is under way.
 *                      The request will complete soon; its buffers are in use until then.
 * @retval -EBADF       It has been reported and freed already.
 * @retval -EBUSY       It deregisters a region or revokes a grant, and is still pending.
 */
WEFT_API int weft_cancel(struct weft_request *request);

/**
 * Receive a message that a matched probe has claimed. On success `*message` becomes NULL. Closing
 * a connection or communicator discards the messages claimed from it.
 */
WEFT_API int weft_imrecv(struct weft_message **message, void *buffer, size_t capacity,
			 const struct weft_op_options *options, struct weft_request **request);

/** As weft_imrecv(), scattering over `segments` in order. */
WEFT_API int weft_imrecvv(struct weft_message **message, const struct iovec *segments, size_t count,
			  const struct weft_op_options *options, struct weft_request **request);

/** weft_imrecv(), then wait. Returns 0 or the request's error. */
WEFT_API int weft_mrecv(struct weft_message **message, void *buffer, size_t capacity,
			struct weft_status *status);

#ifdef __cplusplus
}
#endif

#endif
