/* Starting the driver, and what it says of itself and its devices. */
#include "test/cuda/stand_in/internal.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_ATTRIBUTES                                           \
	{                                                            \
		[CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,       \
		[CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,        \
		[CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,            \
		[CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,   \
		[CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED] = 1, \
		[CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED] = 1,         \
	}

bool is_initialized;
static int attributes[CUDA_STAND_IN_DEVICES][CU_DEVICE_ATTRIBUTE_MAX] = { DEFAULT_ATTRIBUTES,
									  DEFAULT_ATTRIBUTES };

static bool variable_is(const char *name, const char *value)
{
	const char *actual = getenv(name);

	return actual && strcmp(actual, value) == 0;
}

static void read_queue_settings(void)
{
	const char *depth = getenv("CUDA_STAND_IN_QUEUE_DEPTH");

	if (variable_is("CUDA_STAND_IN_SHARED_QUEUE", "1"))
		queue_is_shared = true;
	if (depth)
		queue_depth = strtoul(depth, NULL, 10);
	if (queue_depth == 0)
		die("CUDA_STAND_IN_QUEUE_DEPTH must be a positive number");
}

CUresult cuInit(unsigned int Flags)
{
	CUresult rc = enter("cuInit", NEEDS_NOTHING);

	if (rc || Flags)
		return leave(rc ? rc : CUDA_ERROR_INVALID_VALUE);
	if (is_initialized)
		return leave(CUDA_SUCCESS);
	if (variable_is("CUDA_VISIBLE_DEVICES", ""))
		return leave(CUDA_ERROR_NO_DEVICE);

	read_queue_settings();
	is_initialized = true;
	return leave(CUDA_SUCCESS);
}

CUresult cuDriverGetVersion(int *driverVersion)
{
	CUresult rc = enter("cuDriverGetVersion", NEEDS_NOTHING);

	if (!rc)
		*driverVersion = CUDA_VERSION;
	return leave(rc);
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
	CUresult rc = enter("cuModuleGetLoadingMode", NEEDS_INIT);
	bool eager = variable_is("CUDA_MODULE_LOADING", "EAGER");

	if (!rc)
		*mode = eager ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
	return leave(rc);
}

bool is_device(CUdevice device)
{
	return device >= 0 && device < CUDA_STAND_IN_DEVICES;
}

static bool is_attribute(CUdevice_attribute attribute)
{
	return attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX;
}

int device_attribute(CUdevice device, CUdevice_attribute attribute)
{
	return attributes[device][attribute];
}

CUresult cuDeviceGetCount(int *count)
{
	CUresult rc = enter("cuDeviceGetCount", NEEDS_INIT);

	if (!rc)
		*count = CUDA_STAND_IN_DEVICES;
	return leave(rc);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	CUresult rc = enter("cuDeviceGet", NEEDS_INIT);

	if (!rc && !is_device(ordinal))
		rc = CUDA_ERROR_INVALID_DEVICE;
	if (!rc)
		*device = ordinal;
	return leave(rc);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
	CUresult rc = enter("cuDeviceGetAttribute", NEEDS_INIT);

	if (!rc && !is_device(dev))
		rc = CUDA_ERROR_INVALID_DEVICE;
	if (!rc && !is_attribute(attrib))
		rc = CUDA_ERROR_INVALID_VALUE;
	if (!rc)
		*pi = device_attribute(dev, attrib);
	return leave(rc);
}

void cuda_stand_in_set_attribute(CUdevice device, CUdevice_attribute attribute, int value)
{
	if (!is_device(device) || !is_attribute(attribute))
		die("device %d has no attribute %d", device, attribute);
	pthread_mutex_lock(&big_lock);
	attributes[device][attribute] = value;
	pthread_mutex_unlock(&big_lock);
}
