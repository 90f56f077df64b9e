/**
 * One-sided access: regions, grants and their keys. The operations are in raw.h and comm.h.
 *
 * The target registers memory and hands out a key. A peer then puts, gets and applies atomics at
 * offsets in it, and the target's engine serves them while its application computes or sleeps. The
 * peer's own buffers need no registering, and may not overlap the bytes that they are copied to.
 *
 * Completion. A put has completed when its bytes are in the target's memory, a get when they are in
 * the buffer. Operations in flight together take effect in any order, and in no order with
 * messages: wait for one, or flush, before starting what depends on it.
 *
 * Notification. A put with WEFT_OP_NOTIFY also sends an empty message with the tag `notify_tag`,
 * which the target receives or probes for like any other. It arrives only after every byte of that
 * put, and never for a put that the target refused or cut short. Watching the bytes themselves is
 * no substitute, since they land in any order. Only an atomic, or a put of exactly one aligned
 * 64-bit word, is a single store. Once unreceived messages fill the target's `receive_credit`,
 * such a put completes only when its notification is received, as a send would. A flush
 * neither waits for that, nor reports it if the target closes without receiving it.
 *
 * Atomics work on a 64-bit word in the target's byte order, at an address that is a multiple of 8.
 * They are atomic with those of all other peers, though not always with the target's own
 * instructions, and each is applied exactly once.
 *
 * Without a request. A put, get or atomic may be posted with no request, callback or completion
 * queue. The next flush toward that peer then frees its buffer, and reports the first that failed.
 *
 * Errors. Beyond those of request.h, a request ends with one of these. It has then changed no byte
 * on either side, and the connection is unharmed.
 *   -ENOKEY       The key is damaged or forged, or is a grant to another connection.
 *   -ESTALE       The key's region is deregistered, or is another process's or an earlier run's.
 *   -EKEYREVOKED  The grant has been revoked.
 *   -EKEYEXPIRED  The grant was for one operation, and has had it.
 *   -EACCES       The key lacks the right.
 *   -ERANGE       A range ends past the end of the region or grant.
 *   -EOVERFLOW    An offset plus its length is beyond 2^64 - 1.
 *   -EINVAL       An atomic's word is misaligned.
 * With -EIO, an RDMA path failed under an atomic or one-word put, which may have taken effect.
 *
 * Aborting. An operation that is under way when its key is withdrawn ends with -ESTALE or
 * -EKEYREVOKED, and leaves the bytes of its destination undefined. So does one that is cancelled,
 * or whose connection fails. On shm and verbs they may include what the source held only
 * afterwards. A cancelled put or atomic can go on taking effect until a later flush has completed.
 */
#ifndef WEFT_REGION_H
#define WEFT_REGION_H

#include <weft/request.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What a key lets a peer do. Bits that this release does not know give -EOPNOTSUPP. */
enum weft_rights {
	WEFT_RIGHT_READ = 1 << 0,   /**< get */
	WEFT_RIGHT_WRITE = 1 << 1,  /**< put */
	WEFT_RIGHT_ATOMIC = 1 << 2, /**< fetch-add and compare-swap */
	/** For a grant: only the first operation that is not refused may use it. */
	WEFT_RIGHT_ONCE = 1 << 3,
};

/**
 * Plain bytes, the same on every architecture, with nothing to free. Send the whole struct by any
 * means, or only as many leading bytes as the call that filled it returned. It is a secret: any
 * connected peer that has a region's key can use it.
 */
struct weft_key {
	unsigned char bytes[512];
};

/** A range of a region or grant, of any length and alignment. */
struct weft_page {
	uint64_t offset;
	uint64_t length;
};

/**
 * Where the engine has RDMA devices, a region is pinned and registered with them. Peers then reach
 * it without the engine's help, and sends, receives, puts and gets whose buffers lie in it need no
 * copy. By default a region that the devices refuse still works, through copies, and the log says
 * why.
 */
enum weft_region_flags {
	/** Fail if a device refuses it. */
	WEFT_REGION_PINNED = 1 << 0,
	/** Keep it from the devices. The default for memory allocated with WEFT_MEM_ON_DEMAND. */
	WEFT_REGION_UNPINNED = 1 << 1,

	/* The rest are for GPU memory (gpu.h). Host memory ignores the first two. */

	/**
	 * Its buffers may go on CUDA streams (stream.h). Unless the devices accept it, this pins as
	 * much host memory again, and fails with -ENOMEM if that cannot be had. With
	 * `cuda.copy_kernel`, registering may also wait for all that the GPU has queued.
	 */
	WEFT_REGION_STREAMED = 1 << 2,
	/** Receives and gets into it leave weft_region_flush() to the program. */
	WEFT_REGION_UNFLUSHED = 1 << 3,
	/** The options name its dma-buf. This implies WEFT_REGION_PINNED, and needs no CUDA call.
	 */
	WEFT_REGION_DMA_BUF = 1 << 4,
};

struct weft_region_options {
	size_t size;
	uint32_t memory; /**< enum weft_memory */
	uint32_t flags;	 /**< enum weft_region_flags */
	/** Register it only with the devices of these ports, named as for a listener. NULL: all. */
	const char *ports;
	/** With WEFT_REGION_DMA_BUF: where the region starts in it, and its descriptor. */
	uint64_t dma_buf_offset;
	int32_t dma_buf_fd; /**< stays the caller's, who may close it on return */
	uint32_t reserved;
};
#define WEFT_REGION_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_region_options)

/**
 * Register memory with every connection of an engine, present and future. Regions may overlap and
 * repeat; each has its own key. The memory must stay mapped until it is deregistered, or the engine
 * is closed, which also frees the handles of its regions and grants.
 *
 * @param rights enum weft_rights, or 0.
 *
 * @retval -EFAULT Part of it is not mapped, or its first or last page forbids what `rights` allow.
 * @retval -EINVAL It lies only partly in an allocation from weft_mem_alloc().
 * @retval -ENOMEM With WEFT_REGION_PINNED, it is more than the process may lock.
 * @retval -ENODEV The engine has no port or interface of a name in `ports`.
 * @retval -EOPNOTSUPP It is GPU memory, and has WEFT_RIGHT_ATOMIC, or WEFT_REGION_PINNED where no
 *                     port has GPUDirect; or as in gpu.h.
 * @retval -EDEADLK It is GPU memory, and this is a callback or poller.
 */
WEFT_API int weft_region_register(struct weft_engine *engine, void *base, size_t length,
				  unsigned int rights, const struct weft_region_options *options,
				  struct weft_region **region);

/**
 * Fill `key`. Returns how many of its leading bytes matter. The first call opens a pinned region to
 * peers' devices, which takes as long as registering it did, and can fail in the same way.
 */
WEFT_API int weft_region_key(struct weft_region *region, struct weft_key *key);

/**
 * Withdraw a region's key and those of its grants, and free its handle. Operations under way are
 * cut short. On return no peer writes the memory any more, and no get that succeeds holds later
 * bytes. It waits for this engine's lanes, and never for a peer. The grants' handles must still
 * be revoked.
 */
WEFT_API int weft_region_deregister(struct weft_region *region);

/** The same as a request, which also serves in a callback. It cannot be cancelled. */
WEFT_API int weft_region_ideregister(struct weft_region *region,
				     const struct weft_op_options *options,
				     struct weft_request **request);

/**
 * Fill `key` for a grant from weft_conn_grant() or weft_comm_grant(). Returns how many of its
 * leading bytes matter.
 */
WEFT_API int weft_grant_key(struct weft_grant *grant, struct weft_key *key);

/**
 * End a grant and free its handle. Operations under way are cut short. On return no write through
 * it lands any more, whatever the peer does, so its pages can be reused at once. The region, its
 * other grants and the connection carry on. It waits for the connection's lane, and never for the
 * peer. Every grant is revoked in the end, even one whose connection has closed.
 */
WEFT_API int weft_grant_revoke(struct weft_grant *grant);

/** The same as a request, which also serves in a callback. It cannot be cancelled. */
WEFT_API int weft_grant_irevoke(struct weft_grant *grant, const struct weft_op_options *options,
				struct weft_request **request);

#ifdef __cplusplus
}
#endif

#endif
