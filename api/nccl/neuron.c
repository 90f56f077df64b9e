#include "api/nccl/neuron.h"

#include "api/nccl/legacy.h"
#include "api/nccl/memory.h"
#include "api/nccl/one_sided.h"

const bool plugin_serves_gpus = false;

static struct context standing = STANDING_CONTEXT(standing, NCCL_HANDLE_BYTES, true);

static enum nccl_result init_v6(nccl_logger *logger)
{
	return context_share(&standing, logger);
}

static enum nccl_result fini_v6(void)
{
	return context_unshare(&standing);
}

static enum nccl_result properties_v5(int index, struct neuron_properties_v5 *properties)
{
	const struct device *device = devices_find(index);

	if (!device)
		return NCCL_INVALID_ARGUMENT;
	*properties =
		(struct neuron_properties_v5){ DEVICE_PROPERTIES(device), .max_receives = GROUP_MAX,
					       .max_inline_bytes = INLINE_BYTES_MAX,
					       .max_key_bytes = sizeof(uint64_t),
					       .is_one_sided = 1 };
	return NCCL_SUCCESS;
}

static enum nccl_result listen_v5(int device, void *handle, void **listener)
{
	return listener_open(&standing, device, handle, listener);
}

static enum nccl_result connect_v5(int device, void *handle, void **comm)
{
	return comm_connect(&standing, device, NCCL_UNSET, handle, comm);
}

const struct neuron_net_v4 ncclNetPlugin_v4 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.get_properties = legacy_properties_v3,
	.listen = legacy_listen_v2,
	.connect = legacy_connect_v2,
	.accept = listener_accept_later,
	.reg_mr = memory_register,
	.dereg_mr = memory_deregister,
	.isend = legacy_isend_v2,
	.irecv = legacy_irecv_v2,
	.iflush = legacy_iflush_v4,
	.test = legacy_test_v2,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
};

#define CALLS                                                                                      \
	{                                                                                          \
		.devices = devices_count, .get_properties = properties_v5, .listen = listen_v5,    \
		.connect = connect_v5, .accept = listener_accept, .reg_mr = memory_register,       \
		.dereg_mr = memory_deregister, .isend = legacy_isend_v5, .irecv = legacy_irecv_v5, \
		.iflush = transfer_flush, .test = transfer_test, .close_send = comm_close,         \
		.close_recv = comm_close, .close_listen = listener_close,                          \
		.get_mr_key = memory_key, .iwrite = one_sided_write,                               \
		.iwrite_inline = one_sided_write_inline, .iread = one_sided_read,                  \
	}

const struct neuron_net_v5 ncclNetPlugin_v5 = { PLUGIN_NAME, legacy_init, CALLS };
const struct neuron_net_v6 ncclNetPlugin_v6 = { PLUGIN_NAME, init_v6, fini_v6, CALLS };
