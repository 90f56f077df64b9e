/* The state of graph captures, and the calls that they forbid. No graph is ever built. */
#include "test/cuda/stand_in/internal.h"

static struct list captures = { &captures, &captures };
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static struct CUstream_st *stream_at(struct list *node)
{
	return container_of(node, struct CUstream_st, capture.link);
}

static CUresult invalidate(struct CUstream_st *stream, CUresult error)
{
	stream->capture.status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
	return error;
}

static bool restrains_this_thread(const struct capture *capture)
{
	if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
		return false;
	if (capture->thread == this_thread())
		return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
	return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
	       capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_thread(void)
{
	CUresult rc = CUDA_SUCCESS;

	list_for_each(node, &captures) {
		if (restrains_this_thread(&stream_at(node)->capture))
			rc = invalidate(stream_at(node), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	}
	return rc;
}

CUresult capture_check_context(CUcontext context)
{
	CUresult rc = CUDA_SUCCESS;

	list_for_each(node, &captures) {
		if (stream_at(node)->context == context)
			rc = invalidate(stream_at(node), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	}
	return rc;
}

static struct CUstream_st *capture_joined_by(const struct CUstream_st *stream)
{
	if (stream->alias != CU_STREAM_LEGACY)
		return NULL;
	list_for_each(node, &captures) {
		if (stream_at(node)->blocking && stream_at(node)->context == stream->context)
			return stream_at(node);
	}
	return NULL;
}

CUresult capture_check_legacy(const struct CUstream_st *stream)
{
	struct CUstream_st *joined = capture_joined_by(stream);

	return joined ? invalidate(joined, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

CUresult capture_check_waiting(struct CUstream_st *stream)
{
	if (stream->capture.status != CU_STREAM_CAPTURE_STATUS_NONE)
		return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	return capture_check_legacy(stream);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
	CUresult rc = enter("cuThreadExchangeStreamCaptureMode", NEEDS_INIT);
	CUstreamCaptureMode previous = thread_mode;

	if (rc || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
		return leave(rc ? rc : CUDA_ERROR_INVALID_VALUE);
	thread_mode = *mode;
	*mode = previous;
	return leave(CUDA_SUCCESS);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuStreamIsCapturing", NEEDS_INIT, hStream, &stream);

	if (!rc && capture_joined_by(stream))
		rc = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
	if (!rc)
		*captureStatus = stream->capture.status;
	return leave(rc);
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuStreamBeginCapture", NEEDS_INIT, hStream, &stream);

	if (rc)
		return leave(rc);
	if (stream->alias == CU_STREAM_LEGACY)
		return leave(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	if (stream->capture.status != CU_STREAM_CAPTURE_STATUS_NONE)
		return leave(CUDA_ERROR_ILLEGAL_STATE);

	stream->capture.status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
	stream->capture.mode = mode;
	stream->capture.thread = this_thread();
	list_append(&captures, &stream->capture.link);
	return leave(CUDA_SUCCESS);
}

static CUresult end_capture(struct capture *capture, CUgraph *graph)
{
	bool is_valid = capture->status == CU_STREAM_CAPTURE_STATUS_ACTIVE;

	if (capture->status == CU_STREAM_CAPTURE_STATUS_NONE)
		return CUDA_ERROR_ILLEGAL_STATE;
	if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != this_thread())
		return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;

	capture->status = CU_STREAM_CAPTURE_STATUS_NONE;
	list_remove(&capture->link);
	*graph = is_valid ? (CUgraph)(uintptr_t)next_id() : NULL;
	return is_valid ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuStreamEndCapture", NEEDS_INIT, hStream, &stream);

	return leave(rc ? rc : end_capture(&stream->capture, phGraph));
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
	CUresult rc = enter("cuGraphDestroy", NEEDS_INIT);

	return leave(!rc && !hGraph ? CUDA_ERROR_INVALID_VALUE : rc);
}
