/**
 * GPU memory. A send, receive, put or get takes it with `memory = WEFT_MEMORY_CUDA` in its options,
 * and so does a region. The two sides of a transfer choose independently. Collectives, atomics, and
 * the calls that have no options, take host memory only.
 *
 * Paths. A region that the engine's RDMA devices accept is reached by those (GPUDirect), and so is
 * a buffer that lies in one. Anything else is staged: a thread of weft's copies it through pinned
 * memory, on CUDA streams of its own, while the rest of it travels.
 *
 * Order. These calls know nothing of the program's streams. Work that fills or still reads a buffer
 * must have finished before it is posted, and work that is launched after a request has completed
 * sees its bytes. To queue a transfer behind kernels, use stream.h.
 *
 * Differences from host memory:
 *   - A get needs a request, callback or completion queue (else -EINVAL).
 *   - No put is a single store, and a region cannot have WEFT_RIGHT_ATOMIC.
 *   - On a connection with WEFT_CONN_ORDERED, a receive fails with -EOPNOTSUPP unless it lies in a
 *     region whose ports all have WEFT_GPU_DIRECT_ORDERED.
 *   - A request with staged copies under way ends only after them, even if it has failed. So do
 *     cancelling, closing and deregistering. A GPU has few hardware queues, and such a copy may sit
 *     behind a stream that is waiting: never make that wait depend on the request.
 *
 * Errors. Posting and registering return these, or the request ends with them:
 *   -EOPNOTSUPP  This build has no CUDA driver, or the host no libcuda or GPU.
 *   -EFAULT      It is not memory that CUDA knows.
 *   -EIO         A copy failed, here or in the peer's region. The buffer's bytes are undefined.
 */
#ifndef WEFT_GPU_H
#define WEFT_GPU_H

#include <weft/region.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Returns the enum weft_memory to give for `address`: WEFT_MEMORY_CUDA for device and managed
 * memory. It starts no CUDA in a process that has not. In a callback it returns -EDEADLK.
 */
WEFT_API int weft_memory_type(const void *address);

/** Start CUDA, unless it has been. Returns 0 if GPU memory can be used, or else -EOPNOTSUPP. */
WEFT_API int weft_gpu_check(void);

/** How an engine reaches a region. */
enum weft_region_path {
	WEFT_PATH_HOST = 0,
	WEFT_PATH_STAGED = 1,
	WEFT_PATH_DMA_BUF = 2,
	WEFT_PATH_PEER_MEMORY = 3, /**< through the kernel module nvidia-peermem */
};

/** Returns the region's enum weft_region_path, which stays the same for its life. */
WEFT_API int weft_region_path(struct weft_region *region);

/**
 * Make all that RDMA devices have finished writing into a region visible to kernels that are
 * already running or queued. Receives and gets do so by themselves, unless the region is
 * WEFT_REGION_UNFLUSHED; a peer's put does not. It takes a round trip to each device, makes no CUDA
 * call, and does nothing for a region that is not reached by GPUDirect.
 *
 * @retval -EIO No device could flush.
 */
WEFT_API int weft_region_flush(struct weft_region *region);

#ifdef __cplusplus
}
#endif

#endif
