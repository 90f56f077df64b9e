#include "api/stream/queue.h"

#include "engine/base/clock.h"
#include "engine/memory/mirror.h"
#include "engine/progress/wait.h"
#include "engine/protocol/post.h"

static void advance(struct stream *stream);

static int error_of(const struct stream *stream)
{
	return atomic_load_explicit(&stream->error, memory_order_relaxed);
}

static bool is_stopped(const struct stream *stream)
{
	return stream->is_abandoned || (error_of(stream) && !stream->carries_on);
}

/* Only the first error counts. It takes over the reason. */
static void note_error(struct stream *stream, int error, struct reason *reason)
{
	if (!error || error_of(stream)) {
		reason_put(reason);
		return;
	}
	stream->reason = reason;
	atomic_store(&stream->error, error);
	if (stream->beacon)
		atomic_store(&stream->beacon->error, error);
}

static void note_failure(struct stream *stream, int error)
{
	note_error(stream, error, reason_new(failure_text()));
}

static void note_outcome(struct stream *stream, const struct shipment *shipment)
{
	note_error(stream, shipment->status.error, reason_hold(shipment->reason));
}

static int explain_stop(const struct stream *stream)
{
	return fail(-ECANCELED, "its stream has stopped: %s",
		    stream->reason ? stream->reason->text : error_name(error_of(stream)));
}

/* Marks */

static void complete_marks(struct stream *stream)
{
	uint64_t oldest =
		list_is_empty(&stream->started)
			? UINT64_MAX
			: container_of(stream->started.next, struct shipment, among_started)
				  ->start_serial;

	list_for_each(node, &stream->marks) {
		struct request *mark = container_of(node, struct request, node);

		if (mark->subject > oldest)
			break;
		list_remove(node);
		request_fail(stream->lane, mark, error_of(stream), stream->reason);
	}
}

void queue_add_started(struct stream *stream, struct shipment *shipment)
{
	handle_hold(stream->handle);
	shipment->poster = stream;
	shipment->start_serial = stream->start_count++;
	list_append(&stream->started, &shipment->among_started);
}

void queue_forget_started(struct shipment *shipment)
{
	struct stream *stream = shipment->poster;

	shipment->poster = NULL;
	list_remove(&shipment->among_started);
	note_outcome(stream, shipment);
	complete_marks(stream);
	handle_put(stream->handle);
}

/* Commands. Each but a mark has a reference to the stream, and the caller has one of its own. */

static void release(struct stream *stream)
{
	/* First, so that a thread that has synchronised the stream finds none of its waits. */
	mirrors_count_waits(-1);
	/* Pairs with the stream's wait, which so sees the buffers and the error word. */
	atomic_store_explicit(&stream->beacon->released, stream->current.place + 1,
			      memory_order_release);
}

static void end_command(struct stream *stream, struct request *command)
{
	if (stream->current.releases) {
		stream->deadline = 0;
		if (stream->beacon)
			release(stream);
	}
	/* Its shipment keeps the mirror that the CUDA stream will still copy to or from. */
	if (stream->beacon && command_shipment(command) &&
	    !beacon_has_reached(stream->beacon, stream->current.place))
		list_append(&stream->unpassed, &command->node);
	else
		command_free(command);
	handle_put(stream->handle);
}

static void finish_running(struct request *command)
{
	struct stream *stream = command->user_data;
	uint64_t handle = stream->handle;

	if (command_shipment(command))
		note_outcome(stream, command_shipment(command));
	else if (command->error)
		note_failure(stream, request_explain(command));
	stream->running = NULL;
	handle_hold(handle);
	end_command(stream, command);
	advance(stream);
	handle_put(handle);
}

/* This thread's failure text explains `error`. */
static void give_up_running(struct stream *stream, int error)
{
	struct request *command = stream->running;
	struct shipment *shipment = command_shipment(command);

	if (!command_is_pending(command))
		return;
	note_failure(stream, error);
	if (!shipment) {
		post_cancel_pending(command);
		return;
	}
	/* It waits only for the buffer to be let go, and no longer for another stream's copy. */
	shipment_abort(shipment, error);
	list_remove(&command->node);
	command->command.phase = PHASE_ARRIVED;
	shipment_await(command);
}

static void hold(struct stream *stream, struct request *command)
{
	stream->running = command;
	if (stream->current.timeout_ms >= 0 && !stream->deadline)
		stream->deadline = clock_deadline(stream->current.timeout_ms);
}

static void operate(struct stream *stream, struct request *command)
{
	if (is_stopped(stream)) {
		/* A record is the only such send. */
		if (command->operation == OP_SEND)
			command_post_stand_in(
				stream->lane, stream->comm, OP_SEND,
				(struct envelope){ command->context, command->peer, command->tag });
		end_command(stream, command);
	} else if (post_from_lane(stream->lane, stream->comm, command) == 0) {
		hold(stream, command);
	} else {
		note_failure(stream, fail(-ECANCELED, "the stream's communicator has been closed"));
		end_command(stream, command);
	}
}

static void start(struct stream *stream, struct shipment *shipment)
{
	if (is_stopped(stream))
		shipment_abort(shipment, explain_stop(stream));
	else if (shipment_phase(shipment) != PHASE_PENDING)
		note_outcome(stream, shipment);
	shipment_start(shipment, stream);
}

static void await(struct stream *stream, struct request *command)
{
	request_publish(command, stream->lane);
	hold(stream, command);
	shipment_await(command);
	if (stream->is_abandoned)
		give_up_running(stream, explain_stop(stream));
}

static void run_command(struct stream *stream, struct request *command)
{
	struct shipment *shipment = command_shipment(command);

	stream->current = command->command;
	switch (command->command.kind) {
	case COMMAND_OPERATE:
		operate(stream, command);
		return;
	case COMMAND_AWAIT:
		await(stream, command);
		return;
	case COMMAND_MARK:
		command->subject = stream->start_count;
		list_append(&stream->marks, &command->node);
		complete_marks(stream);
		return;
	case COMMAND_START:
		start(stream, shipment);
		break;
	default:
		if (shipment)
			shipment_land(shipment,
				      !beacon_has_reached(stream->beacon, command->command.place));
	}
	end_command(stream, command);
}

/* The command that can run now, or NULL. */
static struct request *next_command(const struct stream *stream)
{
	struct request *command = container_of(stream->waiting.next, struct request, node);

	if (stream->running || list_is_empty(&stream->waiting))
		return NULL;
	if (!stream->beacon || stream->is_abandoned || command->command.kind == COMMAND_MARK)
		return command;
	return beacon_has_reached(stream->beacon, command->command.place) ? command : NULL;
}

static bool needs_watching(const struct stream *stream)
{
	if (stream->is_abandoned)
		return false;
	return stream->beacon ? stream->running || !list_is_empty(&stream->waiting)
			      : stream->running && stream->deadline;
}

static void advance(struct stream *stream)
{
	struct request *command;

	while ((command = next_command(stream))) {
		list_remove(&command->node);
		run_command(stream, command);
	}
	if (needs_watching(stream))
		watch_start(stream->lane, &stream->watch);
	else
		watch_stop(&stream->watch);
}

static bool is_overdue(struct stream *stream)
{
	return stream->deadline && stream->running && command_is_pending(stream->running) &&
	       clock_now() >= stream->deadline;
}

/* A stream is watched only while it has a command, and so a reference. */
static int poll_stream(struct watch *watch)
{
	struct stream *stream = container_of(watch, struct stream, watch);
	uint64_t handle = stream->handle;

	if (is_overdue(stream)) {
		give_up_running(stream, fail(-ETIME,
					     "a stream was held for over %d ms, its timeout; is "
					     "each rank waiting before it has sent?",
					     stream->current.timeout_ms));
		return 0;
	}
	if (!next_command(stream))
		return 0;
	handle_hold(handle);
	advance(stream);
	handle_put(handle);
	return 1;
}

void queue_abandon(struct stream *stream, int error)
{
	uint64_t handle = stream->handle;

	handle_hold(handle);
	note_failure(stream, error);
	stream->is_abandoned = true;
	list_for_each(node, &stream->started)
		shipment_abort(container_of(node, struct shipment, among_started),
			       explain_stop(stream));
	if (stream->running)
		give_up_running(stream, explain_stop(stream));
	advance(stream);
	handle_put(handle);
}

static void abandon_with_lane(struct watch *watch)
{
	queue_abandon(container_of(watch, struct stream, watch), command_refuse_closed());
}

void queue_init(struct stream *stream)
{
	list_init(&stream->waiting);
	list_init(&stream->started);
	list_init(&stream->marks);
	list_init(&stream->unpassed);
	stream->watch = (struct watch){ .poll = poll_stream, .abandon = abandon_with_lane };
}

/* A batch travels as a ring without a head, and this is its first command. */
static void arrive(struct lane *lane, struct work *work)
{
	struct request *first = container_of(work, struct request, work);
	struct stream *stream = first->user_data;
	uint64_t handle = stream->handle;
	struct list batch;

	list_append(&first->node, &batch);
	list_append_all(&stream->waiting, &batch);
	/* The commands' own references may go in the course of this. */
	handle_hold(handle);
	advance(stream);
	handle_put(handle);
}

bool queue_add(struct stream *stream, struct list *commands)
{
	struct request *first = container_of(commands->next, struct request, node);

	list_for_each(node, commands) {
		struct request *command = container_of(node, struct request, node);

		command->user_data = stream;
		command->continuation = finish_running;
		handle_hold(stream->handle);
	}
	first->work.run = arrive;
	list_remove(commands);
	if (lane_hand_over(stream->lane, &first->work))
		return true;
	list_append(&first->node, commands);
	list_for_each(node, commands)
		handle_put(stream->handle);
	return false;
}

int queue_await(struct stream *stream, int timeout_ms)
{
	struct request *mark = command_new(COMMAND_MARK, NULL);

	if (mark) {
		mark->user_data = stream;
		mark->work.run = arrive;
	}
	return command_run_and_wait(stream->lane, mark, timeout_ms);
}
