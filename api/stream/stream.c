#include "api/stream/stream.h"

#include "api/stream/directory.h"
#include "api/stream/queue.h"
#include "api/stream/transfers.h"
#include "engine/base/clock.h"
#include "engine/progress/wait.h"
#include "engine/protocol/query.h"

#include <stdlib.h>

#define COPY_NAP (50 * MICROSECOND)

int stream_new(uint64_t comm, const struct weft_stream_options *options, struct stream **made)
{
	struct lane *lane = handle_lane(comm, HANDLE_COMM);
	struct weft_stream_options ours;
	struct membership member;
	int rc = query_membership(comm, &member);

	if (rc >= 0)
		rc = options_read(&ours, sizeof(ours), options);
	if (rc < 0)
		return rc;
	if ((ours.flags & ~(uint32_t)WEFT_STREAM_CARRY_ON) || ours.reserved)
		return fail(-EOPNOTSUPP, "a stream's option is newer than weft %s", weft_version());
	*made = malloc(sizeof(**made));
	if (!*made)
		return fail(-ENOMEM, "no memory for a stream");
	**made = (struct stream){ .comm = comm,
				  .lane = lane,
				  .size = member.size,
				  .carries_on = ours.flags & WEFT_STREAM_CARRY_ON,
				  .timeout_ms = WEFT_FOREVER,
				  .queuing = PTHREAD_MUTEX_INITIALIZER };
	list_init(&(*made)->in_directory);
	ledger_init(&(*made)->ledger);
	queue_init(*made);
	return 0;
}

void stream_free(struct stream *stream)
{
	commands_free(&stream->unpassed);
	if (stream->beacon)
		beacon_give_back(stream->beacon);
	reason_put(stream->reason);
	free(stream);
}

static void release(void *object)
{
	struct stream *stream = object;

	if (stream->beacon)
		directory_bury(stream);
	else
		stream_free(stream);
}

int stream_publish(struct stream *stream)
{
	stream->handle = handle_create(HANDLE_STREAM, stream, stream->lane, release);
	if (stream->handle)
		return 0;
	release(stream);
	return fail(-ENOMEM, "no memory for a stream");
}

struct stream *stream_get(const struct weft_stream *opaque)
{
	struct stream *stream = handle_get(to_handle(opaque), HANDLE_STREAM);

	if (!stream)
		handle_refuse(HANDLE_STREAM);
	return stream;
}

int stream_check_peer(const struct stream *stream, const struct request *request)
{
	if ((request->peer >= 0 && request->peer < stream->size) ||
	    (request->peer == ANY_PEER && request->operation == OP_RECEIVE))
		return 0;
	return fail(-EINVAL, "there is no rank %d in a communicator of %d", request->peer,
		    stream->size);
}

int weft_stream_create(struct weft_comm *comm, const struct weft_stream_options *options,
		       struct weft_stream **stream)
{
	struct stream *made;
	int rc;

	if (!stream)
		return refuse_null("stream");
	*stream = NULL;
	rc = stream_new(to_handle(comm), options, &made);
	if (rc == 0)
		rc = stream_publish(made);
	if (rc == 0)
		*stream = to_opaque(made->handle);
	return rc;
}

static int explain_destruction(void)
{
	return fail(-ECANCELED, "the stream has been destroyed");
}

static int abandon(struct lane *lane, void *arg)
{
	struct stream *stream = arg;

	queue_abandon(stream, explain_destruction());
	list_for_each(node, &stream->ledger.shipments) {
		struct shipment *shipment = container_of(node, struct shipment, in_ledger);

		/* Or another thread could still post it, and queue a copy for it. */
		atomic_fetch_or(&shipment->claims, CLAIM_POSTED);
		shipment_abort(shipment, explain_destruction());
	}
	return 0;
}

/* Its handle is revoked. A lane that has closed has abandoned it, or found it idle. */
static void dismantle(struct stream *stream)
{
	directory_remove(stream);
	ledger_close(&stream->ledger);
	if (lane_call(this_caller, stream->lane, abandon, stream) == 0) {
		queue_await(stream, WEFT_FOREVER);
		list_for_each(node, &stream->ledger.shipments)
			transfers_await_phase(container_of(node, struct shipment, in_ledger),
					      PHASE_ARRIVED, WEFT_FOREVER);
	}
	ledger_clear(&stream->ledger);
	handle_put(stream->handle);
}

static bool has_copies_into_buffers(const struct stream *stream)
{
	list_for_each(node, &stream->unpassed) {
		if (command_shipment(container_of(node, struct request, node))->is_receive)
			return true;
	}
	return false;
}

/* The program cannot wait for this stream's copies itself. */
static void dismantle_helper(uint64_t handle)
{
	struct stream *helper = handle_revoke(handle, HANDLE_STREAM);
	bool must_wait;

	handle_hold(handle);
	dismantle(helper);
	must_wait = has_copies_into_buffers(helper);
	while (must_wait && !beacon_has_reached(helper->beacon, helper->last_place) &&
	       gpu_driver.is_idle(&helper->gpu) == 0)
		wait_idle(this_caller, atomic_load(&helper->lane->manual_engine), -1,
			  clock_now() + COPY_NAP);
	handle_put(handle);
}

int weft_stream_destroy(struct weft_stream *stream)
{
	struct caller *self = caller_self();
	struct stream *found;
	uint64_t helper;
	int rc = self ? wait_is_allowed(self) : -ENOMEM;

	if (rc < 0)
		return rc;
	/* Nothing may fail once the handle has gone, and each wait takes a request. */
	if (!self->free_requests && !request_cache_fill(self))
		return -ENOMEM;
	found = handle_revoke(to_handle(stream), HANDLE_STREAM);
	if (!found)
		return handle_refuse(HANDLE_STREAM);
	dismantle(found);
	while ((helper = directory_take_helper(to_handle(stream))))
		dismantle_helper(helper);
	directory_reap();
	return 0;
}

int weft_stream_set_timeout(struct weft_stream *stream, int timeout_ms)
{
	struct stream *found = stream_get(stream);

	if (!found)
		return -EBADF;
	atomic_store(&found->timeout_ms, timeout_ms);
	handle_put(found->handle);
	return 0;
}

int weft_stream_describe(struct weft_stream *stream, struct weft_stream_info *info)
{
	struct stream *found = stream_get(stream);
	struct weft_stream_info ours = { 0 };

	if (!found)
		return -EBADF;
	ours.error = atomic_load(&found->error);
	if (found->beacon)
		ours.error_word = to_opaque(found->beacon_address + offsetof(struct beacon, error));
	handle_put(found->handle);
	return info_write(info, &ours, sizeof(ours));
}

int weft_stream_synchronize(struct weft_stream *stream, int timeout_ms)
{
	struct caller *self = caller_self();
	struct stream *found;
	int rc = self ? wait_is_allowed(self) : -ENOMEM;

	if (rc < 0)
		return rc;
	found = stream_get(stream);
	if (!found)
		return -EBADF;
	rc = queue_await(found, timeout_ms);
	handle_put(found->handle);
	if (rc == -ETIMEDOUT)
		failure_set("the stream is still running after %d ms", timeout_ms);
	return rc;
}
