#include "leader.h"

#include "forward.h"

#include <inttypes.h>
#include <limits.h>

static const struct forward_side *side_of(const struct flow *flow)
{
	return &forward_modes[flow->workload.mode]->leader;
}

static int ask(struct flow *flow, enum tag tag, const struct control_message *question,
	       enum tag reply, flow_step next_phase)
{
	int rc = control_expect(&flow->control, flow->conn, reply);

	if (rc == 0)
		rc = control_send(&flow->control, flow->conn, tag, question->words,
				  question->count);
	flow->phase = next_phase;
	return rc < 0 ? rc : 1;
}

static int await_result(struct flow *flow)
{
	const struct control_message *result = &flow->control.received;
	int rc = control_poll(&flow->control);

	if (rc <= 0)
		return rc;
	if (result->count < RESULT_WORDS || result->words[RESULT_ERRORS] > flow->posted ||
	    !control_ports(result, &flow->peer_ports))
		return flow_fail(flow, "%s sent a malformed result", flow->peer.address);
	flow->bad_messages += result->words[RESULT_ERRORS];
	if (result->words[RESULT_MESSAGES] != flow->posted)
		return flow_fail(flow, "%s received %" PRIu64 " of %" PRIu64 " messages",
				 flow->peer.address, result->words[RESULT_MESSAGES], flow->posted);
	flow->bytes = smaller(flow->bytes, result->words[RESULT_BYTES]);
	flow->peer_direct_bytes = result->words[RESULT_DIRECT_BYTES];
	return flow_finish(flow);
}

static uint64_t count_native(const struct flow *flow)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;

	return weft_conn_info(flow->conn, &info) == 0 ? info.one_sided_native : 0;
}

static int end_run(struct flow *flow)
{
	struct control_message end = {
		.count = END_WORDS,
		.words = { [END_MESSAGES] = flow->posted,
			   [END_DIRECT_BYTES] = flow_take_readings(flow),
			   [END_NATIVE] = count_native(flow) },
	};

	return ask(flow, TAG_END, &end, TAG_RESULT, await_result);
}

static int lead(struct flow *flow)
{
	if (atomic_load_explicit(&flow->stop_requested, memory_order_relaxed))
		flow->limit = flow->posted;
	return flow->messages == flow->limit ? end_run(flow) : side_of(flow)->step(flow);
}

static int await_answer(struct flow *flow)
{
	const struct control_message *answer = &flow->control.received;
	int rc = flow_poll_agreement(flow);

	if (rc <= 0)
		return rc;
	if (answer->count < ANSWER_WORDS)
		return flow_fail(flow, "%s sent a malformed answer", flow->peer.address);
	if (answer->words[ANSWER_VERDICT] != VERDICT_ACCEPTED)
		return flow_fail(flow, "%s refused the workload: %s", flow->peer.address,
				 verdict_text(answer->words[ANSWER_VERDICT]));
	if (answer->words[ANSWER_CPU] <= INT_MAX)
		flow->peer_cpu = (int)answer->words[ANSWER_CPU];
	flow->key = control_key(answer);
	flow_begin_run(flow, lead);
	return side_of(flow)->start ? side_of(flow)->start(flow) : 1;
}

static int offer_workload(struct flow *flow)
{
	struct control_message offer = workload_encode(&flow->workload);
	int rc;

	if (!slots_touch_some(&flow->slots))
		return 1;
	rc = forward_register(flow, 0);
	if (rc < 0)
		return rc;
	flow->agreeing_since = now_ns();
	return ask(flow, TAG_WORKLOAD, &offer, TAG_ANSWER, await_answer);
}

static int allocate(struct flow *flow)
{
	int rc = forward_allocate(flow, side_of(flow));

	if (rc == -ENOMEM)
		return flow_fail(flow, "cannot run the workload: %s",
				 verdict_text(VERDICT_NO_MEMORY));
	flow->phase = offer_workload;
	return rc < 0 ? rc : 1;
}

void leader_start(struct flow *flow, const struct workload *workload, uint64_t limit)
{
	flow->workload = *workload;
	flow->limit = limit;
	flow_start(flow, allocate);
}
