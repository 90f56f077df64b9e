#include "api/stream/transfers.h"

#include "api/stream/directory.h"
#include "api/stream/enqueue.h"
#include "engine/base/clock.h"
#include "engine/progress/wait.h"

int transfers_refuse_forgotten(void)
{
	return fail(-ESTALE,
		    "the transfer finished over %d transfers ago, or its stream has been destroyed",
		    WEFT_TRANSFERS_KEPT);
}

/* Gives it with a reference. */
static int get(const struct weft_transfer *opaque, struct shipment **shipment)
{
	if (!caller_self())
		return -ENOMEM;
	*shipment = handle_get(to_handle(opaque), HANDLE_TRANSFER);
	if (*shipment)
		return 0;
	return handle_kind(to_handle(opaque)) == HANDLE_TRANSFER ? transfers_refuse_forgotten()
								 : handle_refuse(HANDLE_TRANSFER);
}

static void run_command(struct lane *lane, struct work *work)
{
	struct request *command = container_of(work, struct request, work);
	struct shipment *shipment = command_shipment(command);

	if (command->command.kind == COMMAND_AWAIT) {
		shipment_await(command);
		return;
	}
	if (command->command.kind == COMMAND_ABORT)
		shipment_abort(shipment, fail(-ECANCELED, "the transfer was aborted"));
	/* An abort releases one that nobody else will post. */
	if (command->command.kind == COMMAND_START || command->command.releases)
		shipment_start(shipment, NULL);
	command_free(command);
}

/* Frees the command if the lane has closed. */
static int hand_over(struct request *command)
{
	command->work.run = run_command;
	if (lane_hand_over(command_shipment(command)->lane, &command->work))
		return 0;
	command_free(command);
	return command_refuse_closed();
}

static int enqueue_on_helper(struct shipment *shipment, enum command_kind kind)
{
	struct request *command;
	struct stream *helper;
	struct list commands;
	int rc = directory_get_helper(shipment, &helper);

	if (rc < 0)
		return rc;
	command = command_new(kind, shipment);
	rc = -ENOMEM;
	if (command) {
		list_init(&commands);
		list_append(&commands, &command->node);
		rc = (kind == COMMAND_START ? enqueue_starts : enqueue_waits)(helper, &commands);
	}
	handle_put(helper->handle);
	return rc;
}

/*
 * A send's copy is queued by this thread, and so is ahead of any wait that the program queues for
 * it. The staging thread's could end up behind that wait in the GPU's queue.
 */
static int start(struct shipment *shipment)
{
	struct request *command;
	int rc;

	if (shipment->mirror && !shipment->is_receive)
		return enqueue_on_helper(shipment, COMMAND_START);
	command = command_new(COMMAND_START, shipment);
	if (!command)
		return -ENOMEM;
	rc = enqueue_claim(shipment, true);
	if (rc == 0)
		return hand_over(command);
	command_free(command);
	return rc;
}

int weft_transfer_start(struct weft_transfer *transfer)
{
	struct shipment *shipment;
	int rc = get(transfer, &shipment);

	if (rc < 0)
		return rc;
	rc = start(shipment);
	handle_put(shipment->handle);
	return rc;
}

int weft_transfer_abort(struct weft_transfer *transfer)
{
	struct shipment *shipment;
	struct request *command;
	int rc = get(transfer, &shipment);

	if (rc < 0)
		return rc;
	command = command_new(COMMAND_ABORT, shipment);
	if (command)
		command->command.releases = enqueue_claim(shipment, false) == 0;
	rc = command ? hand_over(command) : -ENOMEM;
	handle_put(shipment->handle);
	return rc;
}

int transfers_await_phase(struct shipment *shipment, enum phase phase, int timeout_ms)
{
	struct request *command;

	if (shipment_phase(shipment) >= phase)
		return 0;
	command = command_new(COMMAND_AWAIT, shipment);
	if (command) {
		command->command.phase = (uint8_t)phase;
		command->work.run = run_command;
	}
	return command_run_and_wait(shipment->lane, command, timeout_ms);
}

static int copy_if_unclaimed(struct shipment *shipment)
{
	int rc;

	if (!shipment->is_receive || shipment_phase(shipment) != PHASE_ARRIVED ||
	    caller_lane(this_caller) || (atomic_load(&shipment->claims) & CLAIM_COPY))
		return 0;
	rc = enqueue_on_helper(shipment, COMMAND_AWAIT);
	return rc == -EBADF
		       ? fail(-ECANCELED, "the communicator closed before the message was copied")
		       : rc;
}

/* A caller that has synchronised the copying stream must not be told that the copy is pending. */
static bool is_done(const struct shipment *shipment)
{
	uint64_t copied_at = atomic_load(&shipment->copied_at);
	struct stream *copier = NULL;
	bool is_copied = false;

	if (copied_at && shipment_phase(shipment) == PHASE_ARRIVED)
		copier = handle_get(atomic_load(&shipment->copier), HANDLE_STREAM);
	if (copier) {
		is_copied = beacon_has_reached(copier->beacon, (uint32_t)(copied_at - 1));
		handle_put(copier->handle);
	}
	return is_copied || shipment_phase(shipment) == PHASE_DONE;
}

static int report(const struct shipment *shipment, struct weft_status *status)
{
	int error = shipment->status.error;

	if (status)
		*status = shipment->status;
	if (error)
		failure_set("%s", shipment->reason ? shipment->reason->text : error_name(error));
	return error;
}

int weft_transfer_test(struct weft_transfer *transfer, struct weft_status *status)
{
	struct shipment *shipment;
	int rc = get(transfer, &shipment);

	if (rc < 0)
		return rc;
	if (shipment_phase(shipment) != PHASE_DONE)
		wait_help(this_caller, shipment->lane);
	rc = copy_if_unclaimed(shipment);
	if (rc == 0 && is_done(shipment))
		rc = report(shipment, status) < 0 ? shipment->status.error : 1;
	handle_put(shipment->handle);
	return rc;
}

static int time_left(uint64_t deadline)
{
	uint64_t now = clock_now();

	if (deadline == NEVER)
		return WEFT_FOREVER;
	return deadline > now ? (int)((deadline - now + MILLISECOND - 1) / MILLISECOND) : 0;
}

static int await_done(struct shipment *shipment, int timeout_ms)
{
	uint64_t deadline = clock_deadline(timeout_ms);
	int rc;

	if (is_done(shipment))
		return 0;
	if (!(atomic_load(&shipment->claims) & CLAIM_POSTED))
		return fail(-EINVAL, "the transfer has not been posted");
	if (caller_lane(this_caller))
		return timeout_ms ? wait_is_allowed(this_caller) : -ETIMEDOUT;
	rc = transfers_await_phase(shipment, PHASE_ARRIVED, timeout_ms);
	if (rc == 0)
		rc = copy_if_unclaimed(shipment);
	return rc < 0 ? rc : transfers_await_phase(shipment, PHASE_DONE, time_left(deadline));
}

int weft_transfer_wait(struct weft_transfer *transfer, int timeout_ms, struct weft_status *status)
{
	struct shipment *shipment;
	int rc = get(transfer, &shipment);

	if (rc < 0)
		return rc;
	rc = await_done(shipment, timeout_ms);
	if (rc == 0)
		rc = report(shipment, status);
	else if (rc == -ETIMEDOUT)
		failure_set("a transfer is still pending after %d ms", timeout_ms);
	handle_put(shipment->handle);
	return rc;
}
