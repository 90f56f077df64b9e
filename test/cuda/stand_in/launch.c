/* The calls that put work on a stream: copies, memory operations, host functions and kernels. */
#include "test/cuda/stand_in/internal.h"

#include "drivers/cuda/copier.h"

#include <string.h>

enum {
	BATCH_MAX = 255,
};

static CUresult launch(struct CUstream_st *stream, const struct step *steps, unsigned int count)
{
	CUresult rc = capture_check_legacy(stream);

	if (rc)
		return rc;
	if (stream->capture.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
		return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
	if (stream->capture.status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
		totals.captured++;
	else
		queue_add(stream, steps, count);
	return CUDA_SUCCESS;
}

static bool is_visible(const struct range *range, const struct CUstream_st *stream)
{
	return !is_pinned(range) || range->portable || range->context == stream->context;
}

/* Returns NULL for a range that no copy may use. Pageable memory has no `range`. */
static void *find_bytes(CUdeviceptr address, size_t length, struct range **range)
{
	*range = range_of(address);
	if (!*range) {
		bool is_pageable = !is_device_address(address) && !range_on_host(address, length);

		return is_pageable ? (void *)(uintptr_t)address : NULL;
	}
	if (length > (*range)->length - range_offset(*range, address))
		return NULL;
	return (*range)->backing + range_offset(*range, address);
}

static CUresult plan_copy(struct step *step, CUdeviceptr to, CUdeviceptr from, size_t length)
{
	step->kind = STEP_COPY;
	step->length = length;
	step->target = find_bytes(to, length, &step->ranges[0]);
	step->source = find_bytes(from, length, &step->ranges[1]);
	return step->target && step->source ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* The header promises asynchrony only where the GPU is one side, and can reach the other. */
static bool copy_blocks(const struct step *copy, const struct CUstream_st *stream)
{
	const struct range *to = copy->ranges[0], *from = copy->ranges[1];

	return !to || !from || !is_visible(to, stream) || !is_visible(from, stream) ||
	       (is_pinned(to) && is_pinned(from));
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuMemcpyAsync", NEEDS_CONTEXT, hStream, &stream);
	struct step step = { .pausable = true };
	bool blocks;

	if (rc || ByteCount == 0)
		return leave(rc);
	rc = plan_copy(&step, dst, src, ByteCount);
	if (rc)
		return leave(rc);

	blocks = copy_blocks(&step, stream);
	totals.copies++;
	totals.copied_bytes += ByteCount;
	rc = launch(stream, &step, 1);
	if (!rc && blocks)
		queue_drain_stream(stream);
	return leave(rc);
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuMemcpy", NEEDS_CONTEXT | NEEDS_NO_CAPTURE, NULL, &stream);
	struct step step = { 0 };

	if (rc || ByteCount == 0)
		return leave(rc);
	rc = plan_copy(&step, dst, src, ByteCount);
	if (!rc)
		rc = launch(stream, &step, 1);
	if (!rc)
		queue_drain_stream(stream);
	return leave(rc);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuLaunchHostFunc", NEEDS_CONTEXT, hStream, &stream);
	struct step step = { .kind = STEP_CALL, .function = fn, .target = userData };

	if (!rc && !fn)
		rc = CUDA_ERROR_INVALID_VALUE;
	return leave(rc ? rc : launch(stream, &step, 1));
}

static CUresult plan_word(struct step *step, const struct CUstream_st *stream, CUdeviceptr address)
{
	struct range *range = range_on_device(address);

	if (!range || range->kind == RANGE_MANAGED || !is_visible(range, stream) ||
	    address % sizeof(uint32_t) != 0)
		return CUDA_ERROR_INVALID_VALUE;
	step->ranges[0] = range;
	step->target = range->backing + range_offset(range, address);
	return CUDA_SUCCESS;
}

static CUresult plan_operation(struct step *step, const struct CUstream_st *stream,
			       const CUstreamBatchMemOpParams *params)
{
	unsigned int flags;

	if (params->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32) {
		*step = (struct step){ .kind = STEP_WRITE, .value = params->writeValue.value };
		if (params->writeValue.flags != CU_STREAM_WRITE_VALUE_DEFAULT)
			return CUDA_ERROR_NOT_SUPPORTED;
		return plan_word(step, stream, params->writeValue.address);
	}
	if (params->operation != CU_STREAM_MEM_OP_WAIT_VALUE_32)
		return CUDA_ERROR_NOT_SUPPORTED;

	flags = params->waitValue.flags;
	if (device_attribute(stream->context->device, CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES))
		flags &= ~CU_STREAM_WAIT_VALUE_FLUSH;
	if (flags > CU_STREAM_WAIT_VALUE_AND)
		return CUDA_ERROR_NOT_SUPPORTED;
	*step = (struct step){ .kind = STEP_WAIT,
			       .value = params->waitValue.value,
			       .condition = flags };
	return plan_word(step, stream, params->waitValue.address);
}

static CUresult launch_operations(const char *function, CUstream handle, unsigned int count,
				  const CUstreamBatchMemOpParams *params, unsigned int flags)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream(function, NEEDS_CONTEXT, handle, &stream);
	struct step steps[BATCH_MAX];

	if (!rc && (count == 0 || count > BATCH_MAX || flags))
		rc = CUDA_ERROR_INVALID_VALUE;
	for (unsigned int i = 0; !rc && i < count; i++)
		rc = plan_operation(&steps[i], stream, &params[i]);
	if (rc)
		return leave(rc);
	/* A graph would replay the same values for ever. */
	if (stream->capture.status != CU_STREAM_CAPTURE_STATUS_NONE)
		die("%s was called on a stream that is being captured", function);

	for (unsigned int i = 0; i < count; i++) {
		totals.writes += steps[i].kind == STEP_WRITE;
		totals.waits += steps[i].kind == STEP_WAIT;
	}
	return leave(launch(stream, steps, count));
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned int count,
			    CUstreamBatchMemOpParams *paramArray, unsigned int flags)
{
	return launch_operations("cuStreamBatchMemOp", stream, count, paramArray, flags);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value,
			      unsigned int flags)
{
	CUstreamBatchMemOpParams params = {
		.writeValue = { CU_STREAM_MEM_OP_WRITE_VALUE_32, .address = addr, .value = value,
				.flags = flags },
	};

	return launch_operations("cuStreamWriteValue32", stream, 1, &params, 0);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value,
			     unsigned int flags)
{
	CUstreamBatchMemOpParams params = {
		.waitValue = { CU_STREAM_MEM_OP_WAIT_VALUE_32, .address = addr, .value = value,
			       .flags = flags },
	};

	return launch_operations("cuStreamWaitValue32", stream, 1, &params, 0);
}

/* As on a real GPU, it waits for all the context's work. A module's handle is its context's. */
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	CUresult rc = enter("cuModuleLoadData", NEEDS_CONTEXT | NEEDS_NO_CAPTURE);

	if (rc)
		return leave(rc);
	if (strcmp(image, copier_text) != 0)
		die("the only kernel that is modelled is " COPIER_NAME);
	queue_drain_context(current_context());
	*module = (CUmodule)current_context();
	return leave(CUDA_SUCCESS);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
	CUresult rc = enter("cuModuleGetFunction", NEEDS_CONTEXT);

	if (!rc && strcmp(name, COPIER_NAME) != 0)
		rc = CUDA_ERROR_NOT_FOUND;
	if (!rc)
		*hfunc = (CUfunction)hmod;
	return leave(rc);
}

static void check_reach(const struct CUstream_st *stream, CUdeviceptr address, uint32_t width)
{
	const struct range *range = range_on_device(address);

	if (!range || !is_visible(range, stream) || address % width != 0 ||
	    (range->kind == RANGE_DEVICE && range->context != stream->context))
		die("a kernel would fault on %u bytes at %#llx", width, address);
}

/* Returns how many steps do what the kernel's text would. */
static unsigned int plan_job(struct step *steps, const struct CUstream_st *stream,
			     const struct copier_job *job)
{
	unsigned int count = 0;

	for (uint32_t first = 0; first < job->units; first = job->spans[count++].end) {
		const struct copier_span *span = &job->spans[count];
		size_t length = (size_t)(span->end - first) * span->width;

		check_reach(stream, span->to, span->width);
		check_reach(stream, span->from, span->width);
		steps[count] = (struct step){ .pausable = true };
		if (plan_copy(&steps[count], span->to, span->from, length))
			die("a kernel would copy past the end of an allocation");
		totals.copies++;
		totals.copied_bytes += length;
	}
	steps[count] = (struct step){ .kind = STEP_WRITE, .value = job->value };
	if (plan_word(&steps[count], stream, job->word))
		die("a kernel would fault on its word");
	totals.writes++;
	return count + 1;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
			unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
			unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
			void **kernelParams, void **extra)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuLaunchKernel", NEEDS_CONTEXT, hStream, &stream);
	struct step steps[COPIER_SPANS_MAX + 1];

	if (!rc && (CUcontext)f != stream->context)
		rc = CUDA_ERROR_INVALID_HANDLE;
	if (!rc && (blockDimX == 0 || blockDimX > COPIER_THREADS_MAX))
		rc = CUDA_ERROR_INVALID_VALUE;
	if (rc)
		return leave(rc);
	if (stream->capture.status != CU_STREAM_CAPTURE_STATUS_NONE)
		die("cuLaunchKernel was called on a stream that is being captured");
	return leave(launch(stream, steps, plan_job(steps, stream, kernelParams[0])));
}
