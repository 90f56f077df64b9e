/* Stream handles, the default streams among them. */
#include "test/cuda/stand_in/internal.h"

static struct list streams = { &streams, &streams };

static struct CUstream_st *create(CUstream alias, bool blocking)
{
	struct CUstream_st *stream = allocate_zeroed(sizeof(*stream));

	stream->id = next_id();
	stream->context = current_context();
	stream->alias = alias;
	stream->thread = this_thread();
	stream->blocking = blocking;
	list_init(&stream->capture.link);
	list_init(&stream->busy_link);
	list_init(&stream->queue);
	pthread_cond_init(&stream->wake, NULL);
	list_append(&streams, &stream->link);
	if (!alias)
		totals.streams++;
	return stream;
}

static void destroy(struct CUstream_st *stream)
{
	if (!stream->alias)
		totals.streams--;
	list_remove(&stream->capture.link);
	list_remove(&stream->link);
	queue_close(stream);
}

void streams_destroy_all(CUcontext context)
{
	list_for_each(node, &streams) {
		struct CUstream_st *stream = container_of(node, struct CUstream_st, link);

		if (stream->context == context)
			destroy(stream);
	}
}

static struct CUstream_st *default_stream(CUstream alias)
{
	list_for_each(node, &streams) {
		struct CUstream_st *stream = container_of(node, struct CUstream_st, link);

		if (stream->alias == alias && stream->context == current_context() &&
		    (alias == CU_STREAM_LEGACY || stream->thread == this_thread()))
			return stream;
	}
	return create(alias, true);
}

static CUresult find_stream(CUstream handle, struct CUstream_st **stream)
{
	if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
		CUresult rc = check_context(current_context());

		if (!rc)
			*stream = default_stream(handle ? handle : CU_STREAM_LEGACY);
		return rc;
	}
	list_for_each(node, &streams) {
		*stream = container_of(node, struct CUstream_st, link);
		if (*stream == handle)
			return CUDA_SUCCESS;
	}
	die("%p is not a stream, or has been destroyed", (void *)handle);
}

CUresult enter_stream(const char *function, enum needs needs, CUstream handle,
		      struct CUstream_st **stream)
{
	CUresult rc = enter(function, needs);

	return rc ? rc : find_stream(handle, stream);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
	CUresult rc = enter("cuStreamCreate", NEEDS_CONTEXT);

	if (!rc && (Flags & ~CU_STREAM_NON_BLOCKING))
		rc = CUDA_ERROR_INVALID_VALUE;
	if (!rc)
		*phStream = create(NULL, !(Flags & CU_STREAM_NON_BLOCKING));
	return leave(rc);
}

CUresult cuStreamDestroy(CUstream hStream)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuStreamDestroy", NEEDS_INIT, hStream, &stream);

	if (!rc && stream->alias)
		rc = CUDA_ERROR_INVALID_HANDLE;
	if (!rc)
		destroy(stream);
	return leave(rc);
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuStreamGetCtx", NEEDS_INIT, hStream, &stream);

	if (!rc)
		*pctx = stream->context;
	return leave(rc);
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuStreamGetId", NEEDS_INIT, hStream, &stream);

	if (!rc)
		*streamId = stream->id;
	return leave(rc);
}

CUresult cuStreamQuery(CUstream hStream)
{
	struct CUstream_st *stream;
	CUresult rc =
		enter_stream("cuStreamQuery", NEEDS_INIT | NEEDS_NO_CAPTURE | NEEDS_NO_INJECTION,
			     hStream, &stream);

	if (!rc)
		rc = capture_check_waiting(stream);
	if (!rc)
		rc = queue_is_idle(stream) ? injected_error("cuStreamQuery") : CUDA_ERROR_NOT_READY;
	return leave(rc);
}

CUresult cuStreamSynchronize(CUstream hStream)
{
	struct CUstream_st *stream;
	CUresult rc = enter_stream("cuStreamSynchronize", NEEDS_INIT | NEEDS_NO_CAPTURE, hStream,
				   &stream);

	if (!rc)
		rc = capture_check_waiting(stream);
	if (!rc)
		queue_drain_stream(stream);
	return leave(rc);
}
