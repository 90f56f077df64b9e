/* No failure leaves a stream held, here or at the peer. */
#include "test/gpu/gds/case.h"

static void expect_working(int number)
{
	struct buffer out = buffer_create(ON_DEVICE, SMALL, seed_of(rank, number));
	struct buffer in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);

	ib_isend_on_stream(ALL_OF(out, next), NULL, stream);
	ib_recv_on_stream(ALL_OF(in, previous), NULL, stream);
	synchronize();
	EXPECT(holds(in, seed_of(previous, number)));
}

enum {
	FLAWS = 5,
};

/* Returns the error that the buffer is now refused with. */
static int spoil(struct buffer *buffer, int flaw)
{
	switch (flaw) {
	case 0:
		buffer->size = -1;
		return -EINVAL;
	case 1:
		buffer->reg = NULL;
		return -EINVAL;
	case 2:
		buffer->size++;
		return -ERANGE;
	case 3:
		buffer->words--;
		return -ERANGE;
	default:
		ib_deregister(buffer->reg);
		return -EBADF;
	}
}

CASE(a_rejected_send_fails_its_receive_and_later_ones_match)
{
	join();
	for (int flaw = 0; flaw < FLAWS; flaw++) {
		struct buffer out = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
		struct buffer in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
		int error = spoil(&out, flaw);
		ib_status_t sends[3], receives[3];

		ib_send_on_stream(ALL_OF(out, next), &sends[0], stream);
		ib_isend(ALL_OF(out, next), &sends[1]);
		ib_isend_prepare(ALL_OF(out, next), &sends[2], stream);
		ib_isend_post_on_stream(&sends[2], stream);
		ib_wait_all_on_stream(3, sends, stream);
		for (int i = 0; i < 3; i++)
			ib_recv_on_stream(ALL_OF(in, previous), &receives[i], stream);
		synchronize();
		for (int i = 0; i < 3; i++) {
			EXPECT_EQ(sends[i].error, error);
			EXPECT_EQ(gds_comms_test(&sends[i]), error);
			EXPECT_EQ(gds_comms_test(&receives[i]), -ECONNABORTED);
		}
		expect_working(flaw);
	}
	EXPECT(strstr(gds_comms_error_text(), "ib_send_on_stream: size is -1"));
	leave(-EINVAL);
}

CASE(a_rejected_receive_releases_its_send_and_later_ones_match)
{
	join();
	for (int flaw = 0; flaw < FLAWS; flaw++) {
		struct buffer out = buffer_create(ON_DEVICE, flaw % 2 ? SMALL : LARGE, UNTOUCHED);
		struct buffer in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
		int error = spoil(&in, flaw);
		ib_status_t receives[2];

		ib_recv_on_stream(ALL_OF(in, previous), &receives[0], stream);
		gds_comms_irecv(ALL_OF(in, previous), &receives[1]);
		ib_wait_all_on_stream(2, receives, stream);
		synchronize();
		barrier();
		for (int i = 0; i < 2; i++) {
			EXPECT_EQ(receives[i].error, error);
			ib_send_on_stream(ALL_OF(out, next), NULL, stream);
		}
		synchronize();
		expect_working(flaw);
	}
	leave(-EINVAL);
}

CASE(a_capturing_stream_is_refused_and_its_capture_unharmed)
{
	struct buffer out, in;
	ib_status_t sends[2], receives[2];
	CUgraph graph;

	join();
	out = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	/* The library knows the stream only in the second round. */
	for (int round = 0; round < 2; round++) {
		ib_isend_prepare(ALL_OF(out, next), &sends[0], stream);
		EXPECT_OK(cuda.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
		ib_isend_post_on_stream(&sends[0], stream);
		ib_send_on_stream(ALL_OF(out, next), &sends[1], stream);
		EXPECT_OK(cuda.cuStreamEndCapture(stream, &graph));
		EXPECT_OK(cuda.cuGraphDestroy(graph));
		for (int i = 0; i < 2; i++) {
			EXPECT_EQ(sends[i].error, -EOPNOTSUPP);
			gds_comms_irecv(ALL_OF(in, previous), &receives[i]);
			EXPECT_EQ(gds_comms_wait(&receives[i], GDS_COMMS_FOREVER), -ECONNABORTED);
		}
		expect_working(round);
	}
	leave(-EOPNOTSUPP);
}

CASE(a_bad_entry_does_not_hold_up_its_batch)
{
	struct buffer out[3], in[3];
	ib_status_t sends[4] = { 0 }, receives[4], copy;

	join();
	for (int i = 0; i < 3; i++) {
		out[i] = buffer_create(ON_DEVICE, SMALL, seed_of(rank, i));
		in[i] = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
		gds_comms_irecv(ALL_OF(in[i], previous), &receives[i]);
		ib_isend_prepare(ALL_OF(out[i], next), &sends[i], stream);
	}
	copy = sends[1];
	ib_isend_post_on_stream(&copy, stream);
	ib_isend_post_all_on_stream(4, sends, stream);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(sends[i].error, i == 1 ? -EALREADY : 0);

	ib_isend_prepare(ALL_OF(out[0], next), &receives[3], stream);
	ib_wait_all_on_stream(4, receives, stream);
	synchronize();
	for (int i = 0; i < 3; i++)
		EXPECT(holds(in[i], seed_of(previous, i)));
	EXPECT_EQ(receives[3].error, -EINVAL);
	leave(-EALREADY);
}

static void expect_deadline(void)
{
	struct buffer in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	struct buffer before = buffer_create(ON_DEVICE, 1, UNTOUCHED);
	struct buffer after = buffer_create(ON_DEVICE, 1, UNTOUCHED);
	const int32_t *word;
	ib_status_t status;
	uint32_t seen;

	EXPECT_OK(gds_comms_error_word(stream, &word));
	launch_copy(before, word, stream);
	ib_recv_on_stream(ALL_OF(in, previous), &status, stream);
	launch_copy(after, word, stream);
	synchronize();
	EXPECT_EQ(gds_comms_error(), -ETIME);
	EXPECT_EQ(gds_comms_test(&status), -ETIME);
	copy_words(&seen, before.words, 1);
	EXPECT_EQ(seen, 0);
	copy_words(&seen, after.words, 1);
	EXPECT_EQ((int32_t)seen, -ETIME);
	leave(-ETIME);
}

CASE(the_deadline_frees_ranks_that_wait_for_each_other)
{
	join();
	expect_working(0);
	EXPECT_OK(gds_comms_set_timeout(30));
	expect_deadline();
}

CASE(the_deadline_may_come_from_the_environment)
{
	EXPECT_OK(setenv("GDS_COMMS_TIMEOUT_MS", "30", true));
	join();
	EXPECT_OK(unsetenv("GDS_COMMS_TIMEOUT_MS"));
	expect_deadline();
}

CASE(finalize_releases_waits_and_sends_nothing_that_is_behind_them)
{
	struct buffer out, in, mark;
	ib_status_t status = { 0 };

	join();
	out = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	in = buffer_create(rank == 0 ? ON_DEVICE : ON_HOST, SMALL, UNTOUCHED);
	mark = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	for (int i = 0; rank == 0 && i < 2; i++) {
		ib_recv_on_stream(ALL_OF(in, 1), NULL, stream);
		ib_send_on_stream(ALL_OF(out, 1), NULL, stream);
	}
	launch_fill(mark, seed_of(rank, 0), stream);
	if (rank == 1)
		gds_comms_irecv(ALL_OF(in, 0), &status);
	EXPECT(rank != 0 || stays_held(stream));
	barrier();
	if (rank == 1)
		EXPECT(gds_comms_wait(&status, GDS_COMMS_FOREVER) < 0);
	EXPECT_EQ(gds_comms_finalize(), rank == 0 ? -ECANCELED : status.error);
	synchronize();
	EXPECT(holds(mark, seed_of(rank, 0)));
	buffers_free();
}

CASE(finalize_delivers_the_sends_that_nobody_waited_for)
{
	for (int round = 0; round < 10; round++) {
		uint32_t count = round < 4 ? LARGE : SMALL;
		struct buffer buffer;
		ib_status_t status;

		join();
		buffer = buffer_create(ON_DEVICE, count, seed_of(rank, round));
		if (rank == 0 && round % 3 == 1) {
			ib_isend(ALL_OF(buffer, 1), NULL);
		} else if (rank == 0) {
			gate_close(stream);
			ib_isend_on_stream(ALL_OF(buffer, 1), NULL, stream);
			/* Long enough for the progress thread to lose interest. */
			usleep(round * 1000);
			gate_open();
			synchronize();
		} else if (rank == 1) {
			usleep(round % 2 * 20000);
			gds_comms_irecv(ALL_OF(buffer, 0), &status);
			EXPECT_OK(gds_comms_wait(&status, GDS_COMMS_FOREVER));
			EXPECT(holds(buffer, seed_of(0, round)));
		}
		EXPECT_OK(gds_comms_finalize());
		buffers_free();
		barrier();
	}
}
