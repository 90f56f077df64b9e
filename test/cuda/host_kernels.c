/* The kernels of kernels.h, played by host functions on the stand-in. */
#include "test/cuda/kernels.h"

#include "test/cuda/stand_in/stand_in.h"
#include "test/harness/harness.h"

struct launch {
	void (*kernel)(const struct launch *launch);
	CUdeviceptr input, output;
	size_t size;
	uint64_t value;
};

bool find_libcuda(void)
{
	return true;
}

void load_kernels(void)
{
}

/* Looked up when the kernel runs, since that is when a GPU would fault. */
static void *reach(CUdeviceptr address, size_t size)
{
	void *bytes = cuda_stand_in_backing(address, size);

	if (!bytes)
		fail_at(__FILE__, __LINE__, "a kernel cannot reach %zu bytes at %#llx", size,
			address);
	return bytes;
}

static _Atomic uint32_t *reach_word(CUdeviceptr address)
{
	return reach(address, sizeof(uint32_t));
}

static void run(void *argument)
{
	struct launch *launch = argument;

	launch->kernel(launch);
	free(launch);
}

static void queue(CUstream stream, struct launch launch)
{
	struct launch *copy = malloc(sizeof(*copy));

	CHECK(copy != NULL);
	*copy = launch;
	CHECK_OK(cuLaunchHostFunc(stream, run, copy));
}

static void fill(const struct launch *launch)
{
	fill_pattern(reach(launch->output, launch->size), launch->size, launch->value);
}

void launch_fill(CUstream stream, CUdeviceptr bytes, size_t size, uint64_t seed)
{
	queue(stream, (struct launch){ fill, .output = bytes, .size = size, .value = seed });
}

static void check(const struct launch *launch)
{
	if (!holds_pattern(reach(launch->input, launch->size), launch->size, launch->value))
		*reach_word(launch->output) = 1;
}

void launch_check(CUstream stream, CUdeviceptr bytes, size_t size, uint64_t seed,
		  CUdeviceptr mismatch)
{
	queue(stream, (struct launch){ check, bytes, mismatch, size, seed });
}

static void gate(const struct launch *launch)
{
	while (*reach_word(launch->input) < launch->value)
		usleep(100);
}

void launch_gate(CUstream stream, CUdeviceptr word, uint32_t value)
{
	queue(stream, (struct launch){ gate, .input = word, .value = value });
}

static void copy_word(const struct launch *launch)
{
	*reach_word(launch->output) = *reach_word(launch->input);
}

void launch_copy_word(CUstream stream, CUdeviceptr to, CUdeviceptr from)
{
	queue(stream, (struct launch){ copy_word, .input = from, .output = to });
}
