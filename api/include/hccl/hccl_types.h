/** The types of hccl_ex.h. Their names, values and layouts are those of Huawei's HCCL. */
#ifndef WEFT_HCCL_TYPES_H
#define WEFT_HCCL_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

/* Handles are checked values, and must never be dereferenced. */
typedef void *HcclComm;
typedef void *HcclConn;
typedef void *HcclRequest;
typedef void *HcclMessage;
typedef void *rtStream_t;

#define HCCL_REQUEST_NULL NULL
/** A wildcard for HcclImprobe() in HCCL_MODE_ANY. In the other modes it is a tag like any other. */
#define HCCL_TAG_ANY (1 << 30)

typedef enum {
	HCCL_SUCCESS = 0,
	HCCL_E_PARA = 1,
	HCCL_E_PTR = 2,
	HCCL_E_MEMORY = 3,
	HCCL_E_INTERNAL = 4,
	HCCL_E_NOT_SUPPORT = 5,
	HCCL_E_NOT_FOUND = 6,
	HCCL_E_UNAVAIL = 7,
	HCCL_E_SYSCALL = 8,
	HCCL_E_TIMEOUT = 9,
	HCCL_E_OPEN_FILE_FAILURE = 10,
	HCCL_E_TCP_CONNECT = 11,
	HCCL_E_ROCE_CONNECT = 12,
	HCCL_E_TCP_TRANSFER = 13,
	HCCL_E_ROCE_TRANSFER = 14,
	HCCL_E_RUNTIME = 15,
	HCCL_E_DRV = 16,
	HCCL_E_PROFILING = 17,
	HCCL_E_CCE = 18,
	HCCL_E_NETWORK = 19,
	HCCL_E_AGAIN = 20,
	HCCL_E_REMOTE = 21,
	HCCL_E_SUSPENDING = 22,
	HCCL_E_OPRETRY_FAIL = 23,
	HCCL_E_OOM = 24,
	HCCL_E_IN_STATUS = 1041,
	HCCL_E_RESERVED = 1042
} HcclResult;

typedef enum {
	HCCL_DATA_TYPE_INT8 = 0,
	HCCL_DATA_TYPE_INT16 = 1,
	HCCL_DATA_TYPE_INT32 = 2,
	HCCL_DATA_TYPE_FP16 = 3,
	HCCL_DATA_TYPE_FP32 = 4,
	HCCL_DATA_TYPE_INT64 = 5,
	HCCL_DATA_TYPE_UINT64 = 6,
	HCCL_DATA_TYPE_UINT8 = 7,
	HCCL_DATA_TYPE_UINT16 = 8,
	HCCL_DATA_TYPE_UINT32 = 9,
	HCCL_DATA_TYPE_FP64 = 10,
	HCCL_DATA_TYPE_BFP16 = 11,
	HCCL_DATA_TYPE_INT128 = 12,
	HCCL_DATA_TYPE_HIF8 = 14,
	HCCL_DATA_TYPE_FP8E4M3 = 15,
	HCCL_DATA_TYPE_FP8E5M2 = 16,
	HCCL_DATA_TYPE_FP8E8M0 = 17,
	HCCL_DATA_TYPE_RESERVED = 255
} HcclDataType;

typedef struct HcclStatusDef {
	int srcRank; /**< the sender's rank, also for a send; 0 on a raw connection */
	int tag;
	int error; /**< an HcclResult, or -1 after a probe that found nothing */
	int cancelled;
	int count; /**< elements of the type that was sent */
} HcclStatus;

typedef enum {
	HCCL_ADDR_TYPE_ROCE = 0, /**< an IPv4 address and a port, over any driver */
	HCCL_ADDR_TYPE_NUM = 1
} HcclAddrType;

typedef struct HcclAddr {
	HcclAddrType type;
	union {
		uint8_t bytes[28];
		struct {
			uint32_t ipv4Addr; /**< in network order */
			uint16_t port;	   /**< in host order */
		} tcp;
	} info;
} HcclAddr;

typedef enum {
	HCCL_MODE_NORMAL = 0,
	HCCL_MODE_ANY = 1, /**< allows wildcards; the others all act as NORMAL */
	HCCL_MODE_PS = 2,
	HCCL_MODE_AI_CPU = 3,
	HCCL_MODE_SCHED_OS = 4
} WorkMode;

typedef struct CommAttr {
	WorkMode mode;
	uint32_t deviceId; /**< not used */
} CommAttr;

typedef struct HcclTopoDescs {
	uint32_t algSets; /**< bits: mesh 1, switch 2, ring 4, pairwise 8 */
	uint32_t rankSize;
} HcclTopoDescs;

#endif
