/* The binary interface of Realm's UCX bootstrap plugins, from Legion 23.12 on. */
#ifndef API_REALM_BOOTSTRAP_H
#define API_REALM_BOOTSTRAP_H

#include <stddef.h>

enum {
	BOOTSTRAP_ERROR_INTERNAL = -1,
	REDUCTION_SUM = 0, /* the only operation; the argument is a 32-bit enum */
};

/* Every function blocks, is called by all ranks, and returns 0 or BOOTSTRAP_ERROR_INTERNAL. */
struct bootstrap_handle {
	int pg_rank;
	int pg_size;
	int *shared_ranks; /* the plugin's, until finalize */
	int num_shared_ranks;
	int (*barrier)(struct bootstrap_handle *handle);
	int (*bcast)(void *buffer, int bytes, int root, struct bootstrap_handle *handle);
	int (*gather)(const void *input, void *output, int bytes, int root,
		      struct bootstrap_handle *handle);
	int (*allgather)(const void *input, void *output, int bytes,
			 struct bootstrap_handle *handle);
	int (*alltoall)(const void *input, void *output, int bytes,
			struct bootstrap_handle *handle);
	int (*allreduce_ull)(const void *input, void *output, int count, unsigned int operation,
			     struct bootstrap_handle *handle);
	int (*allgatherv)(const void *input, void *output, int *sizes, int *offsets,
			  struct bootstrap_handle *handle);
	int (*finalize)(struct bootstrap_handle *handle);
};

_Static_assert(sizeof(struct bootstrap_handle) == 88 &&
		       offsetof(struct bootstrap_handle, barrier) == 24,
	       "Realm's layout");

__attribute__((visibility("default"))) int
realm_ucp_bootstrap_plugin_init(void *arg, struct bootstrap_handle *handle);

#endif
