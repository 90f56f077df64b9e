#include "test/gpu/gds/kernels.h"

#include "test/gpu/gds/device.h"

enum {
	BLOCK = 256,
};

/* kernels.cu, as nvcc and bin2c leave it. */
extern const unsigned long long kernels_image[];

const char kernels_platform[] = "GPU";
static CUfunction run_work;

void kernels_load(void)
{
	CUresult (*load_module)(CUmodule *, const void *);
	CUresult (*get_function)(CUfunction *, CUmodule, const char *);
	CUmodule module;

	*(void **)&load_module = driver_function("cuModuleLoadData");
	*(void **)&get_function = driver_function("cuModuleGetFunction");
	EXPECT_OK(load_module(&module, kernels_image));
	EXPECT_OK(get_function(&run_work, module, "run_work"));
}

void launch(struct work work, CUstream stream)
{
	static __typeof__(cuLaunchKernel) *launch_kernel;

	if (!launch_kernel)
		*(void **)&launch_kernel = driver_function("cuLaunchKernel");
	EXPECT_OK(launch_kernel(run_work, (work.count + BLOCK - 1) / BLOCK, 1, 1, BLOCK, 1, 1, 0,
				stream, (void *[]){ &work }, NULL));
}
