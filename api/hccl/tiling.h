/* The tiling data of fused operators. Its length is not given, so its counts are trusted. */
#ifndef API_HCCL_TILING_H
#define API_HCCL_TILING_H

#include "api/hccl/runtime.h"

enum {
	TILING_ENTRIES_MAX = 3
};

struct tiling {
	unsigned int count;
	HcclWeftOp ops[TILING_ENTRIES_MAX];
};

/* Checks every entry, and keeps those that name `group`. */
HcclResult tiling_read(struct tiling *tiling, const void *data, const char *group);

#endif
