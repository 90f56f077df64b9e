/* Exporting device memory. The descriptor is a file that says which range it stands for. */
#include "test/cuda/stand_in/internal.h"

#include <sys/mman.h>
#include <unistd.h>

struct export
{
	unsigned long long buffer_id;
	CUdeviceptr address;
	size_t length;
};

static CUresult open_export(const struct export *export, int *fd)
{
	int file = memfd_create("cuda-dma-buf", MFD_CLOEXEC);

	if (file < 0)
		return CUDA_ERROR_OPERATING_SYSTEM;
	if (write(file, export, sizeof(*export)) != sizeof(*export)) {
		close(file);
		return CUDA_ERROR_OPERATING_SYSTEM;
	}
	*fd = file;
	return CUDA_SUCCESS;
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr dptr, size_t size,
				       CUmemRangeHandleType handleType, unsigned long long flags)
{
	CUresult rc = enter("cuMemGetHandleForAddressRange", NEEDS_CONTEXT);
	const struct range *range = range_on_device(dptr);

	if (rc)
		return leave(rc);
	if (handleType != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || flags || size == 0 ||
	    whole_pages(dptr) != dptr || whole_pages(size) != size)
		return leave(CUDA_ERROR_INVALID_VALUE);
	if (!range || range->kind != RANGE_DEVICE || !backing_of(dptr, size))
		return leave(CUDA_ERROR_INVALID_VALUE);
	if (!device_attribute(range->context->device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED))
		return leave(CUDA_ERROR_NOT_SUPPORTED);
	return leave(open_export(&(struct export){ range->id, dptr, size }, handle));
}

void *cuda_stand_in_dma_buf(int fd, size_t *length)
{
	const struct range *range;
	struct export export;
	void *backing = NULL;

	if (pread(fd, &export, sizeof(export), 0) != sizeof(export))
		return NULL;
	pthread_mutex_lock(&big_lock);
	range = range_on_device(export.address);
	if (range && range->id == export.buffer_id)
		backing = backing_of(export.address, export.length);
	pthread_mutex_unlock(&big_lock);
	if (backing && length)
		*length = export.length;
	return backing;
}
