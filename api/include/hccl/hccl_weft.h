/**
 * weft's companions to hccl_ex.h, which put its windows, streams and notifies to use from the host.
 * The rules of hccl_ex.h hold, and those of <weft/stream.h>: a stream runs what is queued on it in
 * order, in the background, and stops for good at the first failure.
 *
 * A notify is a counter. Notify n of one rank is recorded through notify n of any rank.
 */
#ifndef WEFT_HCCL_WEFT_H
#define WEFT_HCCL_WEFT_H

#include <hccl/hccl_ex.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define HCCL_WEFT_CONTEXT_VERSION 1
/** Most distinct tiling entries in a context. A further one gives HCCL_E_UNAVAIL. */
#define HCCL_WEFT_OPS_MAX 64
/** For a wait: take a record from whichever rank. Only a named rank's death is sure to be seen. */
#define HCCL_WEFT_ANY_RANK (-1)
#define HCCL_WEFT_FOREVER (-1)

typedef struct HcclWeftPeer {
	uint32_t rank;
	uint32_t reserved;
	uint64_t windowSize;
} HcclWeftPeer;

/** An entry of a tiling. */
typedef struct HcclWeftOp {
	uint32_t opType;
	uint32_t reduceType;
	char algConfig[128];
} HcclWeftOp;

/** What `commContext` points to. It is for reading, and later versions only add to its end. */
typedef struct HcclWeftContext {
	uint32_t version;
	uint32_t rank;
	uint32_t rankSize;
	uint32_t opCount; /**< grows with calls of HcclAllocComResourceByTiling() */
	void *window;	  /**< a handle. It and the next two are cleared if it is deregistered. */
	void *windowBase;
	uint64_t windowSize;
	const HcclWeftPeer *peers; /**< one for each rank, this one included */
	const HcclWeftOp *ops;
	rtStream_t stream;
} HcclWeftContext;

/** The size of the window that `window` is linked with at `rank`. HCCL_E_PARA if there is none. */
HcclResult HcclWeftWindowSize(void *window, int rank, uint64_t *size);

/**
 * Queue a write into, or a read from, the window that `window` is linked with at `rank`, which may
 * be this one. `buffer` is any host memory. HCCL_E_PARA: there is no link, or the range is outside.
 */
HcclResult HcclWeftStreamPut(rtStream_t stream, void *window, int rank, uint64_t offset,
			     const void *buffer, uint64_t size);
HcclResult HcclWeftStreamGet(rtStream_t stream, void *window, int rank, uint64_t offset,
			     void *buffer, uint64_t size);

/** Queue adding one to the notify at `rank`. Whoever takes it sees what the stream did before. */
HcclResult HcclWeftStreamRecord(rtStream_t stream, void *notify, int rank);

/** Queue a wait until this rank's notify has a record from `rank`, which it takes. */
HcclResult HcclWeftStreamWait(rtStream_t stream, void *notify, int rank);

/**
 * Wait for all that this thread has queued.
 *
 * @retval HCCL_E_TIMEOUT      It is still running, and carries on.
 * @retval HCCL_E_TCP_TRANSFER It has stopped, since a rank has gone or cannot be reached.
 * @retval HCCL_E_REMOTE       It has stopped, since a rank had deregistered its window.
 */
HcclResult HcclWeftStreamSynchronize(rtStream_t stream, int timeoutMs);

/** Record and wait on the calling thread, to order it against a stream. The codes are the same. */
HcclResult HcclWeftNotifyRecord(void *notify, int rank);
HcclResult HcclWeftNotifyWait(void *notify, int rank, int timeoutMs);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
