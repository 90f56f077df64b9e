/*
 * The lane gets a batch's commands before CUDA hears of it. A CUDA call may block until the stream
 * has moved on, which may take those very commands.
 */
#include "api/stream/enqueue.h"

#include "api/core/gpu.h"
#include "api/stream/queue.h"
#include "engine/memory/mirror.h"
#include "engine/progress/wait.h"

#include <stdlib.h>

enum {
	COPIES_ON_STACK = 16
};

/* The commands belong to the lane by the time that the copies are queued. */
struct batch {
	struct list *commands;
	pthread_mutex_t *lock; /* held, if it is set */
	bool is_triggered;     /* the lane must hear when the stream gets to it */
	bool holds;
	int timeout_ms;
	struct gpu_copy *copies; /* before the trigger, or else after the wait */
	size_t copy_count;
	const struct gpu_copier *copier; /* set if it can make them all */
	struct gpu_copy few[COPIES_ON_STACK];
};

static struct request *command_of(struct list *node)
{
	return container_of(node, struct request, node);
}

/* close_batch() follows, whatever this returns. */
static int open_batch(struct batch *batch, struct stream *stream, struct list *commands)
{
	size_t count = 0;
	int rc = stream->beacon ? gpu_is_allowed() : 0;

	*batch = (struct batch){ .commands = commands,
				 .timeout_ms = atomic_load(&stream->timeout_ms) };
	batch->copies = batch->few;
	if (rc < 0 || !stream->beacon)
		return rc;
	batch->lock = &stream->queuing;
	pthread_mutex_lock(batch->lock);
	list_for_each(node, commands)
		count += command_of(node)->command.uses_mirror;
	if (count > COPIES_ON_STACK)
		batch->copies = malloc(count * sizeof(*batch->copies));
	return batch->copies ? gpu_driver.check_stream(&stream->gpu)
			     : fail(-ENOMEM, "no memory for a batch of %zu transfers", count);
}

static int close_batch(struct batch *batch, int rc)
{
	if (batch->lock)
		pthread_mutex_unlock(batch->lock);
	commands_free(batch->commands);
	if (batch->copies != batch->few)
		free(batch->copies);
	return rc;
}

static struct gpu_signal reach(const struct stream *stream, uint32_t place)
{
	return (struct gpu_signal){ false,
				    stream->beacon_address + offsetof(struct beacon, reached),
				    place };
}

static struct gpu_signal await_release(const struct stream *stream, uint32_t place)
{
	return (struct gpu_signal){ true,
				    stream->beacon_address + offsetof(struct beacon, released),
				    place };
}

/*
 * A helper leaves its copies to the copy engines: the host's calls must not depend on the program's
 * kernels leaving room for another.
 */
static void add_copy(const struct stream *stream, struct batch *batch,
		     const struct shipment *shipment, size_t length)
{
	const struct mirror *mirror = shipment->mirror;
	char *buffer = shipment->buffer, *staged = shipment->staged;
	uint64_t mapped = mirror->address + (uint64_t)(staged - mirror->bytes);

	if (mirror->context != stream->gpu.context || stream->listed_for != stream->comm)
		batch->copier = NULL;
	else if (batch->copy_count == 0)
		batch->copier = mirror->copier;
	batch->copies[batch->copy_count++] =
		shipment->is_receive
			? (struct gpu_copy){ buffer, staged, length, (uintptr_t)buffer, mapped }
			: (struct gpu_copy){ staged, buffer, length, mapped, (uintptr_t)buffer };
}

static int copy_then_reach(const struct stream *stream, const struct batch *batch, uint32_t place)
{
	struct gpu_signal store = reach(stream, place);
	int rc = 0;

	if (batch->copier)
		rc = gpu_driver.copy_and_store(&stream->gpu, batch->copier, batch->copies,
					       batch->copy_count, &store);
	if (rc != 0)
		return rc < 0 ? rc : 0;
	for (const struct gpu_copy *copy = batch->copies;
	     rc == 0 && copy < batch->copies + batch->copy_count; copy++)
		rc = copy->length
			     ? gpu_driver.copy(&stream->gpu, copy->to, copy->from, copy->length)
			     : 0;
	return rc < 0 ? rc : gpu_driver.signal(&stream->gpu, &store, 1);
}

/* The batch is at `place`, and one that holds the stream ends at the next. */
static int tell_cuda(const struct stream *stream, const struct batch *batch, uint32_t place)
{
	struct gpu_signal signals[GPU_SIGNALS_MAX];
	unsigned int count = 0;
	int rc;

	if (batch->holds && batch->is_triggered)
		signals[count++] = reach(stream, place);
	if (batch->holds)
		signals[count++] = await_release(stream, ++place);
	if (batch->copy_count == 0) {
		signals[count++] = reach(stream, place);
		return gpu_driver.signal(&stream->gpu, signals, count);
	}
	rc = count ? gpu_driver.signal(&stream->gpu, signals, count) : 0;
	return rc < 0 ? rc : copy_then_reach(stream, batch, place);
}

struct breakage {
	struct stream *stream;
	char text[LOG_LINE_MAX];
};

static int abandon(struct lane *lane, void *arg)
{
	const struct breakage *breakage = arg;

	queue_abandon(breakage->stream, fail(-EIO, "%s", breakage->text));
	return 0;
}

/* The lane would wait for good for a place that the stream was not told of. */
static int give_up(struct stream *stream)
{
	struct gpu_signal last = reach(stream, stream->last_place);
	struct breakage breakage = { .stream = stream };

	failure_save(breakage.text);
	lane_call(this_caller, stream->lane, abandon, &breakage);
	queue_await(stream, WEFT_FOREVER);
	/* Should this get through, the beacon can be used again. */
	gpu_driver.signal(&stream->gpu, &last, 1);
	return fail(-EIO, "%s", breakage.text);
}

static void set_places(const struct batch *batch, uint32_t place)
{
	struct command *last_holder = NULL;

	list_for_each(node, batch->commands) {
		struct shipment *shipment = command_shipment(command_of(node));
		struct command *command = &command_of(node)->command;

		command->place = place + (command->kind == COMMAND_PASS);
		command->timeout_ms = batch->timeout_ms;
		if (command->kind == COMMAND_OPERATE || command->kind == COMMAND_AWAIT)
			last_holder = command;
		if (command->kind == COMMAND_PASS && shipment)
			atomic_store(&shipment->copied_at, (uint64_t)command->place + 1);
	}
	if (last_holder)
		last_holder->releases = true;
}

/* If the commands are still on their list afterwards, nothing was queued. */
static int submit(struct stream *stream, const struct batch *batch)
{
	uint32_t place = stream->last_place + batch->is_triggered;
	bool is_cuda_wait = stream->beacon && batch->holds;

	set_places(batch, place);
	/* Before the lane can release it, or the count would be short by another stream's wait. */
	if (is_cuda_wait)
		mirrors_count_waits(1);
	if (!queue_add(stream, batch->commands)) {
		if (is_cuda_wait)
			mirrors_count_waits(-1);
		return command_refuse_closed();
	}
	if (!stream->beacon)
		return 0;
	stream->last_place = place + batch->holds;
	return tell_cuda(stream, batch, place) < 0 ? give_up(stream) : 0;
}

static int add_pass(struct list *commands, struct shipment *shipment)
{
	struct request *pass = command_new(COMMAND_PASS, shipment);

	if (pass)
		list_append(commands, &pass->node);
	return pass ? 0 : -ENOMEM;
}

int enqueue_operation(struct stream *stream, struct request *request)
{
	struct batch batch;
	struct list commands;
	int rc;

	request->command = (struct command){ .kind = COMMAND_OPERATE };
	request->report.object = NULL;
	list_init(&commands);
	list_append(&commands, &request->node);
	rc = open_batch(&batch, stream, &commands);
	batch.is_triggered = batch.holds = true;
	if (rc == 0 && stream->beacon)
		rc = add_pass(&commands, NULL);
	return close_batch(&batch, rc < 0 ? rc : submit(stream, &batch));
}

static int check_comm(const struct stream *stream, const struct shipment *shipment)
{
	return shipment->comm == stream->comm
		       ? 0
		       : fail(-EINVAL, "the transfer and the stream have different communicators");
}

int enqueue_claim(struct shipment *shipment, bool may_mirror)
{
	unsigned int none = 0;

	if (may_mirror && !shipment->is_streamable)
		return fail(-EINVAL, "this buffer in GPU memory needs `region` in its options, and "
				     "that region WEFT_REGION_STREAMED");
	if (atomic_compare_exchange_strong(
		    &shipment->claims, &none,
		    CLAIM_POSTED | (may_mirror && shipment->mirror ? CLAIM_MIRRORED : 0)))
		return 0;
	return fail(-EALREADY, "the transfer has been posted or aborted already");
}

/* Up to `end`, which is the head for all of them. */
static void unclaim(struct list *commands, const struct list *end)
{
	for (struct list *node = commands->next; node != end; node = node->next)
		atomic_store(&command_shipment(command_of(node))->claims, 0);
}

static int claim_all(const struct stream *stream, struct batch *batch)
{
	list_for_each(node, batch->commands) {
		struct shipment *shipment = command_shipment(command_of(node));
		int rc = check_comm(stream, shipment);

		if (rc == 0)
			rc = enqueue_claim(shipment, stream->beacon);
		if (rc < 0) {
			unclaim(batch->commands, node);
			return rc;
		}
		if (stream->beacon && command_of(node)->command.uses_mirror &&
		    !shipment->is_receive)
			add_copy(stream, batch, shipment, shipment->length);
	}
	return 0;
}

int enqueue_starts(struct stream *stream, struct list *commands)
{
	struct batch batch;
	int rc = open_batch(&batch, stream, commands);

	batch.is_triggered = true;
	if (rc == 0)
		rc = claim_all(stream, &batch);
	if (rc == 0) {
		rc = submit(stream, &batch);
		unclaim(commands, commands);
	}
	return close_batch(&batch, rc);
}

static int check_wait(const struct stream *stream, const struct shipment *shipment)
{
	if (!(atomic_load(&shipment->claims) & CLAIM_POSTED))
		return fail(-EINVAL,
			    "a stream cannot wait for a transfer that has not been posted");
	if (!stream->beacon && shipment_needs_copy(shipment))
		return fail(-EINVAL, "a host stream cannot wait for a receive that is copied on a "
				     "CUDA stream");
	return check_comm(stream, shipment);
}

/* Makes a pass for each copy that this wait may be the one to queue, and one more for itself. */
static int plan_passes(const struct stream *stream, struct list *waits, struct list *passes)
{
	list_for_each(node, waits) {
		struct shipment *shipment = command_shipment(command_of(node));
		int rc = check_wait(stream, shipment);

		if (rc == 0 && shipment_needs_copy(shipment))
			rc = add_pass(passes, shipment);
		if (rc < 0)
			return rc;
	}
	return stream->beacon ? add_pass(passes, NULL) : 0;
}

static bool claim_copy(const struct stream *stream, struct batch *batch, struct shipment *shipment)
{
	bool has_arrived = shipment_phase(shipment) != PHASE_PENDING;

	if (atomic_fetch_or(&shipment->claims, CLAIM_COPY) & CLAIM_COPY)
		return false;
	atomic_store(&shipment->copier, stream->handle);
	add_copy(stream, batch, shipment, has_arrived ? shipment->status.length : shipment->length);
	return true;
}

/* The first stream to wait for a mirrored receive copies it, and the others wait for that. */
static void claim_copies(const struct stream *stream, struct batch *batch, struct list *passes)
{
	list_for_each(node, passes) {
		struct shipment *shipment = command_shipment(command_of(node));

		if (shipment && !(command_of(node)->command.uses_mirror &&
				  claim_copy(stream, batch, shipment))) {
			list_remove(node);
			command_free(command_of(node));
		}
	}
	list_for_each(node, batch->commands) {
		bool is_copier =
			atomic_load(&command_shipment(command_of(node))->copier) == stream->handle;

		command_of(node)->command.phase = is_copier ? PHASE_ARRIVED : PHASE_DONE;
	}
}

static void unclaim_copies(struct list *commands)
{
	list_for_each(node, commands) {
		struct shipment *shipment = command_shipment(command_of(node));

		if (shipment && command_of(node)->command.kind == COMMAND_PASS) {
			atomic_store(&shipment->copied_at, 0);
			atomic_store(&shipment->copier, 0);
			atomic_fetch_and(&shipment->claims, ~(unsigned int)CLAIM_COPY);
		}
	}
}

int enqueue_waits(struct stream *stream, struct list *commands)
{
	struct list passes;
	struct batch batch;
	int rc = open_batch(&batch, stream, commands);

	batch.holds = true;
	batch.is_triggered = batch.timeout_ms >= 0;
	list_init(&passes);
	if (rc == 0)
		rc = plan_passes(stream, commands, &passes);
	if (rc == 0) {
		claim_copies(stream, &batch, &passes);
		list_append_all(commands, &passes);
		rc = submit(stream, &batch);
		unclaim_copies(commands);
	}
	commands_free(&passes);
	return close_batch(&batch, rc);
}
