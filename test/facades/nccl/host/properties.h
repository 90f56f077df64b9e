/* A device's properties, decoded from the layout of the loaded table. */
#ifndef TEST_FACADES_NCCL_HOST_PROPERTIES_H
#define TEST_FACADES_NCCL_HOST_PROPERTIES_H

#include "test/facades/nccl/host/calls.h"

/* The fields that the table lacks are 0. */
struct properties {
	const char *name;
	const char *pci_path;
	uint64_t guid;
	int pointer_types;
	int registration_is_global;
	int force_flush;
	int speed;
	int port;
	float latency;
	int max_comms;
	int max_receives;
	int device_type;
	int device_version;
	int part_count;
	int parts[FUSED_MAX];
	size_t max_p2p_bytes;
	size_t max_collective_bytes;
	int max_multi_request_size;
	int16_t rail;
	int16_t plane;
	size_t max_inline_bytes;
	size_t max_key_bytes;
	int rma_supported;
};

/* Fails the case if a success leaves a field unwritten, or writes outside the struct. */
int net_properties(int device, struct properties *properties);

struct properties properties_of(int device);
int count_devices(void);

/* Fails the case if there is none. */
int device_named(const char *name);

/* Checks that the device list is `names`, which are sorted and separated by spaces. */
void check_devices(const char *names);

/* Returns the index of a new device made of those two. */
int fuse(int first, int second);

#endif
