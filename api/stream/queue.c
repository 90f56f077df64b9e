#include "api/stream/queue.h"

#include "engine/progress/wait.h"
#include "engine/protocol/post.h"

static bool is_mark(const struct request *request)
{
	return request->operation == OP_CALL;
}

/* Only the first error counts. This thread's failure text explains it. */
static void stop(struct stream *stream, int error)
{
	if (stream->error)
		return;
	stream->error = error;
	stream->reason = reason_new(failure_text());
}

static int start_step(struct stream *stream, struct request *step)
{
	int rc = stream->error ? stream->error : post_from_lane(stream->lane, stream->comm, step);

	if (rc == -EBADF)
		rc = fail(-ECANCELED, "the stream's communicator has been closed");
	if (rc < 0)
		stop(stream, rc);
	return rc;
}

/* The caller has a reference of its own. */
static void advance(struct stream *stream)
{
	struct list *node;

	while (!stream->running && (node = list_pop(&stream->waiting))) {
		struct request *request = container_of(node, struct request, node);

		if (is_mark(request)) {
			request_fail(stream->lane, request, stream->error, stream->reason);
		} else if (start_step(stream, request) == 0) {
			stream->running = request;
		} else {
			request_free(this_caller, request);
			handle_put(stream->handle);
		}
	}
}

static void finish_step(struct request *step)
{
	struct stream *stream = step->user_data;

	if (step->error)
		stop(stream, request_explain(step));
	stream->running = NULL;
	request_free(this_caller, step);
	advance(stream);
	handle_put(stream->handle);
}

static void arrive(struct lane *lane, struct work *work)
{
	struct request *request = container_of(work, struct request, work);
	struct stream *stream = request->user_data;
	uint64_t handle = stream->handle;

	/* The request's own reference may go in the course of this. */
	handle_hold(handle);
	list_append(&stream->waiting, &request->node);
	advance(stream);
	handle_put(handle);
}

bool stream_add_step(struct stream *stream, struct request *step)
{
	step->user_data = stream;
	step->continuation = finish_step;
	step->work.run = arrive;
	return lane_hand_over(stream->lane, &step->work);
}

bool stream_add_mark(struct stream *stream, struct request *mark)
{
	mark->user_data = stream;
	mark->work.run = arrive;
	request_publish(mark, stream->lane);
	return lane_hand_to_waiter(stream->lane, &mark->work);
}

static bool is_pending(struct request *request)
{
	return !(request_progress(request, request_handle(request)) & REQUEST_DONE);
}

int stream_drop_mark(struct lane *lane, void *mark)
{
	struct request *request = mark;

	if (is_pending(request)) {
		list_remove(&request->node);
		request_fail(lane, request, -ETIMEDOUT, NULL);
	}
	return 0;
}

int stream_cancel(struct lane *lane, void *stream)
{
	struct stream *cancelled = stream;

	if (!cancelled->error) {
		cancelled->error = -ECANCELED;
		cancelled->reason = reason_new("the stream has been destroyed");
	}
	/* Its continuation drops the rest. */
	if (cancelled->running && is_pending(cancelled->running))
		post_cancel_pending(cancelled->running);
	return 0;
}
