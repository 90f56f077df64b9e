/* A collective that one rank cannot finish ends in an error on every rank, and says why. */
#include "test/harness/harness.h"

/* Among six ranks, a tree from rank 0 gives this leaf one neighbour, and most none of its news. */
enum {
	CULPRIT = 5,
	MANY = 6,
};

static struct weft_comm *open_job(const char *settings)
{
	struct weft_comm *comm;

	describe_job(my_rank, rank_count);
	CHECK_OK(weft_comm_open(open_engine(settings), NULL, &comm));
	return comm;
}

static void check_failure(struct weft_request *request, int error, int culprit)
{
	struct weft_status status;

	CHECK_EQ(weft_wait(&request, PATIENCE_MS, &status), error);
	CHECK_EQ(status.peer, culprit);
	CHECK_CONTAINS(weft_last_error(), text("rank %d", culprit));
}

/* A reduction to rank 0, and a broadcast that needs its result. */
static struct weft_request *post_tree_walk(struct weft_comm *comm, struct weft_request **first)
{
	static int word;
	struct weft_request *request;

	CHECK_OK(weft_ireduce(comm, &word, &word, 1, WEFT_INT32, WEFT_MAX, 0, NULL, first));
	CHECK_OK(weft_ibroadcast(comm, &word, sizeof(word), 0, NULL, &request));
	return request;
}

static void lose_a_leaf(const char *settings, void (*strike)(int rank), int error)
{
	struct weft_comm *comm = open_job(settings);
	struct weft_request *requests[2];

	requests[1] = post_tree_walk(comm, &requests[0]);
	CHECK_OK(weft_waitall(2, requests, PATIENCE_MS, NULL));
	barrier();
	if (my_rank == CULPRIT)
		await_death();
	requests[1] = post_tree_walk(comm, &requests[0]);
	if (my_rank == 0)
		strike(CULPRIT);
	check_failure(requests[1], error, CULPRIT);
	CHECK(weft_wait(&requests[0], 0, NULL) != -ETIMEDOUT);
	CHECK_EQ(weft_barrier(comm), error);
	if (my_rank < 4)
		CHECK(trades_with(comm, my_rank ^ 3));
	if (my_rank == 0 && !has_ended(CULPRIT))
		kill_rank(CULPRIT);
}

CASE(a_killed_rank_fails_the_collective_of_every_other, .ranks = MANY, .polls = ADAPTIVE | MANUAL)
{
	lose_a_leaf(NULL, kill_rank, -ECONNRESET);
}

CASE(a_stopped_rank_fails_the_collective_of_every_other, .ranks = MANY, .polls = ADAPTIVE)
{
	lose_a_leaf("engine.peer_timeout=2s", stop_rank, -EHOSTDOWN);
}

CASE(a_rank_that_dies_before_any_connection_fails_every_collective, .ranks = 4)
{
	struct weft_comm *comm = open_job(NULL);
	struct weft_request *request;

	barrier();
	if (my_rank == 3)
		await_death();
	if (my_rank == 0)
		kill_rank(3);
	barrier();
	CHECK_OK(weft_ibarrier(comm, NULL, &request));
	check_failure(request, -ECONNREFUSED, 3);
}

CASE(a_death_amid_collectives_ends_them_and_frees_their_memory, .ranks = 4)
{
	struct weft_comm *comm = open_job(NULL);
	struct weft_request *request;
	struct side side;
	int rc = 0;

	for (uint64_t i = 0; rc == 0; i++) {
		side = side_open(trial_draw(i % 2 ? TRIAL_ALLREDUCE : TRIAL_ALLTOALL, 4, LARGE, i),
				 my_rank);
		CHECK_OK(side_post(&side, comm, NULL, &request));
		if (my_rank == 0 && i == 3)
			kill_rank(2);
		rc = weft_wait(&request, PATIENCE_MS, NULL);
		if (rc == 0) {
			CHECK(side_is_right(&side));
			side_close(&side);
		}
	}
	CHECK_EQ(rc, -ECONNRESET);
	CHECK_CONTAINS(weft_last_error(), "rank 2");
	seal_memory(side.memory, side.memory_size);
	barrier();
	idle_for(QUIET_MS);
	CHECK(seal_held(side.memory, side.memory_size));
	side_close(&side);
}

CASE(a_rank_that_leaves_without_taking_part_fails_the_others, .ranks = 3)
{
	struct weft_comm *comm = open_job(NULL);
	struct weft_request *request;

	CHECK_OK(weft_barrier(comm));
	if (my_rank == 1) {
		CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
		return;
	}
	CHECK_OK(weft_ibarrier(comm, NULL, &request));
	check_failure(request, -EPIPE, 1);
}

CASE(a_rank_that_has_done_its_part_may_leave_before_others_begin, .ranks = 4)
{
	struct weft_comm *comm = open_job(NULL);
	uint64_t word = my_rank ? 0 : 77;

	/* Each rank closes before the next one posts. */
	if (my_rank)
		await_announcement(text("rank %d has left", my_rank - 1));
	CHECK_OK(weft_broadcast(comm, &word, sizeof(word), 0));
	CHECK_EQ(word, 77);
	CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
	announce(text("rank %d has left", my_rank));
}

CASE(a_rank_that_dies_after_its_part_fails_no_slower_one, .ranks = 3)
{
	struct weft_comm *comm = open_job(NULL);
	uint64_t word = my_rank ? 0 : 77;

	CHECK_OK(weft_barrier(comm));
	if (my_rank == 2) {
		await_announcement("rank 1 has finished");
		kill_rank(1);
		AWAIT(comm_info(comm, 1).error == -ECONNRESET);
	}
	CHECK_OK(weft_broadcast(comm, &word, sizeof(word), 0));
	CHECK_EQ(word, 77);
	announce(text("rank %d has finished", my_rank));
	if (my_rank == 1)
		await_death();
}

CASE(a_death_ends_the_wait_for_a_rank_that_is_busy, .ranks = 3, .polls = ADAPTIVE | MANUAL)
{
	struct weft_comm *comm = open_job("engine.peer_timeout=2s");
	struct weft_request *request;
	uint64_t word;

	CHECK_OK(weft_barrier(comm));
	barrier();
	if (my_rank == 1)
		await_death();
	if (my_rank == 2) {
		CHECK_OK(weft_ibroadcast(comm, &word, sizeof(word), 0, NULL, &request));
		kill_rank(1);
		check_failure(request, -ECONNRESET, 1);
	}
}

CASE(a_cancelled_collective_spares_only_earlier_ones, .ranks = 3)
{
	struct weft_comm *comm = open_job(NULL);
	struct side side = side_open(trial_draw(TRIAL_ALLTOALL, 3, LARGE, 1), my_rank);
	struct weft_request *requests[2];
	uint64_t word = my_rank ? 0 : 77;

	if (my_rank == 2)
		await_announcement("cancelled");
	CHECK_OK(weft_broadcast(comm, &word, sizeof(word), 0));
	CHECK_EQ(word, 77);
	CHECK_OK(side_post(&side, comm, NULL, &requests[0]));
	CHECK_OK(weft_ibarrier(comm, NULL, &requests[1]));
	if (my_rank == 0) {
		idle_for(QUIET_MS);
		CHECK_OK(weft_cancel(requests[0]));
		CHECK_EQ(weft_wait(&requests[0], 0, NULL), -ECANCELED);
		seal_memory(side.memory, side.memory_size);
		announce("cancelled");
		CHECK_EQ(weft_wait(&requests[1], 0, NULL), -ECONNABORTED);
	} else {
		check_failure(requests[0], -ECONNABORTED, 0);
		check_failure(requests[1], -ECONNABORTED, 0);
	}
	for (int rank = 0; rank < rank_count; rank++)
		CHECK(trades_with(comm, rank));
	CHECK(my_rank != 0 || seal_held(side.memory, side.memory_size));
	side_close(&side);
}

CASE(closing_cancels_collectives_and_tells_the_others, .ranks = 3)
{
	struct weft_comm *comm = open_job(NULL);
	struct side side = side_open(trial_draw(TRIAL_ALLTOALL, 3, LARGE, 1), my_rank);
	struct weft_request *requests[2];

	CHECK_OK(weft_barrier(comm));
	if (my_rank == 2)
		await_announcement("closed");
	CHECK_OK(side_post(&side, comm, NULL, &requests[0]));
	CHECK_OK(weft_ibarrier(comm, NULL, &requests[1]));
	if (my_rank == 0) {
		CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
		announce("closed");
		CHECK_EQ(weft_wait(&requests[0], 0, NULL), -ECANCELED);
		CHECK_EQ(weft_wait(&requests[1], 0, NULL), -ECANCELED);
	} else {
		check_failure(requests[0], -EPIPE, 0);
		check_failure(requests[1], -EPIPE, 0);
	}
	side_close(&side);
}

/* What the last rank does differently. In most, no message of the one call meets the other. */
enum mistake {
	OTHER_CALL,
	OTHER_COUNT,
	OTHER_ALGORITHM,
	OTHER_TYPE,
	OTHER_REDUCTION,
	TWO_ROOTS,
	NO_ROOT,
	SWAPPED_LENGTHS,
	UNSENT_BLOCK,
	UNWANTED_BLOCK,
	MISTAKES,
};

static int post_mistake(struct weft_comm *comm, enum mistake mistake, struct weft_request **request)
{
	static uint64_t in[16 * KIB], out[COUNT_OF(in)];
	const size_t none[3] = { 0 }, first[3] = { sizeof(in) };
	bool errs = my_rank == 2;
	size_t count = errs && mistake == OTHER_ALGORITHM ? COUNT_OF(in)
							  : 1U + (errs && mistake == OTHER_COUNT);

	if (mistake == TWO_ROOTS)
		return weft_ibroadcast(comm, in, sizeof(in), errs ? 2 : 0, NULL, request);
	if (mistake == NO_ROOT)
		return weft_ibroadcast(comm, in, 8, errs ? 0 : 2, NULL, request);
	if (mistake == SWAPPED_LENGTHS)
		return weft_iallgatherv(comm, in, out, (size_t[]){ 4 << errs, 8 >> errs, 8 }, NULL,
					NULL, request);
	if (mistake == UNSENT_BLOCK || mistake == UNWANTED_BLOCK)
		return weft_ialltoallv(comm, in, errs && mistake == UNWANTED_BLOCK ? first : none,
				       NULL, out, errs && mistake == UNSENT_BLOCK ? first : none,
				       NULL, NULL, request);
	if (errs && mistake == OTHER_CALL)
		return weft_ibarrier(comm, NULL, request);
	return weft_iallreduce(
		comm, in, out, count, errs && mistake == OTHER_TYPE ? WEFT_DOUBLE : WEFT_UINT64,
		errs && mistake == OTHER_REDUCTION ? WEFT_MAX : WEFT_SUM, NULL, request);
}

CASE(ranks_that_disagree_about_a_call_fail_and_never_hang, .ranks = 3, .polls = ADAPTIVE | MANUAL)
{
	struct weft_comm *comm = open_job("engine.peer_timeout=2s"), *copy;
	struct weft_request *request;

	for (enum mistake mistake = 0; mistake < MISTAKES; mistake++) {
		bool may_finish =
			my_rank != 2 && mistake >= TWO_ROOTS && mistake != SWAPPED_LENGTHS;
		int rc;

		note("mistake %d", mistake);
		CHECK_OK(weft_comm_duplicate(comm, NULL, &copy));
		CHECK_OK(post_mistake(copy, mistake, &request));
		rc = weft_wait(&request, PATIENCE_MS, NULL);
		CHECK(rc == -EINVAL || (rc == 0 && may_finish));
		CHECK_OK(weft_barrier(comm));
		CHECK_EQ(weft_barrier(copy), -EINVAL);
		CHECK(strstr(weft_last_error(), "disagrees") ||
		      strstr(weft_last_error(), "different"));
		CHECK_OK(weft_barrier(comm));
		CHECK_OK(weft_comm_close(copy, WEFT_CLOSE_GRACEFUL));
	}
}

CASE(a_rank_that_is_only_late_disagrees_with_nobody, .ranks = 3, .polls = ADAPTIVE | MANUAL)
{
	struct weft_comm *comm = open_job("engine.peer_timeout=2s");

	for (enum trial_kind kind = TRIAL_ALLTOALLV; kind < TRIAL_KINDS; kind++) {
		if (my_rank == (int)kind % 3)
			idle_for(300);
		CHECK(passes_trial(comm, kind, LARGE, kind));
	}
}
