/* Collectives between real processes. test/unit/comm/ has the algorithms on many more ranks. */
#include "test/harness/harness.h"

enum {
	TAG = 1,
	QUEUED = 300, /* more than a tag has numbers for */
};

static void run_every_kind(void)
{
	const size_t lengths[] = { 0, 8, 1000, 9 * KIB, workload(600 * KIB, 140 * KIB) };
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	uint64_t seed = 100 * (uint64_t)rank_count;

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		for (enum trial_kind kind = 0; kind < TRIAL_KINDS; kind++)
			CHECK(passes_trial(comm, kind, lengths[i], seed++));
	}
}

CASE(every_collective_on_one_rank, .ranks = 1)
{
	run_every_kind();
}

CASE(every_collective_on_three_ranks, .ranks = 3)
{
	run_every_kind();
}

CASE(every_collective_on_six_ranks, .ranks = 6, .polls = ADAPTIVE, .not_over = "verbs")
{
	run_every_kind();
}

CASE(a_long_reduction_takes_several_passes, .ranks = 2)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);

	for (enum trial_kind kind = TRIAL_REDUCE; kind <= TRIAL_ALLREDUCE; kind++)
		CHECK(passes_trial(comm, kind, workload(5 * MIB, MIB) + 100, kind));
}

CASE(a_barrier_waits_for_the_last_rank, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);

	for (int last = 0; last < rank_count; last++) {
		if (my_rank == last) {
			idle_for(QUIET_MS);
			announce(text("rank %d has come", last));
		}
		CHECK_OK(weft_barrier(comm));
		CHECK(is_announced(text("rank %d has come", last)));
	}
}

CASE(inexact_sums_are_the_same_on_every_rank_and_every_time, .ranks = 3)
{
	static float input[20000], sums[3][COUNT_OF(input)];
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	uint64_t random = (uint64_t)my_rank + 1;

	for (size_t i = 0; i < COUNT_OF(input); i++)
		input[i] = (float)random_below(&random, 1 << 24) / (float)(1 + i % 1000);
	for (size_t count = 200; count <= COUNT_OF(input); count *= 100) {
		size_t length = count * sizeof(float);

		CHECK_OK(weft_allreduce(comm, input, sums[0], count, WEFT_FLOAT, WEFT_SUM));
		CHECK_OK(weft_allreduce(comm, input, sums[1], count, WEFT_FLOAT, WEFT_SUM));
		CHECK_OK(weft_broadcast(comm, sums[my_rank == 2 ? 1 : 2], length, 2));
		CHECK_OK(memcmp((char *)sums[0], (char *)sums[my_rank == 2 ? 1 : 2], length));
	}
}

CASE(collectives_never_match_a_receive_or_a_probe, .ranks = 2)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct transfer wild = post_receive_from(comm, WEFT_ANY_SOURCE, LARGE, WEFT_ANY_TAG);
	struct transfer early;
	uint64_t word = 7;

	/* Rank 0 is late, so that the collective's message lies unexpected. */
	if (my_rank == 0) {
		AWAIT(comm_info(comm, 1).messages_received >= 1);
		CHECK_EQ(weft_iprobe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, NULL), 0);
	}
	CHECK_OK(weft_broadcast(comm, &word, sizeof(word), 1));
	CHECK(passes_trial(comm, TRIAL_ALLTOALL, LARGE, 1));
	CHECK(is_pending(&wild));
	barrier();
	CHECK(sends_to(comm, !my_rank, SMALL, TAG));
	CHECK(was_received(&wild, SMALL, TAG));

	early = post_send_to(comm, !my_rank, SMALL, TAG);
	CHECK(passes_trial(comm, TRIAL_ALLGATHER, SMALL, 2));
	CHECK(receives_from(comm, !my_rank, SMALL, TAG));
	CHECK(was_sent(&early));
}

CASE(collectives_advance_while_every_caller_is_away, .ranks = 3, .polls = ADAPTIVE | BUSY)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct side side = side_open(trial_draw(TRIAL_ALLREDUCE, 3, 2 * MIB, 1), my_rank);
	struct weft_request *requests[2];

	CHECK_OK(side_post(&side, comm, NULL, &requests[0]));
	CHECK_OK(weft_ibarrier(comm, NULL, &requests[1]));
	if (my_rank == 0) {
		CHECK_OK(weft_waitall(2, requests, PATIENCE_MS, NULL));
		announce("all have finished");
	}
	stay_away_until("all have finished");
	CHECK(side_is_right(&side));
	CHECK_OK(weft_waitall(2, requests, PATIENCE_MS, NULL));
	side_close(&side);
}

CASE(many_collectives_may_be_posted_ahead, .ranks = 3)
{
	static struct weft_request *requests[QUEUED];
	static struct side sides[QUEUED];
	struct weft_comm *comm = open_comm(open_engine(LITTLE_CREDIT), NULL);
	size_t count = poll_mode() == BUSY || is_trimmed() ? QUEUED / 10 : QUEUED;

	if (my_rank == 1)
		idle_for(QUIET_MS);
	for (size_t i = 0; i < count; i++) {
		/* The first ones let their root run far ahead. */
		struct trial trial =
			trial_draw(i < count / 2 ? TRIAL_BROADCAST : i % TRIAL_KINDS, 3, 7 * i, i);

		trial.root = 0;
		sides[i] = side_open(trial, my_rank);
		CHECK_OK(side_post(&sides[i], comm, NULL, &requests[i]));
		/* These were copied. */
		memset(sides[i].output.lengths, 0xff, 3 * sizeof(size_t));
		memset(sides[i].input.offsets, 0xff, 3 * sizeof(size_t));
	}
	CHECK_OK(weft_waitall(count, requests, PATIENCE_MS, NULL));
	for (size_t i = 0; i < count; i++) {
		CHECK(side_is_right(&sides[i]));
		side_close(&sides[i]);
	}
}

static struct {
	struct weft_comm *comm;
	uint64_t sum;
	atomic_int links;
} chain;

static void double_again(const struct weft_status *status)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	options.callback = double_again;
	if (status) {
		CHECK_OK(status->error);
		CHECK_EQ(weft_barrier(chain.comm), -EDEADLK);
	}
	if (chain.links++ < 10)
		CHECK_OK(weft_iallreduce(chain.comm, &chain.sum, &chain.sum, 1, WEFT_UINT64,
					 WEFT_SUM, &options, NULL));
}

CASE(collectives_report_to_callbacks_and_queues, .ranks = 2)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_event event;

	chain.comm = open_comm(engine, NULL);
	chain.sum = 1;
	double_again(NULL);
	AWAIT(chain.links == 11);
	CHECK_EQ(chain.sum, 1024);

	options.cq = open_cq(engine);
	options.user_data = &chain;
	CHECK_OK(weft_ibarrier(chain.comm, &options, NULL));
	event = next_event(options.cq);
	CHECK(event.status.user_data == &chain && !event.status.error);
}

static void check_bad_buffers(struct weft_comm *comm, char *a)
{
	const size_t lengths[] = { 8, 8 }, other_lengths[] = { 4, 4 }, far[] = { 0, SIZE_MAX - 3 };

	CHECK_INVALID(weft_broadcast(comm, NULL, 1, 0));
	CHECK_INVALID(weft_gather(comm, a, NULL, 1, my_rank));
	CHECK_INVALID(weft_scatter(comm, NULL, a, 1, my_rank));
	CHECK_INVALID(weft_allgather(comm, a, a + 100, SIZE_MAX / 2 + 2));
	CHECK_INVALID(weft_allgatherv(comm, a, a + 100, NULL, NULL));
	CHECK_INVALID(weft_allgatherv(comm, a, a + 100, lengths, far));
	CHECK_INVALID(weft_alltoallv(comm, a, lengths, NULL, a + 100, other_lengths, NULL));
	CHECK_CONTAINS(weft_last_error(), "sends itself");

	CHECK_INVALID(weft_allgather(comm, a + 1, a, 8));
	CHECK_INVALID(weft_alltoall(comm, a, a + 8, 8));
	CHECK_INVALID(weft_alltoallv(comm, a, lengths, (size_t[]){ 8, 0 }, a, lengths, NULL));
	CHECK_INVALID(weft_reduce_scatter(comm, a, a + 4, 1, WEFT_INT64, WEFT_SUM));
	CHECK_INVALID(weft_allreduce(comm, a, a + 7, 1, WEFT_INT64, WEFT_SUM));
	CHECK_CONTAINS(weft_last_error(), "overlap");
}

CASE(a_refused_collective_breaks_nothing, .ranks = 2)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct weft_request *request;
	char a[200] = "";

	if (my_rank == 1) {
		CHECK_INVALID(weft_broadcast(comm, a, 1, 2));
		CHECK_CONTAINS(weft_last_error(), "root");
		CHECK_INVALID(weft_gather(comm, a, a, 1, -1));
		CHECK_INVALID(weft_allreduce(comm, a, a, 1, 0, WEFT_SUM));
		CHECK_INVALID(weft_allreduce(comm, a, a, 1, WEFT_BFLOAT16 + 1, WEFT_SUM));
		CHECK_INVALID(weft_allreduce(comm, a, a, 1, WEFT_INT8, WEFT_MAX + 1));
		CHECK_INVALID(weft_reduce(comm, a, a, SIZE_MAX / 8 + 2, WEFT_INT64, WEFT_SUM, 0));
		CHECK_INVALID(weft_ibarrier(comm, NULL, NULL));
		options.memory = WEFT_MEMORY_CUDA;
		CHECK_EQ(weft_ibroadcast(comm, a, 1, 0, &options, &request), -EOPNOTSUPP);
		check_bad_buffers(comm, a);
	}
	CHECK(passes_trial(comm, TRIAL_ALLREDUCE, SMALL, 1));
}

CASE(an_all_to_allv_connects_only_ranks_that_trade, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	size_t lengths[3] = { my_rank == 1, my_rank == 0 };
	char sent = (char)('a' + my_rank), received = 'z';

	CHECK_OK(weft_alltoallv(comm, &sent, lengths, NULL, &received, lengths, NULL));
	CHECK_EQ(received, "baz"[my_rank]);
	barrier();
	CHECK_EQ(comm_info(comm, my_rank == 2 ? 0 : 2).error, -ENOTCONN);
}

static struct weft_comm *copies[3];

static void run_on_own_copy(int index)
{
	for (uint64_t i = 0; i < workload(2 * TRIAL_KINDS, 4); i++)
		CHECK(passes_trial(copies[index], i % TRIAL_KINDS, i % 3 ? SMALL : LARGE,
				   100 * (uint64_t)index + i));
}

CASE(threads_run_collectives_on_duplicates_at_once, .ranks = 2, .threaded = true)
{
	struct weft_comm *comm = open_comm(open_engine(TWO_LANES), NULL);

	for (size_t i = 0; i < COUNT_OF(copies); i++)
		CHECK_OK(weft_comm_duplicate(comm, NULL, &copies[i]));
	run_threads(COUNT_OF(copies), run_on_own_copy);
}

/* Each call is made twice, and differs from the one before in at most one argument. */
CASE(a_repeated_call_uses_todays_data_and_arguments, .ranks = 3)
{
	static int32_t inputs[2][MIB], outputs[2][MIB];
	static const struct {
		int input, output, root;
		size_t count;
		enum weft_type type;
		enum weft_reduction reduction;
		int32_t factor; /* of the result: the ranks give -1, 0 and 4 times a number */
	} calls[] = {
		{ 0, 0, 0, 2, WEFT_INT32, WEFT_SUM, 3 },
		{ 1, 0, 0, 2, WEFT_INT32, WEFT_SUM, 3 },
		{ 1, 1, 0, 2, WEFT_INT32, WEFT_SUM, 3 },
		{ 1, 1, 2, 2, WEFT_INT32, WEFT_SUM, 3 },
		{ 1, 1, 2, 2, WEFT_INT32, WEFT_MAX, 4 },
		{ 1, 1, 2, 2, WEFT_UINT32, WEFT_MAX, -1 },
		{ 1, 1, 2, 3, WEFT_UINT32, WEFT_MAX, -1 },
		{ 1, 1, 2, MIB, WEFT_UINT32, WEFT_MAX, -1 },
	};
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);

	for (int32_t turn = 0; turn < 2 * (int32_t)COUNT_OF(calls); turn++) {
		const __typeof__(*calls) call = calls[turn / 2];

		note("turn %d", turn);
		for (size_t i = 0; i < call.count; i++)
			inputs[call.input][i] = (turn + 1) * (my_rank == 2 ? 4 : my_rank - 1);
		CHECK_OK(weft_reduce(comm, inputs[call.input], outputs[call.output], call.count,
				     call.type, call.reduction, call.root));
		for (size_t i = 0; my_rank == call.root && i < call.count; i += call.count - 1)
			CHECK_EQ(outputs[call.output][i], (turn + 1) * call.factor);
	}
}
