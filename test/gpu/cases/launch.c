/* Launches the kernels of kernels.cu through the driver API, which needs no CUDA runtime. */
#include "test/cuda/kernels.h"

#include "test/harness/harness.h"

enum {
	BLOCK_THREADS = 256
};

/* The build makes it from kernels.cu. */
extern const unsigned long long kernels_image[];

static CUfunction fill, check, gate, copy_word;

void load_kernels(void)
{
	CUmodule module;

	CHECK_OK(cuModuleLoadData(&module, kernels_image));
	CHECK_OK(cuModuleGetFunction(&fill, module, "fill"));
	CHECK_OK(cuModuleGetFunction(&check, module, "check"));
	CHECK_OK(cuModuleGetFunction(&gate, module, "gate"));
	CHECK_OK(cuModuleGetFunction(&copy_word, module, "copy_word"));
}

static void launch_for_bytes(CUstream stream, CUfunction kernel, size_t size, void **arguments)
{
	CHECK_OK(cuLaunchKernel(kernel, size / BLOCK_THREADS + 1, 1, 1, BLOCK_THREADS, 1, 1, 0,
				stream, arguments, NULL));
}

static void launch_once(CUstream stream, CUfunction kernel, void **arguments)
{
	CHECK_OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

struct pattern {
	uint64_t first, step;
};

static struct pattern pattern_for(uint64_t seed)
{
	uint64_t words[2];

	fill_pattern((uint8_t *)words, sizeof(words), seed);
	return (struct pattern){ words[0], words[1] - words[0] };
}

void launch_fill(CUstream stream, CUdeviceptr bytes, size_t size, uint64_t seed)
{
	struct pattern pattern = pattern_for(seed);

	launch_for_bytes(stream, fill, size,
			 (void *[]){ &bytes, &size, &pattern.first, &pattern.step });
}

void launch_check(CUstream stream, CUdeviceptr bytes, size_t size, uint64_t seed,
		  CUdeviceptr mismatch)
{
	struct pattern pattern = pattern_for(seed);

	launch_for_bytes(stream, check, size,
			 (void *[]){ &bytes, &size, &pattern.first, &pattern.step, &mismatch });
}

void launch_gate(CUstream stream, CUdeviceptr word, uint32_t value)
{
	launch_once(stream, gate, (void *[]){ &word, &value });
}

void launch_copy_word(CUstream stream, CUdeviceptr to, CUdeviceptr from)
{
	launch_once(stream, copy_word, (void *[]){ &to, &from });
}
