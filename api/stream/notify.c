#include "api/stream/notify.h"

#include <inttypes.h>

int notify_prepare(enum operation operation, int peer, uint64_t notify, struct request **request)
{
	struct transfer_call call = { .operation = operation, .peer = peer, .tag = notify };
	int rc;

	*request = NULL;
	if (notify == ANY_TAG)
		return fail(-EINVAL, "a notify's number cannot be WEFT_ANY_TAG");
	rc = transfer_prepare(&call, NULL, request);
	if (rc == 0)
		(*request)->context = CONTEXT_NOTIFIES;
	return rc;
}

static int run(struct weft_comm *comm, enum operation operation, int peer, uint64_t notify,
	       int timeout_ms)
{
	struct transfer_call call = { .target = comm, .kind = HANDLE_COMM, .operation = operation };
	struct weft_request *posted = NULL;
	struct request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = notify_prepare(operation, peer, notify, &request);
	rc = transfer_submit(&call, request, rc, &posted);
	return rc < 0 ? rc : transfer_wait_or_cancel(posted, timeout_ms);
}

int weft_notify_record(struct weft_comm *comm, int target, uint64_t notify)
{
	return run(comm, OP_SEND, target, notify, WEFT_FOREVER);
}

int weft_notify_wait(struct weft_comm *comm, int source, uint64_t notify, int timeout_ms)
{
	int rc = run(comm, OP_RECEIVE, source, notify, timeout_ms);

	if (rc == -ETIMEDOUT)
		failure_set("notify %" PRIu64 " was not recorded within %d ms", notify, timeout_ms);
	return rc;
}
