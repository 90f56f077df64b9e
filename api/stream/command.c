#include "api/stream/command.h"

#include "api/stream/shipment.h"
#include "engine/progress/wait.h"
#include "engine/protocol/post.h"

struct request *command_new(enum command_kind kind, struct shipment *shipment)
{
	struct caller *self = caller_self();
	struct request *command = self ? request_new(self, OP_CALL) : NULL;

	if (!command)
		return NULL;
	command_prefetch_next(self);
	command->command = (struct command){ .kind = (uint8_t)kind };
	command->report.object = shipment;
	if (shipment) {
		handle_hold(shipment->handle);
		command->command.uses_mirror = shipment_use_mirror(shipment);
	}
	list_init(&command->node);
	return command;
}

void command_free(struct request *command)
{
	struct shipment *shipment = command_shipment(command);

	if (shipment && command->command.uses_mirror)
		shipment_leave_mirror(shipment);
	request_free(this_caller, command);
	if (shipment)
		handle_put(shipment->handle);
}

void commands_free(struct list *commands)
{
	struct list *node;

	while ((node = list_pop(commands)))
		command_free(container_of(node, struct request, node));
}

/* Not request_discard(), which would make it a failure that a flush has to report. */
static void forget(struct request *request)
{
	request_free(this_caller, request);
}

void command_post_stand_in(struct lane *lane, uint64_t comm, enum operation operation,
			   struct envelope envelope)
{
	struct request *request = request_new(this_caller, operation);

	if (!request)
		return;
	buffer_set(&request->buffer, NULL, 0);
	request->peer = envelope.peer;
	request->tag = envelope.tag;
	request->context = envelope.context | (operation == OP_SEND ? CONTEXT_VOID : 0);
	request->continuation = forget;
	if (post_from_lane(lane, comm, request) < 0)
		forget(request);
}

static int drop(struct lane *lane, void *arg)
{
	struct request *command = arg;

	if (command_is_pending(command)) {
		list_remove(&command->node);
		request_fail(lane, command, -ETIMEDOUT, NULL);
	}
	return 0;
}

int command_run_and_wait(struct lane *lane, struct request *command, int timeout_ms)
{
	struct patience patience = { .timeout_ms = timeout_ms };
	uint64_t handle;
	int rc;

	if (!command)
		return -ENOMEM;
	request_publish(command, lane);
	handle = request_handle(command);
	if (!lane_hand_to_waiter(lane, &command->work)) {
		command_free(command);
		return command_refuse_closed();
	}
	/* Should this call fail, the lane is closing, and will complete the command itself. */
	if (wait_for_request(this_caller, command, handle, &patience) < 0)
		lane_call(this_caller, lane, drop, command);
	rc = wait_for_work(this_caller, command, handle, lane);
	if (rc < 0)
		request_explain(command);
	command_free(command);
	return rc;
}
