/* The kernels of test/gpu/gds, as host functions of the stand-in for libcuda. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/gpu/gds/expect.h"
#include "test/gpu/gds/kernels.h"

#include <stdlib.h>

const char kernels_platform[] = "stand-in, which says nothing of speed";

void kernels_load(void)
{
	EXPECT_EQ(cuda_stand_in_calls("cuLaunchHostFunc"), 0);
}

static uint32_t *reach(const uint32_t *address, size_t count)
{
	uint32_t *words = cuda_stand_in_backing((uintptr_t)address, count * sizeof(*words));

	EXPECT(words);
	return words;
}

static void run_work(void *argument)
{
	struct work work = *(struct work *)argument;

	free(argument);
	work.to = reach(work.to, work.count);
	if (work.from)
		work.from = reach(work.from, work.count + 2 * work.width);
	for (uint32_t i = 0; i < work.count; i++)
		work_on_word(&work, i);
}

void launch(struct work work, CUstream stream)
{
	struct work *copy = malloc(sizeof(*copy));

	EXPECT(copy);
	*copy = work;
	EXPECT_OK(cuLaunchHostFunc(stream, run_work, copy));
}
