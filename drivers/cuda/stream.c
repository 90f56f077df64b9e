#include "drivers/cuda/stream.h"

#include "drivers/cuda/copier.h"
#include "drivers/cuda/library.h"
#include "engine/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Never destroyed: nothing tells whether its context still exists, and it ends with that. */
struct own_stream {
	struct own_stream *next;
	unsigned long long context_id;
	enum gpu_purpose purpose;
	struct gpu_stream stream;
};

/* Nor is this. */
struct gpu_copier {
	struct gpu_copier *next;
	unsigned long long context_id;
	CUfunction function; /* NULL if it could not be loaded */
};

enum {
	/* Rounds of the copier's threads over the widest units. Past them, copy engines win. */
	COPIER_ROUNDS_MAX = 8
};

static _Atomic(struct gpu_copier *) copiers;
static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;
static struct own_stream *own_streams;

/* A graph would replay the same values, and its waits would pass at once from the second time. */
static int refuse_if_capturing(CUstream handle)
{
	CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
	CUresult result = cu.StreamIsCapturing(handle, &status);

	if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE)
		return fail(-EOPNOTSUPP, "the CUDA stream is being captured, and weft's operations "
					 "cannot be part of a graph");
	if (result == CUDA_ERROR_INVALID_CONTEXT)
		return fail(-EINVAL, "the CUDA stream has no context; for a default stream, call "
				     "cudaSetDevice() on this thread first");
	return result == CUDA_SUCCESS ? 0 : cuda_fail(result, "asking about a CUDA stream");
}

static void warn_once_of_lazy_loading(void)
{
	static atomic_bool has_looked;
	CUmoduleLoadingMode mode;

	if (!atomic_load(&has_looked) && !atomic_exchange(&has_looked, true) &&
	    cu.ModuleGetLoadingMode(&mode) == CUDA_SUCCESS && mode == CU_MODULE_LAZY_LOADING)
		log_write(LOG_WARN,
			  "CUDA loads kernels lazily, so a kernel's first launch can deadlock with "
			  "a stream that waits for a message; set CUDA_MODULE_LOADING=EAGER");
}

static int identify(struct gpu_stream *stream)
{
	unsigned long long id = 0;
	CUresult result = cu.StreamGetId(stream->handle, &id);

	stream->id = id;
	return result == CUDA_SUCCESS ? 0 : cuda_fail(result, "asking about a CUDA stream");
}

/* Capturing is ruled out first, since other questions about such a stream can ruin the capture. */
int cuda_find_stream(void *handle, struct gpu_stream *stream)
{
	CUcontext context = NULL;
	CUresult result;
	int rc = refuse_if_capturing(handle);

	if (rc < 0)
		return rc;
	result = cu.StreamGetCtx(handle, &context);
	if (result != CUDA_SUCCESS)
		return cuda_fail(result, "asking for a CUDA stream's context");
	warn_once_of_lazy_loading();
	*stream = (struct gpu_stream){ .handle = handle, .context = context };
	return identify(stream);
}

int cuda_check_stream(const struct gpu_stream *stream)
{
	struct cuda_visit visit;
	int rc = cuda_enter(stream->context, &visit);

	if (rc < 0)
		return rc;
	rc = refuse_if_capturing(stream->handle);
	cuda_leave(&visit);
	return rc;
}

/* Non-blocking, or it would wait for the legacy default stream, and that for the program's. */
static int create(struct gpu_stream *stream)
{
	struct cuda_visit visit;
	CUstream handle = NULL;
	CUresult result;
	int rc = cuda_enter(stream->context, &visit);

	if (rc < 0)
		return rc;
	result = cu.StreamCreate(&handle, CU_STREAM_NON_BLOCKING);
	stream->handle = handle;
	rc = result == CUDA_SUCCESS ? identify(stream)
				    : cuda_fail(result, "creating a CUDA stream");
	cuda_leave(&visit);
	return rc;
}

static int find_or_create(struct own_stream *wanted)
{
	struct own_stream *own = own_streams;
	int rc;

	while (own && (own->context_id != wanted->context_id || own->purpose != wanted->purpose))
		own = own->next;
	if (own) {
		wanted->stream = own->stream;
		return 0;
	}
	own = malloc(sizeof(*own));
	rc = own ? create(&wanted->stream) : fail(-ENOMEM, "no memory for a CUDA stream");
	if (rc < 0) {
		free(own);
		return rc;
	}
	*own = *wanted;
	own->next = own_streams;
	own_streams = own;
	return 0;
}

int cuda_own_stream(void *context, enum gpu_purpose purpose, struct gpu_stream *stream)
{
	struct own_stream wanted = { .purpose = purpose, .stream.context = context };
	CUresult result = cu.CtxGetId(context, &wanted.context_id);
	int rc;

	if (result != CUDA_SUCCESS)
		return cuda_fail(result, "asking about a CUDA context");
	pthread_mutex_lock(&own_lock);
	rc = find_or_create(&wanted);
	pthread_mutex_unlock(&own_lock);
	*stream = wanted.stream;
	return rc;
}

int cuda_copy(const struct gpu_stream *stream, void *to, const void *from, size_t length)
{
	struct cuda_visit visit;
	CUresult result;
	int rc = cuda_enter(stream->context, &visit);

	if (rc < 0)
		return rc;
	result = cu.MemcpyAsync((uintptr_t)to, (uintptr_t)from, length, stream->handle);
	cuda_leave(&visit);
	if (result == CUDA_SUCCESS)
		return 0;
	cuda_fail(result, "copying %zu bytes from %p to %p", length, from, to);
	return -EIO;
}

static CUstreamBatchMemOpParams operation_for(const struct gpu_signal *signal)
{
	if (signal->is_wait)
		return (CUstreamBatchMemOpParams){
			.waitValue = { .operation = CU_STREAM_MEM_OP_WAIT_VALUE_32,
				       .address = signal->address,
				       .value = signal->value,
				       .flags = CU_STREAM_WAIT_VALUE_GEQ }
		};
	return (CUstreamBatchMemOpParams){ .writeValue = {
						   .operation = CU_STREAM_MEM_OP_WRITE_VALUE_32,
						   .address = signal->address,
						   .value = signal->value,
						   .flags = CU_STREAM_WRITE_VALUE_DEFAULT } };
}

int cuda_signal(const struct gpu_stream *stream, const struct gpu_signal *signals,
		unsigned int count)
{
	CUstreamBatchMemOpParams operations[GPU_SIGNALS_MAX];
	CUresult result = CUDA_ERROR_NOT_SUPPORTED;
	struct cuda_visit visit;
	int rc = cuda_enter(stream->context, &visit);

	if (rc < 0)
		return rc;
	for (unsigned int i = 0; i < count; i++)
		operations[i] = operation_for(&signals[i]);
	if (cu.StreamBatchMemOp)
		result = cu.StreamBatchMemOp(stream->handle, count, operations, 0);
	cuda_leave(&visit);
	return result == CUDA_SUCCESS ? 0 : cuda_fail(result, "queuing a stream memory operation");
}

/* Asking for the function loads it, even if CUDA is lazy, so that no launch has to. */
static CUfunction load_copier(CUcontext context)
{
	CUfunction function = NULL;
	struct cuda_visit visit;
	CUmodule module;
	CUresult result;

	if (cuda_enter(context, &visit) < 0)
		return NULL;
	result = cu.ModuleLoadData(&module, copier_text);
	if (result == CUDA_SUCCESS)
		result = cu.ModuleGetFunction(&function, module, COPIER_NAME);
	cuda_leave(&visit);
	if (result == CUDA_SUCCESS)
		return function;
	cuda_fail(result, "loading a kernel");
	log_write(LOG_WARN, "doing without cuda.copy_kernel, after failing at %s", failure_text());
	return NULL;
}

/* No lock, which would be held while CUDA blocks. Two threads may so load one each. */
const struct gpu_copier *cuda_find_copier(void *context, bool may_load)
{
	struct gpu_copier *copier = atomic_load(&copiers);
	unsigned long long id;

	if (cu.CtxGetId(context, &id) != CUDA_SUCCESS)
		return NULL;
	while (copier && copier->context_id != id)
		copier = copier->next;
	if (!copier && may_load && (copier = calloc(1, sizeof(*copier)))) {
		copier->context_id = id;
		copier->function = load_copier(context);
		copier->next = atomic_load(&copiers);
		while (!atomic_compare_exchange_weak(&copiers, &copier->next, copier))
			continue;
	}
	return copier && copier->function ? copier : NULL;
}

static uint32_t width_for(const struct gpu_copy *copy)
{
	uint64_t all = copy->mapped_to | copy->mapped_from | copy->length;

	if (all % COPIER_WIDEST == 0)
		return COPIER_WIDEST;
	return all % sizeof(uint32_t) == 0 ? sizeof(uint32_t) : 1;
}

/* A round of narrow units takes as long, and saves a copy engine less, so they count double. */
static bool plan_job(struct copier_job *job, const struct gpu_copy *copies, size_t count)
{
	uint64_t cost = 0;

	if (count > COPIER_SPANS_MAX)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint32_t width = width_for(&copies[i]);
		uint64_t units = copies[i].length / width;

		cost += width == COPIER_WIDEST ? units : 2 * units;
		job->units += (uint32_t)units;
		job->spans[i] = (struct copier_span){ copies[i].mapped_to, copies[i].mapped_from,
						      job->units, width };
	}
	return cost > 0 && cost <= (uint64_t)COPIER_ROUNDS_MAX * COPIER_THREADS_MAX;
}

int cuda_copy_and_store(const struct gpu_stream *stream, const struct gpu_copier *copier,
			const struct gpu_copy *copies, size_t count, const struct gpu_signal *store)
{
	struct copier_job job = { .word = store->address, .value = store->value };
	struct cuda_visit visit;
	CUresult result;
	int rc;

	if (!plan_job(&job, copies, count))
		return 0;
	rc = cuda_enter(stream->context, &visit);
	if (rc < 0)
		return rc;
	result = cu.LaunchKernel(copier->function, 1, 1, 1,
				 (unsigned int)min_u64(job.units, COPIER_THREADS_MAX), 1, 1, 0,
				 stream->handle, (void *[]){ &job }, NULL);
	cuda_leave(&visit);
	return result == CUDA_SUCCESS ? 1 : cuda_fail(result, "launching a kernel for copies");
}

int cuda_is_idle(const struct gpu_stream *stream)
{
	struct cuda_visit visit;
	CUresult result;

	if (cuda_enter(stream->context, &visit) < 0)
		return -EIO;
	result = cu.StreamQuery(stream->handle);
	cuda_leave(&visit);
	if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY)
		return result == CUDA_SUCCESS;
	cuda_fail(result, "the GPU has failed");
	return -EIO;
}
