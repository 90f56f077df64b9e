/* What NVIDIA's tables and Neuron's have in common. The numbers and layouts are NCCL's. */
#ifndef API_NCCL_ABI_H
#define API_NCCL_ABI_H

#include <stddef.h>
#include <stdint.h>

#define NCCL_EXPORT __attribute__((visibility("default")))
#define NCCL_SIZE_IS(type, bytes) _Static_assert(sizeof(struct type) == (bytes), #type)
#define NCCL_OFFSET_IS(type, member, bytes) \
	_Static_assert(offsetof(struct type, member) == (bytes), #type "." #member)

enum nccl_result {
	NCCL_SUCCESS = 0,
	NCCL_SYSTEM_ERROR = 2,
	NCCL_INVALID_ARGUMENT = 4,
	NCCL_INVALID_USAGE = 5,
	NCCL_REMOTE_ERROR = 6, /* from NCCL 2.13 */
};
_Static_assert(sizeof(enum nccl_result) == sizeof(int), "results");

enum {
	NCCL_POINTER_HOST = 1,
	NCCL_POINTER_CUDA = 2,
	NCCL_POINTER_DMA_BUF = 4, /* from v6; to Neuron, its own memory */
	NCCL_UNSET = -1,	  /* a traffic class, rail or plane */
	NCCL_SHORT_HANDLE_BYTES = 64,
	NCCL_HANDLE_BYTES = 128,
};

typedef void nccl_logger(int level, unsigned long flags, const char *file, int line,
			 const char *format, ...);

/* Members of the tables. A number is the first version that has that form. */
typedef enum nccl_result nccl_init_v2(nccl_logger *logger);
typedef enum nccl_result nccl_devices_v2(int *count);
typedef enum nccl_result nccl_listen_v2(int device, void *handle, void **listener);
typedef enum nccl_result nccl_connect_v2(int device, void *handle, void **comm);
typedef enum nccl_result nccl_accept_v2(void *listener, void **comm);
typedef enum nccl_result nccl_reg_mr_v2(void *comm, void *data, int size, int type, void **memory);
typedef enum nccl_result nccl_reg_mr_v8(void *comm, void *data, size_t size, int type,
					void **memory);
typedef enum nccl_result nccl_reg_mr_dma_buf_v6(void *comm, void *data, size_t size, int type,
						uint64_t offset, int fd, void **memory);
typedef enum nccl_result nccl_dereg_mr_v2(void *comm, void *memory);
/* isend and irecv, and from v4 iflush. */
typedef enum nccl_result nccl_post_v2(void *comm, void *data, int size, void *memory,
				      void **request);
typedef enum nccl_result nccl_isend_v5(void *comm, void *data, int size, int tag, void *memory,
				       void **request);
typedef enum nccl_result nccl_irecv_v5(void *comm, int count, void **data, int *sizes, int *tags,
				       void **memories, void **request);
typedef enum nccl_result nccl_iflush_v5(void *comm, int count, void **data, int *sizes,
					void **memories, void **request);
typedef enum nccl_result nccl_test_v2(void *request, int *done, int *sizes);
typedef enum nccl_result nccl_close_v2(void *object);

/* Also v4's. */
struct nccl_properties_v3 {
	const char *name, *pci_path;
	uint64_t guid;
	int pointer_types, speed, port, max_comms;
};
NCCL_SIZE_IS(nccl_properties_v3, 40);
NCCL_OFFSET_IS(nccl_properties_v3, pointer_types, 24);
NCCL_OFFSET_IS(nccl_properties_v3, max_comms, 36);

typedef enum nccl_result nccl_get_properties_v3(int device, struct nccl_properties_v3 *properties);

#endif
