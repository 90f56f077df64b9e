/* Neuron's writes and reads. `address` is the peer's own. A NULL request means: try again. */
#ifndef API_NCCL_ONE_SIDED_H
#define API_NCCL_ONE_SIDED_H

#include "api/nccl/abi.h"

enum nccl_result one_sided_write(void *comm, void *data, size_t size, void *memory,
				 uint64_t address, uint64_t key, void **request);
/* The source may be reused at once. */
enum nccl_result one_sided_write_inline(void *comm, void *data, size_t size, uint64_t address,
					uint64_t key, void **request);
enum nccl_result one_sided_read(void *comm, void *data, size_t size, void *memory, uint64_t address,
				uint64_t key, void **request);

#endif
