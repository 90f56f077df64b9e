/* Cases for the MPI program that need the stand-in's counters and controls. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/gpu/gds/case.h"
#include "test/gpu/gds/halo.h"

#include <pthread.h>
#include <stdlib.h>

enum {
	ITERATIONS = 1000,
	DEFAULT_DEPTH = 1024,
};

/* Nothing can run meanwhile, so a call that waited for the stream would never return. */
CASE(counted_a_whole_halo_is_queued_with_no_synchronising_or_host_function)
{
	static const halo_style styles[] = { isend_irecv_wait_all, prepare_post_all,
					     blocking_on_stream, host_posted_receives };
	struct halo halo;

	cuda_stand_in_set_queue_depth(64 * ITERATIONS);
	join();
	halo = halo_create(16, ITERATIONS, stream);
	for (size_t i = 0; i < LENGTH(styles); i++) {
		uint64_t blocking_calls, host_functions, queries;

		halo_reset(&halo);
		gate_close(stream);
		blocking_calls = cuda_stand_in_totals().blocking_calls;
		host_functions = cuda_stand_in_calls("cuLaunchHostFunc");
		queries = cuda_stand_in_calls("cuStreamQuery");
		halo_run(&halo, styles[i]);
		barrier();
		gate_open();
		synchronize();
		EXPECT_EQ(cuda_stand_in_totals().blocking_calls - blocking_calls, 1);
		EXPECT_EQ(cuda_stand_in_calls("cuLaunchHostFunc") - host_functions, ITERATIONS);
		EXPECT_EQ(cuda_stand_in_calls("cuStreamQuery") - queries, 0);
		EXPECT(halo_is_right(&halo));
	}
	halo_free(&halo);
	leave(0);
	cuda_stand_in_set_queue_depth(DEFAULT_DEPTH);
}

CASE(counted_a_batch_costs_one_trigger_and_one_wait)
{
	ib_status_t sends[100], receives[100];
	struct cuda_stand_in_totals before, after;
	struct buffer out, in;

	join();
	out = buffer_create(ON_HOST, LENGTH(sends), seed_of(rank, 0));
	in = buffer_create(ON_HOST, LENGTH(sends), UNTOUCHED);
	gate_close(stream);
	before = cuda_stand_in_totals();
	for (size_t i = 0; i < LENGTH(sends); i++) {
		gds_comms_irecv(in.words + i, 4, previous, in.reg, &receives[i]);
		ib_isend_prepare(out.words + i, 4, next, out.reg, &sends[i], stream);
	}
	EXPECT_EQ(cuda_stand_in_totals().calls, before.calls);
	ib_isend_post_all_on_stream(LENGTH(sends), sends, stream);
	after = cuda_stand_in_totals();
	EXPECT_EQ(after.writes - before.writes, 1);
	EXPECT_EQ(after.waits - before.waits, 0);
	ib_wait_all_on_stream(LENGTH(receives), receives, stream);
	EXPECT_EQ(cuda_stand_in_totals().waits - before.waits, 1);
	barrier();
	gate_open();
	synchronize();
	EXPECT(holds(in, seed_of(previous, 0)));
	leave(0);
}

CASE(counted_progress_reports_a_copy_that_cuda_refuses)
{
	struct buffer out, in;

	join();
	out = buffer_create(ON_HOST, SMALL, seed_of(rank, 0));
	in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	cuda_stand_in_fail("cuMemcpyAsync", 0, 1, CUDA_ERROR_LAUNCH_FAILED);
	gds_comms_irecv(ALL_OF(in, previous), NULL);
	ib_isend(ALL_OF(out, next), NULL);
	while (!gds_comms_error())
		ib_progress_recv();
	leave(-EIO);
}

CASE(counted_a_call_that_cuda_refuses_fails_the_peers_receive)
{
	/* Each is part of the post, so the send cannot have left. */
	static const struct {
		const char *function;
		uint32_t words;
	} refusals[] = { { "cuLaunchKernel", SMALL },
			 { "cuMemcpyAsync", LARGE },
			 { "cuStreamBatchMemOp", LARGE } };

	EXPECT_OK(setenv("WEFT_CUDA_COPY_KERNEL", "yes", true));
	join();
	EXPECT_OK(unsetenv("WEFT_CUDA_COPY_KERNEL"));
	for (size_t i = 0; i < LENGTH(refusals); i++) {
		struct buffer out = buffer_create(ON_DEVICE, refusals[i].words, UNTOUCHED);
		struct buffer in = buffer_create(ON_HOST, refusals[i].words, UNTOUCHED);
		CUstream doomed = stream_create();
		ib_status_t sent, received;

		ib_wait_on_stream(&(ib_status_t){ 0 }, doomed);
		cuda_stand_in_fail(refusals[i].function, 0, 1, CUDA_ERROR_LAUNCH_FAILED);
		ib_send_on_stream(ALL_OF(out, next), &sent, doomed);
		EXPECT_EQ(sent.error, -EIO);
		ib_recv_on_stream(ALL_OF(in, previous), &received, stream);
		synchronize();
		EXPECT_EQ(gds_comms_test(&received), -ECONNABORTED);
		EXPECT_OK(cuda.cuStreamSynchronize(doomed));
		EXPECT_OK(cuda.cuStreamDestroy(doomed));
	}
	EXPECT(gds_comms_error() < 0);
	leave(gds_comms_error());
}

static void *resume_copies_later(void *unused)
{
	usleep(30000);
	cuda_stand_in_resume_copies();
	return NULL;
}

CASE(counted_finalize_delivers_a_send_that_is_still_being_copied)
{
	struct buffer buffer;
	ib_status_t status;
	pthread_t resumer;

	join();
	buffer = buffer_create(rank == 0 ? ON_DEVICE : ON_HOST, SMALL, seed_of(rank, 0));
	cuda_stand_in_pause_copies(0);
	EXPECT_OK(pthread_create(&resumer, NULL, resume_copies_later, NULL));
	if (rank == 0)
		ib_isend(ALL_OF(buffer, 1), NULL);
	if (rank == 1) {
		gds_comms_irecv(ALL_OF(buffer, 0), &status);
		EXPECT_OK(gds_comms_wait(&status, GDS_COMMS_FOREVER));
		EXPECT(holds(buffer, seed_of(0, 0)));
	}
	EXPECT_OK(gds_comms_finalize());
	EXPECT_OK(pthread_join(resumer, NULL));
	buffers_free();
}
