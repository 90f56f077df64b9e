/* GPUDirect: which devices reach GPU memory, and what they do there in the CPU's place. */
#ifndef DRIVERS_VERBS_GPU_H
#define DRIVERS_VERBS_GPU_H

#include "drivers/verbs/pins.h"

/* Returns the enum gpu_direct that the device, the kernel and the settings allow. */
uint32_t verbs_gpu_survey(const struct verbs_device *device);

int verbs_pin_gpu(struct fabric *base, uint16_t ports, const struct gpu_span *span,
		  struct pin **pin);
int verbs_copy_gpu(struct pin *base, void *gpu, void *host, uint64_t length, bool to_gpu);
int verbs_flush_gpu(struct pin *base, bool for_peers);

/* Before the device is asked to write into the pin. */
static inline void verbs_gpu_note_writer(struct verbs_pin *pin, const struct verbs_device *device)
{
	unsigned int bit = 1U << device->index;

	if (!(atomic_load(&pin->gpu.writers) & bit))
		atomic_fetch_or(&pin->gpu.writers, bit);
}

#endif
