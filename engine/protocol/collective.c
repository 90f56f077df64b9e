#include "engine/protocol/collective.h"

#include "engine/protocol/post.h"

#include <errno.h>
#include <stdlib.h>

/* In bytes copied or combined. After a turn's worth, the lane's other work goes first. */
enum {
	TURN_BUDGET = 256 << 10,
	STEP_COST = 1 << 10,
};

/* Takes a finished transfer out of the plan's, and out of the lane's list of continuations. */
static void drop_transfer(struct collectives *all, struct request *transfer)
{
	unsigned int place = 0;

	while (all->transfers[place] != transfer)
		place++;
	all->transfers[place] = all->transfers[--all->transfer_count];
	list_remove(&transfer->node);
	request_free(this_caller, transfer);
}

static bool is_done(struct request *transfer)
{
	return atomic_load_explicit(&transfer->state, memory_order_relaxed) & REQUEST_DONE;
}

static void stop_running(struct endpoint *endpoint)
{
	struct collectives *all = &endpoint->collectives;

	while (unlikely(all->transfer_count)) {
		struct request *transfer = all->transfers[0];

		if (!is_done(transfer))
			post_cancel_pending(transfer);
		drop_transfer(all, transfer);
	}
	all->is_planned = false;
	plan_trim(&all->plan);
}

/* Nothing touches the request's buffers afterwards. The caller completes it. */
static void retire(struct endpoint *endpoint, struct request *request)
{
	if (request == collective_running(&endpoint->collectives))
		stop_running(endpoint);
	list_remove(&request->node);
	if (request->collective.layout)
		free(request->collective.layout);
	request->tag = request->length = request->message_length = 0;
}

static COLD void end_in_error(struct endpoint *endpoint, struct request *request, int error)
{
	const struct breakdown *breakdown = &endpoint->collectives.breakdown;

	retire(endpoint, request);
	if (error != -ECANCELED)
		request->peer = breakdown->culprit;
	request_fail(endpoint->lane, request, error,
		     error != -ECANCELED ? breakdown->reason : NULL);
}

/* The other ranks hear of it first, or they would blame this one for cancelling its transfers. */
static COLD void fail_the_broken(struct endpoint *endpoint)
{
	struct collectives *all = &endpoint->collectives;

	breakdown_spread(endpoint);
	list_for_each(node, &all->queue) {
		struct request *request = container_of(node, struct request, node);

		if (request->subject >= all->breakdown.from)
			end_in_error(endpoint, request, all->breakdown.error);
	}
}

static void finish_transfer(struct endpoint *endpoint, struct request *transfer)
{
	const struct request *request = collective_running(&endpoint->collectives);

	if (unlikely(transfer->error && transfer->error != -EMSGSIZE))
		breakdown_on_loss(endpoint, request->subject, transfer->peer, transfer->error,
				  transfer->reason);
	else if (unlikely(transfer->error || transfer->tag != request->tag ||
			  transfer->length != transfer->buffer.length))
		breakdown_on_disagreement(endpoint, request->subject, transfer->peer);
	drop_transfer(&endpoint->collectives, transfer);
}

static void advance(struct endpoint *endpoint);

static void on_transfer(struct request *transfer)
{
	struct endpoint *endpoint = transfer->endpoint;

	finish_transfer(endpoint, transfer);
	advance(endpoint);
}

static COLD void lack_memory(struct endpoint *endpoint)
{
	breakdown_record(endpoint, collective_running(&endpoint->collectives)->subject, -ENOMEM,
			 endpoint->rank, "this rank ran out of memory in a collective");
}

static void start_transfer(struct endpoint *endpoint, const struct step *step, uint64_t tag)
{
	struct collectives *all = &endpoint->collectives;
	const struct iovec *spans = step->span_count ? &all->plan.spans[step->first_span] : NULL;
	struct iovec first = spans ? spans[0] : (struct iovec){ 0 };
	struct conn *conn = endpoint->peers[step->peer].conn;
	bool is_send = step->kind == STEP_SEND;
	struct request *transfer;

	endpoint->peers[step->peer].collective_steps[step->kind]++;
	if (is_send && conn && step->span_count <= 1 &&
	    send_at_once(conn, CONTEXT_COLLECTIVES, tag, first.iov_base, first.iov_len))
		return;
	transfer = request_new(this_caller, is_send ? OP_SEND : OP_RECEIVE);
	if (transfer)
		buffer_set(&transfer->buffer, first.iov_base, first.iov_len);
	if (!transfer || (step->span_count > 1 &&
			  buffer_set_list(&transfer->buffer, spans, step->span_count) < 0)) {
		if (transfer)
			request_free(this_caller, transfer);
		lack_memory(endpoint);
		return;
	}
	transfer->endpoint = endpoint;
	transfer->context = CONTEXT_COLLECTIVES;
	transfer->peer = step->peer;
	transfer->tag = is_send ? tag : ANY_TAG;
	transfer->continuation = on_transfer;
	request_publish(transfer, endpoint->lane);
	all->transfers[all->transfer_count++] = transfer;
	(is_send ? send_start : receive_start)(transfer);
	/* Left to its continuation, it would cost a poll, and wake the progress thread for that. */
	if (is_done(transfer))
		finish_transfer(endpoint, transfer);
}

/* Does a turn's worth of a copy or combination. Returns how many bytes that was. */
static uint64_t work_on(struct collectives *all, const struct step *step)
{
	uint64_t at = all->step_offset, length = min_u64(step->length - at, TURN_BUDGET);

	if (step->kind == STEP_COPY)
		copy_bytes(step->to + at, step->first + at, length);
	else
		all->plan.combine(step->to + at, step->first + at, step->second + at, length);
	all->step_offset = at + length < step->length ? at + length : 0;
	all->next_step += !all->step_offset;
	return length;
}

static bool is_same_call(const struct collective_call *a, const struct collective_call *b)
{
	return a->algorithm == b->algorithm && a->input == b->input && a->output == b->output &&
	       a->length == b->length && a->root == b->root && a->type == b->type &&
	       a->reduction == b->reduction;
}

static void plan_pass(struct endpoint *endpoint, const struct collective_call *call)
{
	struct collectives *all = &endpoint->collectives;
	const bool is_first = !all->is_planned;

	all->is_planned = true;
	all->next_step = all->step_offset = 0;
	/* Programs repeat their calls, and planning is a tenth of a short one. */
	if (is_first && all->plan.step_count && is_same_call(&all->repeatable, call))
		return;
	if (is_first) {
		all->plan.rank = endpoint->rank;
		all->plan.size = endpoint->size;
		all->plan.resume_at = 0;
	}
	plan_clear(&all->plan);
	call->algorithm->write(&all->plan, call);
	all->repeatable = *call;
	if (!is_first || all->plan.resume_at || all->plan.lacks_memory || call->layout)
		all->repeatable.algorithm = NULL;
	if (unlikely(all->plan.lacks_memory))
		lack_memory(endpoint);
}

/* Returns what it cost, or 0 if a transfer has to finish first. */
static uint64_t take_step(struct endpoint *endpoint, struct request *request)
{
	struct collectives *all = &endpoint->collectives;
	const struct step *step;

	if (!all->is_planned || all->next_step == all->plan.step_count) {
		if (all->transfer_count)
			return 0;
		if (all->is_planned && !all->plan.resume_at) {
			retire(endpoint, request);
			request_complete(endpoint->lane, request, 0);
		} else {
			plan_pass(endpoint, &request->collective);
		}
		return STEP_COST;
	}
	step = &all->plan.steps[all->next_step];
	if (step->kind == STEP_COPY || step->kind == STEP_COMBINE)
		return STEP_COST + work_on(all, step);
	if (all->transfer_count >= (step->kind == STEP_WAIT ? 1 : COLLECTIVE_TRANSFERS_MAX))
		return 0;
	if (step->kind != STEP_WAIT)
		start_transfer(endpoint, step, request->tag);
	all->next_step++;
	return STEP_COST;
}

static void advance(struct endpoint *endpoint)
{
	struct collectives *all = &endpoint->collectives;
	struct request *request;
	uint64_t spent = 0, cost = 1;

	while (cost && (request = collective_running(all))) {
		if (unlikely(request->subject >= all->breakdown.from)) {
			fail_the_broken(endpoint);
			return;
		}
		/* Completing is free, so that a caller is not kept for another poll. */
		if (unlikely(spent >= TURN_BUDGET) && (all->next_step < all->plan.step_count ||
						       all->plan.resume_at || !all->is_planned)) {
			lane_schedule(endpoint->lane, &all->task);
			return;
		}
		cost = take_step(endpoint, request);
		spent += cost;
	}
}

static int run_task(struct task *task)
{
	struct endpoint *endpoint = container_of(task, struct endpoint, collectives.task);

	if (endpoint->collectives.breakdown.is_news)
		fail_the_broken(endpoint);
	advance(endpoint);
	return 1;
}

void collective_start(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	struct collectives *all = &endpoint->collectives;

	request->subject = all->posted++;
	request->tag = request->tag << COLLECTIVE_NUMBER_BITS |
		       request->subject % (1U << COLLECTIVE_NUMBER_BITS);
	request->stage = STAGE_QUEUED;
	list_append(&all->queue, &request->node);
	if (unlikely(endpoint->closing))
		end_in_error(endpoint, request, -ECANCELED);
	else if (unlikely(request->subject >= all->breakdown.from))
		fail_the_broken(endpoint);
	else if (request == collective_running(all))
		advance(endpoint);
}

void collective_cancel(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;

	breakdown_record(endpoint, request->subject, -ECONNABORTED, endpoint->rank,
			 "this rank cancelled a collective");
	breakdown_spread(endpoint);
	end_in_error(endpoint, request, -ECANCELED);
	fail_the_broken(endpoint);
}

void collectives_init(struct collectives *collectives)
{
	*collectives = (struct collectives){ .task.run = run_task, .breakdown.from = UINT64_MAX };
	list_init(&collectives->queue);
	list_init(&collectives->task.node);
}

void collectives_close(struct endpoint *endpoint)
{
	struct collectives *all = &endpoint->collectives;

	breakdown_spread(endpoint);
	while (collective_running(all))
		end_in_error(endpoint, collective_running(all), -ECANCELED);
	list_remove(&all->task.node);
}

void collectives_destroy(struct collectives *collectives)
{
	plan_free(&collectives->plan);
	reason_put(collectives->breakdown.reason);
}
