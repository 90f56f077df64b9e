/**
 * The MPI-like interface: a communicator of numbered ranks that exchange tagged messages.
 *
 * Matching follows MPI. A message goes to the oldest receive that fits it, a receive takes the
 * oldest message that fits it, and messages from one rank never overtake each other. A rank may
 * send to itself. Two ranks connect when either first names the other.
 *
 * A receive from WEFT_ANY_SOURCE fails if a connected rank dies while it is pending, or once every
 * other rank has gone; `status.peer` then names the rank. Errors, options and limits are those of
 * the raw interface (raw.h).
 */
#ifndef WEFT_COMM_H
#define WEFT_COMM_H

#include <weft/region.h>
#include <weft/request.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Most ranks in a communicator. */
#define WEFT_RANKS_MAX (1 << 20)

struct weft_comm_options {
	size_t size;
	/** A secret that all ranks share, to keep jobs apart. Defaults to $WEFT_TOKEN. */
	const char *token;
	/** Report here when a rank disconnects. */
	struct weft_cq *cq;
	void *user_data;
	/** WEFT_ON_LANE(n) places the communicator on lane n. */
	uint32_t lane;
	uint32_t reserved;
};
#define WEFT_COMM_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_comm_options)

/**
 * Join the job that this process was started in, and get the communicator of all its ranks. The
 * launcher is the first of these whose variables are set, unless `job.launcher` names one:
 *
 *   WEFT_RANK, with WEFT_SIZE and WEFT_ROOT ("host:port", where rank 0 listens)
 *   torchrun
 *   PMIx: Open MPI's mpirun, or srun --mpi=pmix
 *   PMI-1: MPICH's mpiexec, or srun --mpi=pmi2
 *   torch's RANK, WORLD_SIZE and MASTER_ADDR, from whatever else sets them
 *   srun
 *   Kubernetes: an indexed job or a StatefulSet, with WEFT_SIZE
 *
 * With none, the job is this process alone. Ranks may start in any order; the call blocks until all
 * have made it, for at most `start_timeout`. Further calls give further communicators. A program
 * that also uses MPI should call weft_comm_open_allgather() instead.
 *
 * @retval -EINVAL       A variable is missing or wrong, or ranks repeat or disagree about the size.
 * @retval -ETIMEDOUT    Some ranks did not come; weft_last_error() names them.
 * @retval -EACCES       The process at rank 0's address has another token, or is another job's.
 * @retval -ECONNABORTED The launcher failed, or another rank did.
 * @return Otherwise 0, or an error of weft_listen(), weft_connect() or the launcher's socket.
 */
WEFT_API int weft_comm_open(struct weft_engine *engine, const struct weft_comm_options *options,
			    struct weft_comm **comm);

/** Gathers `length` bytes from every rank into `all`, in rank order. Returns 0 on success. */
typedef int (*weft_allgather_function)(const void *own, void *all, size_t length, void *arg);

/**
 * Join a job whose ranks can already reach each other, as through MPI or a key-value store.
 * `allgather` is called once, on this thread, unless `size` is 1. Any deadline is its own.
 *
 * @retval -EINVAL       Ranks disagree about the size, or are not in the all-gather's order.
 * @retval -ECONNABORTED `allgather` failed, or another rank could not start.
 */
WEFT_API int weft_comm_open_allgather(struct weft_engine *engine, int rank, int size,
				      weft_allgather_function allgather, void *arg,
				      const struct weft_comm_options *options,
				      struct weft_comm **comm);

/**
 * Join a job whose ranks listen at known addresses, each "host:port". This rank listens at
 * `addresses[rank]`, and the call returns without waiting for the others. A rank that is not there
 * yet is retried until `start_timeout` has passed since this call.
 *
 * A list may serve a second communicator once every rank has closed the first, and all that were
 * split from it; until then, a send could still reach the old one. Giving each its own token turns
 * that mistake into -EACCES.
 */
WEFT_API int weft_comm_open_list(struct weft_engine *engine, int rank, int size,
				 const char *const *addresses,
				 const struct weft_comm_options *options, struct weft_comm **comm);

/** The color of a rank that wants no part of a split. */
#define WEFT_NO_COLOR (-1)

/**
 * A collective (collective.h): make a communicator of the ranks that give the same `color`, from 0
 * up, numbered in the order of `key` and then of their old rank. With WEFT_NO_COLOR, `*part` is
 * NULL. It has connections of its own, on the port of `comm`, and outlives that. The options' token
 * is not used.
 *
 * @retval -EREMOTEIO Another rank could not open its part. None has one, and `comm` is unharmed.
 */
WEFT_API int weft_comm_split(struct weft_comm *comm, int color, int key,
			     const struct weft_comm_options *options, struct weft_comm **part);

/** A split that keeps every rank as it is. The two share no message and no collective. */
WEFT_API int weft_comm_duplicate(struct weft_comm *comm, const struct weft_comm_options *options,
				 struct weft_comm **copy);

/**
 * A collective: list the ranks that could share memory with this one, itself included, in ascending
 * order. They have its host, user, network namespace and /dev/shm. The first makes a good color.
 *
 * @return How many there are, of which at most `capacity` were stored.
 */
WEFT_API int weft_comm_local_ranks(struct weft_comm *comm, int *ranks, size_t capacity);

/**
 * Close this rank's connections, as weft_conn_close() does, and cancel its unfinished collectives.
 * It is not a collective call.
 */
WEFT_API int weft_comm_close(struct weft_comm *comm, enum weft_close_mode mode);

/** Returns this process's rank. */
WEFT_API int weft_comm_rank(struct weft_comm *comm);

/** Returns the number of ranks. */
WEFT_API int weft_comm_size(struct weft_comm *comm);

/** Describe the connection to `rank`. `info->error` is -ENOTCONN if there has been none. */
WEFT_API int weft_comm_info(struct weft_comm *comm, int rank, struct weft_peer_info *info);

/** Post a send; see weft_conn_isend(). */
WEFT_API int weft_isend(struct weft_comm *comm, const void *buffer, size_t length, int destination,
			uint64_t tag, const struct weft_op_options *options,
			struct weft_request **request);

/** Post a send of one message, gathered from `segments` in order. */
WEFT_API int weft_isendv(struct weft_comm *comm, const struct iovec *segments, size_t count,
			 int destination, uint64_t tag, const struct weft_op_options *options,
			 struct weft_request **request);

/** Post a receive. `source` may be WEFT_ANY_SOURCE, and `tag` WEFT_ANY_TAG. */
WEFT_API int weft_irecv(struct weft_comm *comm, void *buffer, size_t capacity, int source,
			uint64_t tag, const struct weft_op_options *options,
			struct weft_request **request);

/** Post a receive that scatters one message over `segments` in order. */
WEFT_API int weft_irecvv(struct weft_comm *comm, const struct iovec *segments, size_t count,
			 int source, uint64_t tag, const struct weft_op_options *options,
			 struct weft_request **request);

/** Send, and wait until the buffer is reusable. Returns 0 or the request's error. */
WEFT_API int weft_send(struct weft_comm *comm, const void *buffer, size_t length, int destination,
		       uint64_t tag);

/** Send, and wait until a receive has taken the message. */
WEFT_API int weft_ssend(struct weft_comm *comm, const void *buffer, size_t length, int destination,
			uint64_t tag);

/** Receive and wait. Returns 0 or the request's error. `status` is optional. */
WEFT_API int weft_recv(struct weft_comm *comm, void *buffer, size_t capacity, int source,
		       uint64_t tag, struct weft_status *status);

/** Look for a message and leave it there. Returns as weft_conn_iprobe() does. */
WEFT_API int weft_iprobe(struct weft_comm *comm, int source, uint64_t tag,
			 struct weft_status *status);

/** Look for a message and claim it for weft_imrecv(). Returns as weft_conn_iprobe() does. */
WEFT_API int weft_improbe(struct weft_comm *comm, int source, uint64_t tag,
			  struct weft_message **message, struct weft_status *status);

/** Wait for a message and claim it. Returns 0, or the error that a receive would end with. */
WEFT_API int weft_mprobe(struct weft_comm *comm, int source, uint64_t tag,
			 struct weft_message **message, struct weft_status *status);

/*
 * One-sided operations toward the rank `target`, which may be this one. Each does what its
 * weft_conn_ namesake in raw.h does, under the rules of region.h.
 */

WEFT_API int weft_iput(struct weft_comm *comm, const void *buffer, size_t length, int target,
		       const struct weft_key *key, uint64_t offset,
		       const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_iputv(struct weft_comm *comm, const struct iovec *segments, size_t segment_count,
			int target, const struct weft_key *key, const struct weft_page *pages,
			size_t page_count, const struct weft_op_options *options,
			struct weft_request **request);
WEFT_API int weft_iget(struct weft_comm *comm, void *buffer, size_t length, int target,
		       const struct weft_key *key, uint64_t offset,
		       const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_igetv(struct weft_comm *comm, const struct iovec *segments, size_t segment_count,
			int target, const struct weft_key *key, const struct weft_page *pages,
			size_t page_count, const struct weft_op_options *options,
			struct weft_request **request);
WEFT_API int weft_ifetch_add(struct weft_comm *comm, int target, const struct weft_key *key,
			     uint64_t offset, uint64_t addend, uint64_t *previous,
			     const struct weft_op_options *options, struct weft_request **request);
WEFT_API int weft_icompare_swap(struct weft_comm *comm, int target, const struct weft_key *key,
				uint64_t offset, uint64_t expected, uint64_t desired,
				uint64_t *previous, const struct weft_op_options *options,
				struct weft_request **request);
/** Toward a rank that there has been no connection to, it completes at once and makes none. */
WEFT_API int weft_iflush(struct weft_comm *comm, int target, const struct weft_op_options *options,
			 struct weft_request **request);

WEFT_API int weft_put(struct weft_comm *comm, const void *buffer, size_t length, int target,
		      const struct weft_key *key, uint64_t offset);
WEFT_API int weft_get(struct weft_comm *comm, void *buffer, size_t length, int target,
		      const struct weft_key *key, uint64_t offset);
WEFT_API int weft_fetch_add(struct weft_comm *comm, int target, const struct weft_key *key,
			    uint64_t offset, uint64_t addend, uint64_t *previous);
WEFT_API int weft_compare_swap(struct weft_comm *comm, int target, const struct weft_key *key,
			       uint64_t offset, uint64_t expected, uint64_t desired,
			       uint64_t *previous);
WEFT_API int weft_flush(struct weft_comm *comm, int target);
/** Flush toward every rank that has been a target. Waits for all, and returns the first error. */
WEFT_API int weft_flush_all(struct weft_comm *comm);

/** Give `rank` access to some pages of a region; see weft_conn_grant(). */
WEFT_API int weft_comm_grant(struct weft_comm *comm, int rank, struct weft_region *region,
			     const struct weft_page *pages, size_t page_count, unsigned int rights,
			     struct weft_grant **grant);

#ifdef __cplusplus
}
#endif

#endif
