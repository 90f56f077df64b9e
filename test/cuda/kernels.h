/*
 * What the portable cases need of a GPU beyond the driver API. On the stand-in, host functions play
 * the kernels; test/gpu/ has real ones. Addresses are as kernels see them.
 */
#ifndef TEST_CUDA_KERNELS_H
#define TEST_CUDA_KERNELS_H

#include <cuda.h>
#include <stdbool.h>

/* Whether there is a libcuda to call. */
bool find_libcuda(void);

/* Readies the kernels for the current context, so that no launch has to wait for the GPU. */
void load_kernels(void);

/* As fill_pattern(). */
void launch_fill(CUstream stream, CUdeviceptr bytes, size_t size, uint64_t seed);

/* Stores 1 in the word at `mismatch`, unless holds_pattern() would hold. */
void launch_check(CUstream stream, CUdeviceptr bytes, size_t size, uint64_t seed,
		  CUdeviceptr mismatch);

/* Runs until the word is at least `value`. */
void launch_gate(CUstream stream, CUdeviceptr word, uint32_t value);

void launch_copy_word(CUstream stream, CUdeviceptr to, CUdeviceptr from);

#endif
