/*
 * NVIDIA's tables. The optional members that are NULL serve offloaded unpacking and hints.
 * `offload` and the profiler's arguments go unused for the same reason.
 */
#include "api/nccl/nvidia.h"

#include "api/nccl/legacy.h"
#include "api/nccl/memory.h"
#include "api/nccl/nvidia_properties.h"

const bool plugin_serves_gpus = true;

static enum nccl_result init_v10(nccl_logger *logger, nccl_profiler *profiler)
{
	return legacy_init(logger);
}

static int class_of(const struct nccl_config *config)
{
	return config ? config->traffic_class : NCCL_UNSET;
}

static enum nccl_result init_v11(void **context, uint64_t id, struct nccl_config *config,
				 nccl_logger *logger, nccl_profiler *profiler)
{
	return context_open(logger, class_of(config), context);
}

static struct context standing = STANDING_CONTEXT(standing, NCCL_HANDLE_BYTES, false);

static enum nccl_result listen_v5(int device, void *handle, void **listener)
{
	return listener_open(&standing, device, handle, listener);
}

static enum nccl_result listen_v11(void *context, int device, void *handle, void **listener)
{
	return listener_open(context, device, handle, listener);
}

static enum nccl_result connect_v6(int device, void *handle, void **comm)
{
	return comm_connect(&standing, device, NCCL_UNSET, handle, comm);
}

static enum nccl_result connect_v5(int device, void *handle, void **comm)
{
	return legacy_result(connect_v6(device, handle, comm));
}

static enum nccl_result connect_v7(int device, void *handle, void **comm, void **offload)
{
	return connect_v6(device, handle, comm);
}

static enum nccl_result connect_v10(int device, struct nccl_config *config, void *handle,
				    void **comm, void **offload)
{
	return comm_connect(&standing, device, class_of(config), handle, comm);
}

static enum nccl_result connect_v11(void *opaque, int device, void *handle, void **comm,
				    void **offload)
{
	struct context *context = opaque;

	return comm_connect(context, device, context->traffic_class, handle, comm);
}

static enum nccl_result accept_v5(void *listener, void **comm)
{
	return legacy_result(listener_accept(listener, comm));
}

static enum nccl_result accept_v7(void *listener, void **comm, void **offload)
{
	return listener_accept(listener, comm);
}

static enum nccl_result reg_mr_v2(void *comm, void *data, int size, int type, void **memory)
{
	return memory_register(comm, data, (size_t)size, type, memory);
}

static enum nccl_result isend_v10(void *comm, void *data, size_t size, int tag, void *memory,
				  void *profile, void **request)
{
	return transfer_send(comm, data, size, tag, memory, request);
}

static enum nccl_result irecv_v9(void *comm, int count, void **data, size_t *sizes, int *tags,
				 void **memories, void **request)
{
	return transfer_receive(comm, count, data, sizes, tags, memories, request);
}

static enum nccl_result irecv_v10(void *comm, int count, void **data, size_t *sizes, int *tags,
				  void **memories, void **profiles, void **request)
{
	return transfer_receive(comm, count, data, sizes, tags, memories, request);
}

static enum nccl_result flush_v2(void *comm, void *data, int size, void *memory)
{
	void *request;

	return legacy_iflush_v4(comm, data, size, memory, &request);
}

const struct nccl_net_v2 ncclNetPlugin_v2 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.pci_path = pci_path_v2,
	.pointer_types = pointer_types_v2,
	.listen = legacy_listen_v2,
	.connect = legacy_connect_v2,
	.accept = listener_accept_later,
	.reg_mr = reg_mr_v2,
	.dereg_mr = memory_deregister,
	.isend = legacy_isend_v2,
	.irecv = legacy_irecv_v2,
	.flush = flush_v2,
	.test = legacy_test_v2,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
};

const struct nccl_net_v3 ncclNetPlugin_v3 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.get_properties = legacy_properties_v3,
	.listen = legacy_listen_v2,
	.connect = legacy_connect_v2,
	.accept = listener_accept_later,
	.reg_mr = reg_mr_v2,
	.dereg_mr = memory_deregister,
	.isend = legacy_isend_v2,
	.irecv = legacy_irecv_v2,
	.flush = flush_v2,
	.test = legacy_test_v2,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
};

const struct nccl_net_v4 ncclNetPlugin_v4 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.get_properties = legacy_properties_v3,
	.listen = legacy_listen_v2,
	.connect = legacy_connect_v2,
	.accept = listener_accept_later,
	.reg_mr = reg_mr_v2,
	.dereg_mr = memory_deregister,
	.isend = legacy_isend_v2,
	.irecv = legacy_irecv_v2,
	.iflush = legacy_iflush_v4,
	.test = legacy_test_v2,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
};

const struct nccl_net_v5 ncclNetPlugin_v5 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.get_properties = properties_v5,
	.listen = listen_v5,
	.connect = connect_v5,
	.accept = accept_v5,
	.reg_mr = reg_mr_v2,
	.dereg_mr = memory_deregister,
	.isend = legacy_isend_v5,
	.irecv = legacy_irecv_v5,
	.iflush = transfer_flush,
	.test = legacy_test_v2,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
};

const struct nccl_net_v6 ncclNetPlugin_v6 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.get_properties = properties_v6,
	.listen = listen_v5,
	.connect = connect_v6,
	.accept = listener_accept,
	.reg_mr = reg_mr_v2,
	.reg_mr_dma_buf = memory_register_dma_buf,
	.dereg_mr = memory_deregister,
	.isend = legacy_isend_v5,
	.irecv = legacy_irecv_v5,
	.iflush = transfer_flush,
	.test = transfer_test,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
};

const struct nccl_net_v7 ncclNetPlugin_v7 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.get_properties = properties_v7,
	.listen = listen_v5,
	.connect = connect_v7,
	.accept = accept_v7,
	.reg_mr = reg_mr_v2,
	.reg_mr_dma_buf = memory_register_dma_buf,
	.dereg_mr = memory_deregister,
	.isend = legacy_isend_v5,
	.irecv = legacy_irecv_v5,
	.iflush = transfer_flush,
	.test = transfer_test,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
};

const struct nccl_net_v8 ncclNetPlugin_v8 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.get_properties = properties_v8,
	.listen = listen_v5,
	.connect = connect_v7,
	.accept = accept_v7,
	.reg_mr = memory_register,
	.reg_mr_dma_buf = memory_register_dma_buf,
	.dereg_mr = memory_deregister,
	.isend = legacy_isend_v5,
	.irecv = legacy_irecv_v5,
	.iflush = transfer_flush,
	.test = transfer_test,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
};

const struct nccl_net_v9 ncclNetPlugin_v9 = {
	.name = PLUGIN_NAME,
	.init = legacy_init,
	.devices = devices_count,
	.get_properties = properties_v9,
	.listen = listen_v5,
	.connect = connect_v7,
	.accept = accept_v7,
	.reg_mr = memory_register,
	.reg_mr_dma_buf = memory_register_dma_buf,
	.dereg_mr = memory_deregister,
	.isend = transfer_send,
	.irecv = irecv_v9,
	.iflush = transfer_flush,
	.test = transfer_test,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
	.make_device = make_device_v9,
};

const struct nccl_net_v10 ncclNetPlugin_v10 = {
	.name = PLUGIN_NAME,
	.init = init_v10,
	.devices = devices_count,
	.get_properties = properties_v9,
	.listen = listen_v5,
	.connect = connect_v10,
	.accept = accept_v7,
	.reg_mr = memory_register,
	.reg_mr_dma_buf = memory_register_dma_buf,
	.dereg_mr = memory_deregister,
	.isend = isend_v10,
	.irecv = irecv_v10,
	.iflush = transfer_flush,
	.test = transfer_test,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
	.make_device = make_device_v9,
};

const struct nccl_net_v11 ncclNetPlugin_v11 = {
	.name = PLUGIN_NAME,
	.init = init_v11,
	.devices = devices_count,
	.get_properties = properties_v11,
	.listen = listen_v11,
	.connect = connect_v11,
	.accept = accept_v7,
	.reg_mr = memory_register,
	.reg_mr_dma_buf = memory_register_dma_buf,
	.dereg_mr = memory_deregister,
	.isend = isend_v10,
	.irecv = irecv_v10,
	.iflush = transfer_flush,
	.test = transfer_test,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
	.make_device = make_device_v9,
	.finalize = context_close,
};

const struct nccl_net_v12 ncclNetPlugin_v12 = {
	.name = PLUGIN_NAME,
	.init = init_v11,
	.devices = devices_count,
	.get_properties = properties_v12,
	.listen = listen_v11,
	.connect = connect_v11,
	.accept = accept_v7,
	.reg_mr = memory_register,
	.reg_mr_dma_buf = memory_register_dma_buf,
	.dereg_mr = memory_deregister,
	.isend = isend_v10,
	.irecv = irecv_v10,
	.iflush = transfer_flush,
	.test = transfer_test,
	.close_send = comm_close,
	.close_recv = comm_close,
	.close_listen = listener_close,
	.make_device = make_device_v12,
	.finalize = context_close,
};
