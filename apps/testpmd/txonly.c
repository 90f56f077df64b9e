/* txonly: a window of sends one way, against a ring of posted receives. */
#include "forward.h"

enum {
	RECEIVES_AHEAD = 256,
	RECEIVES_AHEAD_BYTES = 1 << 20,
	STEP_MESSAGES = 4096,
	STEP_BYTES = 1 << 20,
};

static size_t sender_slots(const struct workload *workload)
{
	return workload->burst;
}

/* Small sends complete before they arrive, so more than one burst of them may come at once. */
static size_t receiver_slots(const struct workload *workload)
{
	uint64_t affordable = RECEIVES_AHEAD_BYTES / larger(workload->size, 1);

	return larger(workload->burst, smaller(RECEIVES_AHEAD, affordable));
}

/* The lane's links stand still while a step fills or checks buffers, so steps stay short. */
static int step_budget(const struct flow *flow, uint64_t wanted)
{
	uint64_t affordable = STEP_BYTES / larger(flow->workload.size, 1);

	return (int)smaller(wanted, larger(affordable, 1));
}

static int send_burst(struct flow *flow)
{
	struct slots *slots = &flow->slots;
	int budget = step_budget(flow, smaller(slots->count, flow->limit - flow->posted));
	int sent = 0;

	for (; sent < budget; sent++) {
		int rc = weft_test(&slots->requests[slots->next], NULL);

		if (rc == 0)
			break;
		if (rc > 0)
			rc = forward_send(flow, slots->next);
		if (rc < 0)
			return rc;
		slots_advance(slots);
	}
	flow->messages = flow->posted;
	flow->bytes = flow->posted * flow->workload.size;
	return sent;
}

static int post_receives(struct flow *flow)
{
	int rc = 0;

	for (size_t slot = 0; rc == 0 && slot < flow->slots.count; slot++)
		rc = forward_expect(flow, slot);
	return rc;
}

/* It may go round the ring several times, to take the messages that found no receive posted. */
static int receive_burst(struct flow *flow)
{
	struct slots *slots = &flow->slots;
	int budget = step_budget(flow, STEP_MESSAGES);
	int received = 0;

	for (; received < budget; received++) {
		struct weft_status status;
		int rc = forward_arrived(flow, slots->next, &status);

		if (rc == 0)
			break;
		if (rc > 0)
			rc = forward_take(flow, slots->next, &status);
		if (rc < 0)
			return rc;
		slots_advance(slots);
	}
	return received;
}

const struct forward_mode txonly_mode = {
	.name = "txonly",
	.leader = { sender_slots, NULL, send_burst },
	.follower = { receiver_slots, post_receives, receive_burst },
};
