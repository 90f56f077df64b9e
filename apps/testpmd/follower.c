#include "follower.h"

#include "forward.h"

enum {
	IDLE_TURNS_PER_END_CHECK = 16
};

static const struct forward_side *side_of(const struct flow *flow)
{
	return &forward_modes[flow->workload.mode]->follower;
}

/* A peer closes only when all its lanes are done, so the listener cannot end between two. */
static int await_close(struct flow *flow)
{
	return control_poll(&flow->control) == 0 ? 0 : flow_finish(flow);
}

static int send_result(struct flow *flow)
{
	struct control_message result = {
		.count = RESULT_WORDS,
		.words = { [RESULT_MESSAGES] = flow->messages,
			   [RESULT_BYTES] = flow->bytes,
			   [RESULT_ERRORS] = flow->bad_messages,
			   [RESULT_DIRECT_BYTES] = flow_take_readings(flow) },
	};
	int rc;

	flow_mark_end(flow);
	control_append_ports(&result, &flow->ports);
	rc = control_send(&flow->control, flow->conn, TAG_RESULT, result.words, result.count);
	flow->phase = await_close;
	return rc < 0 ? rc : control_expect(&flow->control, flow->conn, TAG_END);
}

/* The end may be announced while large messages are still arriving. */
static int drain(struct flow *flow)
{
	return flow->messages >= flow->limit ? send_result(flow) : side_of(flow)->step(flow);
}

static int follow(struct flow *flow)
{
	const struct control_message *end = &flow->control.received;
	int rc = side_of(flow)->step(flow);

	flow->idle_turns = rc == 0 ? flow->idle_turns + 1 : 0;
	if (rc != 0 || flow->idle_turns % IDLE_TURNS_PER_END_CHECK != 0)
		return rc;
	rc = control_poll(&flow->control);
	if (rc <= 0)
		return rc;
	if (end->count < END_WORDS)
		return flow_fail(flow, "%s sent a malformed end of run", flow->peer.address);
	/* Whatever the peer claims, the run is no longer open. */
	flow->limit = smaller(end->words[END_MESSAGES], NEVER - 1);
	flow->peer_direct_bytes = end->words[END_DIRECT_BYTES];
	if (flow_uses_ports(flow))
		flow->peer_native = smaller(end->words[END_NATIVE], flow->limit);
	flow->phase = drain;
	return 1;
}

static int send_answer(struct flow *flow, enum verdict verdict)
{
	struct control_message answer = {
		.count = ANSWER_WORDS,
		.words = { [ANSWER_VERDICT] = verdict,
			   [ANSWER_CPU] = (uint64_t)flow->host->cpus[flow->peer.lane] },
	};
	bool has_key = verdict == VERDICT_ACCEPTED && forward_modes[flow->workload.mode]->rights;
	int rc = has_key ? control_append_key(&answer, flow->slots.region) : 0;

	return rc < 0 ? rc
		      : control_send(&flow->control, flow->conn, TAG_ANSWER, answer.words,
				     answer.count);
}

static int await_last_answer_sent(struct flow *flow)
{
	return flow_poll_agreement(flow) == 0 ? 0 : flow_finish(flow);
}

static int refuse(struct flow *flow, enum verdict verdict)
{
	complain("refused the workload of %s: %s", flow->peer.address, verdict_text(verdict));
	flow->phase = await_last_answer_sent;
	return send_answer(flow, verdict);
}

static int agree(struct flow *flow)
{
	const struct forward_side *side = side_of(flow);
	unsigned int rights = forward_modes[flow->workload.mode]->rights;
	int rc;

	if (!slots_touch_some(&flow->slots) || (side->fill_some && !side->fill_some(flow)))
		return 1;
	rc = forward_register(flow, rights);
	if (rc == 0 && side->start)
		rc = side->start(flow);
	if (rc == 0)
		rc = control_expect(&flow->control, flow->conn, TAG_END);
	if (rc == 0)
		rc = send_answer(flow, VERDICT_ACCEPTED);
	return rc < 0 ? rc : flow_begin_run(flow, follow);
}

static int await_workload(struct flow *flow)
{
	enum verdict verdict;
	int rc = flow_poll_agreement(flow);

	if (rc <= 0)
		return rc;
	verdict = workload_decode(&flow->control.received, &flow->workload);
	if (verdict != VERDICT_ACCEPTED)
		return refuse(flow, verdict);
	if (flow->workload.is_anchor) {
		flow->phase = await_last_answer_sent;
		return send_answer(flow, VERDICT_ACCEPTED);
	}
	rc = forward_allocate(flow, side_of(flow));
	if (rc < 0 && rc != -ENOMEM)
		complain("%s", weft_last_error());
	if (rc < 0)
		return refuse(flow, VERDICT_NO_MEMORY);
	flow->phase = agree;
	return 1;
}

static int expect_workload(struct flow *flow)
{
	flow->phase = await_workload;
	return control_expect(&flow->control, flow->conn, TAG_WORKLOAD);
}

void follower_start(struct flow *flow)
{
	flow_start(flow, expect_workload);
}
