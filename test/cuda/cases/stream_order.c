/* Sends and receives take their turn on a stream. Where one rank has no stream, it is rank 1. */
#include "test/cuda/support/scene.h"

static bool finished_with(struct weft_transfer *transfer, int peer, size_t length, uint64_t tag)
{
	struct weft_status status = { 0 };
	int rc = weft_transfer_test(transfer, &status);

	return (rc == 1 && status.error == 0 && status.peer == peer && status.length == length &&
		status.tag == tag) ||
	       complain("testing gave %d, with rank %d, %" PRIu64 " bytes and tag %" PRIu64, rc,
			status.peer, status.length, status.tag);
}

STREAM_CASE(a_stream_echoes_messages_of_any_length, ALL_STREAMS, .ranks = 2)
{
	const size_t lengths[] = { 0, 1, SMALL, eager_limit(), eager_limit() + 1, LARGE };
	struct scene scene = open_scene(NULL, 0);
	struct weft_transfer *receives[COUNT_OF(lengths)];

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		struct buffer buffer = slot(&scene, 0, lengths[i]);

		if (my_rank == 1) {
			CHECK(sends_to(scene.comm, 0, lengths[i], i));
			CHECK(receives_from(scene.comm, 0, lengths[i], i));
			continue;
		}
		receives[i] = queue_recv(&scene, buffer, i);
		queue_send(&scene, buffer, i);
	}
	queue_witness(&scene);
	CHECK(stopped_with(&scene, 0));
	for (size_t i = 0; my_rank == 0 && i < COUNT_OF(lengths); i++)
		CHECK(finished_with(receives[i], 1, lengths[i], i));
	CHECK(is_untouched(rest_of(scene.memory, LARGE)));
	close_scene(&scene);
}

STREAM_CASE(a_send_reads_nothing_before_the_stream_reaches_it, ALL_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);

	if (my_rank == 0) {
		struct weft_transfer *prepared = plan_send(&scene, slot(&scene, 0, SMALL), 0);

		hold(&scene);
		CHECK_OK(weft_stream_post(scene.stream, 1, &prepared));
		queue_isend(&scene, slot(&scene, 1, SMALL), 1);
		queue_send(&scene, slot(&scene, 2, LARGE), 2);
		CHECK(is_held(&scene));
		CHECK_EQ(weft_transfer_test(prepared, NULL), 0);
	}
	CHECK_OK(weft_barrier(scene.comm));
	CHECK_EQ(weft_iprobe(scene.comm, scene.peer, WEFT_ANY_TAG, NULL), 0);
	barrier();
	for (int i = 0; i < 3; i++) {
		size_t length = i < 2 ? SMALL : LARGE;

		if (my_rank == 0)
			fill(slot(&scene, i, length), message_seed(length, i));
		else
			CHECK(receives_from(scene.comm, 0, length, i));
	}
	if (my_rank == 0)
		let_go(&scene);
	CHECK_OK(drain(&scene));
	close_scene(&scene);
}

STREAM_CASE(a_receive_writes_nothing_before_the_stream_reaches_it, ALL_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);
	struct weft_transfer *first;
	struct transfer large;

	if (my_rank == 1) {
		await_announcement("queued");
		CHECK(sends_to(scene.comm, 0, SMALL, 0));
		large = post_send_to(scene.comm, 0, LARGE, 1);
		CHECK(was_sent(&large));
		close_scene(&scene);
		return;
	}
	hold(&scene);
	first = queue_irecv(&scene, slot(&scene, 0, SMALL), 0);
	queue_recv(&scene, slot(&scene, 1, LARGE), 1);
	CHECK_OK(weft_stream_wait(scene.stream, 1, &first));
	announce("queued");
	AWAIT(weft_iprobe(scene.comm, 1, 1, NULL) == 1);
	CHECK(is_held(&scene));
	CHECK_EQ(weft_transfer_test(first, NULL), 0);
	CHECK(is_untouched(scene.memory));
	let_go(&scene);
	CHECK_OK(drain(&scene));
	CHECK(holds_only(slot(&scene, 0, SLOT_SIZE), SMALL, message_seed(SMALL, 0)));
	CHECK(holds_only(slot(&scene, 1, SLOT_SIZE), LARGE, message_seed(LARGE, 1)));
	close_scene(&scene);
}

STREAM_CASE(a_stream_passes_what_it_posts_and_stops_where_it_waits, ALL_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);
	struct weft_transfer *pending[3] = { NULL };
	struct buffer sent = slot(&scene, 0, LARGE), received = slot(&scene, 1, SMALL);

	if (my_rank == 0) {
		fill(sent, message_seed(LARGE, 0));
		pending[0] = queue_isend(&scene, sent, 0);
		pending[2] = queue_irecv(&scene, received, 0);
		CHECK_OK(weft_stream_record(scene.stream, 1, 1));
		CHECK_OK(weft_stream_wait(scene.stream, COUNT_OF(pending), pending));
		CHECK_OK(weft_stream_record(scene.stream, 1, 2));
		CHECK_OK(drain(&scene));
		CHECK(holds(received, message_seed(SMALL, 0)));
	} else {
		CHECK_OK(weft_notify_wait(scene.comm, 0, 1, PATIENCE_MS));
		CHECK(sends_to(scene.comm, 0, SMALL, 0));
		CHECK_EQ(weft_notify_wait(scene.comm, 0, 2, QUIET_MS), -ETIMEDOUT);
		CHECK(receives_from(scene.comm, 0, LARGE, 0));
		CHECK_OK(weft_notify_wait(scene.comm, 0, 2, PATIENCE_MS));
	}
	close_scene(&scene);
}

STREAM_CASE(a_batch_matches_in_the_order_of_its_array, ALL_STREAMS, .ranks = 2)
{
	enum {
		COUNT = 300,
		LENGTH = 1000,
	};
	struct scene scene = open_scene(NULL, 0);
	static struct weft_transfer *batch[COUNT + 1];

	/* The sender prepares backwards, so only the array's order puts the pieces right. */
	if (my_rank == SENDER)
		fill(scene.memory, 1);
	for (size_t i = 0; i < COUNT; i++) {
		size_t index = my_rank == SENDER ? COUNT - 1 - i : i;
		struct buffer piece = part_of(scene.memory, index * LENGTH, LENGTH);

		batch[index + (index >= COUNT / 2)] =
			(my_rank == SENDER ? plan_send : plan_recv)(&scene, piece, 0);
	}
	CHECK_OK(weft_stream_post(scene.stream, 0, NULL));
	CHECK_OK(weft_stream_post(scene.stream, COUNT_OF(batch), batch));
	CHECK_OK(weft_stream_wait(scene.stream, 0, NULL));
	CHECK_OK(weft_stream_wait(scene.stream, COUNT_OF(batch), batch));
	CHECK_OK(drain(&scene));
	if (my_rank == RECEIVER)
		CHECK(holds_only(scene.memory, (size_t)COUNT * LENGTH, 1));
	close_scene(&scene);
}

STREAM_CASE(a_short_message_from_any_source_fills_the_start_of_a_receive, ALL_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), anyone = scene;
	struct buffer room = slot(&scene, 0, 2 * SMALL);
	struct weft_transfer *receive;
	uint8_t rest[SMALL];

	/* An earlier message's bytes must not show through the later one's. */
	queue_recv(&scene, room, 1);
	CHECK(sends_to(scene.comm, 0, 2 * SMALL, 1));
	CHECK_OK(drain(&scene));
	wipe(room);

	anyone.peer = WEFT_ANY_SOURCE;
	receive = queue_recv(&anyone, room, WEFT_ANY_TAG);
	CHECK(sends_to(scene.comm, 0, SMALL, 7));
	CHECK_OK(drain(&scene));
	CHECK(finished_with(receive, 0, SMALL, 7));
	CHECK(holds(part_of(room, 0, SMALL), message_seed(SMALL, 7)));
	read_back(rest_of(room, SMALL), rest);
	for (size_t i = 0; i < SMALL; i++)
		CHECK(rest[i] == 0 || is_blank(&rest[i], 1));
	CHECK(is_untouched(rest_of(scene.memory, room.size)));
	close_scene(&scene);
}

STREAM_CASE(the_host_starts_and_awaits_transfers_past_a_held_stream, HOST_STREAM | CUDA_STREAMS,
	    .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer sent = slot(&scene, 0, LARGE), received = slot(&scene, 1, LARGE);
	struct weft_transfer *send = plan_send(&scene, sent, 3),
			     *receive = plan_recv(&scene, received, 3);
	struct weft_status status;

	fill(sent, my_rank);
	hold(&scene);
	CHECK_OK(weft_transfer_start(receive));
	CHECK_EQ(weft_transfer_wait(receive, QUIET_MS, NULL), -ETIMEDOUT);
	barrier();
	CHECK_OK(weft_transfer_start(send));
	CHECK_OK(weft_transfer_wait(receive, PATIENCE_MS, &status));
	CHECK_EQ(status.length, LARGE);
	CHECK(holds(received, scene.peer));
	AWAIT(weft_transfer_test(send, NULL) != 0);
	CHECK(finished_with(send, scene.peer, LARGE, 3));
	let_go(&scene);
	CHECK_OK(drain(&scene));
	close_scene(&scene);
}

STREAM_CASE(a_stream_waits_for_a_receive_that_the_host_started, HOST_STREAM | CUDA_STREAMS,
	    .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer buffer = slot(&scene, 0, LARGE);
	struct weft_transfer *receive = plan_recv(&scene, buffer, 1);

	CHECK_OK(weft_transfer_start(receive));
	CHECK_OK(weft_stream_wait(scene.stream, 1, &receive));
	queue_send(&scene, buffer, 2);
	CHECK(is_held(&scene));
	CHECK(sends_to(scene.comm, 0, LARGE, 1));
	CHECK(took(start_receive(&(struct route){ .comm = scene.comm }, slot(&scene, 1, LARGE), 2),
		   LARGE, 2));
	CHECK(holds(slot(&scene, 1, LARGE), message_seed(LARGE, 1)));
	CHECK_OK(drain(&scene));
	close_scene(&scene);
}

STREAM_CASE(testing_finishes_a_receive_that_no_stream_waits_for, ALL_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer buffer = slot(&scene, 0, LARGE);
	struct weft_transfer *receive = queue_irecv(&scene, buffer, 1);

	CHECK(sends_to(scene.comm, 0, LARGE, 1));
	AWAIT(weft_transfer_test(receive, NULL) != 0);
	CHECK(finished_with(receive, 0, LARGE, 1));
	CHECK(holds(buffer, message_seed(LARGE, 1)));

	/* The buffer is the program's again, so a later wait may not copy into it. */
	wipe(buffer);
	CHECK_OK(weft_stream_wait(scene.stream, 1, &receive));
	CHECK_OK(drain(&scene));
	CHECK(is_untouched(buffer));
	close_scene(&scene);
}

STREAM_CASE(several_streams_wait_for_one_receive, ALL_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct scene waiters[] = { second_stream(&scene, 0), second_stream(&scene, 0) };
	struct buffer buffer = slot(&scene, 0, LARGE);
	struct weft_transfer *receive = queue_irecv(&scene, buffer, 1);

	/* The second may not run ahead of whatever the first has to do for the receive. */
	hold(&waiters[0]);
	for (int i = 0; i < 2; i++) {
		CHECK_OK(weft_stream_wait(waiters[i].stream, 1, &receive));
		if (scene.is_cuda)
			queue_check(&waiters[i], buffer, message_seed(LARGE, 1));
	}
	CHECK(is_held(&waiters[1]));
	CHECK(sends_to(scene.comm, 0, LARGE, 1));
	idle_for(QUIET_MS);
	let_go(&waiters[0]);
	CHECK_OK(drain(&waiters[1]));
	CHECK(holds(buffer, message_seed(LARGE, 1)));
	CHECK_OK(drain(&waiters[0]));
	close_stream(&waiters[0]);
	close_stream(&waiters[1]);
	close_scene(&scene);
}

static atomic_bool has_called_back;

static void dawdle(const struct weft_status *status)
{
	CHECK_OK(status->error);
	CHECK(status->user_data == &has_called_back);
	stay_away(QUIET_MS);
	has_called_back = true;
}

STREAM_CASE(a_callback_runs_before_the_stream_goes_on, ALL_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer buffer = slot(&scene, 0, SMALL);
	struct weft_op_options *options = options_for(buffer);

	options->callback = dawdle;
	options->user_data = &has_called_back;
	if (my_rank == SENDER)
		CHECK_OK(weft_stream_send(scene.stream, buffer.bytes, SMALL, scene.peer, 0, options,
					  NULL));
	else
		CHECK_OK(weft_stream_recv(scene.stream, buffer.bytes, SMALL, scene.peer, 0, options,
					  NULL));
	if (scene.is_cuda)
		await_cuda(scene.cuda);
	else
		CHECK_OK(drain(&scene));
	CHECK(has_called_back);
	close_scene(&scene);
}

STREAM_CASE(puts_and_gets_take_their_turn_among_transfers, HOST_STREAM | MAPPED_STREAM, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);
	struct weft_key key = swap_keys(enrol(scene.engine, &scene.memory, 0));
	struct buffer received = slot(&scene, 0, LARGE), fetched = slot(&scene, 2, LARGE);

	if (my_rank == 0) {
		queue_recv(&scene, received, 1);
		CHECK_OK(weft_stream_put(scene.stream, received.bytes, LARGE, 1, &key, SLOT_SIZE));
		CHECK_OK(weft_stream_get(scene.stream, fetched.bytes, LARGE, 1, &key, SLOT_SIZE));
		queue_send(&scene, fetched, 1);
	} else {
		CHECK(sends_to(scene.comm, 0, LARGE, 1));
		CHECK(receives_from(scene.comm, 0, LARGE, 1));
	}
	CHECK_OK(drain(&scene));
	close_scene(&scene);
}
