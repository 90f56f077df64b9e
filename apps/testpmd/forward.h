/* Forward modes: the loops that move a flow's data. */
#ifndef TESTPMD_FORWARD_H
#define TESTPMD_FORWARD_H

#include "flow.h"
#include "pattern.h"

#include <errno.h>

/* One end of a mode. Its run is over when the flow's `messages` reaches its `limit`. */
struct forward_side {
	size_t (*slot_count)(const struct workload *workload);
	flow_step start; /* optional */
	flow_step step;
};

struct forward_mode {
	const char *name;
	struct forward_side leader, follower;
};

extern const struct forward_mode pingpong_mode, txonly_mode;
extern const struct forward_mode *const forward_modes[MODE_COUNT];

/* Runs on the flow's lane, so that the pages come from its NUMA node. */
bool forward_allocate(struct flow *flow, const struct forward_side *side);

static inline int forward_send(struct flow *flow, size_t slot)
{
	char *buffer = slots_buffer(&flow->slots, slot);

	if (flow->workload.verify)
		pattern_fill(buffer, flow->workload.size, flow->posted);
	flow->posted++;
	return weft_conn_isend(flow->conn, buffer, flow->workload.size, TAG_DATA, NULL,
			       &flow->slots.requests[slot]);
}

static inline int forward_expect(struct flow *flow, size_t slot)
{
	return weft_conn_irecv(flow->conn, slots_buffer(&flow->slots, slot), flow->workload.size,
			       TAG_DATA, NULL, &flow->slots.requests[slot]);
}

/* As weft_test(), but an overlong message has arrived too: forward_take() counts it as bad. */
static inline int forward_arrived(struct flow *flow, size_t slot, struct weft_status *status)
{
	int rc = weft_test(&flow->slots.requests[slot], status);

	return rc == -EMSGSIZE ? 1 : rc;
}

/* Checks and counts the message in `slot`, and posts the slot's next receive. */
static inline int forward_take(struct flow *flow, size_t slot, const struct weft_status *status)
{
	const struct workload *workload = &flow->workload;
	const char *buffer = slots_buffer(&flow->slots, slot);

	if (status->message_length != workload->size ||
	    (workload->verify && !pattern_matches(buffer, workload->size, flow->messages)))
		flow->bad_messages++;
	flow->messages++;
	flow->bytes += status->length;
	return forward_expect(flow, slot);
}

#endif
