/* ncclCommAbort deregisters, frees, closes and finalises, with requests in flight throughout. */
#include "test/facades/nccl/host/mirror.h"
#include "test/facades/nccl/host/net_case.h"

enum {
	STEPS = 8
};

#define STEP_BYTES (workload(2048, 256) * KIB)

struct pipeline {
	void *comm;
	struct mirror mirror;
	struct slot whole;
	void *requests[STEPS];
};

static struct net net;

static struct pipeline open_pipeline(void)
{
	struct pipeline pipeline = { .mirror = mirror_new(STEPS * STEP_BYTES) };

	set_variables(ENDLESS_TIMEOUT);
	net = open_net();
	pipeline.comm = pair_up_fully(&net);
	pipeline.whole =
		register_slot(pipeline.comm, pipeline.mirror.bytes, pipeline.mirror.size, 0);
	for (int step = 0; my_rank == SENDER && step < STEPS; step++)
		fill_pattern(pipeline.mirror.image + step * STEP_BYTES, STEP_BYTES, step);
	return pipeline;
}

static void post_steps(struct pipeline *pipeline, int count)
{
	for (int step = 0; step < count; step++) {
		struct slot slot = pipeline->whole;

		slot.bytes += step * STEP_BYTES;
		slot.size = STEP_BYTES;
		pipeline->requests[step] = my_rank == SENDER
						   ? await_isend(pipeline->comm, &slot)
						   : await_irecv(pipeline->comm, &slot, 1, false);
	}
}

static void withdraw(const struct pipeline *pipeline)
{
	CHECK_OK(net_dereg_mr(pipeline->comm, pipeline->whole.mhandle));
	mirror_withdraw(&pipeline->mirror);
}

static void check_aftermath(const struct pipeline *pipeline)
{
	barrier();
	AWAIT(is_back_at_baseline());
	CHECK(is_blank(pipeline->mirror.image, pipeline->mirror.size));
}

/* Whatever the peer's abort leaves unfinished fails, and whatever succeeds is right. */
static void outlive_abort(struct pipeline *pipeline, int count)
{
	for (int step = 0; step < count; step++) {
		int result = await_request(pipeline->requests[step], NULL, 0);

		note("step %d gave %d", step, result);
		CHECK(result == SUCCESS || result == (int)remote_error());
		if (result == SUCCESS)
			CHECK(holds_pattern(pipeline->mirror.image + step * STEP_BYTES, STEP_BYTES,
					    step));
	}
	/* A close before that would end the peer's requests in the abort's place. */
	await_announcement("aborted");
	withdraw(pipeline);
	part(pipeline->comm, &net);
}

NET_CASE(abort_at_a_receiver_whose_peer_sends_on, EACH_ERA | NEURON_V6, .ranks = 2)
{
	struct pipeline pipeline = open_pipeline();

	/* The last receive gets no message, so it is surely in flight. */
	post_steps(&pipeline, my_rank == SENDER ? STEPS - 1 : STEPS);
	if (my_rank == SENDER) {
		outlive_abort(&pipeline, STEPS - 1);
	} else {
		AWAIT(has_begun_to_fill(pipeline.mirror.image));
		withdraw(&pipeline);
		announce("aborted");
		idle_for(QUIET_MS);
		CHECK_EQ(await_request(pipeline.requests[STEPS - 1], NULL, 0), SYSTEM_ERROR);
		CHECK(count_warnings() > 0);
		part(pipeline.comm, &net);
	}
	check_aftermath(&pipeline);
}

NET_CASE(abort_at_a_sender_whose_peer_receives_on, EACH_ERA | NEURON_V6, .ranks = 2)
{
	struct pipeline pipeline = open_pipeline();

	post_steps(&pipeline, my_rank == SENDER ? STEPS : STEPS - 1);
	if (my_rank == RECEIVER) {
		AWAIT(has_begun_to_fill(pipeline.mirror.image));
		announce("flowing");
		outlive_abort(&pipeline, STEPS - 1);
	} else {
		await_announcement("flowing");
		withdraw(&pipeline);
		announce("aborted");
		idle_for(QUIET_MS);
		CHECK_EQ(await_request(pipeline.requests[STEPS - 1], NULL, 0), SYSTEM_ERROR);
		part(pipeline.comm, &net);
	}
	check_aftermath(&pipeline);
}

static void abort_toward_stopped_peer(int aborter)
{
	struct pipeline pipeline = open_pipeline();

	post_steps(&pipeline, STEPS);
	if (my_rank == RECEIVER) {
		AWAIT(has_begun_to_fill(pipeline.mirror.image));
		announce("flowing");
	}
	await_announcement("flowing");
	if (my_rank == aborter) {
		stop_rank(!aborter);
		withdraw(&pipeline);
		part(pipeline.comm, &net);
		resume_rank(!aborter);
		announce("aborted");
	} else {
		await_announcement("aborted");
		outlive_abort(&pipeline, STEPS);
	}
	check_aftermath(&pipeline);
}

NET_CASE(abort_at_a_receiver_does_not_wait_for_a_stopped_peer, V4 | V12, .ranks = 2)
{
	abort_toward_stopped_peer(RECEIVER);
}

NET_CASE(abort_at_a_sender_does_not_wait_for_a_stopped_peer, V4 | V12, .ranks = 2)
{
	abort_toward_stopped_peer(SENDER);
}

NET_CASE(deregistering_cancels_only_the_requests_of_that_mhandle, V5 | V12, .ranks = 1)
{
	struct posting doomed, spared, send;
	struct loop loop;

	net = open_net();
	loop = open_loop(&net);
	doomed = start_receive(loop.receiving, LARGE, 1);
	spared = start_receive(loop.receiving, LARGE, 2);
	discard(&doomed);
	CHECK_EQ(await_request(doomed.request, NULL, 0), SYSTEM_ERROR);
	send = start_send(loop.sending, LARGE, 2, 2);
	CHECK(ends_received(&spared, LARGE, 2));
	CHECK(ends_sent(&send));
	close_loop(loop);
}

NET_CASE(a_close_takes_back_buffers_that_were_never_registered, EACH_ERA, .ranks = 2)
{
	struct pipeline pipeline = open_pipeline();

	CHECK_OK(net_dereg_mr(pipeline.comm, pipeline.whole.mhandle));
	pipeline.whole.mhandle = NULL;
	post_steps(&pipeline, STEPS);
	if (my_rank == SENDER) {
		outlive_abort(&pipeline, STEPS);
	} else {
		AWAIT(has_begun_to_fill(pipeline.mirror.image));
		part(pipeline.comm, NULL);
		mirror_withdraw(&pipeline.mirror);
		announce("aborted");
		close_net(&net);
	}
	check_aftermath(&pipeline);
}

/* A listener that waits, one with a connection that nobody accepted, a dial, and an open pair. */
static void abandon_connections(const struct net *abandoned)
{
	uint8_t *handle;
	void *comm;

	CHECK_OK(net_accept(listen_under(abandoned, "waiting"), &comm));
	listen_under(abandoned, "unaccepted");
	connect_under(abandoned, "unaccepted");
	handle = copy_handle("silent");
	CHECK_OK(net_connect(abandoned, handle, &comm));
	CHECK(comm == NULL);
	free_handle(handle);
	CHECK(loop_works(open_loop(abandoned)));
}

NET_CASE(finalize_reclaims_its_own_half_made_connections_and_no_others, SINCE_V11, .ranks = 2)
{
	struct net abandoned;
	struct loop loop;
	int descriptors;

	set_variables(ENDLESS_TIMEOUT);
	net = open_net();
	if (my_rank == 1) {
		listen_under(&net, "silent");
		await_death();
	}
	await_announcement("silent");
	stop_rank(1);
	loop = open_loop(&net);
	CHECK(loop_works(loop));
	descriptors = count_descriptors();

	abandoned = open_net();
	abandon_connections(&abandoned);
	CHECK(count_descriptors() > descriptors);
	close_net(&abandoned);
	AWAIT(count_descriptors() <= descriptors);
	CHECK(loop_works(loop));
	close_net(&net);
	AWAIT(is_back_at_baseline());
	kill_rank(1);
}
