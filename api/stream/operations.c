/* The public calls that queue a put, a get, a record or a wait for one. */
#include "api/core/one_sided.h"
#include "api/stream/enqueue.h"
#include "api/stream/notify.h"

/* `rc` is the result of preparing `request`, which this frees unless it is queued. */
static int enqueue(struct weft_stream *stream, struct request *request, int rc)
{
	struct stream *found = stream_get(stream);

	if (!found)
		rc = -EBADF;
	else if (rc == 0)
		rc = stream_check_peer(found, request);
	if (rc == 0)
		rc = enqueue_operation(found, request);
	else if (request)
		request_free(this_caller, request);
	if (found)
		handle_put(found->handle);
	return rc;
}

int weft_stream_put(struct weft_stream *stream, const void *buffer, size_t length, int target,
		    const struct weft_key *key, uint64_t offset)
{
	struct request *command;
	int rc = remote_prepare_move(OP_PUT, target, buffer, length, key, offset, &command);

	return enqueue(stream, command, rc);
}

int weft_stream_get(struct weft_stream *stream, void *buffer, size_t length, int target,
		    const struct weft_key *key, uint64_t offset)
{
	struct request *command;
	int rc = remote_prepare_move(OP_GET, target, buffer, length, key, offset, &command);

	return enqueue(stream, command, rc);
}

int weft_stream_record(struct weft_stream *stream, int target, uint64_t notify)
{
	struct request *command;
	int rc = notify_prepare(OP_SEND, target, notify, &command);

	return enqueue(stream, command, rc);
}

int weft_stream_wait_notify(struct weft_stream *stream, int source, uint64_t notify)
{
	struct request *command;
	int rc = notify_prepare(OP_RECEIVE, source, notify, &command);

	return enqueue(stream, command, rc);
}
