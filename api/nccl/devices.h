/* What NCCL sees as NICs: the engine's ports or interfaces, then the fusions that it asks for. */
#ifndef API_NCCL_DEVICES_H
#define API_NCCL_DEVICES_H

#include "api/nccl/environment.h"

enum {
	DEVICES_MAX = 128,
	PHYSICAL_DEVICES_MAX = 16,
	MEMBERS_MAX = 8,
	COMMS_MAX = 65536, /* only descriptors and memory limit them */
	MEMBER_NAME_BYTES = 80,
};

enum medium {
	MEDIUM_KERNEL,
	MEDIUM_INFINIBAND,
	MEDIUM_ETHERNET, /* a port that the engine drives */
};

/* It stays as it is while the plugin is in use. */
struct device {
	char name[256];
	char ports[MEMBERS_MAX * MEMBER_NAME_BYTES]; /* the option of that name */
	char description[128];
	enum medium medium;
	const char *pci_path; /* or NULL */
	char pci_text[256];
	uint64_t guid;
	int port, speed;
	int pointer_types;
	const char *gpu_direct; /* for the log: on or off, and how or why */
	int member_count, members[MEMBERS_MAX];
};

/* Each library's tables define it. Neuron's serve host memory only. */
extern const bool plugin_serves_gpus;

/* For the tables before v6, which have no regMrDmaBuf. */
static inline int pointer_types_before_v6(const struct device *device)
{
	return device->pointer_types & ~NCCL_POINTER_DMA_BUF;
}

/* Initialisers for the fields that every version of the properties has. */
#define DEVICE_PROPERTIES(device)                                                       \
	.name = (device)->name, .pci_path = (device)->pci_path, .guid = (device)->guid, \
	.pointer_types = (device)->pointer_types, .speed = (device)->speed,             \
	.port = (device)->port, .max_comms = COMMS_MAX

/* Needs the lock. `is_counted` is as for runtime_init(). */
enum nccl_result devices_survey(struct weft_engine *engine, const struct policy *policy,
				bool is_counted);

nccl_devices_v2 devices_count;
/* Returns NULL after a warning. */
const struct device *devices_find(int index);
/* `capacity` is the length of the caller's array. */
enum nccl_result devices_fuse(const int *members, int count, int capacity, int *index);

#endif
