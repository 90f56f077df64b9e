#include "api/stream/shipment.h"

#include "api/stream/queue.h"
#include "engine/memory/mirror.h"
#include "engine/protocol/post.h"

bool shipment_use_mirror(struct shipment *shipment)
{
	unsigned int users = atomic_load(&shipment->mirror_users);

	while (users && !atomic_compare_exchange_weak(&shipment->mirror_users, &users, users + 1))
		continue;
	return users;
}

void shipment_leave_mirror(struct shipment *shipment)
{
	if (shipment->mirror && atomic_fetch_sub(&shipment->mirror_users, 1) == 1)
		mirror_put(shipment->mirror);
}

static void enter_phase(struct shipment *shipment, enum phase phase)
{
	if (phase == PHASE_DONE)
		shipment_leave_mirror(shipment);
	atomic_store_explicit(&shipment->phase, phase, memory_order_release);
	list_for_each(node, &shipment->waiters) {
		struct request *command = container_of(node, struct request, node);

		if (command->command.phase <= phase) {
			list_remove(node);
			request_fail(shipment->lane, command, 0, NULL);
		}
	}
}

void shipment_await(struct request *command)
{
	struct shipment *shipment = command_shipment(command);

	if (shipment_phase(shipment) >= command->command.phase)
		request_fail(shipment->lane, command, 0, NULL);
	else
		list_append(&shipment->waiters, &command->node);
}

static void set_reason(struct shipment *shipment)
{
	reason_put(shipment->reason);
	shipment->reason = reason_new(failure_text());
}

void shipment_land(struct shipment *shipment, bool is_given_up)
{
	if (shipment_phase(shipment) == PHASE_DONE)
		return;
	if (is_given_up && !shipment->status.error) {
		shipment->status.error =
			fail(-ECANCELED, "the stream that was to copy the message was given up");
		set_reason(shipment);
	}
	enter_phase(shipment, PHASE_DONE);
}

/* Leaves this thread's failure text explaining the outcome. */
static void take_outcome(struct shipment *shipment, struct request *request)
{
	request->user_data = shipment->status.user_data;
	status_fill(&shipment->status, request);
	if (request->error == -ECANCELED && shipment->abort_error) {
		shipment->status.error = shipment->abort_error;
		failure_set("%s", shipment->reason ? shipment->reason->text : "it was aborted");
	} else if (request->error) {
		request_explain(request);
		set_reason(shipment);
	}
	shipment->request = NULL;
	request_free(this_caller, request);
}

/* Returns whether a copy is still to come. A failure spares the buffer one that is not queued yet.
 */
static bool ready_copy(struct shipment *shipment)
{
	const struct weft_status *status = &shipment->status;

	/* An aborted send's would overwrite whatever used its place in the mirror next. */
	if (!shipment_needs_copy(shipment))
		return (atomic_load(&shipment->claims) & CLAIM_MIRRORED) && !shipment->has_had_turn;
	if (status->error && status->error != -EMSGSIZE)
		return atomic_fetch_or(&shipment->claims, CLAIM_COPY) & CLAIM_COPY;
	memset(shipment->staged + status->length, 0, shipment->length - status->length);
	return true;
}

static void finish(struct request *request)
{
	struct shipment *shipment = request->user_data;

	take_outcome(shipment, request);
	if (shipment->callback && !atomic_load_explicit(&process_is_exiting, memory_order_relaxed))
		shipment->callback(&shipment->status);
	enter_phase(shipment, ready_copy(shipment) ? PHASE_ARRIVED : PHASE_DONE);
	if (shipment->poster)
		queue_forget_started(shipment);
	handle_put(shipment->handle);
}

static struct request *take_under_way(struct shipment *shipment)
{
	struct request *request = shipment->request;

	shipment->is_under_way = true;
	handle_hold(shipment->handle);
	request->user_data = shipment;
	request->continuation = finish;
	return request;
}

static void fail_unposted(struct shipment *shipment)
{
	request_publish(shipment->request, shipment->lane);
	request_fail(shipment->lane, shipment->request, -ECANCELED, NULL);
}

void shipment_abort(struct shipment *shipment, int error)
{
	if (!shipment->request || shipment->abort_error)
		return;
	shipment->abort_error = error;
	set_reason(shipment);
	if (!shipment->is_under_way) {
		take_under_way(shipment);
		fail_unposted(shipment);
	} else if (command_is_pending(shipment->request)) {
		post_cancel_pending(shipment->request);
	}
}

void shipment_start(struct shipment *shipment, struct stream *poster)
{
	struct request *request;

	if (poster && shipment_phase(shipment) == PHASE_PENDING)
		queue_add_started(poster, shipment);
	shipment->has_had_turn = true;
	if (shipment->is_under_way) {
		command_post_stand_in(
			shipment->lane, shipment->comm, shipment->is_receive ? OP_RECEIVE : OP_SEND,
			(struct envelope){ shipment->context, shipment->peer, shipment->tag });
		if (!shipment->is_receive && shipment_phase(shipment) == PHASE_ARRIVED)
			enter_phase(shipment, PHASE_DONE);
		return;
	}
	request = take_under_way(shipment);
	if (atomic_load(&shipment->claims) & CLAIM_MIRRORED) {
		staging_detach(request);
		request->buffer.base = shipment->staged;
	}
	if (post_from_lane(shipment->lane, shipment->comm, request) == 0)
		return;
	shipment->abort_error = fail(-ECANCELED, "the transfer's communicator has been closed");
	set_reason(shipment);
	fail_unposted(shipment);
}
