#include "drivers/cuda/library.h"
#include "drivers/cuda/memory.h"
#include "drivers/cuda/stream.h"

const struct gpu_driver gpu_driver = {
	.load = cuda_load,
	.is_in_use = cuda_is_in_use,

	.locate = cuda_locate,
	.open_to_devices = cuda_open_to_devices,
	.export_dma_buf = cuda_export_dma_buf,
	.pin = cuda_pin,
	.unpin = cuda_unpin,

	.find_stream = cuda_find_stream,
	.check_stream = cuda_check_stream,
	.own_stream = cuda_own_stream,
	.copy = cuda_copy,
	.signal = cuda_signal,
	.find_copier = cuda_find_copier,
	.copy_and_store = cuda_copy_and_store,
	.is_idle = cuda_is_idle,
};
