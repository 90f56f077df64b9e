/* The tables that NVIDIA's NCCL looks for, and what passes through them. */
#ifndef API_NCCL_NVIDIA_H
#define API_NCCL_NVIDIA_H

#include "api/nccl/abi.h"

enum {
	NCCL_DEVICE_HOST = 0,
	NCCL_MEMBERS_MAX_V9 = 4,
	NCCL_MEMBERS_MAX_V12 = 8,
};

struct nccl_config {
	int traffic_class;
};

/* The devices that a virtual one is made of. */
struct nccl_members_v9 {
	int count, devices[NCCL_MEMBERS_MAX_V9];
};
NCCL_SIZE_IS(nccl_members_v9, 20);

struct nccl_members_v12 {
	int count, devices[NCCL_MEMBERS_MAX_V12];
};
NCCL_SIZE_IS(nccl_members_v12, 36);

/* Also v6's. */
struct nccl_properties_v5 {
	const char *name, *pci_path;
	uint64_t guid;
	int pointer_types, speed, port;
	float latency;
	int max_comms, max_receives;
};
NCCL_SIZE_IS(nccl_properties_v5, 48);
NCCL_OFFSET_IS(nccl_properties_v5, latency, 36);

struct nccl_properties_v7 {
	struct nccl_properties_v5 v5;
	int device_type, device_version;
};
NCCL_SIZE_IS(nccl_properties_v7, 56);
NCCL_OFFSET_IS(nccl_properties_v7, device_type, 48);

struct nccl_properties_v8 {
	const char *name, *pci_path;
	uint64_t guid;
	int pointer_types, registration_is_global, speed, port;
	float latency;
	int max_comms, max_receives, device_type, device_version;
};
NCCL_SIZE_IS(nccl_properties_v8, 64);
NCCL_OFFSET_IS(nccl_properties_v8, speed, 32);
NCCL_OFFSET_IS(nccl_properties_v8, device_version, 56);

/* How the properties start from v9 on. */
struct nccl_basics {
	const char *name, *pci_path;
	uint64_t guid;
	int pointer_types, registration_is_global, force_flush, speed, port;
	float latency;
	int max_comms, max_receives, device_type, device_version;
};
NCCL_SIZE_IS(nccl_basics, 64);
NCCL_OFFSET_IS(nccl_basics, speed, 36);
NCCL_OFFSET_IS(nccl_basics, max_comms, 48);

/* Also v10's. */
struct nccl_properties_v9 {
	struct nccl_basics basics;
	struct nccl_members_v9 members;
	size_t max_p2p_bytes, max_collective_bytes;
};
NCCL_SIZE_IS(nccl_properties_v9, 104);
NCCL_OFFSET_IS(nccl_properties_v9, max_p2p_bytes, 88);

struct nccl_properties_v11 {
	struct nccl_properties_v9 v9;
	int max_multi_request_size;
};
NCCL_SIZE_IS(nccl_properties_v11, 112);
NCCL_OFFSET_IS(nccl_properties_v11, max_multi_request_size, 104);

struct nccl_properties_v12 {
	struct nccl_basics basics;
	struct nccl_members_v12 members;
	size_t max_p2p_bytes, max_collective_bytes;
	int max_multi_request_size;
	int16_t rail, plane;
};
NCCL_SIZE_IS(nccl_properties_v12, 128);
NCCL_OFFSET_IS(nccl_properties_v12, max_p2p_bytes, 104);
NCCL_OFFSET_IS(nccl_properties_v12, rail, 124);

typedef enum nccl_result nccl_profiler(void **event, int type, void *profile, int64_t plugin,
				       void *data);
typedef enum nccl_result nccl_flush_v2(void *comm, void *data, int size, void *memory);
typedef enum nccl_result nccl_get_properties_v5(int device, struct nccl_properties_v5 *properties);
typedef enum nccl_result nccl_connect_v7(int device, void *handle, void **comm, void **offload);
typedef enum nccl_result nccl_accept_v7(void *listener, void **comm, void **offload);
typedef enum nccl_result nccl_get_device_mr_v7(void *comm, void *memory, void **on_device);
typedef enum nccl_result nccl_irecv_consumed_v7(void *comm, int count, void *request);
typedef enum nccl_result nccl_get_properties_v9(int device, struct nccl_properties_v9 *properties);
typedef enum nccl_result nccl_isend_v9(void *comm, void *data, size_t size, int tag, void *memory,
				       void **request);
typedef enum nccl_result nccl_irecv_v9(void *comm, int count, void **data, size_t *sizes, int *tags,
				       void **memories, void **request);
typedef enum nccl_result nccl_make_device_v9(int *device, struct nccl_members_v9 *members);
typedef enum nccl_result nccl_isend_v10(void *comm, void *data, size_t size, int tag, void *memory,
					void *profile, void **request);
typedef enum nccl_result nccl_irecv_v10(void *comm, int count, void **data, size_t *sizes,
					int *tags, void **memories, void **profiles,
					void **request);
typedef enum nccl_result nccl_init_v11(void **context, uint64_t id, struct nccl_config *config,
				       nccl_logger *logger, nccl_profiler *profiler);
typedef enum nccl_result nccl_listen_v11(void *context, int device, void *handle, void **listener);
typedef enum nccl_result nccl_connect_v11(void *context, int device, void *handle, void **comm,
					  void **offload);
typedef enum nccl_result nccl_set_attributes_v11(void *context, void *attributes);

struct nccl_net_v2 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	enum nccl_result (*pci_path)(int device, char **path);
	enum nccl_result (*pointer_types)(int device, int *types);
	nccl_listen_v2 *listen;
	nccl_connect_v2 *connect;
	nccl_accept_v2 *accept;
	nccl_reg_mr_v2 *reg_mr;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_post_v2 *isend, *irecv;
	nccl_flush_v2 *flush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
};
NCCL_SIZE_IS(nccl_net_v2, 136);
NCCL_OFFSET_IS(nccl_net_v2, isend, 80);

struct nccl_net_v3 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	nccl_get_properties_v3 *get_properties;
	nccl_listen_v2 *listen;
	nccl_connect_v2 *connect;
	nccl_accept_v2 *accept;
	nccl_reg_mr_v2 *reg_mr;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_post_v2 *isend, *irecv;
	nccl_flush_v2 *flush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
};
NCCL_SIZE_IS(nccl_net_v3, 128);
NCCL_OFFSET_IS(nccl_net_v3, isend, 72);

struct nccl_net_v4 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	nccl_get_properties_v3 *get_properties;
	nccl_listen_v2 *listen;
	nccl_connect_v2 *connect;
	nccl_accept_v2 *accept;
	nccl_reg_mr_v2 *reg_mr;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_post_v2 *isend, *irecv, *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
};
NCCL_SIZE_IS(nccl_net_v4, 128);
NCCL_OFFSET_IS(nccl_net_v4, isend, 72);

struct nccl_net_v5 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	nccl_get_properties_v5 *get_properties;
	nccl_listen_v2 *listen;
	nccl_connect_v2 *connect;
	nccl_accept_v2 *accept;
	nccl_reg_mr_v2 *reg_mr;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v5 *isend;
	nccl_irecv_v5 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
};
NCCL_SIZE_IS(nccl_net_v5, 128);
NCCL_OFFSET_IS(nccl_net_v5, isend, 72);

struct nccl_net_v6 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	nccl_get_properties_v5 *get_properties;
	nccl_listen_v2 *listen;
	nccl_connect_v2 *connect;
	nccl_accept_v2 *accept;
	nccl_reg_mr_v2 *reg_mr;
	nccl_reg_mr_dma_buf_v6 *reg_mr_dma_buf;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v5 *isend;
	nccl_irecv_v5 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
};
NCCL_SIZE_IS(nccl_net_v6, 136);
NCCL_OFFSET_IS(nccl_net_v6, isend, 80);

struct nccl_net_v7 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	enum nccl_result (*get_properties)(int device, struct nccl_properties_v7 *properties);
	nccl_listen_v2 *listen;
	nccl_connect_v7 *connect;
	nccl_accept_v7 *accept;
	nccl_reg_mr_v2 *reg_mr;
	nccl_reg_mr_dma_buf_v6 *reg_mr_dma_buf;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v5 *isend;
	nccl_irecv_v5 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
	nccl_get_device_mr_v7 *get_device_mr;
	nccl_irecv_consumed_v7 *irecv_consumed;
};
NCCL_SIZE_IS(nccl_net_v7, 152);
NCCL_OFFSET_IS(nccl_net_v7, isend, 80);

struct nccl_net_v8 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	enum nccl_result (*get_properties)(int device, struct nccl_properties_v8 *properties);
	nccl_listen_v2 *listen;
	nccl_connect_v7 *connect;
	nccl_accept_v7 *accept;
	nccl_reg_mr_v8 *reg_mr;
	nccl_reg_mr_dma_buf_v6 *reg_mr_dma_buf;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v5 *isend;
	nccl_irecv_v5 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
	nccl_get_device_mr_v7 *get_device_mr;
	nccl_irecv_consumed_v7 *irecv_consumed;
};
NCCL_SIZE_IS(nccl_net_v8, 152);
NCCL_OFFSET_IS(nccl_net_v8, isend, 80);

struct nccl_net_v9 {
	const char *name;
	nccl_init_v2 *init;
	nccl_devices_v2 *devices;
	nccl_get_properties_v9 *get_properties;
	nccl_listen_v2 *listen;
	nccl_connect_v7 *connect;
	nccl_accept_v7 *accept;
	nccl_reg_mr_v8 *reg_mr;
	nccl_reg_mr_dma_buf_v6 *reg_mr_dma_buf;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v9 *isend;
	nccl_irecv_v9 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
	nccl_get_device_mr_v7 *get_device_mr;
	nccl_irecv_consumed_v7 *irecv_consumed;
	nccl_make_device_v9 *make_device;
};
NCCL_SIZE_IS(nccl_net_v9, 160);
NCCL_OFFSET_IS(nccl_net_v9, isend, 80);

struct nccl_net_v10 {
	const char *name;
	enum nccl_result (*init)(nccl_logger *logger, nccl_profiler *profiler);
	nccl_devices_v2 *devices;
	nccl_get_properties_v9 *get_properties;
	nccl_listen_v2 *listen;
	enum nccl_result (*connect)(int device, struct nccl_config *config, void *handle,
				    void **comm, void **offload);
	nccl_accept_v7 *accept;
	nccl_reg_mr_v8 *reg_mr;
	nccl_reg_mr_dma_buf_v6 *reg_mr_dma_buf;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v10 *isend;
	nccl_irecv_v10 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
	nccl_get_device_mr_v7 *get_device_mr;
	nccl_irecv_consumed_v7 *irecv_consumed;
	nccl_make_device_v9 *make_device;
};
NCCL_SIZE_IS(nccl_net_v10, 160);
NCCL_OFFSET_IS(nccl_net_v10, isend, 80);

struct nccl_net_v11 {
	const char *name;
	nccl_init_v11 *init;
	nccl_devices_v2 *devices;
	enum nccl_result (*get_properties)(int device, struct nccl_properties_v11 *properties);
	nccl_listen_v11 *listen;
	nccl_connect_v11 *connect;
	nccl_accept_v7 *accept;
	nccl_reg_mr_v8 *reg_mr;
	nccl_reg_mr_dma_buf_v6 *reg_mr_dma_buf;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v10 *isend;
	nccl_irecv_v10 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
	nccl_get_device_mr_v7 *get_device_mr;
	nccl_irecv_consumed_v7 *irecv_consumed;
	nccl_make_device_v9 *make_device;
	nccl_close_v2 *finalize;
	nccl_set_attributes_v11 *set_attributes;
};
NCCL_SIZE_IS(nccl_net_v11, 176);
NCCL_OFFSET_IS(nccl_net_v11, isend, 80);
NCCL_OFFSET_IS(nccl_net_v11, finalize, 160);

struct nccl_net_v12 {
	const char *name;
	nccl_init_v11 *init;
	nccl_devices_v2 *devices;
	enum nccl_result (*get_properties)(int device, struct nccl_properties_v12 *properties);
	nccl_listen_v11 *listen;
	nccl_connect_v11 *connect;
	nccl_accept_v7 *accept;
	nccl_reg_mr_v8 *reg_mr;
	nccl_reg_mr_dma_buf_v6 *reg_mr_dma_buf;
	nccl_dereg_mr_v2 *dereg_mr;
	nccl_isend_v10 *isend;
	nccl_irecv_v10 *irecv;
	nccl_iflush_v5 *iflush;
	nccl_test_v2 *test;
	nccl_close_v2 *close_send, *close_recv, *close_listen;
	nccl_get_device_mr_v7 *get_device_mr;
	nccl_irecv_consumed_v7 *irecv_consumed;
	enum nccl_result (*make_device)(int *device, struct nccl_members_v12 *members);
	nccl_close_v2 *finalize;
	nccl_set_attributes_v11 *set_attributes;
};
NCCL_SIZE_IS(nccl_net_v12, 176);
NCCL_OFFSET_IS(nccl_net_v12, isend, 80);
NCCL_OFFSET_IS(nccl_net_v12, finalize, 160);

extern NCCL_EXPORT const struct nccl_net_v2 ncclNetPlugin_v2;
extern NCCL_EXPORT const struct nccl_net_v3 ncclNetPlugin_v3;
extern NCCL_EXPORT const struct nccl_net_v4 ncclNetPlugin_v4;
extern NCCL_EXPORT const struct nccl_net_v5 ncclNetPlugin_v5;
extern NCCL_EXPORT const struct nccl_net_v6 ncclNetPlugin_v6;
extern NCCL_EXPORT const struct nccl_net_v7 ncclNetPlugin_v7;
extern NCCL_EXPORT const struct nccl_net_v8 ncclNetPlugin_v8;
extern NCCL_EXPORT const struct nccl_net_v9 ncclNetPlugin_v9;
extern NCCL_EXPORT const struct nccl_net_v10 ncclNetPlugin_v10;
extern NCCL_EXPORT const struct nccl_net_v11 ncclNetPlugin_v11;
extern NCCL_EXPORT const struct nccl_net_v12 ncclNetPlugin_v12;

#endif
