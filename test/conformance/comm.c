/* Starting a job, lazy connections, and ranks that leave. */
#include "test/harness/harness.h"

#define SHORT_START "engine.start_timeout=300ms"

enum {
	SHORT_START_MS = 300,
	TAG = 1,
};

static void trade_with_all(struct weft_comm *comm)
{
	CHECK_EQ(weft_comm_rank(comm), my_rank);
	CHECK_EQ(weft_comm_size(comm), rank_count);
	for (int rank = 0; rank < rank_count; rank++) {
		CHECK(trades_with(comm, rank));
		if (rank != my_rank)
			CHECK(uses_expected_driver(comm_info(comm, rank)));
	}
}

static int join_job(const char *settings, int rank, int size, struct weft_comm **comm)
{
	describe_job(rank, size);
	return weft_comm_open(open_engine(settings), NULL, comm);
}

static void start_with_latecomer(int latecomer)
{
	struct weft_comm *comm;

	if (my_rank == latecomer) {
		stay_away(QUIET_MS);
		announce("last rank started");
	}
	CHECK_OK(join_job(NULL, my_rank, rank_count, &comm));
	CHECK(is_announced("last rank started"));
	trade_with_all(comm);
}

CASE(a_job_starts_with_its_root_last, .ranks = 3)
{
	start_with_latecomer(0);
}

CASE(a_job_starts_with_its_root_first, .ranks = 4)
{
	start_with_latecomer(2);
}

CASE(a_job_can_follow_another_at_the_same_root, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);

	describe_job(my_rank, rank_count);
	for (int job = 0; job < 2; job++) {
		struct weft_comm *comm;

		CHECK_OK(weft_comm_open(engine, NULL, &comm));
		trade_with_all(comm);
		CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
		barrier();
	}
}

CASE(a_process_alone_is_a_job_of_one, .ranks = 1)
{
	struct weft_comm *comm;

	CHECK_OK(weft_comm_open(open_engine(NULL), NULL, &comm));
	trade_with_all(comm);
	CHECK_OK(join_job(NULL, 0, 1, &comm));
	trade_with_all(comm);
}

CASE(a_missing_rank_is_named, .ranks = 3, .driver = "shm", .polls = ADAPTIVE | MANUAL)
{
	/* The root gives up first, and must pass its reason on. */
	struct weft_engine *engine = open_engine(my_rank == 0 ? "engine.start_timeout=1s" : NULL);
	struct weft_comm *comm;

	describe_job(my_rank == 2 ? 3 : my_rank, 4);
	barrier();
	CHECK_EQ(weft_comm_open(engine, NULL, &comm), -ETIMEDOUT);
	CHECK_CONTAINS(weft_last_error(), "rank 2");
	CHECK_CONTAINS(weft_last_error(), "start_timeout");
}

CASE(a_missing_root_is_named, .ranks = 1, .polls = ADAPTIVE | MANUAL)
{
	int64_t start = now_ms();
	struct weft_comm *comm;

	CHECK_EQ(join_job(SHORT_START, 1, 2, &comm), -ETIMEDOUT);
	CHECK_CONTAINS(weft_last_error(), reserved_address(0));
	CHECK_RANGE(now_ms() - start, SHORT_START_MS / 2, SHORT_START_MS + SLACK_MS);
}

CASE(a_repeated_rank_fails_the_job, .ranks = 3)
{
	struct weft_comm *comm;

	CHECK_EQ(join_job(NULL, my_rank != 0, 3, &comm), -EINVAL);
	CHECK_CONTAINS(weft_last_error(), "WEFT_RANK");
}

CASE(ranks_that_disagree_about_the_size_fail_the_job, .ranks = 2)
{
	struct weft_comm *comm;

	CHECK_EQ(join_job(NULL, my_rank, 2 + my_rank, &comm), -EINVAL);
	CHECK_CONTAINS(weft_last_error(), "WEFT_SIZE");
}

CASE(a_bad_job_variable_is_named, .ranks = 1)
{
	static const struct {
		const char *variable, *value;
	} mistakes[] = {
		{ "WEFT_RANK", NULL },	       { "WEFT_RANK", "2" },
		{ "WEFT_RANK", "-1" },	       { "WEFT_RANK", "one" },
		{ "WEFT_RANK", "1x" },	       { "WEFT_SIZE", NULL },
		{ "WEFT_SIZE", "0" },	       { "WEFT_SIZE", "1048577" },
		{ "WEFT_SIZE", "4294967298" }, { "WEFT_ROOT", NULL },
		{ "WEFT_ROOT", "127.0.0.1" },  { "WEFT_ROOT", "127.0.0.1:65536" },
	};
	struct weft_engine *engine = open_engine(SHORT_START);
	struct weft_comm *comm;

	for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
		const char *variable = mistakes[i].variable, *value = mistakes[i].value;

		note("%s=%s", variable, value ? value : "(unset)");
		describe_job(1, 2);
		CHECK_OK(value ? setenv(variable, value, true) : unsetenv(variable));
		CHECK_EQ(weft_comm_open(engine, NULL, &comm), -EINVAL);
		CHECK_CONTAINS(weft_last_error(), variable);
	}
}

CASE(a_token_keeps_another_job_out, .ranks = 3)
{
	struct weft_comm_options options = WEFT_COMM_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_comm *comm;

	describe_job(my_rank != 0, 2);
	CHECK_OK(setenv("WEFT_TOKEN", my_rank == 0 ? "ours" : "theirs", true));
	if (my_rank == 2) {
		CHECK_EQ(weft_comm_open(engine, NULL, &comm), -EACCES);
		announce("stranger refused");
		return;
	}
	if (my_rank == 1) {
		await_announcement("stranger refused");
		options.token = "ours";
	}
	CHECK_OK(weft_comm_open(engine, &options, &comm));
	CHECK(trades_with(comm, !my_rank));
}

/* Through the notice board. `arg` says in which order it gathers. */
static int gather_notices(const void *own, void *all, size_t length, void *arg)
{
	static int calls;

	publish_bytes(text("card %d of %d", calls, my_rank), own, length);
	for (int rank = 0; rank < rank_count; rank++)
		memcpy((char *)all + (size_t)rank * length,
		       look_up(text("card %d of %d", calls, arg ? rank_count - 1 - rank : rank)),
		       length);
	calls++;
	return 0;
}

static int gather_nothing(const void *own, void *all, size_t length, void *arg)
{
	return arg ? 7 : 0;
}

CASE(a_job_starts_from_the_programs_own_allgather, .ranks = 3)
{
	struct weft_comm *comm;

	CHECK_OK(weft_comm_open_allgather(open_engine(NULL), my_rank, 3, gather_notices, NULL, NULL,
					  &comm));
	trade_with_all(comm);
}

CASE(a_faulty_allgather_is_explained, .ranks = 2)
{
	struct weft_comm_options options = WEFT_COMM_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_comm *comm;

	CHECK_INVALID(weft_comm_open_allgather(engine, 2, 2, gather_notices, NULL, NULL, &comm));
	CHECK_INVALID(weft_comm_open_allgather(engine, 0, 2, NULL, NULL, NULL, &comm));
	CHECK_EQ(weft_comm_open_allgather(engine, 0, 2, gather_nothing, &comm, NULL, &comm),
		 -ECONNABORTED);
	CHECK_CONTAINS(weft_last_error(), "returned 7");
	CHECK_EQ(weft_comm_open_allgather(engine, 0, 2, gather_nothing, NULL, NULL, &comm),
		 -EPROTO);
	CHECK_INVALID(
		weft_comm_open_allgather(engine, my_rank, 2, gather_notices, &comm, NULL, &comm));
	CHECK_CONTAINS(weft_last_error(), "calls itself rank 1");
	CHECK_INVALID(weft_comm_open_allgather(engine, my_rank, 2 + my_rank, gather_notices, NULL,
					       NULL, &comm));
	CHECK_CONTAINS(weft_last_error(), "counts 3");

	options.lane = my_rank ? WEFT_ON_LANE(5) : 0;
	CHECK_EQ(
		weft_comm_open_allgather(engine, my_rank, 2, gather_notices, NULL, &options, &comm),
		my_rank ? -EINVAL : -ECONNABORTED);
	CHECK_CONTAINS(weft_last_error(), my_rank ? "lane" : "rank 1 could not start");
}

CASE(listed_ranks_connect_only_when_named, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);

	if (my_rank != 2)
		CHECK(trades_with(comm, !my_rank));
	barrier();
	CHECK_EQ(comm_info(comm, my_rank == 2 ? 0 : 2).error, -ENOTCONN);
	barrier();
	trade_with_all(comm);
}

CASE(a_listed_rank_may_start_late, .ranks = 3)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_comm *comm;
	struct transfer early;

	/* The late rank is the middle one, so both a lower and a higher rank wait for it. */
	if (my_rank == 1) {
		barrier();
		idle_for(QUIET_MS);
		comm = join_comm(engine, NULL);
		for (int i = 0; i < 2; i++) {
			early = post_receive_from(comm, WEFT_ANY_SOURCE, LARGE, TAG);
			CHECK(was_received(&early, LARGE, TAG));
		}
		return;
	}
	early = post_send_to(join_comm(engine, NULL), 1, LARGE, TAG);
	barrier();
	CHECK(was_sent(&early));
}

CASE(a_listed_rank_that_never_starts_fails_its_requests, .ranks = 2, .polls = ADAPTIVE | MANUAL)
{
	int64_t start = now_ms();
	struct transfer send, receive;
	struct weft_comm *comm;

	if (my_rank == 1)
		return;
	comm = join_comm(open_engine(SHORT_START), NULL);
	send = post_send_to(comm, 1, SMALL, TAG);
	receive = post_receive_from(comm, 1, SMALL, TAG);
	CHECK_EQ(outcome(&send), -ECONNREFUSED);
	CHECK_CONTAINS(weft_last_error(), "rank 1");
	CHECK_EQ(outcome(&receive), -ECONNREFUSED);
	CHECK_RANGE(now_ms() - start, SHORT_START_MS / 2, SHORT_START_MS + SLACK_MS);
}

CASE(both_ends_may_connect_at_once, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	uint64_t random = 70 + my_rank;

	for (int round = 0; round < (poll_mode() == BUSY || is_trimmed() ? 5 : 20); round++) {
		struct weft_comm *comm = open_comm(engine, NULL);
		struct transfer outgoing[4];

		note("round %d", round);
		for (size_t turns = random_below(&random, 4); turns > 0; turns--)
			idle();
		for (size_t i = 0; i < COUNT_OF(outgoing); i++)
			outgoing[i] = post_send_to(comm, !my_rank, i == 1 ? LARGE : SMALL, i);
		for (size_t i = 0; i < COUNT_OF(outgoing); i++) {
			struct transfer receive =
				post_receive_from(comm, !my_rank, LARGE, WEFT_ANY_TAG);

			CHECK(was_received(&receive, i == 1 ? LARGE : SMALL, i));
			CHECK(was_sent(&outgoing[i]));
		}
		CHECK(uses_expected_driver(comm_info(comm, !my_rank)));
		CHECK_EQ(comm_info(comm, !my_rank).messages_received, COUNT_OF(outgoing));
		CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
	}
}

CASE(a_rank_sends_to_itself, .ranks = 2)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct weft_op_options sync = WEFT_OP_OPTIONS_INIT;
	struct transfer large = post_send_to(comm, my_rank, 3 * MIB, TAG), receive;
	struct transfer small = prepare_send(SMALL, TAG);

	sync.flags = WEFT_OP_SYNC;
	CHECK_OK(weft_isend(comm, small.bytes, SMALL, my_rank, TAG, &sync, &small.request));
	receive = post_receive_from(comm, WEFT_ANY_SOURCE, LARGE, TAG);
	CHECK(was_truncated(&receive, 3 * MIB, TAG));
	CHECK_EQ(receive.status.peer, my_rank);
	CHECK_OK(outcome(&large));
	CHECK(is_pending(&small));
	CHECK(receives_from(comm, my_rank, SMALL, TAG));
	CHECK(was_sent(&small));
	CHECK(trades_with(comm, my_rank));
	CHECK_CONTAINS(comm_info(comm, my_rank).driver, "self");
}

CASE(any_source_fails_once_every_other_rank_has_left, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct weft_message *message;
	struct transfer wild;

	trade_with_all(comm);
	if (my_rank != 0) {
		await_announcement(text("rank %d may leave", my_rank));
		CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
		return;
	}
	wild = post_receive_from(comm, WEFT_ANY_SOURCE, SMALL, TAG);
	announce("rank 1 may leave");
	AWAIT(comm_info(comm, 1).error == -EPIPE);
	CHECK(is_pending(&wild));
	CHECK_EQ(weft_iprobe(comm, 1, TAG, NULL), -EPIPE);
	CHECK_EQ(weft_mprobe(comm, 1, TAG, &message, NULL), -EPIPE);
	CHECK_EQ(weft_send(comm, NULL, 0, 1, TAG), -EPIPE);

	announce("rank 2 may leave");
	CHECK_EQ(outcome(&wild), -EPIPE);
	CHECK_EQ(weft_recv(comm, NULL, 0, WEFT_ANY_SOURCE, TAG, NULL), -EPIPE);
}

static struct weft_engine *doomed_engine;

static void wait_for_ranks_or_close(int index)
{
	struct weft_comm *comm;

	if (index == 0) {
		CHECK_EQ(weft_comm_open(doomed_engine, NULL, &comm), -EBADF);
		return;
	}
	stay_away(QUIET_MS);
	CHECK_OK(weft_engine_close(doomed_engine));
}

CASE(closing_the_engine_ends_the_wait_for_ranks, .ranks = 1, .threaded = true)
{
	describe_job(0, 2);
	CHECK_OK(try_open_engine(NULL, &doomed_engine));
	run_threads(2, wait_for_ranks_or_close);
}
