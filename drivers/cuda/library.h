/*
 * libcuda, loaded at run time. Functions are asked for as of CUDA 12.0, since later releases give
 * the same names other arguments. Each member's type names the version that this yields.
 */
#ifndef DRIVERS_CUDA_LIBRARY_H
#define DRIVERS_CUDA_LIBRARY_H

#include "engine/base/compiler.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

struct cuda_library {
	PFN_cuCtxGetCurrent_v4000 CtxGetCurrent;
	PFN_cuCtxGetId_v12000 CtxGetId;
	PFN_cuCtxPopCurrent_v4000 CtxPopCurrent;
	PFN_cuCtxPushCurrent_v4000 CtxPushCurrent;
	PFN_cuDeviceGet_v2000 DeviceGet;
	PFN_cuDeviceGetAttribute_v2000 DeviceGetAttribute;
	PFN_cuDevicePrimaryCtxRetain_v7000 DevicePrimaryCtxRetain;
	PFN_cuGetErrorName_v6000 GetErrorName;
	PFN_cuInit_v2000 Init;
	PFN_cuLaunchKernel_v4000 LaunchKernel;
	PFN_cuMemHostGetDevicePointer_v3020 MemHostGetDevicePointer;
	PFN_cuMemHostRegister_v6050 MemHostRegister;
	PFN_cuMemHostUnregister_v4000 MemHostUnregister;
	PFN_cuMemcpyAsync_v4000 MemcpyAsync;
	PFN_cuModuleGetFunction_v2000 ModuleGetFunction;
	PFN_cuModuleGetLoadingMode_v11070 ModuleGetLoadingMode;
	PFN_cuModuleLoadData_v2000 ModuleLoadData;
	PFN_cuPointerGetAttributes_v7000 PointerGetAttributes;
	PFN_cuPointerSetAttribute_v6000 PointerSetAttribute;
	PFN_cuStreamCreate_v2000 StreamCreate;
	PFN_cuStreamGetCtx_v9020 StreamGetCtx;
	PFN_cuStreamGetId_v12000 StreamGetId;
	PFN_cuStreamIsCapturing_v10000 StreamIsCapturing;
	PFN_cuStreamQuery_v2000 StreamQuery;
	PFN_cuThreadExchangeStreamCaptureMode_v10010 ThreadExchangeStreamCaptureMode;

	/* NULL where the platform lacks them. */
	PFN_cuMemGetHandleForAddressRange_v11070 MemGetHandleForAddressRange;
	PFN_cuStreamBatchMemOp_v11070 StreamBatchMemOp;
};

/* Fixed once cuda_load() has succeeded. The library is never unloaded. */
extern struct cuda_library cu;

int cuda_load(void);
bool cuda_is_in_use(void);

/* Explains a result as "<what>: <its name>", and returns -ENOMEM, -EOPNOTSUPP or -EIO. */
int cuda_fail(CUresult result, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Makes a context current, and lets this thread allocate, pin and query while another captures a
 * graph. In CUDA's default mode, such a call fails and ruins the capture.
 */
struct cuda_visit {
	CUstreamCaptureMode earlier_mode;
};

/* cuda_leave() follows only if this succeeds. */
int cuda_enter(CUcontext context, struct cuda_visit *visit);
void cuda_leave(struct cuda_visit *visit);

#endif
