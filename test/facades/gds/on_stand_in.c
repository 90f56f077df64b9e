/* What an MPI job cannot show: kills, and threads. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/facades/gds/joining.h"
#include "test/gpu/gds/device.h"

#define ALL_OF(buffer, peer) (buffer).words, (buffer).size, peer, (buffer).reg

enum {
	FEW_WORDS = 1024,
	MANY_WORDS = 1 << 19,
	THREADS = 4,
	/* Well past the number of idle handles that the library keeps. */
	MANY_STREAMS = 150,
};

static CUstream stream;

static void begin(void)
{
	CHECK(device_open(my_rank, rank_count) == NULL);
	CHECK_OK(join_all());
	stream = stream_create();
}

static void end(int error)
{
	CHECK_EQ(finalize_together(), error);
	CHECK_OK(cuStreamDestroy(stream));
	buffers_free();
}

static int32_t first_word(struct buffer buffer)
{
	uint32_t word;

	copy_words(&word, buffer.words, 1);
	return (int32_t)word;
}

static void survive_rank_2(void)
{
	struct buffer out = buffer_create(ON_DEVICE, MANY_WORDS, 1 + my_rank);
	struct buffer in = buffer_create(ON_DEVICE, MANY_WORDS, UNTOUCHED);
	struct buffer seen = buffer_create(ON_DEVICE, 1, UNTOUCHED);
	ib_status_t statuses[4];
	const int32_t *word;

	CHECK_OK(gds_comms_error_word(stream, &word));
	/* The first two are under way at the kill, and the stream has not reached the others. */
	gds_comms_irecv(ALL_OF(in, 2), &statuses[0]);
	ib_isend_on_stream(ALL_OF(out, 2), &statuses[1], stream);
	ib_wait_all_on_stream(2, statuses, stream);
	launch_copy(seen, word, stream);
	ib_recv_on_stream(ALL_OF(in, 2), &statuses[2], stream);
	ib_send_on_stream(ALL_OF(out, 2), &statuses[3], stream);
	ib_isend_on_stream(ALL_OF(out, !my_rank), NULL, stream);
	ib_recv_on_stream(ALL_OF(in, !my_rank), NULL, stream);
	CHECK(stays_held(stream));
	barrier();
	if (my_rank == 0)
		kill_rank(2);
	CHECK_OK(cuStreamSynchronize(stream));
	for (int i = 0; i < 4; i++)
		CHECK_EQ(gds_comms_test(&statuses[i]), -ECONNRESET);
	CHECK_EQ(first_word(seen), -ECONNRESET);
	CHECK(heard.count == 4 && heard.last_peer == 2);
	CHECK_CONTAINS(gds_comms_error_text(), "rank 2");
	CHECK(holds(in, 1 + !my_rank));
}

CASE(a_killed_peer_releases_the_stream_and_the_living_carry_on, .ranks = 3)
{
	begin();
	if (my_rank == 2) {
		barrier();
		await_death();
	}
	survive_rank_2();
	end(-ECONNRESET);
}

CASE(a_stopped_peer_releases_the_stream, .ranks = 2, .driver = "tcp")
{
	struct buffer in;

	CHECK_OK(setenv("WEFT_ENGINE_PEER_TIMEOUT", "1s", true));
	begin();
	in = buffer_create(ON_DEVICE, FEW_WORDS, UNTOUCHED);
	barrier();
	if (my_rank == 1)
		await_death();
	stop_rank(1);
	ib_recv_on_stream(ALL_OF(in, 1), NULL, stream);
	CHECK_OK(cuStreamSynchronize(stream));
	kill_rank(1);
	end(-EHOSTDOWN);
}

static void use_a_new_stream(struct buffer out, struct buffer in)
{
	CUstream brief = stream_create();
	ib_status_t sent;

	ib_isend_on_stream(ALL_OF(out, 0), &sent, brief);
	ib_recv_on_stream(ALL_OF(in, 0), NULL, brief);
	ib_wait_on_stream(&sent, brief);
	CHECK_OK(cuStreamSynchronize(brief));
	CHECK_OK(cuStreamDestroy(brief));
}

CASE(a_program_may_use_more_streams_than_weft_has_handles, .ranks = 1, .driver = "shm")
{
	struct buffer out, in;

	begin();
	out = buffer_create(ON_DEVICE, 1, 1);
	in = buffer_create(ON_DEVICE, 1, UNTOUCHED);
	for (int i = 0; i < WEFT_CUDA_STREAMS_MAX + 100; i++)
		use_a_new_stream(out, in);
	CHECK(holds(in, 1));
	end(0);
}

CASE(a_stream_that_is_still_needed_outlasts_many_others, .ranks = 2, .driver = "shm")
{
	CUstream posting = NULL, watched = NULL;
	struct buffer out, in[3];
	ib_status_t arrived, held;
	const int32_t *word, *again;

	begin();
	out = buffer_create(ON_DEVICE, FEW_WORDS, 1);
	for (int i = 0; i < 3; i++)
		in[i] = buffer_create(ON_DEVICE, FEW_WORDS, UNTOUCHED);
	if (my_rank == 1) {
		ib_isend(ALL_OF(out, 0), NULL);
		barrier();
		ib_isend(ALL_OF(out, 0), NULL);
		end(0);
		return;
	}
	posting = stream_create();
	watched = stream_create();
	CHECK_OK(gds_comms_error_word(watched, &word));
	ib_irecv_on_stream(ALL_OF(in[0], 1), &arrived, posting);
	ib_recv_on_stream(ALL_OF(in[1], 1), &held, stream);
	for (int i = 0; i < MANY_STREAMS; i++)
		use_a_new_stream(out, in[2]);
	barrier();
	ib_wait_on_stream(&arrived, stream);
	CHECK_OK(cuStreamSynchronize(stream));
	CHECK(holds(in[0], 1) && holds(in[1], 1));
	CHECK_OK(gds_comms_error_word(watched, &again));
	CHECK(again == word);
	CHECK_OK(cuStreamDestroy(posting));
	CHECK_OK(cuStreamDestroy(watched));
	end(0);
}

static struct buffer thread_buffers[THREADS][2];

/* Each thread has a peer to itself, and so an order. */
static void exchange_on_new_streams(int index)
{
	struct buffer out = thread_buffers[index][0], in = thread_buffers[index][1];

	device_enter();
	for (uint32_t round = 1; round <= 40; round++) {
		CUstream own = round % 4 ? stream_create() : NULL;
		ib_status_t statuses[2];

		launch_fill(out, round * RANKS_MAX + my_rank, own ? own : CU_STREAM_PER_THREAD);
		gds_comms_irecv(ALL_OF(in, index), &statuses[0]);
		ib_isend_on_stream(ALL_OF(out, index), &statuses[1],
				   own ? own : CU_STREAM_PER_THREAD);
		ib_progress();
		if (own && round % 2)
			ib_wait_all_on_stream(2, statuses, own);
		CHECK_OK(gds_comms_wait_all(2, statuses, PATIENCE_MS));
		CHECK(holds(in, round * RANKS_MAX + index));
		if (own)
			CHECK_OK(cuStreamDestroy(own));
	}
}

CASE(threads_exchange_while_handles_come_and_go, .ranks = THREADS, .threaded = true)
{
	begin();
	for (int i = 0; i < THREADS; i++) {
		thread_buffers[i][0] = buffer_create(ON_DEVICE, FEW_WORDS, UNTOUCHED);
		thread_buffers[i][1] = buffer_create(ON_DEVICE, FEW_WORDS, UNTOUCHED);
	}
	run_threads(THREADS, exchange_on_new_streams);
	end(0);
}

enum {
	DEPTH = 8,
};

static bool is_queue_full(void)
{
	return cuda_stand_in_totals().unfinished >= DEPTH;
}

static void fill_the_queue_or_feed_it(int index)
{
	struct buffer buffer = thread_buffers[0][index];

	device_enter();
	if (index == 1)
		AWAIT(is_queue_full());
	for (int i = 0; i < 10 * DEPTH; i++) {
		if (index == 0)
			ib_recv_on_stream(ALL_OF(buffer, 0), NULL, stream);
		else
			ib_isend(ALL_OF(buffer, 0), NULL);
	}
}

static void begin_with_a_short_queue(void)
{
	begin();
	thread_buffers[0][0] = buffer_create(ON_DEVICE, FEW_WORDS, UNTOUCHED);
	thread_buffers[0][1] = buffer_create(ON_HOST, FEW_WORDS, 1);
	cuda_stand_in_set_queue_depth(DEPTH);
}

CASE(a_thread_at_a_full_queue_holds_up_no_other, .ranks = 1, .driver = "shm", .threaded = true)
{
	begin_with_a_short_queue();
	run_threads(2, fill_the_queue_or_feed_it);
	CHECK_OK(cuStreamSynchronize(stream));
	CHECK(holds(thread_buffers[0][0], 1));
	end(0);
}

static ib_status_t never_sent;

static void block_or_finalize(int index)
{
	static atomic_bool is_waiting;
	ib_status_t status = { 0 };
	int rc;

	device_enter();
	if (index == 0) {
		while (!status.error)
			ib_recv_on_stream(ALL_OF(thread_buffers[0][0], 0), &status, stream);
	} else if (index == 1) {
		is_waiting = true;
		rc = gds_comms_wait(&never_sent, GDS_COMMS_FOREVER);
		CHECK(rc == -ECANCELED || rc == -ENOTCONN);
	} else {
		AWAIT(is_waiting && is_queue_full());
		CHECK(gds_comms_finalize() < 0);
	}
}

CASE(finalize_frees_threads_that_are_blocked_in_calls, .ranks = 1, .driver = "shm",
     .threaded = true)
{
	begin_with_a_short_queue();
	gds_comms_irecv(ALL_OF(thread_buffers[0][1], 0), &never_sent);
	run_threads(3, block_or_finalize);
	CHECK_OK(cuStreamSynchronize(stream));
	CHECK_OK(cuStreamDestroy(stream));
	buffers_free();
}
