/* The driver's functions for memory, as in struct gpu_driver. */
#ifndef DRIVERS_CUDA_MEMORY_H
#define DRIVERS_CUDA_MEMORY_H

#include "engine/driver_gpu.h"

int cuda_locate(const void *address, struct gpu_allocation *allocation);
bool cuda_open_to_devices(const struct gpu_allocation *allocation);
int cuda_export_dma_buf(const struct gpu_allocation *allocation, void *pages, size_t length);
int cuda_pin(void *context, void *pages, size_t length, uint64_t *address);
int cuda_unpin(void *context, void *pages);

#endif
