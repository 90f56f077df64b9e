/* weft's settings, with NCCL's variables laid between the files and weft's own variables. */
#ifndef API_NCCL_ENVIRONMENT_H
#define API_NCCL_ENVIRONMENT_H

#include "api/nccl/abi.h"

#include <stdbool.h>
#include <weft/weft.h>

/* What concerns the plugin itself, and not the engine. */
struct policy {
	uint32_t retry_ms;
	uint64_t accept_timeout; /* nanoseconds */
	bool chooses_interfaces; /* somebody has said which */
	bool may_fuse, flushes;
	bool fixes_service_level, fixes_traffic_class;
};

struct environment {
	struct weft_config *config;
	bool differs; /* from what the shared engine would have */
	struct policy policy;
};

/* On success the config is the caller's to free. */
enum nccl_result environment_read(struct environment *environment);

/* Returns NULL for one that is unset or blank. */
const char *environment_get(const char *variable);

/* Keeps NCCL from fusing devices by itself, unless the user has said how far it may. */
void environment_forbid_fusing(void);

#endif
