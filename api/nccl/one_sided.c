#include "api/nccl/one_sided.h"

#include "api/nccl/directory.h"
#include "api/nccl/log.h"
#include "api/nccl/transfer.h"

#include <string.h>

struct access {
	enum {
		ACCESS_WRITE,
		ACCESS_WRITE_INLINE,
		ACCESS_READ,
	} kind;
	void *data;
	size_t size;
	const void *memory;
	uint64_t address, key;
};

static void post(struct comm *comm, struct request *request, struct access access,
		 const struct key_entry *entry)
{
	/* An address below the region wraps round, and the target refuses that too. */
	uint64_t offset = access.address - entry->base;
	struct weft_request *handle;
	int rc;

	if (access.kind == ACCESS_WRITE_INLINE && access.size)
		access.data = memcpy(request->inline_bytes, access.data, access.size);
	if (access.kind == ACCESS_READ)
		rc = weft_conn_iget(comm->conn, access.data, access.size, &entry->region, offset,
				    NULL, &handle);
	else
		rc = weft_conn_iput(comm->conn, access.data, access.size, &entry->region, offset,
				    NULL, &handle);
	request_note_post(request, 0, rc, handle, access.memory);
}

/* What is wrong at the peer is for `test` to report, as it is with a NIC. */
static enum nccl_result start(struct comm *comm, struct access access, void **opaque)
{
	enum nccl_result result = transfer_check(access.data, access.size);
	const struct key_entry *entry = NULL;
	struct request *request;
	int found;

	*opaque = NULL;
	if (result)
		return result;
	found = directory_look_up(comm->directory, access.key, &entry);
	if (found == LOOKUP_PENDING)
		return NCCL_SUCCESS;
	result = request_take(&comm->requests, REQUEST_ACCESS, 1, &request);
	*opaque = request;
	if (!request)
		return result;
	if (found == LOOKUP_FOUND)
		post(comm, request, access, entry);
	else if (found == LOOKUP_UNKNOWN)
		request_fail(request, refuse(NCCL_INVALID_ARGUMENT,
					     "the peer knows no such key: it is another process's, "
					     "or its memory has been deregistered"));
	else
		request_fail_with(request, found);
	return NCCL_SUCCESS;
}

enum nccl_result one_sided_write(void *comm, void *data, size_t size, void *memory,
				 uint64_t address, uint64_t key, void **request)
{
	return start(comm, (struct access){ ACCESS_WRITE, data, size, memory, address, key },
		     request);
}

enum nccl_result one_sided_write_inline(void *comm, void *data, size_t size, uint64_t address,
					uint64_t key, void **request)
{
	*request = NULL;
	if (size > INLINE_BYTES_MAX)
		return refuse(NCCL_INVALID_ARGUMENT,
			      "an inline write takes up to %d bytes, not %zu", INLINE_BYTES_MAX,
			      size);
	return start(comm, (struct access){ ACCESS_WRITE_INLINE, data, size, NULL, address, key },
		     request);
}

enum nccl_result one_sided_read(void *comm, void *data, size_t size, void *memory, uint64_t address,
				uint64_t key, void **request)
{
	return start(comm, (struct access){ ACCESS_READ, data, size, memory, address, key },
		     request);
}
