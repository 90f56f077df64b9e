/* Reading from options where memory is. */
#ifndef API_CORE_GPU_H
#define API_CORE_GPU_H

#include "api/core/arguments.h"
#include "engine/memory/region.h"

/* For a request whose buffer is set. The last two are the options of these names. */
int memory_set(struct request *request, uint32_t memory, struct weft_region *region);
/* For a spec whose span and rights are set. */
int memory_read_spec(struct region_spec *spec, const struct weft_region_options *options);
bool memory_has_mirror(struct weft_region *region);

/* Returns 0, or -EDEADLK where the thread may make no CUDA call. */
int gpu_is_allowed(void);

#endif
