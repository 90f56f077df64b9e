/* The public calls on a stream. */
#include "api/core/one_sided.h"
#include "api/stream/notify.h"
#include "api/stream/queue.h"
#include "engine/protocol/query.h"

#include <stdlib.h>

static void free_stream(void *object)
{
	struct stream *stream = object;

	reason_put(stream->reason);
	free(stream);
}

int weft_stream_create(struct weft_comm *comm, const struct weft_stream_options *options,
		       struct weft_stream **stream)
{
	struct lane *lane = handle_lane(to_handle(comm), HANDLE_COMM);
	struct weft_stream_options ours;
	struct membership member;
	struct stream *made;
	int rc;

	if (!stream)
		return refuse_null("stream");
	*stream = NULL;
	rc = query_membership(to_handle(comm), &member);
	if (rc == 0)
		rc = options_read(&ours, sizeof(ours), options);
	if (rc < 0)
		return rc;
	made = malloc(sizeof(*made));
	if (made) {
		*made = (struct stream){ .comm = to_handle(comm),
					 .lane = lane,
					 .size = member.size };
		list_init(&made->waiting);
		made->handle = handle_create(HANDLE_STREAM, made, lane, free_stream);
		*stream = to_opaque(made->handle);
	}
	if (*stream)
		return 0;
	free(made);
	return fail(-ENOMEM, "no memory for a stream");
}

int weft_stream_destroy(struct weft_stream *stream)
{
	struct caller *self = caller_self();
	struct stream *found;
	int rc = self ? wait_is_allowed(self) : -ENOMEM;

	if (rc < 0)
		return rc;
	found = handle_get(to_handle(stream), HANDLE_STREAM);
	if (!found)
		return handle_refuse(HANDLE_STREAM);
	/* A lane that has closed did so after its communicators, which cancelled everything. */
	if (lane_call(self, found->lane, stream_cancel, found) == -ENOMEM)
		rc = -ENOMEM;
	else if (handle_revoke(to_handle(stream), HANDLE_STREAM))
		handle_put(to_handle(stream));
	else
		rc = handle_refuse(HANDLE_STREAM);
	handle_put(to_handle(stream));
	return rc;
}

static int refuse_closed(void)
{
	return fail(-ECANCELED, "the stream's engine has been closed");
}

static int check_peer(const struct stream *stream, const struct request *step)
{
	if ((step->peer >= 0 && step->peer < stream->size) ||
	    (step->peer == ANY_PEER && step->operation == OP_RECEIVE))
		return 0;
	return fail(-EINVAL, "there is no rank %d in a communicator of %d", step->peer,
		    stream->size);
}

/* `rc` is the result of preparing `step`, which this frees unless it is queued. */
static int enqueue(struct weft_stream *stream, struct request *step, int rc)
{
	struct stream *found = handle_get(to_handle(stream), HANDLE_STREAM);

	if (!found)
		rc = handle_refuse(HANDLE_STREAM);
	else if (rc == 0)
		rc = check_peer(found, step);
	if (rc == 0 && !stream_add_step(found, step))
		rc = refuse_closed();
	if (rc < 0 && step)
		request_free(this_caller, step);
	if (rc < 0 && found)
		handle_put(to_handle(stream));
	return rc;
}

int weft_stream_put(struct weft_stream *stream, const void *buffer, size_t length, int target,
		    const struct weft_key *key, uint64_t offset)
{
	struct request *step;
	int rc = remote_prepare_move(OP_PUT, target, buffer, length, key, offset, &step);

	return enqueue(stream, step, rc);
}

int weft_stream_get(struct weft_stream *stream, void *buffer, size_t length, int target,
		    const struct weft_key *key, uint64_t offset)
{
	struct request *step;
	int rc = remote_prepare_move(OP_GET, target, buffer, length, key, offset, &step);

	return enqueue(stream, step, rc);
}

int weft_stream_record(struct weft_stream *stream, int target, uint64_t notify)
{
	struct request *step;
	int rc = notify_prepare(OP_SEND, target, notify, &step);

	return enqueue(stream, step, rc);
}

int weft_stream_wait_notify(struct weft_stream *stream, int source, uint64_t notify)
{
	struct request *step;
	int rc = notify_prepare(OP_RECEIVE, source, notify, &step);

	return enqueue(stream, step, rc);
}

static int await_mark(struct caller *self, struct stream *stream, struct request *mark,
		      int timeout_ms)
{
	struct patience patience = { .timeout_ms = timeout_ms };

	if (!stream_add_mark(stream, mark))
		return refuse_closed();
	/* Should this call fail, the lane is closing, and will complete the mark itself. */
	if (wait_for_request(self, mark, request_handle(mark), &patience) < 0)
		lane_call(self, stream->lane, stream_drop_mark, mark);
	if (wait_for_work(self, mark, request_handle(mark), stream->lane) == -ETIMEDOUT)
		return fail(-ETIMEDOUT, "the stream is still running after %d ms", timeout_ms);
	return mark->error ? request_explain(mark) : 0;
}

int weft_stream_synchronize(struct weft_stream *stream, int timeout_ms)
{
	struct caller *self = caller_self();
	struct request *mark;
	struct stream *found;
	int rc = self ? wait_is_allowed(self) : -ENOMEM;

	if (rc < 0)
		return rc;
	found = handle_get(to_handle(stream), HANDLE_STREAM);
	if (!found)
		return handle_refuse(HANDLE_STREAM);
	mark = request_new(self, OP_CALL);
	rc = mark ? await_mark(self, found, mark, timeout_ms) : -ENOMEM;
	if (mark)
		request_free(self, mark);
	handle_put(to_handle(stream));
	return rc;
}
