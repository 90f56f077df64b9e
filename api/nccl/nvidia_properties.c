/*
 * Fields that are left at zero: registrations are not global, nothing forces a flush, the latency
 * is NCCL's own guess, and the device type is the host's, version 0.
 */
#include "api/nccl/nvidia_properties.h"

#include "api/nccl/devices.h"
#include "api/nccl/log.h"
#include "api/nccl/transfer.h"

#include <string.h>

#define TRANSFER_BYTES_MAX ((size_t)1 << 30)

_Static_assert((int)NCCL_MEMBERS_MAX_V12 == MEMBERS_MAX && NCCL_DEVICE_HOST == 0, "devices");

enum nccl_result pci_path_v2(int index, char **path)
{
	const struct device *device = devices_find(index);

	*path = device && device->pci_path ? strdup(device->pci_path) : NULL;
	if (!device)
		return NCCL_INVALID_ARGUMENT;
	return *path || !device->pci_path ? NCCL_SUCCESS : refuse_memory();
}

enum nccl_result pointer_types_v2(int index, int *types)
{
	const struct device *device = devices_find(index);

	*types = device ? pointer_types_before_v6(device) : 0;
	return device ? NCCL_SUCCESS : NCCL_INVALID_ARGUMENT;
}

enum nccl_result properties_v6(int index, struct nccl_properties_v5 *properties)
{
	const struct device *device = devices_find(index);

	if (!device)
		return NCCL_INVALID_ARGUMENT;
	*properties =
		(struct nccl_properties_v5){ DEVICE_PROPERTIES(device), .max_receives = GROUP_MAX };
	return NCCL_SUCCESS;
}

enum nccl_result properties_v5(int index, struct nccl_properties_v5 *properties)
{
	enum nccl_result result = properties_v6(index, properties);

	if (result == NCCL_SUCCESS)
		properties->pointer_types = pointer_types_before_v6(devices_find(index));
	return result;
}

enum nccl_result properties_v7(int index, struct nccl_properties_v7 *properties)
{
	*properties = (struct nccl_properties_v7){ 0 };
	return properties_v6(index, &properties->v5);
}

enum nccl_result properties_v8(int index, struct nccl_properties_v8 *properties)
{
	const struct device *device = devices_find(index);

	if (!device)
		return NCCL_INVALID_ARGUMENT;
	*properties =
		(struct nccl_properties_v8){ DEVICE_PROPERTIES(device), .max_receives = GROUP_MAX };
	return NCCL_SUCCESS;
}

enum nccl_result properties_v12(int index, struct nccl_properties_v12 *properties)
{
	const struct device *device = devices_find(index);

	if (!device)
		return NCCL_INVALID_ARGUMENT;
	*properties = (struct nccl_properties_v12){
		.basics = { DEVICE_PROPERTIES(device), .max_receives = GROUP_MAX },
		.members.count = device->member_count,
		.max_p2p_bytes = TRANSFER_BYTES_MAX,
		.max_collective_bytes = TRANSFER_BYTES_MAX,
		.max_multi_request_size = 1,
		.rail = NCCL_UNSET,
		.plane = NCCL_UNSET,
	};
	memcpy(properties->members.devices, device->members, sizeof(device->members));
	return NCCL_SUCCESS;
}

enum nccl_result properties_v9(int index, struct nccl_properties_v9 *properties)
{
	struct nccl_properties_v12 newest;
	enum nccl_result result = properties_v12(index, &newest);

	if (result)
		return result;
	if (newest.members.count > NCCL_MEMBERS_MAX_V9)
		return refuse(NCCL_INVALID_USAGE, "device %d was fused through a later table",
			      index);
	*properties = (struct nccl_properties_v9){
		.basics = newest.basics,
		.members.count = newest.members.count,
		.max_p2p_bytes = newest.max_p2p_bytes,
		.max_collective_bytes = newest.max_collective_bytes,
	};
	memcpy(properties->members.devices, newest.members.devices,
	       sizeof(properties->members.devices));
	return NCCL_SUCCESS;
}

enum nccl_result properties_v11(int index, struct nccl_properties_v11 *properties)
{
	properties->max_multi_request_size = 1;
	return properties_v9(index, &properties->v9);
}

enum nccl_result make_device_v9(int *index, struct nccl_members_v9 *members)
{
	return devices_fuse(members->devices, members->count, NCCL_MEMBERS_MAX_V9, index);
}

enum nccl_result make_device_v12(int *index, struct nccl_members_v12 *members)
{
	return devices_fuse(members->devices, members->count, NCCL_MEMBERS_MAX_V12, index);
}
