/* The attributes of pointers. */
#include "test/cuda/stand_in/internal.h"

static CUdeviceptr start_of(const struct range *range, CUdeviceptr address)
{
	return address - range_offset(range, address);
}

static CUmemorytype type_of(const struct range *range)
{
	return is_pinned(range) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

/* Without a range, every attribute is zero. */
static void describe(const struct range *range, CUdeviceptr address, CUpointer_attribute attribute,
		     void *data)
{
	switch (attribute) {
	case CU_POINTER_ATTRIBUTE_CONTEXT:
		*(CUcontext *)data = range ? range->context : NULL;
		break;
	case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
		*(unsigned int *)data = range ? type_of(range) : 0;
		break;
	case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
		*(unsigned int *)data = range && range->sync_memops;
		break;
	case CU_POINTER_ATTRIBUTE_BUFFER_ID:
		*(unsigned long long *)data = range ? range->id : 0;
		break;
	case CU_POINTER_ATTRIBUTE_IS_MANAGED:
		*(unsigned int *)data = range && range->kind == RANGE_MANAGED;
		break;
	case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
		*(int *)data = range ? range->context->device : 0;
		break;
	case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
		*(CUdeviceptr *)data = range ? start_of(range, address) : 0;
		break;
	case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
		*(size_t *)data = range ? range->length : 0;
		break;
	default:
		die("pointer attribute %d is not modelled", attribute);
	}
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes,
				void **data, CUdeviceptr ptr)
{
	CUresult rc = enter("cuPointerGetAttributes", NEEDS_INIT);
	const struct range *range = range_of(ptr);

	for (unsigned int i = 0; !rc && i < numAttributes; i++)
		describe(range, ptr, attributes[i], data[i]);
	return leave(rc);
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
	CUresult rc = enter("cuPointerSetAttribute", NEEDS_CONTEXT);
	struct range *range = range_of(ptr);

	if (!rc && (!range || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS))
		rc = CUDA_ERROR_INVALID_VALUE;
	if (!rc)
		range->sync_memops = *(const unsigned int *)value;
	return leave(rc);
}
