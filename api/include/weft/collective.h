/**
 * Collectives on host memory: calls that every rank of a communicator makes.
 *
 * Order. All ranks post the same collectives in the same order, with the same lengths, type,
 * reduction and root. Blocking and non-blocking forms may be mixed freely. A communicator runs them
 * one at a time; for two to overlap, give each its own (weft_comm_duplicate()). They never match a
 * receive or probe of the program's. Any of them may wait until every rank has posted it.
 *
 * Buffers. Lengths and offsets are in bytes, and counts in elements. Nothing needs aligning. Input
 * and output must not overlap, except in the one way that each function calls "in place". Each rank
 * chooses that for itself. A buffer that matters only at the root may be NULL elsewhere. Arrays of
 * lengths and offsets have an entry for each rank, and are copied when posted.
 *
 * Requests. The weft_i forms return a request (request.h), which advances on the progress thread
 * while the caller computes. They take `callback`, `cq` and `user_data` from their options.
 *
 * Failure. Once a collective has failed on one rank, it fails on all that have not finished it, and
 * so does every later one. Messages and one-sided operations between the living ranks still work.
 * The output is undefined. `status.peer` and weft_last_error() name the rank at fault; a latecomer
 * may instead find one that has left because of it.
 *   -ECONNRESET, -EHOSTDOWN  A rank has died, or is silent.
 *   -EPIPE, -ECONNREFUSED    A rank closed the communicator, or ended, without finishing its part.
 *   -EINVAL                  Ranks disagree about the call. One that needs nothing from the others
 *                            may finish first, and learn of it in its next collective.
 *   -ECONNABORTED            A rank cancelled this collective or an earlier one, or met another
 * error. That rank itself gets -ECANCELED, or its own error as request.h lists them. A call that is
 * refused at once, as for a bad argument, has not been posted and breaks nothing.
 */
#ifndef WEFT_COLLECTIVE_H
#define WEFT_COLLECTIVE_H

#include <weft/request.h>

#ifdef __cplusplus
extern "C" {
#endif

/** In the host's byte order, which all ranks share. */
enum weft_type {
	WEFT_INT8 = 1,
	WEFT_UINT8 = 2,
	WEFT_INT16 = 3,
	WEFT_UINT16 = 4,
	WEFT_INT32 = 5,
	WEFT_UINT32 = 6,
	WEFT_INT64 = 7,
	WEFT_UINT64 = 8,
	WEFT_FLOAT = 9,
	WEFT_DOUBLE = 10,
	WEFT_HALF = 11, /**< IEEE 754 binary16 */
	WEFT_BFLOAT16 = 12,
};

/**
 * Integers wrap around. Floating-point values are rounded to their own type after each operation,
 * and a NaN wins a minimum or maximum. A result is the same on every rank, and repeats exactly for
 * the same arguments, release, settings and placement of ranks.
 */
enum weft_reduction {
	WEFT_SUM = 1,
	WEFT_PRODUCT = 2,
	WEFT_MIN = 3,
	WEFT_MAX = 4,
};

/** Wait until every rank has called this. */
WEFT_API int weft_barrier(struct weft_comm *comm);

/** Copy the root's buffer to every other rank's. The root's is only read. */
WEFT_API int weft_broadcast(struct weft_comm *comm, void *buffer, size_t length, int root);

/**
 * Collect `length` bytes from each rank in the root's `output`, in rank order.
 * In place: `input` is the root's own block of `output`.
 */
WEFT_API int weft_gather(struct weft_comm *comm, const void *input, void *output, size_t length,
			 int root);

/**
 * Give each rank its `length` bytes of the root's `input`, in rank order.
 * In place: `output` is the root's own block of `input`.
 */
WEFT_API int weft_scatter(struct weft_comm *comm, const void *input, void *output, size_t length,
			  int root);

/** As weft_gather(), to every rank. In place: `input` is this rank's block of `output`. */
WEFT_API int weft_allgather(struct weft_comm *comm, const void *input, void *output, size_t length);

/**
 * The same, where rank r gives `lengths[r]` bytes, which land at `offsets[r]`. Ranks may differ in
 * their offsets. NULL offsets pack the blocks in rank order. Bytes between blocks are left alone.
 */
WEFT_API int weft_allgatherv(struct weft_comm *comm, const void *input, void *output,
			     const size_t *lengths, const size_t *offsets);

/**
 * Send block r of `input` to rank r, and receive block r of `output` from it. A block is `length`
 * bytes. In place: `input` is `output`.
 */
WEFT_API int weft_alltoall(struct weft_comm *comm, const void *input, void *output, size_t length);

/**
 * The same with blocks of any length, laid out as for weft_allgatherv(). Two ranks that have
 * nothing for each other make no connection. In place: both buffers and both layouts are the same.
 */
WEFT_API int weft_alltoallv(struct weft_comm *comm, const void *input, const size_t *input_lengths,
			    const size_t *input_offsets, void *output, const size_t *output_lengths,
			    const size_t *output_offsets);

/** Combine all ranks' `count` elements in the root's `output`. In place: `input` is `output`. */
WEFT_API int weft_reduce(struct weft_comm *comm, const void *input, void *output, size_t count,
			 enum weft_type type, enum weft_reduction reduction, int root);

/**
 * Combine inputs that have a block of `count` elements for each rank, and give rank r block r.
 * In place: `output` is this rank's block of `input`, or the first. The others are only read.
 */
WEFT_API int weft_reduce_scatter(struct weft_comm *comm, const void *input, void *output,
				 size_t count, enum weft_type type, enum weft_reduction reduction);

/** As weft_reduce(), to every rank. */
WEFT_API int weft_allreduce(struct weft_comm *comm, const void *input, void *output, size_t count,
			    enum weft_type type, enum weft_reduction reduction);

/* The same, without blocking. These also serve in a callback. */

WEFT_API int weft_ibarrier(struct weft_comm *comm, const struct weft_op_options *options,
			   struct weft_request **request);
WEFT_API int weft_ibroadcast(struct weft_comm *comm, void *buffer, size_t length, int root,
			     const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_igather(struct weft_comm *comm, const void *input, void *output, size_t length,
			  int root, const struct weft_op_options *options,
			  struct weft_request **request);
WEFT_API int weft_iscatter(struct weft_comm *comm, const void *input, void *output, size_t length,
			   int root, const struct weft_op_options *options,
			   struct weft_request **request);
WEFT_API int weft_iallgather(struct weft_comm *comm, const void *input, void *output, size_t length,
			     const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_iallgatherv(struct weft_comm *comm, const void *input, void *output,
			      const size_t *lengths, const size_t *offsets,
			      const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_ialltoall(struct weft_comm *comm, const void *input, void *output, size_t length,
			    const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_ialltoallv(struct weft_comm *comm, const void *input, const size_t *input_lengths,
			     const size_t *input_offsets, void *output,
			     const size_t *output_lengths, const size_t *output_offsets,
			     const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_ireduce(struct weft_comm *comm, const void *input, void *output, size_t count,
			  enum weft_type type, enum weft_reduction reduction, int root,
			  const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_ireduce_scatter(struct weft_comm *comm, const void *input, void *output,
				  size_t count, enum weft_type type, enum weft_reduction reduction,
				  const struct weft_op_options *options,
				  struct weft_request **request);
WEFT_API int weft_iallreduce(struct weft_comm *comm, const void *input, void *output, size_t count,
			     enum weft_type type, enum weft_reduction reduction,
			     const struct weft_op_options *options, struct weft_request **request);

#ifdef __cplusplus
}
#endif

#endif
