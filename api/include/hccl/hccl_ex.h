/**
 * HCCL's point-to-point and raw interfaces, served by weft on host memory. Link with -lhccd.
 *
 * These rules hold for every function:
 *
 * Results. An HcclResult, also where the type is int. weft's log says why a call failed. Besides
 * the codes that a function lists, any may return:
 *   HCCL_E_PTR          a required pointer or handle is NULL
 *   HCCL_E_PARA         a bad argument
 *   HCCL_E_NOT_FOUND    a handle that is closed, stale, of another kind, or from before a fork()
 *   HCCL_E_NOT_SUPPORT  a data type that has no name in hccl_types.h, or is RESERVED
 *   HCCL_E_MEMORY       no memory
 *
 * Threads. Any thread may call any function at any time, except from a callback or poller of
 * weft's own interface: that gives HCCL_E_NOT_SUPPORT. Transfers advance in the background.
 *
 * Messages. Counts are in elements, and a buffer of none may be NULL. Order holds for each peer and
 * tag, or each connection. A send completes only once a receive has taken it. A buffer belongs to
 * the library until its request has been reported, or its communicator or connection has closed.
 * Closing also ends the handles of its requests and messages.
 */
#ifndef WEFT_HCCL_EX_H
#define WEFT_HCCL_EX_H

#include <hccl/hccl_types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Communicators */

/**
 * Listen at this rank's address, and return without waiting for the others. Two ranks connect when
 * either first names the other, provided that their tables agree. A rank that does not listen
 * within `engine.start_timeout` of that counts as gone.
 *
 * @param rankTableM The table's JSON text, not a path.
 *
 * @retval HCCL_E_PARA        The table is wrong, or its address for this rank is not this host's.
 * @retval HCCL_E_INTERNAL    The table has no such rank, or weft cannot start.
 * @retval HCCL_E_AGAIN       The table's status is "initializing".
 * @retval HCCL_E_NOT_SUPPORT The table has a form that weft does not read.
 * @retval HCCL_E_UNAVAIL     The port is taken.
 */
HcclResult HcclInitComm(const char *rankTableM, uint32_t rank, const CommAttr *attr,
			HcclComm *comm);

/**
 * Cancel what is unfinished, and free the communicator with all that was made from it. It is not
 * collective, but waits, for at most `peer_timeout`, until the senders of what this rank has
 * received know of that. NULL succeeds.
 */
HcclResult HcclFinalizeComm(HcclComm comm);

/** Post a send. HCCL_E_AGAIN: too many are unfinished, and nothing was posted. */
int HcclIsend(void *buffer, int count, HcclDataType dataType, int dstRank, int tag, HcclComm comm,
	      HcclRequest *request);

/**
 * Claim the oldest message from `srcRank` with `tag`. If there is none yet, `*flag` is 0, `*msg` is
 * NULL, and the status has -1 for its source, tag, error and count. In HCCL_MODE_ANY, the source -1
 * and HCCL_TAG_ANY are wildcards.
 *
 * @retval HCCL_E_TCP_TRANSFER There is none, and the rank has gone or cannot be reached.
 */
int HcclImprobe(int srcRank, int tag, HcclComm comm, int *flag, HcclMessage *msg,
		HcclStatus *status);

/**
 * Receive a claimed message, and set `*msg` to NULL.
 *
 * @retval HCCL_E_PARA The buffer is too small or of another type. The message can still be
 * received.
 */
int HcclImrecv(void *buffer, int count, HcclDataType dataType, HcclMessage *msg,
	       HcclRequest *request);

/** Copy the status's count, whatever `dataType`. HCCL_E_PARA if the status has an error. */
int HcclGetCount(const HcclStatus *status, HcclDataType dataType, int *count);

/**
 * List the finished requests, by ascending index, skipping NULL ones. One that succeeded is freed
 * and set to NULL. One that failed keeps its place, has HCCL_E_TCP_TRANSFER in its status, and is
 * listed again by later calls.
 *
 * @retval HCCL_E_IN_STATUS One of those listed has failed.
 * @retval HCCL_E_NOT_FOUND A handle is bad; nothing was listed or freed.
 */
int HcclTestSome(int count, HcclRequest requestArray[], int *compCount, int compIndices[],
		 HcclStatus compStatus[]);

/* Raw connections */

/** Make a handle that can become a listener or a client. */
HcclResult HcclRawOpen(HcclConn *conn);

/** Say, once, where to listen, or which address to connect from. A client's port is ignored. */
HcclResult HcclRawBind(HcclConn conn, HcclAddr *bindAddr);

/**
 * Listen. `backLog` is ignored.
 *
 * @retval HCCL_E_PTR      It is not bound.
 * @retval HCCL_E_PARA     It listens already, or its address is not this host's.
 * @retval HCCL_E_INTERNAL It is a client.
 * @retval HCCL_E_UNAVAIL  The port is taken.
 */
HcclResult HcclRawListen(HcclConn conn, int backLog);

/**
 * Connect without blocking. Repeat the call while it returns HCCL_E_AGAIN, as it also does for as
 * long as the server is absent.
 *
 * @retval HCCL_E_INTERNAL    It is a listener.
 * @retval HCCL_E_TCP_CONNECT The server refused, or the bound address is not this host's. A further
 *                            call starts afresh.
 */
HcclResult HcclRawConnect(HcclConn conn, HcclAddr *connectAddr);

/**
 * Take a new connection, which outlives its listener. `acceptAddr` gets the address that the client
 * was bound to, with port 0. HCCL_E_AGAIN: there is none, and the outputs are untouched.
 */
HcclResult HcclRawAccept(HcclConn listenConn, HcclAddr *acceptAddr, HcclConn *acceptConn);

/** Close as HcclFinalizeComm() does. A listener's port is free on return. */
HcclResult HcclRawClose(HcclConn conn);

/** The same without any wait. Senders still hear of what was received, unless the process dies. */
HcclResult HcclRawForceClose(HcclConn conn);

/* Each of these does what its namesake does. A handle that is not connected gives HCCL_E_PARA. */

HcclResult HcclRawIsend(const void *buf, int count, HcclDataType dataType, HcclConn conn,
			HcclRequest *request);
HcclResult HcclRawImprobe(HcclConn conn, int *flag, HcclMessage *msg, HcclStatus *status);
HcclResult HcclRawImrecv(void *buf, int count, HcclDataType datatype, HcclMessage *msg,
			 HcclRequest *request);
HcclResult HcclRawGetCount(const HcclStatus *status, HcclDataType dataType, int *count);

/** Spread a message over at most 64 buffers, none NULL, in order. Both arrays are copied. */
HcclResult HcclRawImrecvScatter(void *buf[], int count[], int bufCount, HcclDataType datatype,
				HcclMessage *msg, HcclRequest *request);

/** As HcclTestSome(), but a failure returns HCCL_E_INTERNAL, with HCCL_E_ROCE_TRANSFER listed. */
HcclResult HcclRawTestSome(int count, HcclRequest requestArray[], int *compCount, int compIndices[],
			   HcclStatus compStatus[]);

/* Memory */

/**
 * Register memory with the RDMA devices, if there are any, so that transfers need not copy it. No
 * buffer has to be registered. Registrations may repeat and overlap.
 */
HcclResult HcclRegisterGlobalMemory(void *addr, u64 size);

/**
 * Undo the latest registration at exactly this address. Transfers in flight carry on.
 *
 * @retval HCCL_E_PARA   There has been none.
 * @retval HCCL_E_MEMORY All have been undone already.
 */
HcclResult HcclUnregisterGlobalMemory(void *addr);

/** The same until the communicator ends. If its table has the mode "tcp", both do nothing. */
HcclResult HcclRegisterMemory(HcclComm comm, void *buffer, uint64_t size);
HcclResult HcclUnregisterMemory(HcclComm comm, void *buffer);

/** Make memory a window, which peers can read and write once it is exchanged. `flag` is ignored. */
HcclResult HcclCommRegister(HcclComm comm, void *addr, uint64_t size, void **handle, uint32_t flag);

/** End a window. On return no peer touches its memory. An unknown handle succeeds. */
HcclResult HcclCommDeregister(HcclComm comm, void *handle);

/**
 * Link a window with one of each listed rank, at most 768, skipping this one. It blocks until each
 * has listed this rank in a call of its own. Two ranks' calls pair up in the order they are made.
 *
 * @retval HCCL_E_TIMEOUT      A rank made no such call within `start_timeout`, or is not there.
 * @retval HCCL_E_TCP_TRANSFER A rank has gone. In both cases the others are linked.
 */
HcclResult HcclCommExchangeMem(HcclComm comm, void *windowHandle, uint32_t *peerRanks,
			       uint32_t peerRankNum);

/* Topology and threads */

/** Fill two entries: a mesh of all ranks, and an empty second level. */
HcclResult HcclGetTopoDesc(HcclComm comm, HcclTopoDescs *topoDescs, uint32_t topoSize);

/**
 * Set the process's callback, which runs on the calling thread when a communicator first uses a
 * tag, and returns 0 if it has set `*grpId`. A communicator has one progress thread: that of its
 * first tag's group, modulo `engine.threads`. So where there are several, a communicator made after
 * this call starts to listen at its first use. NULL gives HCCL_E_PARA.
 */
HcclResult HcclSetGrpIdCallback(int (*grpIdCallback)(int tag, int *grpId, int *devId));

/*
 * Resources, for the calls of hccl_weft.h. Ascend kernels and runtime calls cannot use them. They
 * last as long as their communicator, and repeated calls return the same ones.
 *
 * A communicator's name is its table's `collective_id`, or else "hccl_world_group". An unknown name
 * gives HCCL_E_NOT_FOUND, and one that several have HCCL_E_PARA.
 */

/**
 * Get the communicator's HcclWeftContext. The first call is collective: it links every rank's
 * oldest window, or else a buffer of $HCCL_BUFFSIZE MiB, by default 200. `streamMode` is ignored.
 *
 * @retval HCCL_E_REMOTE       Another rank could not get its window. All may try again.
 * @retval HCCL_E_TIMEOUT      A rank made no such call within `start_timeout`, or is not there.
 * @retval HCCL_E_TCP_TRANSFER A rank has gone or given up. After these two, there is no context.
 */
HcclResult HcclAllocComResource(HcclComm comm, u32 streamMode, void **commContext);
HcclResult HcclCreateComResource(const char *commName, u32 streamMode, void **commContext);

/** The same, and add the tiling's entries that name this communicator. `stream` is never read. */
HcclResult HcclAllocComResourceByTiling(HcclComm comm, void *stream, void *Mc2Tiling,
					void **commContext);

/** Get the communicator's stream, and its first `aicpuNotifyNum` notifies. */
HcclResult HcclGetAicpuOpStreamAndNotify(HcclComm comm, rtStream_t *opstream, u8 aicpuNotifyNum,
					 void **aicpuNotify);

/** The same by name, with one notify. */
HcclResult HcclGetAicpuOpStreamNotify(const char *commName, rtStream_t *Opstream,
				      void **aicpuNotify);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
