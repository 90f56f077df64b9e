/* The sizes, offsets and values that programs built against Huawei's headers have compiled in. */
#include "test/facades/hccl/support.h"

CASE(types_have_hccls_layouts, .ranks = 1)
{
	CHECK_EQ(sizeof(HcclStatus), 20);
	CHECK_EQ(offsetof(HcclStatus, srcRank), 0);
	CHECK_EQ(offsetof(HcclStatus, tag), 4);
	CHECK_EQ(offsetof(HcclStatus, error), 8);
	CHECK_EQ(offsetof(HcclStatus, cancelled), 12);
	CHECK_EQ(offsetof(HcclStatus, count), 16);
	CHECK_EQ(sizeof(HcclAddr), 32);
	CHECK_EQ(_Alignof(HcclAddr), 4);
	CHECK_EQ(offsetof(HcclAddr, info.bytes), 4);
	CHECK_EQ(offsetof(HcclAddr, info.tcp.ipv4Addr), 4);
	CHECK_EQ(offsetof(HcclAddr, info.tcp.port), 8);
	CHECK_EQ(sizeof(CommAttr), 8);
	CHECK_EQ(offsetof(CommAttr, deviceId), 4);
	CHECK_EQ(sizeof(HcclTopoDescs), 8);
	CHECK_EQ(offsetof(HcclTopoDescs, rankSize), 4);
	CHECK_EQ(sizeof(HcclResult), 4);
	CHECK_EQ(sizeof(HcclDataType), 4);
	CHECK(_Generic((u64)0, unsigned long long : true, default : false));
}

CASE(constants_have_hccls_values, .ranks = 1)
{
	static const HcclResult results[] = {
		HCCL_SUCCESS,
		HCCL_E_PARA,
		HCCL_E_PTR,
		HCCL_E_MEMORY,
		HCCL_E_INTERNAL,
		HCCL_E_NOT_SUPPORT,
		HCCL_E_NOT_FOUND,
		HCCL_E_UNAVAIL,
		HCCL_E_SYSCALL,
		HCCL_E_TIMEOUT,
		HCCL_E_OPEN_FILE_FAILURE,
		HCCL_E_TCP_CONNECT,
		HCCL_E_ROCE_CONNECT,
		HCCL_E_TCP_TRANSFER,
		HCCL_E_ROCE_TRANSFER,
		HCCL_E_RUNTIME,
		HCCL_E_DRV,
		HCCL_E_PROFILING,
		HCCL_E_CCE,
		HCCL_E_NETWORK,
		HCCL_E_AGAIN,
		HCCL_E_REMOTE,
		HCCL_E_SUSPENDING,
		HCCL_E_OPRETRY_FAIL,
		HCCL_E_OOM,
	};
	static const WorkMode modes[] = { HCCL_MODE_NORMAL, HCCL_MODE_ANY, HCCL_MODE_PS,
					  HCCL_MODE_AI_CPU, HCCL_MODE_SCHED_OS };

	for (size_t i = 0; i < COUNT_OF(results); i++)
		CHECK_EQ(results[i], i);
	for (size_t i = 0; i < COUNT_OF(modes); i++)
		CHECK_EQ(modes[i], i);
	CHECK_EQ(HCCL_E_IN_STATUS, 1041);
	CHECK_EQ(HCCL_E_RESERVED, 1042);
	CHECK_EQ(HCCL_DATA_TYPE_RESERVED, 255);
	CHECK_EQ(HCCL_ADDR_TYPE_ROCE, 0);
	CHECK_EQ(HCCL_ADDR_TYPE_NUM, 1);
	CHECK_EQ(HCCL_TAG_ANY, 0x40000000);
}
