/* A negative size becomes a huge one, which is refused. */
#include "api/nccl/legacy.h"

static struct context standing = STANDING_CONTEXT(standing, NCCL_SHORT_HANDLE_BYTES, false);

enum nccl_result legacy_init(nccl_logger *logger)
{
	struct runtime *runtime;
	enum nccl_result result = runtime_init(logger, false, &runtime);

	if (result == NCCL_SUCCESS)
		runtime_release(runtime);
	return result;
}

enum nccl_result legacy_properties_v3(int device, struct nccl_properties_v3 *properties)
{
	const struct device *found = devices_find(device);

	if (!found)
		return NCCL_INVALID_ARGUMENT;
	*properties = (struct nccl_properties_v3){ DEVICE_PROPERTIES(found) };
	properties->pointer_types = pointer_types_before_v6(found);
	return NCCL_SUCCESS;
}

enum nccl_result legacy_listen_v2(int device, void *handle, void **listener)
{
	return listener_open(&standing, device, handle, listener);
}

enum nccl_result legacy_connect_v2(int device, void *handle, void **comm)
{
	return legacy_result(comm_connect_at_once(&standing, device, handle, comm));
}

enum nccl_result legacy_isend_v2(void *comm, void *data, int size, void *memory, void **request)
{
	struct comm *sender = comm;

	if (!sender->is_described && weft_conn_wait(sender->conn, 0) == 0) {
		comm_describe(sender, "sending");
		sender->is_described = true;
	}
	return legacy_isend_v5(comm, data, size, 0, memory, request);
}

enum nccl_result legacy_isend_v5(void *comm, void *data, int size, int tag, void *memory,
				 void **request)
{
	return transfer_send(comm, data, (size_t)size, tag, memory, request);
}

enum nccl_result legacy_irecv_v2(void *comm, void *data, int size, void *memory, void **request)
{
	struct comm *receiver = comm;
	enum nccl_result result = receiver->conn ? NCCL_SUCCESS : listener_catch_up(receiver);

	*request = NULL;
	if (!receiver->conn)
		return legacy_result(result);
	return legacy_irecv_v5(comm, 1, &data, &size, &(int){ 0 }, &memory, request);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the table's type */
enum nccl_result legacy_irecv_v5(void *comm, int count, void **data, int *sizes, int *tags,
				 void **memories, void **request)
{
	size_t wide[GROUP_MAX] = { 0 };

	for (int i = 0; i < count && i < GROUP_MAX; i++)
		wide[i] = (size_t)sizes[i];
	return transfer_receive(comm, count, data, wide, tags, memories, request);
}

enum nccl_result legacy_iflush_v4(void *comm, void *data, int size, void *memory, void **request)
{
	return transfer_flush(comm, 1, &data, &size, &memory, request);
}

enum nccl_result legacy_test_v2(void *request, int *done, int *sizes)
{
	return legacy_result(transfer_test(request, done, sizes));
}
