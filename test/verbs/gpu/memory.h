/* Memory of the stand-in's GPU, which a case looks at as a kernel would. */
#ifndef TEST_VERBS_GPU_MEMORY_H
#define TEST_VERBS_GPU_MEMORY_H

#include "test/cuda/stand_in/stand_in.h"
#include "test/verbs/fabric.h"
#include "test/verbs/gpu/nic.h"

#define TRUSTED_WITH_ORDER "verbs.ordered_placement=device"

struct gpu_memory {
	uint8_t *address; /* for weft; the CPU faults on it */
	uint8_t *image;
	size_t size;
};

/* Gives this thread a context, and the NICs these enum nic_way. */
void start_gpu_direct(unsigned int ways);

/* Blank, between guard bytes, and `offset` bytes into a page. */
struct gpu_memory gpu_memory_at(size_t offset, size_t size);
/* The same at an odd address. */
struct gpu_memory gpu_memory_new(size_t size);
/* Fails the case if a guard byte has changed. */
void gpu_memory_free(const struct gpu_memory *memory);

/* The caller closes it. It starts at the start of the memory's first page. */
int export_dma_buf(const struct gpu_memory *memory);

int try_register_gpu(struct weft_engine *engine, const struct gpu_memory *memory,
		     unsigned int rights, uint32_t flags, struct weft_region **region);
struct weft_region *register_gpu(struct weft_engine *engine, const struct gpu_memory *memory,
				 unsigned int rights, uint32_t flags);

/* With NULL, weft has to find the region by itself. */
struct weft_op_options on_gpu(struct weft_region *region);

/*
 * Called by ranks 0 and 1. Rank 1 sends `length` bytes, and rank 0 checks what has come. Both use
 * the start of their memory.
 */
void pass_message(struct weft_conn *conn, const struct gpu_memory *memory,
		  struct weft_op_options options, size_t length);

#endif
