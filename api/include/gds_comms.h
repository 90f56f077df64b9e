/**
 * gds_comms: sends and receives between MPI ranks that take their turn on a CUDA stream.
 * Link with pkg-config's `weft-gds`. Define GDS_COMMS_NO_MPI to do without <mpi.h>.
 *
 * Matching. `peer` is a rank of the communicator, and sizes are bytes. Send n to a peer matches
 * that peer's receive n from this rank, counted in the order of the host's calls, whichever streams
 * they are on and whenever those reach them. A shorter message succeeds; a longer one fails the
 * receive with -EMSGSIZE.
 *
 * Buffers. Each lies in a registration, of host or GPU memory. It is in use from when its request
 * starts until that has finished. In GPU memory, a short message may zero the rest of the buffer,
 * and a failed receive leaves all of it undefined.
 *
 * Errors are negative errno values. Each goes to the error callback, and the first is logged and
 * kept for gds_comms_error(). A request that is rejected has finished at once, with the error in
 * its status. It still counts in the order, and fails the peer's matching receive or drops the
 * matching message. No failure holds a stream, or stops later requests.
 *   -ENOTCONN    Called before gds_comms_init() or after gds_comms_finalize().
 *   -EINVAL      A bad argument, such as a negative size, no registration or an unlisted peer.
 *   -ERANGE      The buffer is not within the registration.
 *   -EBADF       The registration has been freed.
 *   -EOPNOTSUPP  There is no GPU, or the stream is being captured into a graph.
 *   -EAGAIN      262,144 requests are unfinished or remembered.
 *   other        As in <weft/request.h>: -ECONNRESET for a dead peer, for example.
 *
 * Any thread may make any call. A stream of 0 is CUDA's legacy default stream, however the program
 * was compiled; name cudaStreamPerThread for the other. A forked child may make no call.
 */
#ifndef GDS_COMMS_H
#define GDS_COMMS_H

#ifndef GDS_COMMS_NO_MPI
#include <mpi.h>
#endif
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define GDS_COMMS_FOREVER (-1)

/** As in CUDA's headers, which may come before or after this one. */
typedef struct CUstream_st *cudaStream_t;

typedef struct gds_comms_reg gds_comms_reg_t;
typedef gds_comms_reg_t ib_reg_t;

/**
 * A request, by value. No call keeps a status's address, so it may be copied, or used for another
 * request while this one runs. It needs no freeing. A zeroed one has finished with success. Its
 * size never changes.
 */
typedef struct gds_comms_status {
	/** Set by a call that refuses it, and by a host test or wait that finds it failed. */
	int32_t error;
	/** Bytes transferred, set by a host test or wait. -1 if the outcome is forgotten. */
	int32_t length;
	/* The rest is the library's. */
	void *transfer;
	uint32_t is_prepared;
	uint32_t place;
	uint32_t reserved[10];
} gds_comms_status_t;
typedef gds_comms_status_t ib_status_t;

#ifndef GDS_COMMS_NO_MPI
/**
 * Collective over `comm`, an intracommunicator of Open MPI or of an MPI with MPICH's ABI: connect
 * to the `count` ranks in `peers`, which may repeat and include this one. MPI is not used after the
 * call. If one rank's arguments or settings are bad, it fails on all.
 *
 * @retval -EOPNOTSUPP   The process has another MPI, or none. Use gds_comms_init_allgather().
 * @retval -EALREADY     There has been no gds_comms_finalize() since the last success.
 * @retval -ECONNABORTED Another rank failed; gds_comms_error_text() names it.
 */
int gds_comms_init(MPI_Comm comm, int *peers, int count);
#endif

/** Gathers `length` bytes from every rank into `all`, in rank order. Returns 0 on success. */
typedef int (*gds_comms_allgather_t)(const void *own, void *all, size_t length, void *arg);

/** gds_comms_init() without MPI. It calls `allgather` on this thread, unless `size` is 1. */
int gds_comms_init_allgather(int rank, int size, gds_comms_allgather_t allgather, void *arg,
			     const int *peers, int count);

/**
 * Leave the job, which is not collective, and free all registrations. Sends that have started,
 * which after synchronising is all that were queued, are delivered first: the call waits for
 * their receives, and gives up after `peer_timeout`. Unfinished receives, and sends that their
 * stream has not reached, fail with -ECANCELED. No stream is held afterwards, but copies that are
 * queued on one still run.
 *
 * @return gds_comms_error(), which counts what this call has cancelled.
 */
int gds_comms_finalize(void);

/** Register host, device or managed memory. Returns NULL on failure. */
gds_comms_reg_t *ib_register(void *addr, size_t length);

/** Free a registration whose requests have finished. NULL does nothing. */
void ib_deregister(ib_reg_t *reg);

/* These two start now. Here and below, `status` may be NULL except for a prepared send. */
void gds_comms_irecv(void *buf, int size, int peer, gds_comms_reg_t *reg,
		     gds_comms_status_t *status);
void ib_isend(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status);

/* These two start when the stream reaches them, and let it go on. */
void ib_isend_on_stream(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
			cudaStream_t stream);
void ib_irecv_on_stream(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
			cudaStream_t stream);

/* These two also hold the stream until they have finished. */
void ib_send_on_stream(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
		       cudaStream_t stream);
void ib_recv_on_stream(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
		       cudaStream_t stream);

/** Give a send its place in the order, without reading its buffer. `stream` is not used. */
void ib_isend_prepare(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
		      cudaStream_t stream);

/**
 * Start prepared sends when the stream reaches this point. They may be posted in any order, but
 * only once (else -EALREADY). A bad entry does not hold up the others.
 */
void ib_isend_post_on_stream(ib_status_t *status, cudaStream_t stream);
void ib_isend_post_all_on_stream(uint32_t count, ib_status_t *status, cudaStream_t stream);

/**
 * Hold the stream until the requests have finished, wherever they were started. A send that is only
 * prepared gives -EINVAL, and is not waited for.
 */
void ib_wait_on_stream(ib_status_t *status, cudaStream_t stream);
void ib_wait_all_on_stream(uint32_t count, ib_status_t *status, cudaStream_t stream);

/**
 * Poll once. Requests advance without this, with two exceptions: under `engine.poll = manual`; and
 * a message for GPU memory that nothing waits for or tests is copied there only after ib_progress()
 * or ib_progress_recv().
 */
void ib_progress(void);
void ib_progress_send(void);
void ib_progress_recv(void);

/**
 * Check a request from the host. Its outcome is remembered for at least 4,096 further requests;
 * after that, gds_comms_error() stands in for it.
 *
 * @return 1 if it succeeded, 0 if it is pending, or its error.
 */
int gds_comms_test(gds_comms_status_t *status);

/** Returns 0, the request's error, or -ETIMEDOUT, after which it is still pending. */
int gds_comms_wait(gds_comms_status_t *status, int timeout_ms);

/** Returns -ETIMEDOUT if any is still pending, else the first error in the array, else 0. */
int gds_comms_wait_all(uint32_t count, gds_comms_status_t *status, int timeout_ms);

/**
 * Fail, with -ETIME, the requests that hold a stream for longer than this. It applies to waits that
 * are queued from now on. gds_comms_init() sets it to $GDS_COMMS_TIMEOUT_MS, or GDS_COMMS_FOREVER.
 */
int gds_comms_set_timeout(int timeout_ms);

/** The first error since gds_comms_init() began, or 0. It outlasts gds_comms_finalize(). */
int gds_comms_error(void);

/** One line about that error, or "". It stays valid until this thread calls again. */
const char *gds_comms_error_text(void);

/**
 * Runs for each error, one at a time, on any thread, and before a stream that waits for the request
 * goes on. `peer` is -1 where there is none. It must not block or call CUDA. Of this library it may
 * call only the two functions above; the others give -EDEADLK.
 */
typedef void (*gds_comms_error_callback_t)(int error, int peer, const char *text, void *arg);

/** Set it, at any time, or remove it with NULL. On return the old one is not running. */
void gds_comms_set_error_callback(gds_comms_error_callback_t callback, void *arg);

/**
 * Get a word that kernels on `stream` can read until gds_comms_finalize(). It is 0 until a request
 * that the stream has started or waits for fails, and is set before a wait lets the stream go on. A
 * request that was rejected never reaches a stream, and does not show here.
 */
int gds_comms_error_word(cudaStream_t stream, const int32_t **word);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
