/* The kernels of test/cuda/kernels.h. test/gpu/cases/launch.c loads and launches them. */
#include <stddef.h>
#include <stdint.h>

/* The harness's pattern: 64-bit words, little-endian, that rise by `step` from `first`. */
static __device__ uint8_t pattern_byte(size_t index, uint64_t first, uint64_t step)
{
	return (first + index / 8 * step) >> index % 8 * 8;
}

extern "C" __global__ void fill(uint8_t *bytes, size_t size, uint64_t first, uint64_t step)
{
	size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;

	if (index < size)
		bytes[index] = pattern_byte(index, first, step);
}

extern "C" __global__ void check(const uint8_t *bytes, size_t size, uint64_t first, uint64_t step,
				 uint32_t *mismatch)
{
	size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;

	if (index < size && bytes[index] != pattern_byte(index, first, step))
		*mismatch = 1;
}

extern "C" __global__ void gate(const volatile uint32_t *word, uint32_t value)
{
	while (*word < value)
		__nanosleep(10000);
}

extern "C" __global__ void copy_word(uint32_t *to, const volatile uint32_t *from)
{
	*to = *from;
}
