/* The driver's functions for streams, as in struct gpu_driver. */
#ifndef DRIVERS_CUDA_STREAM_H
#define DRIVERS_CUDA_STREAM_H

#include "engine/driver_gpu.h"

int cuda_find_stream(void *handle, struct gpu_stream *stream);
int cuda_check_stream(const struct gpu_stream *stream);
int cuda_own_stream(void *context, enum gpu_purpose purpose, struct gpu_stream *stream);
int cuda_copy(const struct gpu_stream *stream, void *to, const void *from, size_t length);
int cuda_signal(const struct gpu_stream *stream, const struct gpu_signal *signals,
		unsigned int count);
const struct gpu_copier *cuda_find_copier(void *context, bool may_load);
int cuda_copy_and_store(const struct gpu_stream *stream, const struct gpu_copier *copier,
			const struct gpu_copy *copies, size_t count,
			const struct gpu_signal *store);
int cuda_is_idle(const struct gpu_stream *stream);

#endif
