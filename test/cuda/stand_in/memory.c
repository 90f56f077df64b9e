/* Allocating, pinning and releasing memory. */
#include "test/cuda/stand_in/internal.h"

#include <sys/mman.h>
#include <unistd.h>

#define ALLOCATING (NEEDS_CONTEXT | NEEDS_NO_CAPTURE)

static CUresult allocate(enum range_kind kind, size_t length, bool mapped, struct range **range)
{
	void *backing;

	if (length == 0)
		return CUDA_ERROR_INVALID_VALUE;
	backing = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (backing == MAP_FAILED)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*range = range_add(kind, backing, length, mapped);
	if (*range)
		return CUDA_SUCCESS;
	munmap(backing, length);
	return CUDA_ERROR_OUT_OF_MEMORY;
}

static void release(struct range *range)
{
	queue_drain_context(range->portable ? NULL : range->context);
	range_remove(range);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
	CUresult rc = enter("cuMemAlloc", ALLOCATING);
	struct range *range;

	if (!rc)
		rc = allocate(RANGE_DEVICE, bytesize, true, &range);
	if (!rc)
		*dptr = range->address;
	return leave(rc);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
	CUresult rc = enter("cuMemAllocManaged", ALLOCATING);
	struct range *range;

	if (!rc && flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
		rc = CUDA_ERROR_INVALID_VALUE;
	if (!rc)
		rc = allocate(RANGE_MANAGED, bytesize, true, &range);
	if (!rc)
		*dptr = range->address;
	return leave(rc);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
	CUresult rc = enter("cuMemFree", ALLOCATING);
	struct range *range = range_on_device(dptr);

	if (!rc && (!range || is_pinned(range) || range->address != dptr))
		rc = CUDA_ERROR_INVALID_VALUE;
	if (!rc)
		release(range);
	return leave(rc);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
	CUresult rc = enter("cuMemHostAlloc", ALLOCATING);
	bool mapped = Flags & CU_MEMHOSTALLOC_DEVICEMAP;
	struct range *range;

	if (!rc)
		rc = allocate(RANGE_HOST_ALLOCATED, bytesize, mapped, &range);
	if (rc)
		return leave(rc);
	range->portable = Flags & CU_MEMHOSTALLOC_PORTABLE;
	*pp = range->backing;
	return leave(CUDA_SUCCESS);
}

CUresult cuMemFreeHost(void *p)
{
	CUresult rc = enter("cuMemFreeHost", ALLOCATING);
	struct range *range = range_on_host((uintptr_t)p, 1);

	if (!rc && (!range || range->kind != RANGE_HOST_ALLOCATED || range->backing != p))
		rc = CUDA_ERROR_INVALID_VALUE;
	if (!rc)
		release(range);
	return leave(rc);
}

static bool is_host_memory(void *start, size_t length)
{
	size_t skew = (uintptr_t)start % getpagesize();

	return length > 0 && !is_device_address((uintptr_t)start) &&
	       msync((char *)start - skew, skew + length, MS_ASYNC) == 0;
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned int Flags)
{
	CUresult rc = enter("cuMemHostRegister", ALLOCATING);
	struct range *range;

	if (rc || !is_host_memory(p, bytesize))
		return leave(rc ? rc : CUDA_ERROR_INVALID_VALUE);
	if (range_on_host((uintptr_t)p, bytesize))
		return leave(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);

	range = range_add(RANGE_HOST_REGISTERED, p, bytesize, Flags & CU_MEMHOSTREGISTER_DEVICEMAP);
	if (!range)
		return leave(CUDA_ERROR_OUT_OF_MEMORY);
	range->portable = Flags & CU_MEMHOSTREGISTER_PORTABLE;
	return leave(CUDA_SUCCESS);
}

CUresult cuMemHostUnregister(void *p)
{
	CUresult rc = enter("cuMemHostUnregister", ALLOCATING);
	struct range *range = range_on_host((uintptr_t)p, 1);

	if (rc || !range)
		return leave(rc ? rc : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
	if (range->kind != RANGE_HOST_REGISTERED || range->backing != p)
		return leave(CUDA_ERROR_INVALID_VALUE);
	if (!is_host_memory(p, range->length))
		die("memory at %p was unmapped while it was pinned", p);
	release(range);
	return leave(CUDA_SUCCESS);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned int Flags)
{
	CUresult rc = enter("cuMemHostGetDevicePointer", NEEDS_CONTEXT);
	const struct range *range = range_on_host((uintptr_t)p, 1);

	if (rc)
		return leave(rc);
	if (Flags || !range || !is_pinned(range) || !range->address)
		return leave(CUDA_ERROR_INVALID_VALUE);
	if (!range->portable && range->context != current_context())
		return leave(CUDA_ERROR_INVALID_VALUE);
	*pdptr = range->address + range_offset(range, (uintptr_t)p);
	return leave(CUDA_SUCCESS);
}
