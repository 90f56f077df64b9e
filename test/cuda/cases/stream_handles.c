/* The handles of streams and transfers: what they refuse, how long they last, what they cost. */
#include "test/cuda/support/scene.h"

enum {
	PAIRS = 128
};

/* Sends this rank PAIRS messages, as one batch. */
static void queue_batch(const struct scene *scene)
{
	struct weft_transfer *batch[2 * PAIRS];

	for (size_t i = 0; i < PAIRS; i++) {
		batch[2 * i] = plan_recv(scene, part_of(scene->memory, SLOT_SIZE + 16 * i, 8), i);
		batch[2 * i + 1] = plan_send(scene, part_of(scene->memory, 16 * i, 8), i);
	}
	CHECK_OK(weft_stream_post(scene->stream, COUNT_OF(batch), batch));
	CHECK_OK(weft_stream_wait(scene->stream, COUNT_OF(batch), batch));
}

static void run_transfers(const struct scene *scene, size_t count)
{
	for (size_t done = 0; done < count; done += 2 * (size_t)PAIRS) {
		queue_batch(scene);
		CHECK_OK(drain(scene));
	}
}

STREAM_CASE(a_transfer_is_posted_once_and_on_its_own_communicator, HOST_STREAM | DEVICE_STREAM,
	    .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), foreign = scene;
	struct weft_transfer *pair[2];

	CHECK_OK(weft_comm_duplicate(scene.comm, NULL, &foreign.comm));
	foreign = second_stream(&foreign, 0);
	fill(slot(&scene, 0, SMALL), message_seed(SMALL, 1));
	pair[0] = plan_send(&scene, slot(&scene, 0, SMALL), 1);
	CHECK_INVALID(weft_stream_wait(scene.stream, 1, pair));

	pair[1] = plan_send(&foreign, slot(&scene, 1, SMALL), 2);
	CHECK_INVALID(weft_stream_post(scene.stream, 2, pair));
	CHECK_OK(weft_stream_post(foreign.stream, 1, &pair[1]));
	CHECK_INVALID(weft_stream_wait(scene.stream, 1, &pair[1]));

	pair[1] = queue_isend(&scene, slot(&scene, 2, SMALL), 3);
	CHECK_EQ(weft_stream_post(scene.stream, 2, pair), -EALREADY);
	CHECK_EQ(weft_transfer_start(pair[1]), -EALREADY);
	pair[1] = pair[0];
	CHECK_EQ(weft_stream_post(scene.stream, 2, pair), -EALREADY);
	CHECK_OK(drain(&scene));
	CHECK_EQ(weft_iprobe(scene.comm, 0, 1, NULL), 0);

	CHECK_OK(weft_stream_post(scene.stream, 1, pair));
	CHECK(receives_from(scene.comm, 0, SMALL, 1));
	CHECK_OK(drain(&scene));
	close_stream(&foreign);
	close_scene(&scene);
}

STREAM_CASE(a_bad_transfer_is_refused_and_leaves_the_stream_running, HOST_STREAM | DEVICE_STREAM,
	    .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer buffer = slot(&scene, 0, SMALL);
	struct weft_op_options *options = options_for(buffer);

	CHECK_INVALID(weft_stream_send(scene.stream, buffer.bytes, SMALL, 1, 0, options, NULL));
	CHECK_INVALID(weft_stream_isend(scene.stream, buffer.bytes, SMALL, 0, WEFT_ANY_TAG, options,
					NULL));
	CHECK_INVALID(weft_stream_recv(scene.stream, NULL, SMALL, 0, 0, NULL, NULL));
	CHECK_INVALID(
		weft_stream_prepare_recv(scene.stream, buffer.bytes, SMALL, 0, 0, options, NULL));
	options->cq = open_cq(scene.engine);
	CHECK_INVALID(weft_stream_irecv(scene.stream, buffer.bytes, SMALL, 0, 0, options, NULL));
	run_transfers(&scene, 1);
	close_scene(&scene);
}

STREAM_CASE(a_cuda_stream_takes_gpu_buffers_only_from_a_streamed_region, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), host = scene;
	struct buffer plain = buffer_in(DEVICE, SMALL), beyond = scene.memory;
	struct weft_transfer *transfer;

	host.is_cuda = false;
	host = second_stream(&host, 0);
	for (int is_registered = 0; is_registered <= 1; is_registered++) {
		if (is_registered)
			enrol(scene.engine, &plain, 0);
		CHECK_INVALID(weft_stream_send(scene.stream, plain.bytes, SMALL, 0, 0,
					       options_for(plain), NULL));
		transfer = plan_recv(&host, plain, 0);
		CHECK_INVALID(weft_stream_post(scene.stream, 1, &transfer));
		CHECK_INVALID(weft_transfer_start(transfer));
	}
	CHECK_EQ(weft_stream_recv(scene.stream, beyond.bytes + 1, beyond.size, 0, 0,
				  options_for(beyond), NULL),
		 -ERANGE);

	transfer = queue_irecv(&scene, slot(&scene, 0, SMALL), 1);
	CHECK_INVALID(weft_stream_wait(host.stream, 1, &transfer));
	CHECK_OK(weft_stream_wait(scene.stream, 1, &transfer));
	CHECK(sends_to(scene.comm, 0, SMALL, 1));
	CHECK_OK(drain(&scene));
	close_stream(&host);
	close_scene(&scene);
}

STREAM_CASE(a_finished_transfer_is_remembered_and_then_goes_stale, HOST_STREAM | DEVICE_STREAM,
	    .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct weft_transfer *pending = queue_irecv(&scene, slot(&scene, 2, SMALL), PAIRS);
	struct weft_transfer *old = queue_send(&scene, slot(&scene, 3, 0), PAIRS + 1);

	CHECK(receives_from(scene.comm, 0, 0, PAIRS + 1));
	for (size_t prepared = 0; prepared < 3 * (size_t)WEFT_TRANSFERS_KEPT;
	     prepared += 2 * (size_t)PAIRS) {
		if (prepared < WEFT_TRANSFERS_KEPT)
			CHECK_OK(weft_transfer_wait(old, PATIENCE_MS, NULL));
		queue_batch(&scene);
		CHECK_OK(weft_stream_record(scene.stream, 0, 1));
		CHECK_OK(weft_notify_wait(scene.comm, 0, 1, PATIENCE_MS));
	}
	CHECK_EQ(weft_transfer_test(old, NULL), -ESTALE);
	CHECK_EQ(weft_transfer_wait(old, 0, NULL), -ESTALE);
	CHECK_EQ(weft_transfer_abort(old), -ESTALE);
	CHECK_EQ(weft_stream_post(scene.stream, 1, &old), -ESTALE);
	CHECK_OK(weft_stream_wait(scene.stream, 1, &old));

	/* An unfinished one never does. */
	CHECK(sends_to(scene.comm, 0, SMALL, PAIRS));
	CHECK_OK(weft_transfer_wait(pending, PATIENCE_MS, NULL));
	CHECK(holds(slot(&scene, 2, SMALL), message_seed(SMALL, PAIRS)));
	CHECK_OK(drain(&scene));
	close_scene(&scene);
}

STREAM_CASE(memory_stays_flat_over_many_transfers, HOST_STREAM | DEVICE_STREAM, .ranks = 1,
	    .unsanitized = true)
{
	struct scene scene = open_scene(NULL, 0);
	int64_t before;

	run_transfers(&scene, 3 * (size_t)WEFT_TRANSFERS_KEPT);
	before = resident_bytes();
	run_transfers(&scene, 8 * (size_t)WEFT_TRANSFERS_KEPT);
	CHECK_RANGE(resident_bytes() - before, INT64_MIN, 512 * KIB);
	close_scene(&scene);
}

static void use_short_lived_streams(struct scene *scene, int count)
{
	for (int i = 0; i < count; i++) {
		CHECK_OK(weft_stream_destroy(scene->stream));
		if (scene->is_cuda)
			CHECK_EQ(weft_stream_from_cuda(scene->comm, scene->cuda, NULL,
						       &scene->stream),
				 1);
		else
			CHECK_OK(weft_stream_create(scene->comm, NULL, &scene->stream));
		if (i % 32 != 0)
			continue;
		queue_isend(scene, slot(scene, 0, SMALL), 0);
		queue_recv(scene, slot(scene, 1, SMALL), 0);
		CHECK_OK(drain(scene));
	}
}

STREAM_CASE(memory_stays_flat_over_more_streams_than_may_exist_at_once, HOST_STREAM | DEVICE_STREAM,
	    .ranks = 1, .unsanitized = true)
{
	struct scene scene = open_scene(NULL, 0);
	int64_t before;

	use_short_lived_streams(&scene, 200);
	before = resident_bytes();
	use_short_lived_streams(&scene, WEFT_CUDA_STREAMS_MAX + 100);
	CHECK_RANGE(resident_bytes() - before, INT64_MIN, 512 * KIB);
	close_scene(&scene);
}

STREAM_CASE(a_cuda_stream_has_one_handle_for_each_communicator, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), later = scene;
	struct weft_stream *found, *others;
	struct weft_comm *copy;

	CHECK_EQ(weft_stream_from_cuda(scene.comm, scene.cuda, NULL, &found), 0);
	CHECK(found == scene.stream);
	CHECK_OK(weft_comm_duplicate(scene.comm, NULL, &copy));
	CHECK_EQ(weft_stream_from_cuda(copy, scene.cuda, NULL, &others), 1);
	CHECK(others != scene.stream);
	CHECK_OK(weft_stream_destroy(others));

	/* CUDA may give a new stream the old one's address. */
	CHECK_OK(cuStreamDestroy(scene.cuda));
	CHECK_OK(cuStreamCreate(&later.cuda, CU_STREAM_NON_BLOCKING));
	CHECK_EQ(weft_stream_from_cuda(later.comm, later.cuda, NULL, &later.stream), 1);
	CHECK_OK(weft_stream_destroy(scene.stream));
	run_transfers(&later, 1);
	close_scene(&later);
}

static struct scene common;
static atomic_bool was_refused;

static void queue_from_callback(const struct weft_status *status)
{
	CHECK_EQ(weft_stream_send(common.stream, NULL, 0, 0, 0, NULL, NULL), -EDEADLK);
	CHECK_EQ(weft_stream_record(common.stream, 0, 1), -EDEADLK);
	was_refused = true;
}

STREAM_CASE(a_callback_cannot_queue_on_a_cuda_stream, DEVICE_STREAM, .ranks = 1)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	common = open_scene(NULL, 0);
	options.callback = queue_from_callback;
	CHECK_OK(weft_stream_isend(common.stream, NULL, 0, 0, PAIRS, &options, NULL));
	AWAIT(was_refused);
	run_transfers(&common, 1);
	close_scene(&common);
}

static void trade_on_the_common_stream(int index)
{
	struct buffer sent = part_of(slot(&common, 0, SLOT_SIZE), (size_t)index * KIB, KIB);
	struct buffer received = part_of(slot(&common, 1, SLOT_SIZE), (size_t)index * KIB, KIB);

	start_gpu();
	for (uint64_t round = 0; round < 40; round++) {
		struct weft_transfer *receive;

		fill(sent, 10 * round + index);
		queue_isend(&common, sent, index);
		receive = queue_recv(&common, received, index);
		CHECK_OK(weft_transfer_wait(receive, PATIENCE_MS, NULL));
		CHECK(holds(received, 10 * round + index));
		CHECK_OK(weft_stream_synchronize(common.stream, PATIENCE_MS));
	}
}

STREAM_CASE(threads_queue_transfers_on_one_stream, ALL_STREAMS, .ranks = 1, .threaded = true)
{
	common = open_scene(NULL, 0);
	run_threads(3, trade_on_the_common_stream);
	close_scene(&common);
}
