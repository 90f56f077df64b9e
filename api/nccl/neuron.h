/* The tables that AWS Neuron's runtime looks for: NVIDIA's names, with other layouts. */
#ifndef API_NCCL_NEURON_H
#define API_NCCL_NEURON_H

#include "api/nccl/abi.h"

/* Also v6's. */
struct neuron_properties_v5 {
	const char *name, *pci_path;
	uint64_t guid;
	int pointer_types, registration_is_global, speed, port;
	float latency;
	int max_comms, max_receives;
	size_t max_inline_bytes, max_key_bytes;
	int is_one_sided;
};
NCCL_SIZE_IS(neuron_properties_v5, 80);
NCCL_OFFSET_IS(neuron_properties_v5, max_receives, 48);
NCCL_OFFSET_IS(neuron_properties_v5, max_inline_bytes, 56);
NCCL_OFFSET_IS(neuron_properties_v5, is_one_sided, 72);

typedef enum nccl_result neuron_access(void *comm, void *data, size_t size, void *memory,
				       uint64_t address, uint64_t key, void **request);

struct neuron_net_v4 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	nccl_get_properties_v3 *get_properties;
	nccl_listen_v2 *listen;
	nccl_connect_v2 *connect;
	nccl_accept_v2 *accept;
	nccl_reg_mr_v8 *reg_mr;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_post_v2 *isend, *irecv, *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
};
NCCL_SIZE_IS(neuron_net_v4, 128);
NCCL_OFFSET_IS(neuron_net_v4, isend, 72);

/* How v5 and v6 both end. */
struct neuron_calls {
	nccl_devices_v2 *devices;
	enum nccl_result (*get_properties)(int device, struct neuron_properties_v5 *properties);
	nccl_listen_v2 *listen;
	nccl_connect_v2 *connect;
	nccl_accept_v2 *accept;
	nccl_reg_mr_v8 *reg_mr;
	nccl_reg_mr_dma_buf_v6 *reg_mr_dma_buf;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v5 *isend;
	nccl_irecv_v5 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
	enum nccl_result (*get_mr_key)(void *memory, uint64_t *key);
	neuron_access *iwrite;
	enum nccl_result (*iwrite_inline)(void *comm, void *data, size_t size, uint64_t address,
					  uint64_t key, void **request);
	neuron_access *iread;
};

struct neuron_net_v5 {
	const char *name;
	nccl_init_v2 *init;
	struct neuron_calls calls;
};
NCCL_SIZE_IS(neuron_net_v5, 168);
NCCL_OFFSET_IS(neuron_net_v5, calls.reg_mr_dma_buf, 64);
NCCL_OFFSET_IS(neuron_net_v5, calls.get_mr_key, 136);
NCCL_OFFSET_IS(neuron_net_v5, calls.iread, 160);

struct neuron_net_v6 {
	const char *name;
	nccl_init_v2 *init;
	enum nccl_result (*fini)(void);
	struct neuron_calls calls;
};
NCCL_SIZE_IS(neuron_net_v6, 176);
NCCL_OFFSET_IS(neuron_net_v6, fini, 16);
NCCL_OFFSET_IS(neuron_net_v6, calls.get_mr_key, 144);

extern NCCL_EXPORT const struct neuron_net_v4 ncclNetPlugin_v4;
extern NCCL_EXPORT const struct neuron_net_v5 ncclNetPlugin_v5;
extern NCCL_EXPORT const struct neuron_net_v6 ncclNetPlugin_v6;

#endif
