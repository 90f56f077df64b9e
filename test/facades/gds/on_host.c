/* Host memory and the host's calls, in a process that has no libcuda. */
#include "test/facades/gds/joining.h"

#include <dlfcn.h>

static uint64_t word;
static ib_reg_t *word_reg;

static void join_with_word(void)
{
	CHECK_OK(join_all());
	word_reg = ib_register(&word, sizeof(word));
	CHECK(word_reg != NULL);
}

/* To this rank itself. Returns the receive's status, which nothing has looked at. */
static ib_status_t pass_word(int capacity)
{
	static uint64_t out = 7;
	ib_reg_t *reg = ib_register(&out, sizeof(out));
	ib_status_t sent, received;

	gds_comms_irecv(&word, capacity, my_rank, word_reg, &received);
	ib_isend(&out, sizeof(out), my_rank, reg, &sent);
	CHECK_OK(gds_comms_wait(&sent, PATIENCE_MS));
	ib_deregister(reg);
	return received;
}

CASE(host_buffers_need_no_libcuda, .ranks = 3)
{
	static const int sizes[] = { 0, 1, 4096, 70001, 3 * MIB };
	int next = (my_rank + 1) % rank_count, previous = (my_rank + 2) % rank_count;
	uint8_t *bytes = buffer_new(6 * MIB), *in = bytes + 3 * MIB;
	ib_status_t statuses[2];
	ib_reg_t *reg;

	CHECK_OK(join_all());
	reg = ib_register(bytes, 6 * MIB);
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		fill_pattern(bytes, sizes[i], i * 10 + my_rank);
		ib_isend(bytes, sizes[i], next, reg, &statuses[0]);
		gds_comms_irecv(in, 3 * MIB, previous, reg, &statuses[1]);
		CHECK_OK(gds_comms_wait_all(2, statuses, PATIENCE_MS));
		CHECK_EQ(statuses[1].length, sizes[i]);
		CHECK(holds_pattern(in, sizes[i], i * 10 + previous));
	}
	ib_deregister(reg);
	CHECK_OK(finalize_together());
	CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
	buffer_free(bytes, 6 * MIB);
}

CASE(a_stream_without_a_gpu_is_refused_and_the_peer_hears, .ranks = 2)
{
	ib_status_t sent, received;
	const int32_t *error_word;

	CHECK_OK(setenv("CUDA_VISIBLE_DEVICES", "", true));
	join_with_word();
	ib_send_on_stream(&word, 8, !my_rank, word_reg, &sent, NULL);
	CHECK_EQ(sent.error, -EOPNOTSUPP);
	CHECK_CONTAINS(gds_comms_error_text(), "GPU");
	gds_comms_irecv(&word, 8, !my_rank, word_reg, &received);
	CHECK_EQ(gds_comms_wait(&received, PATIENCE_MS), -ECONNABORTED);
	CHECK_EQ(gds_comms_error_word(NULL, &error_word), -EOPNOTSUPP);
	CHECK(error_word == NULL);
	CHECK_EQ(finalize_together(), -EOPNOTSUPP);
}

static void expect_every_call_refused(void)
{
	static void (*const on_stream[])(void *, int, int, ib_reg_t *, ib_status_t *,
					 cudaStream_t) = { ib_isend_on_stream, ib_irecv_on_stream,
							   ib_send_on_stream, ib_recv_on_stream,
							   ib_isend_prepare };
	ib_status_t statuses[COUNT_OF(on_stream) + 2] = { 0 }, blank = { 0 };
	const int32_t *error_word;

	heard.count = 0;
	gds_comms_irecv(&word, 8, 0, word_reg, &statuses[0]);
	ib_isend(&word, 8, 0, word_reg, &statuses[1]);
	for (size_t i = 0; i < COUNT_OF(on_stream); i++)
		on_stream[i](&word, 8, 0, word_reg, &statuses[2 + i], NULL);
	for (size_t i = 0; i < COUNT_OF(statuses); i++)
		CHECK_EQ(statuses[i].error, -ENOTCONN);
	CHECK(!ib_register(&word, 8));
	ib_deregister((ib_reg_t *)&word);
	ib_progress();
	ib_progress_send();
	ib_progress_recv();
	ib_wait_on_stream(&blank, NULL);
	ib_wait_all_on_stream(1, &blank, NULL);
	ib_isend_post_on_stream(&blank, NULL);
	ib_isend_post_all_on_stream(1, &blank, NULL);
	CHECK_EQ(gds_comms_test(&blank), -ENOTCONN);
	CHECK_EQ(gds_comms_wait(&blank, 0), -ENOTCONN);
	CHECK_EQ(gds_comms_wait_all(1, &blank, 0), -ENOTCONN);
	CHECK_EQ(gds_comms_set_timeout(1), -ENOTCONN);
	CHECK_EQ(gds_comms_error_word(NULL, &error_word), -ENOTCONN);
	CHECK_EQ(gds_comms_finalize(), -ENOTCONN);
	CHECK_EQ(heard.count, 22);
	CHECK_EQ(gds_comms_error(), -ENOTCONN);
	CHECK_CONTAINS(gds_comms_error_text(), "gds_comms_irecv: called before gds_comms_init()");
}

static void count_error(int error, int peer, const char *words, void *arg)
{
	heard.count++;
}

CASE(calls_outside_a_job_fail_clearly, .ranks = 1)
{
	int descriptors = count_descriptors();

	gds_comms_set_error_callback(count_error, NULL);
	expect_every_call_refused();
	join_with_word();
	CHECK_OK(gds_comms_error());
	CHECK_EQ(*gds_comms_error_text(), '\0');
	CHECK_OK(gds_comms_finalize());
	expect_every_call_refused();
	AWAIT(count_threads("weft") == 0);
	CHECK_EQ(count_descriptors(), descriptors);
}

CASE(bad_arguments_are_refused_and_harm_nothing, .ranks = 1)
{
	ib_status_t status;

	join_with_word();
	ib_deregister(NULL);
	CHECK_EQ(gds_comms_test(&(ib_status_t){ 0 }), 1);
	CHECK_OK(gds_comms_wait_all(0, NULL, 0));
	CHECK_EQ(heard.count, 0);

	CHECK_INVALID(gds_comms_test(NULL));
	CHECK_INVALID(gds_comms_wait(&(ib_status_t){ 0 }, -2));
	CHECK_INVALID(gds_comms_set_timeout(-2));
	CHECK_INVALID(gds_comms_error_word(NULL, NULL));
	ib_wait_on_stream(NULL, NULL);
	ib_isend_post_all_on_stream(3, NULL, NULL);
	for (int peer = -1; peer < 2; peer += 2) {
		gds_comms_irecv(&word, 8, peer, word_reg, &status);
		CHECK_INVALID(status.error);
	}
	CHECK(!ib_register(NULL, 8));
	ib_deregister((ib_reg_t *)&word);
	CHECK_EQ(heard.last_error, -EBADF);
	memset(&status, 0x5a, sizeof(status));
	CHECK(gds_comms_test(&status) < 0);
	CHECK_EQ(heard.count, 11);

	ib_isend_prepare(&word, 8, 0, word_reg, NULL, NULL);
	gds_comms_irecv(&word, 8, 0, word_reg, &status);
	CHECK_EQ(gds_comms_wait(&status, PATIENCE_MS), -ECONNABORTED);
	status = pass_word(8);
	CHECK_OK(gds_comms_wait(&status, PATIENCE_MS));
	CHECK_EQ(word, 7);
	CHECK_INVALID(gds_comms_finalize());
}

static void count_line(enum weft_log_level level, const char *line, void *arg)
{
	CHECK_CONTAINS(line, "a receive from rank 0 failed");
	++*(atomic_int *)arg;
}

CASE(the_first_error_sticks_and_is_logged_and_each_is_called_back, .ranks = 1)
{
	static atomic_int lines;
	ib_status_t status;

	join_with_word();
	weft_set_log_handler(count_line, &lines);
	status = pass_word(4);
	CHECK_EQ(gds_comms_wait(&status, PATIENCE_MS), -EMSGSIZE);
	CHECK(heard.count == 1 && heard.last_error == -EMSGSIZE && heard.last_peer == 0);
	ib_isend(&word, 8, 5, word_reg, NULL);
	CHECK(heard.count == 2 && heard.last_error == -EINVAL && heard.last_peer == -1);
	gds_comms_set_error_callback(NULL, NULL);
	ib_isend(&word, 8, 5, word_reg, NULL);
	CHECK_EQ(heard.count, 2);
	CHECK_EQ(gds_comms_finalize(), -EMSGSIZE);
	CHECK_EQ(gds_comms_error(), -EMSGSIZE);
	CHECK_CONTAINS(gds_comms_error_text(), "a receive from rank 0 failed");
	CHECK_EQ(lines, 1);
}

static void call_back_in(int error, int peer, const char *words, void *arg)
{
	ib_status_t status;

	CHECK(gds_comms_error() < 0 && *gds_comms_error_text());
	ib_isend(&word, 8, 0, word_reg, &status);
	CHECK_EQ(status.error, -EDEADLK);
	CHECK_EQ(gds_comms_finalize(), -EDEADLK);
	CHECK_EQ(gds_comms_init_allgather(0, 1, gather_by_notices, NULL, NULL, 0), -EDEADLK);
	heard.count++;
}

CASE(the_error_callback_may_only_ask, .ranks = 1)
{
	ib_status_t status;

	join_with_word();
	gds_comms_set_error_callback(call_back_in, NULL);
	ib_isend(&word, 8, 5, word_reg, NULL);
	status = pass_word(4);
	CHECK_EQ(gds_comms_wait(&status, PATIENCE_MS), -EMSGSIZE);
	CHECK_EQ(heard.count, 2);
	CHECK_INVALID(gds_comms_finalize());
}

CASE(a_wait_that_gives_up_leaves_its_request_pending, .ranks = 1)
{
	ib_status_t statuses[3] = { 0 };

	join_with_word();
	gds_comms_irecv(&word, 8, -1, word_reg, &statuses[0]);
	gds_comms_irecv(&word, 8, 0, word_reg, &statuses[1]);
	CHECK_EQ(gds_comms_wait_all(3, statuses, 5), -ETIMEDOUT);
	CHECK_EQ(gds_comms_test(&statuses[1]), 0);
	ib_isend(&word, 0, 0, word_reg, &statuses[2]);
	CHECK_INVALID(gds_comms_wait_all(3, statuses, PATIENCE_MS));
	CHECK_EQ(gds_comms_test(&statuses[1]), 1);
	CHECK_INVALID(gds_comms_finalize());
}

CASE(the_first_error_stands_in_for_a_forgotten_outcome, .ranks = 1)
{
	ib_status_t old, copy, status;

	join_with_word();
	old = copy = pass_word(8);
	for (int i = 0; i < 2 * WEFT_TRANSFERS_KEPT; i++) {
		status = pass_word(8);
		CHECK_OK(gds_comms_wait(&status, PATIENCE_MS));
	}
	CHECK_EQ(gds_comms_test(&old), 1);
	CHECK_EQ(old.length, -1);
	ib_isend(&word, 9, 0, word_reg, NULL);
	CHECK_EQ(gds_comms_test(&copy), -ERANGE);
	CHECK_EQ(gds_comms_finalize(), -ERANGE);
}

CASE(a_request_too_many_still_fails_the_peers_receive, .ranks = 2, .driver = "shm",
     .unsanitized = true)
{
	ib_status_t status;

	join_with_word();
	if (my_rank == 0) {
		for (int i = 0; i < WEFT_TRANSFERS_MAX; i++)
			ib_isend_prepare(&word, 8, 0, word_reg, &status, NULL);
		CHECK_OK(gds_comms_error());
		ib_isend(&word, 8, 1, word_reg, &status);
	} else {
		gds_comms_irecv(&word, 8, 0, word_reg, &status);
	}
	CHECK_EQ(gds_comms_wait(&status, PATIENCE_MS), my_rank == 0 ? -EAGAIN : -ECONNABORTED);
	CHECK_EQ(finalize_together(), status.error);
}

CASE(a_new_job_counts_from_zero_and_has_no_old_registration, .ranks = 2)
{
	struct weft_engine *engine;
	ib_status_t status;
	ib_reg_t *old;

	/* So the engine outlives the first job. */
	CHECK_OK(weft_engine_open(NULL, &engine));
	join_with_word();
	old = word_reg;
	if (my_rank == 0)
		ib_isend(&word, 8, 1, word_reg, NULL);
	CHECK_OK(finalize_together());

	join_with_word();
	word = my_rank == 0 ? 5 : 0;
	(my_rank == 0 ? ib_isend : gds_comms_irecv)(&word, 8, !my_rank, word_reg, &status);
	CHECK_OK(gds_comms_wait(&status, PATIENCE_MS));
	CHECK_EQ(word, 5);
	ib_isend(&word, 8, my_rank, old, &status);
	CHECK_EQ(status.error, -EBADF);
	CHECK_EQ(finalize_together(), -EBADF);
	CHECK_OK(weft_engine_close(engine));
}

static int fail_to_gather(const void *own, void *all, size_t length, void *arg)
{
	return 9;
}

CASE(init_refuses_a_bad_meeting_and_may_be_retried, .ranks = 2)
{
	CHECK_INVALID(gds_comms_init_allgather(0, 0, gather_by_notices, NULL, NULL, 0));
	CHECK_INVALID(gds_comms_init_allgather(0, 2, NULL, NULL, NULL, 0));
	CHECK_EQ(gds_comms_init_allgather(my_rank, 2, fail_to_gather, NULL, NULL, 0),
		 -ECONNABORTED);
	CHECK_CONTAINS(gds_comms_error_text(), "returned 9");
	CHECK_EQ(gds_comms_init_allgather(2 * my_rank, 2, gather_by_notices, NULL, NULL, 0),
		 my_rank ? -EINVAL : -ECONNABORTED);
	CHECK_OK(join_all());
	CHECK_OK(finalize_together());
}

CASE(init_fails_on_all_ranks_if_two_cannot_connect, .ranks = 3, .driver = "shm")
{
	static const char *const drivers[] = { "shm,tcp", "shm", "tcp" };

	CHECK_OK(setenv("WEFT_ENGINE_DRIVERS", drivers[my_rank], true));
	CHECK(join_all() < 0);
	CHECK(gds_comms_error() < 0);
}
