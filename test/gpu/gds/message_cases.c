/* Sizes, kinds of memory, statuses and progress. */
#include "test/gpu/gds/case.h"

static void exchange(struct buffer out, int bytes, struct buffer in, bool on_host,
		     ib_status_t statuses[2])
{
	if (on_host) {
		gds_comms_irecv(ALL_OF(in, previous), &statuses[0]);
		ib_isend(out.words, bytes, next, out.reg, &statuses[1]);
		return;
	}
	ib_irecv_on_stream(ALL_OF(in, previous), &statuses[0], stream);
	ib_isend_on_stream(out.words, bytes, next, out.reg, &statuses[1], stream);
	ib_wait_all_on_stream(2, statuses, stream);
	synchronize();
}

CASE(every_kind_of_memory_reaches_every_other)
{
	static const enum place places[] = { ON_DEVICE, MANAGED, ON_HOST, PINNED };
	const int kinds = LENGTH(places);
	ib_status_t statuses[2];

	join();
	for (int i = 0; i < 2 * kinds * kinds; i++) {
		uint32_t count = i % 3 ? 33 : 100003;
		struct buffer out = buffer_create(places[i % kinds], count, seed_of(rank, i));
		struct buffer in = buffer_create(places[i / kinds % kinds], count, UNTOUCHED);

		exchange(out, out.size, in, i < kinds * kinds, statuses);
		EXPECT_OK(gds_comms_wait_all(2, statuses, GDS_COMMS_FOREVER));
		EXPECT_EQ(statuses[0].length, in.size);
		EXPECT(holds(in, seed_of(previous, i)));
		ib_deregister(out.reg);
		ib_deregister(in.reg);
	}
	leave(0);
}

CASE(a_subrange_leaves_the_rest_of_its_registration_alone)
{
	struct buffer out, in;

	join();
	out = buffer_create(ON_DEVICE, SMALL, seed_of(rank, 0));
	in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	/* In two parts, which meet in the middle of a word. */
	ib_isend_on_stream(out.words + 100, 399, next, out.reg, NULL, stream);
	ib_isend_on_stream((char *)out.words + 799, 1, next, out.reg, NULL, stream);
	ib_recv_on_stream(in.words + 100, 399, previous, in.reg, NULL, stream);
	ib_recv_on_stream((char *)in.words + 799, 1, previous, in.reg, NULL, stream);
	synchronize();
	EXPECT(part_holds(in, 0, 100, UNTOUCHED));
	EXPECT(part_holds(in, 100, 200, seed_of(previous, 0)));
	EXPECT(part_holds(in, 200, SMALL, UNTOUCHED));
	leave(0);
}

CASE(a_short_message_succeeds)
{
	static const uint32_t counts[] = { 0, 1, SMALL, LARGE - 1 };
	ib_status_t statuses[2];

	join();
	for (int i = 0; i < 2 * (int)LENGTH(counts); i++) {
		struct buffer out = buffer_create(ON_DEVICE, LARGE, seed_of(rank, i));
		struct buffer in = buffer_create(ON_DEVICE, LARGE, UNTOUCHED);
		uint32_t count = counts[i / 2];

		exchange(out, (int)count * 4, in, i % 2, statuses);
		EXPECT_OK(gds_comms_wait_all(2, statuses, GDS_COMMS_FOREVER));
		EXPECT_EQ(statuses[0].length, count * 4);
		EXPECT(part_holds(in, 0, count, seed_of(previous, i)));
	}
	leave(0);
}

CASE(an_oversized_message_fails_its_receive_and_no_other)
{
	ib_status_t statuses[2];

	join();
	for (int i = 0; i < 4; i++) {
		uint32_t count = i < 2 ? SMALL : LARGE;
		struct buffer out = buffer_create(ON_DEVICE, count, seed_of(rank, i));
		struct buffer in = buffer_create(ON_DEVICE, count, UNTOUCHED), too_small = in;

		too_small.size -= 4;
		exchange(out, out.size, too_small, i % 2, statuses);
		EXPECT_EQ(gds_comms_wait_all(2, statuses, GDS_COMMS_FOREVER), -EMSGSIZE);
		EXPECT_EQ(statuses[0].error, -EMSGSIZE);
		EXPECT_EQ(statuses[1].error, 0);
		EXPECT_EQ(gds_comms_test(&statuses[0]), -EMSGSIZE);
		EXPECT(part_holds(in, count - 1, count, UNTOUCHED));
		exchange(out, out.size, in, i % 2, statuses);
		EXPECT_OK(gds_comms_wait_all(2, statuses, GDS_COMMS_FOREVER));
		EXPECT(holds(in, seed_of(previous, i)));
	}
	leave(-EMSGSIZE);
}

CASE(a_status_may_be_copied_and_reused_at_once)
{
	struct buffer out[8], in[8];
	ib_status_t *status = malloc(sizeof(*status)), copies[8];

	join();
	for (int i = 0; i < 8; i++) {
		out[i] = buffer_create(ON_DEVICE, SMALL, seed_of(rank, i));
		in[i] = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);
	}
	gate_close(stream);
	for (int i = 0; i < 8; i++) {
		ib_isend_on_stream(ALL_OF(out[i], next), status, stream);
		ib_irecv_on_stream(ALL_OF(in[i], previous), status, stream);
		copies[i] = *status;
	}
	ib_wait_all_on_stream(8, copies, stream);
	memset(status, 0xa5, sizeof(*status));
	gate_open();
	synchronize();
	for (int i = 0; i < 8; i++) {
		EXPECT(holds(in[i], seed_of(previous, i)));
		EXPECT_EQ(gds_comms_test(&copies[i]), 1);
	}
	for (size_t i = 0; i < sizeof(*status); i++)
		EXPECT_EQ(((unsigned char *)status)[i], 0xa5);
	free(status);
	leave(0);
}

CASE(a_batch_may_be_longer_than_cudas)
{
	static ib_status_t sends[300], receives[300];
	struct buffer out, in;

	join();
	out = buffer_create(ON_DEVICE, LENGTH(sends), seed_of(rank, 0));
	in = buffer_create(ON_DEVICE, LENGTH(sends), UNTOUCHED);
	for (size_t i = 0; i < LENGTH(sends); i++) {
		gds_comms_irecv(in.words + i, 4, previous, in.reg, &receives[i]);
		ib_isend_prepare(out.words + i, 4, next, out.reg, &sends[i], stream);
	}
	ib_isend_post_all_on_stream(LENGTH(sends), sends, stream);
	ib_wait_all_on_stream(LENGTH(sends), receives, stream);
	synchronize();
	EXPECT(holds(in, seed_of(previous, 0)));
	leave(0);
}

CASE(progress_brings_a_message_into_gpu_memory)
{
	static void (*const calls[])(void) = { ib_progress, ib_progress_recv };

	join();
	for (int i = 0; i < (int)LENGTH(calls); i++) {
		struct buffer out = buffer_create(ON_HOST, SMALL, seed_of(rank, i));
		struct buffer in = buffer_create(ON_DEVICE, SMALL, UNTOUCHED);

		gds_comms_irecv(ALL_OF(in, previous), NULL);
		ib_isend(ALL_OF(out, next), NULL);
		while (!holds(in, seed_of(previous, i)))
			calls[i]();
		barrier();
	}
	leave(0);
}

static void expect_stepping_by(void (*send_step)(void), void (*receive_step)(void), int number)
{
	struct buffer out = buffer_create(ON_DEVICE, SMALL, seed_of(rank, number));
	struct buffer in = buffer_create(ON_HOST, SMALL, UNTOUCHED);

	if (rank == 0) {
		gate_close(stream);
		ib_isend_on_stream(ALL_OF(out, 1), NULL, stream);
		gate_open();
		synchronize();
	} else if (rank == 1) {
		gds_comms_irecv(ALL_OF(in, 0), NULL);
	}
	barrier();
	EXPECT(holds(in, UNTOUCHED));
	while (rank == 1 && !holds(in, seed_of(0, number)))
		receive_step();
	barrier_polling(send_step);
}

CASE(progress_steps_a_manual_engine)
{
	EXPECT_OK(setenv("WEFT_ENGINE_POLL", "manual", true));
	join();
	expect_stepping_by(ib_progress_send, ib_progress_recv, 0);
	expect_stepping_by(ib_progress, ib_progress, 1);
	leave(0);
	EXPECT_OK(unsetenv("WEFT_ENGINE_POLL"));
}
