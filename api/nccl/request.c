#include "api/nccl/request.h"

#include "api/nccl/log.h"

#include <errno.h>
#include <stdlib.h>

enum nccl_result requests_grow(struct requests *requests)
{
	struct request *request;

	if (requests->failed == REQUESTS_MAX)
		return refuse(NCCL_INVALID_USAGE, "%d requests have failed on this connection",
			      REQUESTS_MAX);
	if (requests->made == REQUESTS_MAX)
		return NCCL_SUCCESS;
	request = calloc(1, sizeof(*request));
	if (!request)
		return refuse_memory();
	request->owner = requests;
	request->made_before = atomic_load_explicit(&requests->last_made, memory_order_relaxed);
	/* Pairs with the load in requests_cancel(). */
	atomic_store_explicit(&requests->last_made, request, memory_order_release);
	requests->made++;
	request_give_back(request);
	return NCCL_SUCCESS;
}

void request_fail(struct request *request, enum nccl_result result)
{
	if (!request->result) {
		request->result = result;
		request->owner->failed++;
	}
}

static bool is_refusal(int error)
{
	return error == -ENOKEY || error == -ESTALE || error == -EACCES || error == -ERANGE ||
	       error == -EOVERFLOW;
}

void request_fail_with(struct request *request, int error)
{
	static const char *const doings[] = { "sending", "receiving", "writing or reading" };
	enum nccl_result result;

	if (request->result)
		return;
	if (error == -ECANCELED)
		result = refuse(NCCL_SYSTEM_ERROR,
				"%s was cancelled: its memory was deregistered, or the process is "
				"exiting",
				doings[request->kind]);
	else
		result = log_failure(error, doings[request->kind]);
	request_fail(request, request->kind == REQUEST_ACCESS && is_refusal(error)
				      ? NCCL_INVALID_ARGUMENT
				      : result);
}

/*
 * The handle is read first. If `memory` is already that of the part's next use, the handle is
 * stale, and weft refuses it.
 */
void requests_cancel(struct requests *requests, const void *memory)
{
	for (struct request *request = atomic_load(&requests->last_made); request;
	     request = request->made_before) {
		for (struct part *part = request->parts; part < request->parts + GROUP_MAX;
		     part++) {
			struct weft_request *handle = atomic_load(&part->handle);

			if (handle && atomic_load(&part->memory) == memory)
				weft_cancel(handle);
		}
	}
}

void requests_free(struct requests *requests)
{
	struct request *request = atomic_load(&requests->last_made);

	while (request) {
		struct request *before = request->made_before;

		for (int i = 0; i < GROUP_MAX; i++) {
			struct weft_request *handle = atomic_load(&request->parts[i].handle);

			if (request->pending >> i & 1)
				weft_test(&handle, NULL);
		}
		free(request);
		request = before;
	}
}
