/* The data path. A NULL request with success means that nothing was posted. */
#ifndef API_NCCL_TRANSFER_H
#define API_NCCL_TRANSFER_H

#include "api/nccl/request.h"

enum nccl_result transfer_send(void *comm, void *data, size_t size, int tag, void *memory,
			       void **request);
enum nccl_result transfer_receive(void *comm, int count, void *const *data, const size_t *sizes,
				  const int *tags, void *const *memories, void **request);
/* Here a NULL request means done. */
nccl_iflush_v5 transfer_flush;
nccl_test_v2 transfer_test;

/* For a buffer that is sent, written or read. */
enum nccl_result transfer_check(const void *data, size_t size);

#endif
