/* kernels.c has these for a GPU, and test/facades/gds/host_kernels.c for the stand-in. */
#ifndef TEST_GPU_GDS_KERNELS_H
#define TEST_GPU_GDS_KERNELS_H

#include "test/gpu/gds/work.h"

#include <cuda.h>

/* What the kernels run on, in words. */
extern const char kernels_platform[];

/* Into the current context. A later load would wait for streams that a gate or a peer holds. */
void kernels_load(void);

void launch(struct work work, CUstream stream);

#endif
