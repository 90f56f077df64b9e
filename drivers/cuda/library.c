#include "drivers/cuda/library.h"

#include "engine/base/log.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define LIBRARY_NAME "libcuda.so.1"
#define SYMBOL(member, optional)                                              \
	{                                                                     \
		"cu" #member, offsetof(struct cuda_library, member), optional \
	}

enum {
	VERSION = 12000
};

static const struct symbol {
	const char *name;
	size_t offset;
	bool is_optional;
} symbols[] = {
	SYMBOL(CtxGetCurrent, false),
	SYMBOL(CtxGetId, false),
	SYMBOL(CtxPopCurrent, false),
	SYMBOL(CtxPushCurrent, false),
	SYMBOL(DeviceGet, false),
	SYMBOL(DeviceGetAttribute, false),
	SYMBOL(DevicePrimaryCtxRetain, false),
	SYMBOL(GetErrorName, false),
	SYMBOL(Init, false),
	SYMBOL(LaunchKernel, false),
	SYMBOL(MemGetHandleForAddressRange, true),
	SYMBOL(MemHostGetDevicePointer, false),
	SYMBOL(MemHostRegister, false),
	SYMBOL(MemHostUnregister, false),
	SYMBOL(MemcpyAsync, false),
	SYMBOL(ModuleGetFunction, false),
	SYMBOL(ModuleGetLoadingMode, false),
	SYMBOL(ModuleLoadData, false),
	SYMBOL(PointerGetAttributes, false),
	SYMBOL(PointerSetAttribute, false),
	SYMBOL(StreamBatchMemOp, true),
	SYMBOL(StreamCreate, false),
	SYMBOL(StreamGetCtx, false),
	SYMBOL(StreamGetId, false),
	SYMBOL(StreamIsCapturing, false),
	SYMBOL(StreamQuery, false),
	SYMBOL(ThreadExchangeStreamCaptureMode, false),
};

struct cuda_library cu;

static pthread_once_t resolving = PTHREAD_ONCE_INIT;
static char problem[LOG_LINE_MAX / 2];
static atomic_bool is_started;

/* The child's first call then asks CUDA, which refuses to serve it. */
static void forget_in_child(void)
{
	atomic_store(&is_started, false);
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static void resolve(void)
{
	void *library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL), *function;
	PFN_cuGetProcAddress_v12000 find;

	if (!library) {
		snprintf(problem, sizeof(problem), "%s; is NVIDIA's driver installed?", dlerror());
		return;
	}
	function = dlsym(library, "cuGetProcAddress_v2");
	memcpy(&find, &function, sizeof(find));
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		/* A function that it lacks is a success, with NULL. */
		if (!find || find(symbols[i].name, &function, VERSION,
				  CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL) != CUDA_SUCCESS)
			function = NULL;
		if (!function && !symbols[i].is_optional) {
			snprintf(problem, sizeof(problem),
				 LIBRARY_NAME " is a stub, or older than CUDA 12.0: it gives no %s",
				 symbols[i].name);
			return;
		}
		memcpy((char *)&cu + symbols[i].offset, &function, sizeof(function));
	}
}

static const char *name_of(CUresult result)
{
	const char *name = NULL;

	cu.GetErrorName(result, &name);
	return name ? name : "an error that has no name";
}

int cuda_load(void)
{
	CUresult result;

	if (atomic_load(&is_started))
		return 0;
	pthread_once(&resolving, resolve);
	if (*problem)
		return fail(-EOPNOTSUPP, "GPU memory and streams cannot be used: %s", problem);
	result = cu.Init(0);
	if (result != CUDA_SUCCESS)
		return fail(-EOPNOTSUPP,
			    "GPU memory and streams cannot be used: CUDA finds no GPU for this "
			    "process (%s)",
			    name_of(result));
	atomic_store(&is_started, true);
	return 0;
}

bool cuda_is_in_use(void)
{
	CUcontext current;
	void *library;

	if (atomic_load(&is_started))
		return true;
	library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_NOLOAD);
	if (!library)
		return false;
	pthread_once(&resolving, resolve);
	dlclose(library);
	return !*problem && cu.CtxGetCurrent(&current) == CUDA_SUCCESS && cuda_load() == 0;
}

int cuda_fail(CUresult result, const char *format, ...)
{
	char what[LOG_LINE_MAX / 2];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	failure_set("%s: %s", what, name_of(result));
	if (result == CUDA_ERROR_OUT_OF_MEMORY)
		return -ENOMEM;
	return result == CUDA_ERROR_NOT_SUPPORTED ? -EOPNOTSUPP : -EIO;
}

int cuda_enter(CUcontext context, struct cuda_visit *visit)
{
	CUresult result = cu.CtxPushCurrent(context);

	if (result != CUDA_SUCCESS)
		return cuda_fail(result, "entering a CUDA context");
	visit->earlier_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	cu.ThreadExchangeStreamCaptureMode(&visit->earlier_mode);
	return 0;
}

void cuda_leave(struct cuda_visit *visit)
{
	CUcontext popped;

	cu.ThreadExchangeStreamCaptureMode(&visit->earlier_mode);
	cu.CtxPopCurrent(&popped);
}
