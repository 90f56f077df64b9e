/* The driver API by way of dlopen(), so that the cases start, and skip, on a host that lacks it. */
#include "test/cuda/kernels.h"

#include "test/harness/harness.h"

#include <dlfcn.h>

/* The inner macro sees the name after cuda.h has added its version. */
#define QUOTED(symbol) #symbol
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists in parentheses */
#define FORWARD(name, parameters, arguments)                              \
	CUresult name parameters                                          \
	{                                                                 \
		return ((__typeof__(name) *)find(QUOTED(name)))arguments; \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

static void *_Atomic library;

bool find_libcuda(void)
{
	if (library)
		return true;
	/* A lazy first launch waits for the GPU, whose streams may be waiting for this thread. */
	CHECK_OK(setenv("CUDA_MODULE_LOADING", "EAGER", true));
	library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
	return library != NULL;
}

static void *find(const char *symbol)
{
	void *function = dlsym(library, symbol);

	if (!function)
		fail_at(__FILE__, __LINE__, "libcuda.so.1 has no %s", symbol);
	return function;
}

FORWARD(cuCtxGetCurrent, (CUcontext * pctx), (pctx))
FORWARD(cuCtxSetCurrent, (CUcontext ctx), (ctx))
FORWARD(cuDeviceGet, (CUdevice * device, int ordinal), (device, ordinal))
FORWARD(cuDevicePrimaryCtxRetain, (CUcontext * pctx, CUdevice dev), (pctx, dev))
FORWARD(cuGraphDestroy, (CUgraph hGraph), (hGraph))
FORWARD(cuInit, (unsigned int Flags), (Flags))
FORWARD(cuLaunchKernel,
	(CUfunction f, unsigned int gridDimX, unsigned int gridDimY, unsigned int gridDimZ,
	 unsigned int blockDimX, unsigned int blockDimY, unsigned int blockDimZ,
	 unsigned int sharedMemBytes, CUstream hStream, void **kernelParams, void **extra),
	(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream,
	 kernelParams, extra))
FORWARD(cuMemAlloc, (CUdeviceptr * dptr, size_t bytesize), (dptr, bytesize))
FORWARD(cuMemAllocManaged, (CUdeviceptr * dptr, size_t bytesize, unsigned int flags),
	(dptr, bytesize, flags))
FORWARD(cuMemFree, (CUdeviceptr dptr), (dptr))
FORWARD(cuMemFreeHost, (void *p), (p))
FORWARD(cuMemHostAlloc, (void **pp, size_t bytesize, unsigned int Flags), (pp, bytesize, Flags))
FORWARD(cuMemHostGetDevicePointer, (CUdeviceptr * pdptr, void *p, unsigned int Flags),
	(pdptr, p, Flags))
FORWARD(cuMemcpy, (CUdeviceptr dst, CUdeviceptr src, size_t ByteCount), (dst, src, ByteCount))
FORWARD(cuModuleGetFunction, (CUfunction * hfunc, CUmodule hmod, const char *name),
	(hfunc, hmod, name))
FORWARD(cuModuleLoadData, (CUmodule * module, const void *image), (module, image))
FORWARD(cuStreamBeginCapture, (CUstream hStream, CUstreamCaptureMode mode), (hStream, mode))
FORWARD(cuStreamCreate, (CUstream * phStream, unsigned int Flags), (phStream, Flags))
FORWARD(cuStreamDestroy, (CUstream hStream), (hStream))
FORWARD(cuStreamEndCapture, (CUstream hStream, CUgraph *phGraph), (hStream, phGraph))
FORWARD(cuStreamQuery, (CUstream hStream), (hStream))
FORWARD(cuStreamSynchronize, (CUstream hStream), (hStream))
