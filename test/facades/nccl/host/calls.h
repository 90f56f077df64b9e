/*
 * One call each into the loaded table, with the arguments of its version. They return its result.
 * What the plugin should write holds garbage beforehand, and a success must have replaced that.
 */
#ifndef TEST_FACADES_NCCL_HOST_CALLS_H
#define TEST_FACADES_NCCL_HOST_CALLS_H

#include "test/facades/nccl/host/table.h"

enum result {
	SUCCESS = 0,
	SYSTEM_ERROR = 2,
	INVALID_ARGUMENT = 4,
	REMOTE_ERROR = 6,
};

enum pointer_type {
	HOST_MEMORY = 1,
	CUDA_MEMORY = 2,
	DMA_BUF_MEMORY = 4,
};

enum {
	NO_TRAFFIC_CLASS = -1,
	GROUP_MAX = 8,
	FUSED_MAX = 8,
};

/* A communicator's use of the plugin. */
struct net {
	void *context;
	int traffic_class;
	int device;
};

struct slot {
	uint8_t *bytes;
	size_t size;
	int tag;
	void *mhandle;
};

/* What a dead peer gives through this table. */
enum result remote_error(void);

int net_init(struct net *net);

/* finalize or fini, where the table has one. */
int net_finalize(const struct net *net);

int net_devices(int *count);
int net_make_v_device(const int *devices, int count, int *index);

/* Does nothing where the table lacks the member. */
void net_set_attributes(const struct net *net);

int net_listen(const struct net *net, uint8_t *handle, void **listener);
int net_connect(const struct net *net, uint8_t *handle, void **comm);
int net_accept(void *listener, void **comm);

/* `which` is one of the CLOSE_ members. */
int net_close(enum member which, void *comm);

int net_reg_mr(void *comm, void *bytes, size_t size, int type, void **mhandle);
/* With an offset of 0, as NCCL calls it. */
int net_reg_mr_dma_buf(void *comm, void *bytes, size_t size, int type, int fd, void **mhandle);
int net_dereg_mr(void *comm, void *mhandle);

int net_isend(void *comm, const struct slot *slot, void **request);

/* With `is_optional`, tables that know the hint find 1 in `*request`. */
int net_irecv(void *comm, const struct slot *slots, int count, bool is_optional, void **request);

/* Where flush is synchronous, it leaves `*request` NULL. */
int net_iflush(void *comm, const struct slot *slots, int count, void **request);

/* `sizes` is NULL, or has room for `count`. */
int net_test(void *request, bool *done, int *sizes, int count);

int net_get_mr_key(void *mhandle, uint64_t *key);

/* `which` is IWRITE, IWRITE_INLINE or IREAD. */
int net_one_sided(enum member which, void *comm, const struct slot *slot, uint64_t address,
		  uint64_t key, void **request);

#endif
