/*
 * Registrations. NCCL registers one buffer on many comms, so handles of the same range share a
 * region, which ends with the last of them.
 */
#ifndef API_NCCL_MEMORY_H
#define API_NCCL_MEMORY_H

#include "api/nccl/comm.h"

/* NCCL's handle. Each is its own, so that deregistering one cancels no other's requests. */
struct memory {
	const struct weft_op_options *options; /* names the region of GPU memory; else NULL */
	LIST_ENTRY(memory) node;
	struct comm *comm;
	struct registration *registration;
};

/* For a transfer in the memory of a handle, which may be NULL. An empty one lies anywhere. */
static inline const struct weft_op_options *memory_options(const void *memory, size_t size)
{
	return memory && size ? ((const struct memory *)memory)->options : NULL;
}

nccl_reg_mr_v8 memory_register;
nccl_reg_mr_dma_buf_v6 memory_register_dma_buf;
/* Cancels the requests that were posted with the handle. */
nccl_dereg_mr_v2 memory_deregister;
void memory_deregister_all(struct comm *comm);

/* What one of Neuron's 64-bit keys stands for. */
struct key_entry {
	uint64_t key;
	uint64_t base; /* the region's address in its own process */
	struct weft_key region;
};

/* For tsearch(), of anything that starts with a key. */
int key_compare(const void *first, const void *second);

enum nccl_result memory_key(void *memory, uint64_t *key);
/* Any thread, a lane included. Returns false if no region has the key. */
bool memory_find_key(uint64_t key, struct key_entry *entry);

#endif
