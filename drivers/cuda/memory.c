#include "drivers/cuda/memory.h"

#include "drivers/cuda/library.h"
#include "engine/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

enum {
	DEVICES_MAX = 256
};

/* Memory from a pool or from cuMemMap() belongs to no context. Any of its device's will do. */
static int use_primary_context(struct gpu_allocation *allocation)
{
	static _Atomic(CUcontext) retained[DEVICES_MAX];
	_Atomic(CUcontext) *kept = &retained[(unsigned int)allocation->device % DEVICES_MAX];
	CUcontext context = atomic_load(kept);
	CUresult result = CUDA_SUCCESS;
	CUdevice device;

	if (!context) {
		result = cu.DeviceGet(&device, allocation->device);
		if (result == CUDA_SUCCESS)
			result = cu.DevicePrimaryCtxRetain(&context, device);
		if (result != CUDA_SUCCESS)
			return cuda_fail(result, "finding GPU %d's context", allocation->device);
		atomic_store(kept, context);
	}
	allocation->context = context;
	return 0;
}

int cuda_locate(const void *address, struct gpu_allocation *allocation)
{
	CUpointer_attribute wanted[] = {
		CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
		CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
		CU_POINTER_ATTRIBUTE_BUFFER_ID,	     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
		CU_POINTER_ATTRIBUTE_RANGE_SIZE,
	};
	unsigned int type = 0, is_managed = 0;
	struct gpu_allocation found = { 0 };
	size_t length = 0;
	void *answers[] = { &type,     &is_managed,  &found.device, &found.context,
			    &found.id, &found.start, &length };
	CUresult result =
		cu.PointerGetAttributes(ARRAY_SIZE(wanted), wanted, answers, (uintptr_t)address);

	if (result != CUDA_SUCCESS)
		return cuda_fail(result, "asking CUDA about the memory at %p", address);
	if (!type)
		return fail(-EFAULT,
			    "CUDA knows no memory at %p: it is the host's, or has been freed, or "
			    "is past the end of an allocation",
			    address);
	found.end = found.start + length;
	if (is_managed)
		found.kind = GPU_MEMORY_MANAGED;
	else
		found.kind =
			type == CU_MEMORYTYPE_HOST ? GPU_MEMORY_PINNED_HOST : GPU_MEMORY_DEVICE;
	*allocation = found;
	return found.context ? 0 : use_primary_context(allocation);
}

/* One that cannot be read counts as 0. */
static int attribute_of(const struct gpu_allocation *allocation, CUdevice_attribute attribute)
{
	CUdevice device;
	int value;

	if (cu.DeviceGet(&device, allocation->device) != CUDA_SUCCESS ||
	    cu.DeviceGetAttribute(&value, attribute, device) != CUDA_SUCCESS)
		return 0;
	return value;
}

bool cuda_open_to_devices(const struct gpu_allocation *allocation)
{
	const unsigned int yes = 1;
	struct cuda_visit visit;

	/* Or cuMemcpy() could return before a NIC can see its bytes. cuMemMap()'s refuses this. */
	if (cuda_enter(allocation->context, &visit) == 0) {
		cu.PointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, allocation->start);
		cuda_leave(&visit);
	}
	return attribute_of(allocation, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) <
	       CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
}

int cuda_export_dma_buf(const struct gpu_allocation *allocation, void *pages, size_t length)
{
	struct cuda_visit visit;
	CUresult result;
	int fd = -1, rc;

	if (!cu.MemGetHandleForAddressRange ||
	    !attribute_of(allocation, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED))
		return fail(-EOPNOTSUPP,
			    "GPU %d exports no dma-buf, which takes NVIDIA's open kernel modules",
			    allocation->device);
	rc = cuda_enter(allocation->context, &visit);
	if (rc < 0)
		return rc;
	result = cu.MemGetHandleForAddressRange(&fd, (uintptr_t)pages, length,
						CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
	cuda_leave(&visit);
	if (result != CUDA_SUCCESS)
		return cuda_fail(result, "exporting %zu bytes as a dma-buf", length);
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

/*
 * The pages are the caller's own. CUDA would free those of cuMemHostAlloc() with their context,
 * under a progress thread that is reading them; these are only unpinned.
 */
int cuda_pin(void *context, void *pages, size_t length, uint64_t *address)
{
	struct cuda_visit visit;
	CUdeviceptr mapped = 0;
	CUresult result;
	int rc = cuda_enter(context, &visit);

	if (rc < 0)
		return rc;
	result = cu.MemHostGetDevicePointer(&mapped, pages, 0);
	if (result != CUDA_SUCCESS) {
		result = cu.MemHostRegister(
			pages, length, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
		if (result == CUDA_SUCCESS || result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
			result = cu.MemHostGetDevicePointer(&mapped, pages, 0);
	}
	cuda_leave(&visit);
	*address = mapped;
	return result == CUDA_SUCCESS
		       ? 0
		       : cuda_fail(result, "pinning %zu bytes of host memory", length);
}

/* The thread's own context is preferred, since it is sure to be alive still. */
int cuda_unpin(void *context, void *pages)
{
	CUcontext current = NULL;
	struct cuda_visit visit;
	CUresult result;
	int rc;

	cu.CtxGetCurrent(&current);
	rc = cuda_enter(current ? current : context, &visit);
	if (rc < 0)
		return rc;
	result = cu.MemHostUnregister(pages);
	cuda_leave(&visit);
	return result == CUDA_SUCCESS ? 0 : cuda_fail(result, "unpinning host memory");
}
