#include "test/gpu/gds/device.h"

#include "test/gpu/gds/kernels.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_OF(name) #name
#define FIND(name) *(void **)&cuda.name = driver_function(TEXT_OF(name));

enum {
	BUFFERS_MAX = 256,
	QUIET_US = 20000,
};

struct driver cuda;
int device_count;

static void *library;
static CUcontext context;
static atomic_uint *gate;
static CUdeviceptr gate_on_device;
static struct buffer buffers[BUFFERS_MAX];
static atomic_size_t buffer_count;

void *driver_function(const char *name)
{
	void *function = dlsym(library, name);

	expect_equal(function != NULL, true, name, __FILE__, __LINE__);
	return function;
}

const char *device_open(int rank, int size)
{
	CUdevice device;
	CUresult result;
	int mode;

	library = dlopen("libcuda.so.1", RTLD_NOW);
	if (!library)
		return "no GPU: NVIDIA's driver is not installed";
	DRIVER_FUNCTIONS(FIND)
	result = cuda.cuInit(0);
	if (result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY)
		return "no GPU: CUDA finds none";
	EXPECT_OK(result);
	EXPECT_OK(cuda.cuDeviceGetCount(&device_count));
	EXPECT_OK(cuda.cuDeviceGet(&device, rank % device_count));
	EXPECT_OK(cuda.cuDeviceGetAttribute(&mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, device));
	if (size > device_count && mode != CU_COMPUTEMODE_DEFAULT)
		return "the GPU's compute mode lets no two processes share it";
	EXPECT_OK(cuda.cuDevicePrimaryCtxRetain(&context, device));
	device_enter();
	kernels_load();
	EXPECT_OK(cuda.cuMemHostAlloc((void **)&gate, sizeof(*gate), CU_MEMHOSTALLOC_DEVICEMAP));
	EXPECT_OK(cuda.cuMemHostGetDevicePointer(&gate_on_device, gate, 0));
	*gate = 0;
	return NULL;
}

void device_enter(void)
{
	EXPECT_OK(cuda.cuCtxSetCurrent(context));
}

CUstream stream_create(void)
{
	CUstream stream;

	EXPECT_OK(cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	return stream;
}

bool stays_held(CUstream stream)
{
	usleep(QUIET_US);
	return cuda.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
}

void gate_close(CUstream stream)
{
	/* A stream's first use pins memory, for which CUDA may wait until the gate is open. */
	ib_wait_on_stream(&(ib_status_t){ 0 }, stream);
	EXPECT_OK(cuda.cuStreamWaitValue32(stream, gate_on_device, *gate + 1,
					   CU_STREAM_WAIT_VALUE_GEQ));
}

void gate_open(void)
{
	++*gate;
}

static uint32_t *allocate(enum place place, size_t size)
{
	CUdeviceptr address = 0;
	void *words = NULL;

	if (place == ON_DEVICE)
		EXPECT_OK(cuda.cuMemAlloc(&address, size));
	else if (place == MANAGED)
		EXPECT_OK(cuda.cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
	else if (place == PINNED)
		EXPECT_OK(cuda.cuMemHostAlloc(&words, size, 0));
	else
		words = malloc(size);
	EXPECT(address || words);
	return words ? words : (void *)(uintptr_t)address;
}

static bool is_on_host(struct buffer buffer)
{
	return buffer.place == ON_HOST || buffer.place == PINNED;
}

void copy_words(uint32_t *to, const uint32_t *from, size_t count)
{
	EXPECT_OK(cuda.cuMemcpy((uintptr_t)to, (uintptr_t)from, count * sizeof(*to)));
	/* A copy out of pageable memory may return before it has landed. */
	EXPECT_OK(cuda.cuStreamSynchronize(CU_STREAM_LEGACY));
}

struct buffer buffer_create(enum place place, uint32_t count, uint32_t seed)
{
	size_t size = count * sizeof(uint32_t), index = buffer_count++;
	struct buffer buffer = { allocate(place, size), (int)size, count, place, NULL };
	uint32_t *words = is_on_host(buffer) ? buffer.words : allocate(ON_HOST, size);

	for (uint32_t i = 0; i < count; i++)
		words[i] = pattern_word(seed, i);
	if (words != buffer.words) {
		copy_words(buffer.words, words, count);
		free(words);
	}
	buffer.reg = ib_register(buffer.words, size);
	EXPECT(buffer.reg && index < BUFFERS_MAX);
	buffers[index] = buffer;
	return buffer;
}

void buffers_free(void)
{
	while (buffer_count > 0) {
		struct buffer buffer = buffers[--buffer_count];

		if (buffer.place == ON_HOST)
			free(buffer.words);
		else if (buffer.place == PINNED)
			EXPECT_OK(cuda.cuMemFreeHost(buffer.words));
		else
			EXPECT_OK(cuda.cuMemFree((uintptr_t)buffer.words));
	}
}

bool part_holds(struct buffer buffer, uint32_t first, uint32_t end, uint32_t seed)
{
	uint32_t *words = is_on_host(buffer) ? buffer.words : allocate(ON_HOST, buffer.size);
	uint32_t i = first;

	if (words != buffer.words)
		copy_words(words, buffer.words, buffer.count);
	while (i < end && words[i] == pattern_word(seed, i))
		i++;
	if (words != buffer.words)
		free(words);
	return i == end;
}

bool holds(struct buffer buffer, uint32_t seed)
{
	return part_holds(buffer, 0, buffer.count, seed);
}

void launch_fill(struct buffer buffer, uint32_t seed, CUstream stream)
{
	launch((struct work){ WORK_FILL, buffer.count, buffer.words, .seed = seed }, stream);
}

void launch_copy(struct buffer to, const void *from, CUstream stream)
{
	launch((struct work){ WORK_COPY, to.count, to.words, .from = from }, stream);
}
