/* The public calls that prepare sends and receives, and put them on streams. */
#include "api/core/transfer.h"
#include "api/stream/enqueue.h"
#include "api/stream/transfers.h"
#include "engine/memory/mirror.h"
#include "engine/memory/region.h"
#include "engine/protocol/staging.h"

#include <stdlib.h>

/* How far a call goes. */
enum extent {
	PREPARE,
	POST,
	WAIT,
};

static void release(void *object)
{
	struct shipment *shipment = object;

	if (shipment->request && caller_self())
		request_free(this_caller, shipment->request);
	if (shipment_phase(shipment) != PHASE_DONE)
		shipment_leave_mirror(shipment);
	reason_put(shipment->reason);
	free(shipment);
}

static void find_mirror(struct shipment *shipment, const struct region *region)
{
	shipment->is_streamable = region && region->is_streamed;
	if (region && region->mirror) {
		shipment->mirror = mirror_hold(region->mirror);
		shipment->mirror_users = 1;
		shipment->gpu_context = region->mirror->context;
		shipment->staged = region->mirror->bytes + (shipment->buffer - region->memory.base);
	}
}

/* Takes the request if it succeeds. */
static struct shipment *make_shipment(const struct stream *owner, struct request *request,
				      const struct weft_op_options *options)
{
	struct shipment *shipment = malloc(sizeof(*shipment));

	if (!shipment)
		return NULL;
	*shipment = (struct shipment){ .owner = owner->handle,
				       .comm = owner->comm,
				       .lane = owner->lane,
				       .is_receive = request->operation == OP_RECEIVE,
				       .is_streamable = true,
				       .buffer = request->buffer.base,
				       .length = request->buffer.length,
				       .peer = request->peer,
				       .context = request->context,
				       .tag = request->tag,
				       .callback = options->callback,
				       .status.user_data = options->user_data };
	list_init(&shipment->waiters);
	if (request_is_on_gpu(request))
		find_mirror(shipment, request->staging->region);
	shipment->handle = handle_create(HANDLE_TRANSFER, shipment, owner->lane, release);
	if (!shipment->handle) {
		release(shipment);
		return NULL;
	}
	shipment->request = request;
	return shipment;
}

static int prepare_request(const struct stream *stream, const struct transfer_call *call,
			   const struct weft_op_options *options, struct request **request)
{
	int rc;

	*request = NULL;
	if (options->cq)
		return fail(-EINVAL, "a stream's transfer takes no completion queue");
	rc = transfer_prepare(call, options, request);
	if (rc < 0)
		return rc;
	command_prefetch_next(this_caller);
	return stream_check_peer(stream, *request);
}

static int prepare(struct stream *stream, const struct transfer_call *call,
		   const struct weft_op_options *theirs, struct weft_transfer **transfer)
{
	struct shipment *shipment = NULL;
	struct weft_op_options options;
	struct request *request = NULL;
	uint64_t handle;
	int rc = options_read(&options, sizeof(options), theirs);

	options.size = sizeof(options);
	if (rc == 0)
		rc = prepare_request(stream, call, &options, &request);
	if (rc == 0)
		shipment = make_shipment(stream, request, &options);
	if (!shipment) {
		if (request)
			request_free(this_caller, request);
		return rc < 0 ? rc : fail(-ENOMEM, "no memory for a transfer");
	}
	handle = shipment->handle;
	rc = ledger_add(&stream->ledger, shipment);
	if (rc == 0) {
		*transfer = to_opaque(handle);
		return 0;
	}
	handle_revoke(handle, HANDLE_TRANSFER);
	handle_put(handle);
	return rc;
}

static int add_command(struct list *commands, enum command_kind kind, uint64_t handle)
{
	struct shipment *shipment = handle_get(handle, HANDLE_TRANSFER);
	struct request *command;

	if (!shipment && handle_kind(handle) != HANDLE_TRANSFER)
		return handle_refuse(HANDLE_TRANSFER);
	if (!shipment)
		return kind == COMMAND_AWAIT ? 0 : transfers_refuse_forgotten();
	command = command_new(kind, shipment);
	if (command)
		list_append(commands, &command->node);
	handle_put(handle);
	return command ? 0 : -ENOMEM;
}

static int enqueue(struct stream *stream, enum command_kind kind, size_t count,
		   struct weft_transfer *const *transfers)
{
	struct list commands;
	int rc = count && !transfers ? refuse_null("transfers") : 0;

	list_init(&commands);
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = transfers[i] ? add_command(&commands, kind, to_handle(transfers[i])) : 0;
	if (rc == 0 && !list_is_empty(&commands))
		rc = (kind == COMMAND_START ? enqueue_starts : enqueue_waits)(stream, &commands);
	commands_free(&commands);
	return rc;
}

static int enqueue_on(struct weft_stream *opaque, enum command_kind kind, size_t count,
		      struct weft_transfer *const *transfers)
{
	struct stream *stream = stream_get(opaque);
	int rc;

	if (!stream)
		return -EBADF;
	rc = enqueue(stream, kind, count, transfers);
	handle_put(stream->handle);
	return rc;
}

int weft_stream_post(struct weft_stream *stream, size_t count,
		     struct weft_transfer *const *transfers)
{
	return enqueue_on(stream, COMMAND_START, count, transfers);
}

int weft_stream_wait(struct weft_stream *stream, size_t count,
		     struct weft_transfer *const *transfers)
{
	return enqueue_on(stream, COMMAND_AWAIT, count, transfers);
}

/* A call that is refused leaves nothing behind, and its callback does not run. */
static int post_or_forget(struct stream *stream, struct weft_transfer **transfer)
{
	int rc = enqueue(stream, COMMAND_START, 1, transfer);

	if (rc < 0) {
		ledger_withdraw(&stream->ledger, to_handle(*transfer));
		*transfer = NULL;
	}
	/* The program has not seen it yet, so only destroying the stream can have taken it. */
	return rc == -EALREADY || rc == -ESTALE ? handle_refuse(HANDLE_STREAM) : rc;
}

static int run(struct weft_stream *opaque, enum extent last, struct transfer_call call,
	       const struct weft_op_options *options, struct weft_transfer **transfer)
{
	struct stream *stream = stream_get(opaque);
	struct weft_transfer *made = NULL;
	int rc = stream ? 0 : -EBADF;

	if (rc == 0)
		rc = transfer || last != PREPARE ? prepare(stream, &call, options, &made)
						 : refuse_null("transfer");
	if (rc == 0 && last >= POST)
		rc = post_or_forget(stream, &made);
	if (rc == 0 && last == WAIT)
		rc = enqueue(stream, COMMAND_AWAIT, 1, &made);
	if (stream)
		handle_put(stream->handle);
	if (transfer)
		*transfer = made;
	return rc;
}

static struct transfer_call call_of(enum operation operation, const void *buffer, size_t length,
				    int peer, uint64_t tag)
{
	return (struct transfer_call){
		.operation = operation, .peer = peer, .tag = tag, .base = buffer, .length = length
	};
}

int weft_stream_prepare_send(struct weft_stream *stream, const void *buffer, size_t length,
			     int destination, uint64_t tag, const struct weft_op_options *options,
			     struct weft_transfer **transfer)
{
	return run(stream, PREPARE, call_of(OP_SEND, buffer, length, destination, tag), options,
		   transfer);
}

int weft_stream_prepare_recv(struct weft_stream *stream, void *buffer, size_t capacity, int source,
			     uint64_t tag, const struct weft_op_options *options,
			     struct weft_transfer **transfer)
{
	return run(stream, PREPARE, call_of(OP_RECEIVE, buffer, capacity, source, tag), options,
		   transfer);
}

int weft_stream_isend(struct weft_stream *stream, const void *buffer, size_t length,
		      int destination, uint64_t tag, const struct weft_op_options *options,
		      struct weft_transfer **transfer)
{
	return run(stream, POST, call_of(OP_SEND, buffer, length, destination, tag), options,
		   transfer);
}

int weft_stream_irecv(struct weft_stream *stream, void *buffer, size_t capacity, int source,
		      uint64_t tag, const struct weft_op_options *options,
		      struct weft_transfer **transfer)
{
	return run(stream, POST, call_of(OP_RECEIVE, buffer, capacity, source, tag), options,
		   transfer);
}

int weft_stream_send(struct weft_stream *stream, const void *buffer, size_t length, int destination,
		     uint64_t tag, const struct weft_op_options *options,
		     struct weft_transfer **transfer)
{
	return run(stream, WAIT, call_of(OP_SEND, buffer, length, destination, tag), options,
		   transfer);
}

int weft_stream_recv(struct weft_stream *stream, void *buffer, size_t capacity, int source,
		     uint64_t tag, const struct weft_op_options *options,
		     struct weft_transfer **transfer)
{
	return run(stream, WAIT, call_of(OP_RECEIVE, buffer, capacity, source, tag), options,
		   transfer);
}
