/* Failures on a stream. None may hold it, and its kernels must be told. */
#include "test/cuda/support/scene.h"

static int receive_outcome(const struct scene *scene, size_t capacity, uint64_t tag)
{
	struct transfer receive = post_receive_from(scene->comm, scene->peer, capacity, tag);

	return outcome(&receive);
}

/* Whether a send succeeds when its message is dropped is left open, but it must end. */
static bool send_ends(const struct scene *scene, size_t length, uint64_t tag)
{
	struct transfer send = post_send_to(scene->comm, scene->peer, length, tag);

	return outcome(&send) != -ETIMEDOUT;
}

static void truncate_then_continue(uint32_t flags)
{
	struct scene scene = open_scene(NULL, flags);
	struct weft_transfer *truncated, *send, *receive;
	bool carries_on = flags & WEFT_STREAM_CARRY_ON;

	if (my_rank == 1) {
		CHECK(sends_to(scene.comm, 0, SMALL + 1, 0));
		if (carries_on)
			CHECK(receives_from(scene.comm, 0, SMALL, 1));
		else
			CHECK_EQ(receive_outcome(&scene, SMALL, 1), -ECONNABORTED);
		CHECK(send_ends(&scene, LARGE, 2));
		CHECK(sends_to(scene.comm, 0, SMALL, 2));
		close_scene(&scene);
		return;
	}
	fill(slot(&scene, 1, SMALL), message_seed(SMALL, 1));
	truncated = queue_recv(&scene, slot(&scene, 0, SMALL), 0);
	queue_witness(&scene);
	send = queue_send(&scene, slot(&scene, 1, SMALL), 1);
	receive = queue_recv(&scene, slot(&scene, 2, LARGE), 2);
	CHECK(stopped_with(&scene, -EMSGSIZE));
	CHECK_EQ(weft_transfer_wait(truncated, PATIENCE_MS, NULL), -EMSGSIZE);
	CHECK_EQ(weft_transfer_wait(send, PATIENCE_MS, NULL) == 0, carries_on);
	CHECK_EQ(weft_transfer_wait(receive, PATIENCE_MS, NULL) == 0, carries_on);
	CHECK(!carries_on || holds(slot(&scene, 2, LARGE), message_seed(LARGE, 2)));
	/* Even a receive that failed in its turn has taken its message. */
	CHECK(receives_from(scene.comm, 1, SMALL, 2));
	CHECK(is_untouched(part_of(scene.memory, SMALL, SLOT_SIZE - SMALL)));
	close_scene(&scene);
}

STREAM_CASE(a_failure_stops_a_stream_and_leaves_no_peer_waiting, ALL_STREAMS, .ranks = 2)
{
	truncate_then_continue(0);
}

STREAM_CASE(a_stream_that_carries_on_records_its_failure, ALL_STREAMS, .ranks = 2)
{
	truncate_then_continue(WEFT_STREAM_CARRY_ON);
}

STREAM_CASE(an_aborted_send_fails_its_receive_and_keeps_the_order, ALL_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, WEFT_STREAM_CARRY_ON);
	struct buffer buffer = slot(&scene, 0, SMALL);
	struct weft_transfer *prepared, *posted;

	if (my_rank == RECEIVER) {
		CHECK_EQ(receive_outcome(&scene, SMALL, 0), -ECONNABORTED);
		CHECK(receives_from(scene.comm, SENDER, SMALL, 1));
		CHECK_EQ(receive_outcome(&scene, SMALL, 1), -ECONNABORTED);
		CHECK(receives_from(scene.comm, SENDER, SMALL, 1));
		close_scene(&scene);
		return;
	}
	fill(buffer, message_seed(SMALL, 1));
	prepared = plan_send(&scene, buffer, 0);
	CHECK_OK(weft_transfer_abort(prepared));
	CHECK_EQ(weft_transfer_wait(prepared, PATIENCE_MS, NULL), -ECANCELED);
	CHECK_EQ(weft_stream_post(scene.stream, 1, &prepared), -EALREADY);

	hold(&scene);
	queue_send(&scene, buffer, 1);
	posted = queue_send(&scene, slot(&scene, 1, SMALL), 1);
	queue_send(&scene, buffer, 1);
	queue_witness(&scene);
	CHECK_OK(weft_transfer_abort(posted));
	let_go(&scene);
	CHECK(stopped_with(&scene, -ECANCELED));
	CHECK_EQ(weft_transfer_test(posted, NULL), -ECANCELED);
	close_scene(&scene);
}

STREAM_CASE(a_receive_aborted_before_its_start_drops_its_message, ALL_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);
	struct weft_transfer *receive;

	if (my_rank == SENDER) {
		await_announcement("aborted");
		CHECK(send_ends(&scene, LARGE, 0));
		CHECK(sends_to(scene.comm, RECEIVER, SMALL, 0));
	} else {
		receive = plan_recv(&scene, slot(&scene, 0, LARGE), 0);
		CHECK_OK(weft_transfer_abort(receive));
		CHECK_EQ(weft_transfer_wait(receive, PATIENCE_MS, NULL), -ECANCELED);
		announce("aborted");
		CHECK(receives_from(scene.comm, SENDER, SMALL, 0));
		CHECK(is_untouched(scene.memory));
	}
	close_scene(&scene);
}

/* Returns once the stream has started the receive, and waits for it. */
static struct weft_transfer *await_silence(const struct scene *scene)
{
	struct weft_transfer *receive = queue_irecv(scene, slot(scene, 0, LARGE), 0);

	CHECK_OK(weft_stream_record(scene->stream, my_rank, 1));
	CHECK_OK(weft_stream_wait(scene->stream, 1, &receive));
	CHECK_OK(weft_notify_wait(scene->comm, my_rank, 1, PATIENCE_MS));
	return receive;
}

STREAM_CASE(aborting_a_started_receive_releases_the_stream, ALL_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct weft_transfer *receive = await_silence(&scene);

	queue_witness(&scene);
	CHECK_OK(weft_transfer_abort(receive));
	CHECK(stopped_with(&scene, -ECANCELED));
	CHECK_EQ(weft_transfer_test(receive, NULL), -ECANCELED);
	CHECK(trades_with(scene.comm, 0));
	close_scene(&scene);
}

STREAM_CASE(a_timeout_frees_ranks_that_wait_for_each_other, ALL_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);

	/* Rank 1 has no timeout: the send that fails in its turn is what frees it. */
	if (my_rank == 0)
		CHECK_OK(weft_stream_set_timeout(scene.stream, QUIET_MS));
	queue_recv(&scene, slot(&scene, 0, SMALL), 0);
	queue_witness(&scene);
	queue_send(&scene, slot(&scene, 1, SMALL), 0);
	CHECK(stopped_with(&scene, my_rank == 0 ? -ETIME : -ECONNABORTED));
	close_scene(&scene);
}

STREAM_CASE(a_timeout_spares_earlier_operations_and_time_spent_behind_them,
	    HOST_STREAM | DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);

	queue_recv(&scene, slot(&scene, 0, SMALL), 0);
	CHECK_OK(weft_stream_set_timeout(scene.stream, stretched(5 * QUIET_MS)));
	CHECK_OK(weft_stream_wait_notify(scene.stream, 0, 1));
	CHECK_OK(weft_notify_record(scene.comm, 0, 1));
	CHECK_EQ(weft_stream_synchronize(scene.stream, stretched(7 * QUIET_MS)), -ETIMEDOUT);
	CHECK(sends_to(scene.comm, 0, SMALL, 0));
	CHECK_OK(drain(&scene));
	close_scene(&scene);
}

/* Behind the receive that waits are a kernel, and transfers that have not been triggered. */
static void queue_behind_silence(struct scene *scene)
{
	await_silence(scene);
	queue_witness(scene);
	queue_send(scene, slot(scene, 1, LARGE), 1);
	queue_recv(scene, slot(scene, 2, SMALL), 2);
}

static void outlive_the_peer(uint32_t flags)
{
	struct scene scene = open_scene(SHORT_TIMEOUT, flags);
	int rc;

	if (my_rank == 1)
		await_death();
	queue_behind_silence(&scene);
	kill_rank(1);
	if (scene.is_cuda)
		await_cuda(scene.cuda);
	rc = drain(&scene);
	CHECK(tells_of_death(rc));
	CHECK_CONTAINS(weft_last_error(), "rank 1");
	CHECK(stopped_with(&scene, rc));
	queue_recv(&scene, slot(&scene, 0, SMALL), 0);
	CHECK_EQ(drain(&scene), rc);
	close_scene(&scene);
}

STREAM_CASE(a_dead_peer_releases_a_stream, ALL_STREAMS, .ranks = 2)
{
	outlive_the_peer(0);
}

STREAM_CASE(a_dead_peer_releases_a_stream_that_carries_on, HOST_STREAM | DEVICE_STREAM, .ranks = 2)
{
	outlive_the_peer(WEFT_STREAM_CARRY_ON);
}

STREAM_CASE(closing_the_communicator_releases_a_stream, ALL_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);

	queue_behind_silence(&scene);
	CHECK_OK(weft_comm_close(scene.comm, WEFT_CLOSE_GRACEFUL));
	if (scene.is_cuda)
		await_cuda(scene.cuda);
	CHECK(stopped_with(&scene, -ECANCELED));
	close_scene(&scene);
}

STREAM_CASE(closing_the_engine_releases_a_stream, ALL_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);

	queue_behind_silence(&scene);
	close_engine(scene.engine);
	scene.memory.region = NULL;
	if (scene.is_cuda)
		await_cuda(scene.cuda);
	CHECK(stopped_with(&scene, -ECANCELED));
	close_scene(&scene);
}

STREAM_CASE(destroying_a_stream_releases_it_and_its_buffers, ALL_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);

	queue_behind_silence(&scene);
	CHECK_OK(weft_stream_destroy(scene.stream));
	scene.stream = NULL;
	if (scene.is_cuda) {
		await_cuda(scene.cuda);
		CHECK_EQ((int32_t)scene.words->witness, -ECANCELED);
	}
	wipe(scene.memory);
	CHECK(sends_to(scene.comm, 0, SMALL, 0));
	CHECK(receives_from(scene.comm, 0, SMALL, 0));
	CHECK(is_untouched(scene.memory));
	close_scene(&scene);
}

STREAM_CASE(destroying_a_stream_waits_for_no_kernel, CUDA_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), next = second_stream(&scene, 0);

	hold(&scene);
	queue_send(&scene, slot(&scene, 0, LARGE), 0);
	queue_recv(&scene, slot(&scene, 1, LARGE), 1);
	queue_witness(&scene);
	CHECK_OK(weft_stream_destroy(scene.stream));
	scene.stream = NULL;

	/* What the old stream has still to write must not pass for a new one's trigger. */
	CHECK_OK(weft_stream_destroy(next.stream));
	CHECK_EQ(weft_stream_from_cuda(next.comm, next.cuda, NULL, &next.stream), 1);
	hold(&next);
	queue_send(&next, slot(&next, 2, SMALL), 2);
	let_go(&scene);
	await_cuda(scene.cuda);
	CHECK_EQ((int32_t)scene.words->witness, -ECANCELED);
	CHECK(is_held(&next));
	CHECK_EQ(weft_iprobe(scene.comm, 0, 2, NULL), 0);
	let_go(&next);
	CHECK_OK(drain(&next));
	close_stream(&next);
	close_scene(&scene);
}

STREAM_CASE(destroying_one_stream_releases_another_that_waits_for_its_transfer,
	    HOST_STREAM | CUDA_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), waiter = second_stream(&scene, 0);
	struct weft_transfer *receive = queue_irecv(&scene, slot(&scene, 0, SMALL), 0);

	CHECK_OK(weft_stream_wait(waiter.stream, 1, &receive));
	queue_witness(&waiter);
	CHECK_OK(weft_stream_destroy(scene.stream));
	scene.stream = NULL;
	CHECK(stopped_with(&waiter, -ECANCELED));
	close_stream(&waiter);
	close_scene(&scene);
}
