#include "work.h"

extern "C" __global__ void run_work(struct work work)
{
	uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;

	if (i < work.count)
		work_on_word(&work, i);
}
