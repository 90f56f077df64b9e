/* The stand-in itself: the other cases prove nothing if it lets a driver's mistakes pass. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/harness/harness.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

struct word {
	_Atomic uint32_t *host;
	CUdeviceptr device;
};

static void start(void)
{
	CUcontext context;

	CHECK_OK(cuInit(0));
	CHECK_OK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK_OK(cuCtxSetCurrent(context));
}

static CUstream stream_with(unsigned int flags)
{
	CUstream stream;

	CHECK_OK(cuStreamCreate(&stream, flags));
	return stream;
}

static struct word mapped_word(void)
{
	struct word word;

	CHECK_OK(
		cuMemHostAlloc((void **)&word.host, sizeof(*word.host), CU_MEMHOSTALLOC_DEVICEMAP));
	CHECK_OK(cuMemHostGetDevicePointer(&word.device, word.host, 0));
	return word;
}

/* Whether a stream that waits keeps work that is queued later on another from running. */
static bool holds_back(CUstream waiting, CUstream other)
{
	struct word gate = mapped_word(), mark = mapped_word();
	bool held;

	CHECK_OK(cuStreamWaitValue32(waiting, gate.device, 1, CU_STREAM_WAIT_VALUE_GEQ));
	CHECK_OK(cuStreamWriteValue32(other, mark.device, 1, 0));
	idle_for(QUIET_MS);
	held = *mark.host == 0;
	*gate.host = 1;
	CHECK_OK(cuCtxSynchronize());
	CHECK_EQ(*mark.host, 1);
	return held;
}

CASE(the_stand_in_orders_streams_as_cuda_does, .ranks = 1)
{
	struct word gate, mark;
	CUstream first, second;

	start();
	first = stream_with(CU_STREAM_NON_BLOCKING);
	second = stream_with(CU_STREAM_NON_BLOCKING);
	gate = mapped_word();
	mark = mapped_word();
	*gate.host = UINT32_MAX;
	CHECK_OK(cuStreamWaitValue32(first, gate.device, 1, CU_STREAM_WAIT_VALUE_GEQ));
	CHECK_OK(cuStreamWriteValue32(second, mark.device, 1, 0));
	CHECK_OK(cuStreamSynchronize(second));
	CHECK_OK(cuStreamWriteValue32(NULL, mark.device, 2, 0));
	AWAIT(*mark.host == 2);
	CHECK_EQ(cuStreamQuery(first), CUDA_ERROR_NOT_READY);
	*gate.host = 2;
	CHECK_OK(cuStreamSynchronize(first));

	CHECK(holds_back(first, first));
	CHECK(holds_back(NULL, stream_with(0)));
	CHECK(holds_back(CU_STREAM_PER_THREAD, CU_STREAM_LEGACY));
	cuda_stand_in_share_queue(true);
	CHECK(holds_back(first, second));
}

static unsigned long long buffer_id(CUdeviceptr address)
{
	CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
	unsigned long long id;

	CHECK_OK(cuPointerGetAttributes(1, &attribute, (void *[]){ &id }, address));
	return id;
}

CASE(the_stand_in_keeps_device_memory_from_the_cpu, .ranks = 1)
{
	size_t page = getpagesize(), length;
	CUdeviceptr first, second;
	unsigned long long id;
	int ends[2], fd;
	uint8_t byte;

	CHECK_EQ(cuMemAlloc(&first, 1), CUDA_ERROR_NOT_INITIALIZED);
	CHECK_OK(cuInit(0));
	CHECK_EQ(cuMemAlloc(&first, 1), CUDA_ERROR_INVALID_CONTEXT);
	start();
	CHECK_OK(cuMemAlloc(&first, 2 * page - 1));
	CHECK_OK(pipe(ends));
	CHECK(write(ends[1], (void *)first, 1) < 0 && errno == EFAULT);
	CHECK_EQ(cuMemcpy((uintptr_t)&byte, first + 2 * page - 2, 2), CUDA_ERROR_INVALID_VALUE);
	CHECK_OK(cuMemGetHandleForAddressRange(&fd, first + page, page,
					       CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0));
	*(uint8_t *)cuda_stand_in_dma_buf(fd, &length) = 7;
	CHECK_EQ(length, page);
	CHECK_OK(cuMemcpy((uintptr_t)&byte, first + page, 1));
	CHECK_EQ(byte, 7);

	id = buffer_id(first);
	CHECK_OK(cuMemFree(first));
	CHECK_EQ(buffer_id(first), 0);
	CHECK_OK(cuMemAlloc(&second, 2 * page));
	CHECK_EQ(second, first);
	CHECK(buffer_id(second) > id);
	CHECK(cuda_stand_in_dma_buf(fd, NULL) == NULL);
	CHECK_EQ(cuStreamWriteValue32(NULL, (uintptr_t)mapped_word().host, 1, 0),
		 CUDA_ERROR_INVALID_VALUE);
}

CASE(the_stand_in_finds_symbols_by_version, .ranks = 1)
{
	CUdriverProcAddressQueryResult status;
	void *function;

	CHECK_OK(cuGetProcAddress("cuStreamGetCtx", &function, 12000, 0, NULL));
	CHECK(function == (void *)cuStreamGetCtx);
	CHECK_OK(cuGetProcAddress("cuStreamGetCtx", &function, 12050, 0, NULL));
	CHECK(function && function != (void *)cuStreamGetCtx);
	CHECK_OK(cuGetProcAddress("cuStreamGetId", &function, 11080, 0, &status));
	CHECK(!function && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
	CHECK_OK(cuGetProcAddress("cuMemAlloc_v2", &function, 12000, 0, &status));
	CHECK(!function && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

CASE(the_stand_in_spoils_a_capture_on_an_unsafe_call, .ranks = 1)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	CUdeviceptr memory;
	CUstream stream;
	CUgraph graph;

	start();
	stream = stream_with(CU_STREAM_NON_BLOCKING);
	CHECK_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	CHECK_EQ(cuMemAlloc(&memory, 1), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	CHECK_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

	CHECK_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	CHECK_OK(cuThreadExchangeStreamCaptureMode(&mode));
	CHECK_OK(cuMemAlloc(&memory, 1));
	CHECK_OK(cuStreamEndCapture(stream, &graph));
}

CASE(the_stand_in_aborts_a_progress_thread_that_calls_it, .ranks = 1)
{
	pid_t child = fork_rank();
	int status;

	if (child == 0) {
		set_limit(RLIMIT_CORE, 0);
		signal(SIGABRT, SIG_DFL);
		close(STDERR_FILENO);
		prctl(PR_SET_NAME, "weft-poll-0");
		_exit(cuInit(0));
	}
	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}
