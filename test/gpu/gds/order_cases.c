/* When each call touches its buffer, and whether it holds the stream. */
#include "test/gpu/gds/case.h"

typedef void (*on_stream)(void *buf, int size, int peer, ib_reg_t *reg, ib_status_t *status,
			  cudaStream_t stream);

static void prepare_and_post(void *buf, int bytes, int peer, ib_reg_t *reg, ib_status_t *status,
			     cudaStream_t on)
{
	ib_isend_prepare(buf, bytes, peer, reg, status, NULL);
	ib_isend_post_on_stream(status, on);
}

static void isend_and_wait(void *buf, int bytes, int peer, ib_reg_t *reg, ib_status_t *status,
			   cudaStream_t on)
{
	ib_isend_on_stream(buf, bytes, peer, reg, status, on);
	ib_wait_on_stream(status, on);
}

CASE(a_send_never_reads_its_buffer_before_the_stream_reaches_it)
{
	static const on_stream sends[] = { ib_isend_on_stream, ib_send_on_stream,
					   prepare_and_post };

	join();
	for (size_t i = 0; i < 2 * LENGTH(sends); i++) {
		uint32_t count = i % 2 ? LARGE : SMALL;
		struct buffer out = buffer_create(ON_DEVICE, count, UNTOUCHED);
		struct buffer in = buffer_create(ON_HOST, count, UNTOUCHED);
		ib_status_t sent, received;

		gds_comms_irecv(ALL_OF(in, previous), &received);
		gate_close(stream);
		launch_fill(out, seed_of(rank, 0), stream);
		sends[i / 2](ALL_OF(out, next), &sent, stream);
		barrier();
		EXPECT_EQ(gds_comms_wait(&received, 10), -ETIMEDOUT);
		EXPECT_EQ(gds_comms_test(&sent), 0);
		barrier();
		gate_open();
		EXPECT_OK(gds_comms_wait(&received, GDS_COMMS_FOREVER));
		EXPECT(holds(in, seed_of(previous, 0)));
		synchronize();
	}
	leave(0);
}

CASE(a_host_buffer_is_not_touched_before_the_stream_reaches_it)
{
	struct buffer out, in;
	ib_status_t statuses[2];

	join();
	out = buffer_create(ON_HOST, SMALL, seed_of(rank, 0));
	in = buffer_create(ON_HOST, SMALL, UNTOUCHED);
	gate_close(stream);
	ib_irecv_on_stream(ALL_OF(in, previous), &statuses[0], stream);
	ib_isend(ALL_OF(out, next), &statuses[1]);
	EXPECT_OK(gds_comms_wait(&statuses[1], GDS_COMMS_FOREVER));
	barrier();
	EXPECT_EQ(gds_comms_wait(&statuses[0], 20), -ETIMEDOUT);
	EXPECT(holds(in, UNTOUCHED));
	gate_open();
	EXPECT_OK(gds_comms_wait_all(2, statuses, GDS_COMMS_FOREVER));
	EXPECT(holds(in, seed_of(previous, 0)));
	leave(0);
}

CASE(a_receive_lands_between_the_kernels_around_it)
{
	struct buffer out, in, before, after;

	join();
	out = buffer_create(ON_HOST, SMALL, seed_of(rank, 0));
	in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	before = buffer_create(ON_DEVICE, SMALL, seed_of(rank, 1));
	after = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	gate_close(stream);
	launch_copy(before, in.words, stream);
	ib_recv_on_stream(ALL_OF(in, previous), NULL, stream);
	launch_copy(after, in.words, stream);
	ib_isend(ALL_OF(out, next), NULL);
	barrier();
	EXPECT(stays_held(stream));
	gate_open();
	synchronize();
	EXPECT(holds(before, UNTOUCHED));
	EXPECT(holds(after, seed_of(previous, 0)));
	leave(0);
}

CASE(a_nonblocking_call_lets_the_stream_go_on)
{
	static const on_stream sends[] = { ib_isend_on_stream, prepare_and_post };
	ib_status_t statuses[2];

	join();
	for (int i = 0; i < (int)LENGTH(sends); i++) {
		struct buffer out = buffer_create(ON_DEVICE, LARGE, seed_of(rank, i));
		struct buffer in = buffer_create(ON_DEVICE, LARGE, UNTOUCHED);
		ib_status_t *first = &statuses[0], *second = &statuses[1];

		/* The second round has the receive come first. */
		if (i == 0)
			sends[i](ALL_OF(out, next), first, stream);
		else
			ib_irecv_on_stream(ALL_OF(in, previous), first, stream);
		synchronize();
		EXPECT_EQ(gds_comms_test(first), 0);
		barrier();
		if (i == 0)
			ib_irecv_on_stream(ALL_OF(in, previous), second, stream);
		else
			sends[i](ALL_OF(out, next), second, stream);
		EXPECT_OK(gds_comms_wait_all(2, statuses, GDS_COMMS_FOREVER));
		EXPECT(holds(in, seed_of(previous, i)));
	}
	leave(0);
}

CASE(a_blocking_send_holds_the_stream_until_its_buffer_is_reusable)
{
	static const on_stream sends[] = { ib_send_on_stream, isend_and_wait };

	join();
	for (int i = 0; i < (int)LENGTH(sends); i++) {
		struct buffer out = buffer_create(ON_DEVICE, LARGE, seed_of(rank, i));
		struct buffer in = buffer_create(ON_HOST, LARGE, UNTOUCHED);
		ib_status_t sent, received;

		sends[i](ALL_OF(out, next), &sent, stream);
		launch_fill(out, UNTOUCHED, stream);
		EXPECT(stays_held(stream));
		barrier();
		gds_comms_irecv(ALL_OF(in, previous), &received);
		synchronize();
		EXPECT_EQ(gds_comms_test(&sent), 1);
		EXPECT_OK(gds_comms_wait(&received, GDS_COMMS_FOREVER));
		EXPECT(holds(in, seed_of(previous, i)));
	}
	leave(0);
}

CASE(a_wait_for_an_array_lasts_until_its_last_request)
{
	struct buffer out[3], in[3];
	ib_status_t statuses[3];

	join();
	for (int i = 0; i < 3; i++) {
		out[i] = buffer_create(ON_HOST, SMALL, seed_of(rank, i));
		in[i] = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
		gds_comms_irecv(ALL_OF(in[i], previous), &statuses[i]);
	}
	ib_wait_all_on_stream(0, statuses, stream);
	ib_wait_all_on_stream(0, NULL, stream);
	synchronize();
	ib_wait_all_on_stream(3, statuses, stream);
	for (int i = 0; i < 3; i++) {
		EXPECT(stays_held(stream));
		barrier();
		ib_isend(ALL_OF(out[i], next), NULL);
		barrier();
	}
	synchronize();
	for (int i = 0; i < 3; i++)
		EXPECT(holds(in[i], seed_of(previous, i)));
	leave(0);
}

CASE(preparing_fixes_the_position_whatever_the_order_of_posts)
{
	struct buffer out[3], in[3];
	ib_status_t sends[3], receives[3];

	join();
	for (int i = 0; i < 3; i++) {
		out[i] = buffer_create(ON_DEVICE, SMALL, seed_of(rank, i));
		in[i] = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
		gds_comms_irecv(ALL_OF(in[i], previous), &receives[i]);
	}
	ib_isend_prepare(ALL_OF(out[0], next), &sends[0], stream);
	ib_isend_prepare(ALL_OF(out[1], next), &sends[1], stream);
	ib_isend(ALL_OF(out[2], next), &sends[2]);
	for (int i = 2; i >= 0; i--) {
		EXPECT_OK(gds_comms_wait(&receives[i], GDS_COMMS_FOREVER));
		EXPECT(holds(in[i], seed_of(previous, i)));
		if (i == 0)
			break;
		EXPECT_EQ(gds_comms_test(&receives[i - 1]), 0);
		barrier();
		ib_isend_post_on_stream(&sends[i - 1], stream);
	}
	leave(0);
}

CASE(one_stream_waits_for_what_another_has_posted)
{
	CUstream other = stream_create();
	struct buffer out, in, seen;
	ib_status_t statuses[2];

	join();
	out = buffer_create(ON_DEVICE, LARGE, seed_of(rank, 0));
	in = buffer_create(ON_DEVICE, LARGE, UNTOUCHED);
	seen = buffer_create(ON_DEVICE, LARGE, UNTOUCHED);
	ib_irecv_on_stream(ALL_OF(in, previous), &statuses[0], other);
	ib_isend_on_stream(ALL_OF(out, next), &statuses[1], other);
	ib_wait_all_on_stream(2, statuses, stream);
	launch_copy(seen, in.words, stream);
	synchronize();
	EXPECT(holds(seen, seed_of(previous, 0)));
	EXPECT_OK(cuda.cuStreamDestroy(other));
	leave(0);
}

CASE(the_default_streams_serve)
{
	const CUstream streams[] = { NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD };
	struct buffer out, in;

	join();
	out = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	for (int i = 0; i < (int)LENGTH(streams); i++) {
		ib_status_t sent;

		launch_fill(out, seed_of(rank, i), streams[i]);
		ib_isend_on_stream(ALL_OF(out, next), &sent, streams[i]);
		ib_recv_on_stream(ALL_OF(in, previous), NULL, streams[i]);
		ib_wait_on_stream(&sent, streams[i]);
		EXPECT_OK(cuda.cuStreamSynchronize(streams[i]));
		EXPECT(holds(in, seed_of(previous, i)));
	}
	leave(0);
}
