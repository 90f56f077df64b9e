/* Adapters for the tables before v11, which NVIDIA's and Neuron's share. */
#ifndef API_NCCL_LEGACY_H
#define API_NCCL_LEGACY_H

#include "api/nccl/listener.h"
#include "api/nccl/transfer.h"

#define PLUGIN_NAME "weft"

/* For an NCCL before 2.13. */
static inline enum nccl_result legacy_result(enum nccl_result result)
{
	return result == NCCL_REMOTE_ERROR ? NCCL_SYSTEM_ERROR : result;
}

nccl_init_v2 legacy_init;
nccl_get_properties_v3 legacy_properties_v3;
nccl_listen_v2 legacy_listen_v2;
nccl_connect_v2 legacy_connect_v2;
nccl_post_v2 legacy_isend_v2, legacy_irecv_v2, legacy_iflush_v4;
nccl_isend_v5 legacy_isend_v5;
nccl_irecv_v5 legacy_irecv_v5;
nccl_test_v2 legacy_test_v2;

#endif
