/* Every function of the stand-in, by base name and version. */
#include "test/cuda/stand_in/internal.h"

#include <string.h>

/* The name is taken before cuda.h's macros add a version to it, and the address after. */
#define FUNCTION(base, since)                                                        \
	{                                                                            \
		.name = #base, .version = (since), .address = (void (*)(void))(base) \
	}
#define REVISION(base, since, function)                                                  \
	{                                                                                \
		.name = #base, .version = (since), .address = (void (*)(void))(function) \
	}

static CUresult get_device_of(CUdevice *device, CUcontext context)
{
	CUresult rc = enter("cuCtxGetDevice", NEEDS_INIT);

	return leave(rc ? rc : context_device(device, context ? context : current_context()));
}

static CUresult get_contexts_of(CUstream stream, CUcontext *context, void **green_context)
{
	*green_context = NULL;
	return cuStreamGetCtx(stream, context);
}

/* The revisions of a name follow it, oldest first. */
static struct function functions[] = {
	FUNCTION(cuCtxCreate, CUDA_VERSION >= 13000 ? 12050 : 3020),
	FUNCTION(cuCtxDestroy, 4000),
	FUNCTION(cuCtxGetCurrent, 4000),
	FUNCTION(cuCtxGetDevice, 2000),
	REVISION(cuCtxGetDevice, 13000, get_device_of),
	FUNCTION(cuCtxGetId, 12000),
	FUNCTION(cuCtxPopCurrent, 4000),
	FUNCTION(cuCtxPushCurrent, 4000),
	FUNCTION(cuCtxSetCurrent, 4000),
	FUNCTION(cuCtxSynchronize, 2000),
	FUNCTION(cuDeviceGet, 2000),
	FUNCTION(cuDeviceGetAttribute, 2000),
	FUNCTION(cuDeviceGetCount, 2000),
	FUNCTION(cuDevicePrimaryCtxRelease, 11000),
	FUNCTION(cuDevicePrimaryCtxRetain, 7000),
	FUNCTION(cuDriverGetVersion, 2020),
	FUNCTION(cuGetErrorName, 6000),
	FUNCTION(cuGetProcAddress, 12000),
	FUNCTION(cuGraphDestroy, 10000),
	FUNCTION(cuInit, 2000),
	FUNCTION(cuLaunchHostFunc, 10000),
	FUNCTION(cuLaunchKernel, 4000),
	FUNCTION(cuMemAlloc, 3020),
	FUNCTION(cuMemAllocManaged, 6000),
	FUNCTION(cuMemFree, 3020),
	FUNCTION(cuMemFreeHost, 2000),
	FUNCTION(cuMemGetHandleForAddressRange, 11070),
	FUNCTION(cuMemHostAlloc, 2020),
	FUNCTION(cuMemHostGetDevicePointer, 3020),
	FUNCTION(cuMemHostRegister, 6050),
	FUNCTION(cuMemHostUnregister, 4000),
	FUNCTION(cuMemcpy, 4000),
	FUNCTION(cuMemcpyAsync, 4000),
	FUNCTION(cuModuleGetFunction, 2000),
	FUNCTION(cuModuleGetLoadingMode, 11070),
	FUNCTION(cuModuleLoadData, 2000),
	FUNCTION(cuPointerGetAttributes, 7000),
	FUNCTION(cuPointerSetAttribute, 6000),
	FUNCTION(cuStreamBatchMemOp, 11070),
	FUNCTION(cuStreamBeginCapture, 10010),
	FUNCTION(cuStreamCreate, 2000),
	FUNCTION(cuStreamDestroy, 4000),
	FUNCTION(cuStreamEndCapture, 10000),
	FUNCTION(cuStreamGetCtx, 9020),
	REVISION(cuStreamGetCtx, 12050, get_contexts_of),
	FUNCTION(cuStreamGetId, 12000),
	FUNCTION(cuStreamIsCapturing, 10000),
	FUNCTION(cuStreamQuery, 2000),
	FUNCTION(cuStreamSynchronize, 2000),
	FUNCTION(cuStreamWaitValue32, 11070),
	FUNCTION(cuStreamWriteValue32, 11070),
	FUNCTION(cuThreadExchangeStreamCaptureMode, 10010),
	{ 0 },
};

static bool is_named(const struct function *function, const char *name)
{
	return function->name && strcmp(function->name, name) == 0;
}

static struct function *find(const char *name)
{
	struct function *function = functions;

	while (function->name && !is_named(function, name))
		function++;
	return function->name ? function : NULL;
}

struct function *function_named(const char *name)
{
	struct function *function = find(name);

	if (!function)
		die("there is no function %s", name);
	return function;
}

static CUdriverProcAddressQueryResult look_up(const char *name, int version, void **address)
{
	const struct function *function = find(name);

	*address = NULL;
	if (!function || function->hidden)
		return CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
	for (; is_named(function, name) && function->version <= version; function++)
		*address = (void *)function->address;
	return *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
			  CUdriverProcAddressQueryResult *symbolStatus)
{
	CUresult rc = enter("cuGetProcAddress", NEEDS_NOTHING);
	CUdriverProcAddressQueryResult status;

	if (rc)
		return leave(rc);
	if (!symbol || !pfn || cudaVersion > CUDA_VERSION)
		return leave(CUDA_ERROR_INVALID_VALUE);
	if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
		die("the per-thread variants of functions are not modelled");

	status = look_up(symbol, cudaVersion, pfn);
	if (symbolStatus)
		*symbolStatus = status;
	return leave(CUDA_SUCCESS);
}

void cuda_stand_in_hide(const char *function)
{
	pthread_mutex_lock(&big_lock);
	function_named(function)->hidden = true;
	pthread_mutex_unlock(&big_lock);
}
