/* Contexts, and each thread's stack of them. A destroyed one's handle returns with a new id. */
#include "test/cuda/stand_in/internal.h"

enum {
	CONTEXTS_MAX = 64,
	STACK_MAX = 16,
};

/* The devices' primary contexts come first. */
static struct CUctx_st contexts[CONTEXTS_MAX];
static _Thread_local CUcontext stack[STACK_MAX];
static _Thread_local int stack_height;

CUcontext current_context(void)
{
	return stack_height > 0 ? stack[stack_height - 1] : NULL;
}

CUresult check_context(CUcontext context)
{
	if (!context)
		return CUDA_ERROR_INVALID_CONTEXT;
	if ((uintptr_t)context - (uintptr_t)contexts >= sizeof(contexts))
		die("%p is not a context", (void *)context);
	return context->id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_device(CUdevice *device, CUcontext context)
{
	CUresult rc = check_context(context);

	if (!rc)
		*device = context->device;
	return rc;
}

static void push(CUcontext context)
{
	if (stack_height == STACK_MAX)
		die("a thread pushes contexts and does not pop them");
	stack[stack_height++] = context;
}

static void destroy(CUcontext context)
{
	queue_drain_context(context);
	streams_destroy_all(context);
	ranges_remove_all(context);
	context->id = 0;
}

static CUresult create(CUcontext *context, CUdevice device)
{
	if (!is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	for (int i = CUDA_STAND_IN_DEVICES; i < CONTEXTS_MAX; i++) {
		if (contexts[i].id)
			continue;
		contexts[i] = (struct CUctx_st){ .id = next_id(), .device = device };
		*context = &contexts[i];
		push(*context);
		return CUDA_SUCCESS;
	}
	return CUDA_ERROR_OUT_OF_MEMORY;
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned int flags,
		     CUdevice dev)
#else
CUresult cuCtxCreate(CUcontext *pctx, unsigned int flags, CUdevice dev)
#endif
{
	CUresult rc = enter("cuCtxCreate", NEEDS_INIT);

	return leave(rc ? rc : create(pctx, dev));
}

CUresult cuCtxDestroy(CUcontext ctx)
{
	CUresult rc = enter("cuCtxDestroy", NEEDS_INIT);

	if (!rc)
		rc = check_context(ctx);
	if (!rc && ctx->retained)
		rc = CUDA_ERROR_INVALID_CONTEXT;
	if (rc)
		return leave(rc);

	destroy(ctx);
	if (current_context() == ctx)
		stack_height--;
	return leave(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
	CUresult rc = enter("cuDevicePrimaryCtxRetain", NEEDS_INIT);

	if (rc || !is_device(dev))
		return leave(rc ? rc : CUDA_ERROR_INVALID_DEVICE);
	if (contexts[dev].retained++ == 0) {
		contexts[dev].id = next_id();
		contexts[dev].device = dev;
	}
	*pctx = &contexts[dev];
	return leave(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
	CUresult rc = enter("cuDevicePrimaryCtxRelease", NEEDS_INIT);

	if (rc || !is_device(dev))
		return leave(rc ? rc : CUDA_ERROR_INVALID_DEVICE);
	if (contexts[dev].retained == 0)
		return leave(CUDA_ERROR_INVALID_CONTEXT);
	if (contexts[dev].retained == 1)
		destroy(&contexts[dev]);
	contexts[dev].retained--;
	return leave(CUDA_SUCCESS);
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
	CUresult rc = enter("cuCtxPushCurrent", NEEDS_INIT);

	if (!rc)
		rc = check_context(ctx);
	if (!rc)
		push(ctx);
	return leave(rc);
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
	CUresult rc = enter("cuCtxPopCurrent", NEEDS_INIT);

	if (rc || stack_height == 0)
		return leave(rc ? rc : CUDA_ERROR_INVALID_CONTEXT);
	if (pctx)
		*pctx = current_context();
	stack_height--;
	return leave(CUDA_SUCCESS);
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
	CUresult rc = enter("cuCtxSetCurrent", NEEDS_INIT);

	if (!rc && ctx)
		rc = check_context(ctx);
	if (rc)
		return leave(rc);
	if (stack_height > 0)
		stack_height--;
	if (ctx)
		push(ctx);
	return leave(CUDA_SUCCESS);
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
	CUresult rc = enter("cuCtxGetCurrent", NEEDS_INIT);

	if (!rc)
		*pctx = current_context();
	return leave(rc);
}

CUresult cuCtxGetDevice(CUdevice *device)
{
	CUresult rc = enter("cuCtxGetDevice", NEEDS_INIT);

	return leave(rc ? rc : context_device(device, current_context()));
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
	CUresult rc = enter("cuCtxGetId", NEEDS_INIT);
	CUcontext context = ctx ? ctx : current_context();

	if (!rc)
		rc = check_context(context);
	if (!rc)
		*ctxId = context->id;
	return leave(rc);
}

CUresult cuCtxSynchronize(void)
{
	CUresult rc = enter("cuCtxSynchronize", NEEDS_CONTEXT | NEEDS_NO_CAPTURE);

	if (!rc)
		rc = capture_check_context(current_context());
	if (!rc)
		queue_drain_context(current_context());
	return leave(rc);
}
