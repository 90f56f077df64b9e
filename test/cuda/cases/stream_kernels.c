/* Transfers among a CUDA stream's kernels, on default streams, and during graph captures. */
#include "test/cuda/support/scene.h"

static uint64_t seed_for(size_t round, int rank)
{
	return RANKS_MAX * round + rank;
}

/* The same two buffers serve every round, so only the stream's order keeps the rounds apart. */
static void queue_ring_round(const struct scene *scene, size_t round)
{
	size_t length = round % 16 == 1 ? LARGE : 4 * KIB;
	struct buffer sent = slot(scene, 0, length), received = slot(scene, 1, length);
	struct weft_transfer *both[2];
	struct scene backward = *scene;

	backward.peer = (my_rank + rank_count - 1) % rank_count;
	queue_fill(scene, sent, seed_for(round, my_rank));
	both[0] = plan_recv(&backward, received, 0);
	both[1] = plan_send(scene, sent, 0);
	CHECK_OK(weft_stream_post(scene->stream, 2, both));
	CHECK_OK(weft_stream_wait(scene->stream, 2, both));
	queue_check(scene, received, seed_for(round, backward.peer));
}

/* A manual engine stands still while queuing blocks, so it gets no more than a queue holds. */
STREAM_CASE(kernels_and_transfers_alternate_around_a_ring, CUDA_STREAMS, .ranks = 3)
{
	struct scene scene = open_scene(NULL, 0);
	size_t rounds = poll_mode() == ADAPTIVE ? 200 : 20;

	for (size_t round = 0; round < rounds; round++)
		queue_ring_round(&scene, round);
	queue_witness(&scene);
	CHECK(stopped_with(&scene, 0));
	CHECK(holds(slot(&scene, 1, SMALL), seed_for(rounds - 1, (my_rank + 2) % 3)));
	close_scene(&scene);
}

STREAM_CASE(a_cuda_stream_runs_while_its_caller_is_away, CUDA_STREAMS, .ranks = 2,
	    .polls = ADAPTIVE | BUSY)
{
	struct scene scene = open_scene(NULL, 0);

	hold(&scene);
	for (size_t round = 0; round < 8; round++)
		queue_ring_round(&scene, round);
	/* Long enough for an adaptive engine to fall asleep, and a trigger wakes nobody. */
	stay_away(QUIET_MS);
	let_go(&scene);
	await_cuda(scene.cuda);
	CHECK(holds(slot(&scene, 1, SMALL), seed_for(7, scene.peer)));
	close_scene(&scene);
}

STREAM_CASE(a_kernels_check_can_fail, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer buffer = slot(&scene, 1, LARGE);

	queue_fill(&scene, buffer, 1);
	queue_check(&scene, buffer, 1);
	await_cuda(scene.cuda);
	CHECK(holds_only(slot(&scene, 1, SLOT_SIZE), LARGE, 1));
	CHECK_EQ(scene.words->mismatch, 0);
	wipe(rest_of(buffer, LARGE - 2));
	queue_check(&scene, buffer, 1);
	await_cuda(scene.cuda);
	CHECK_EQ(atomic_exchange(&scene.words->mismatch, 0), 1);
	close_scene(&scene);
}

STREAM_CASE(default_streams_carry_transfers, MIRRORED_STREAMS, .ranks = 2)
{
	const CUstream defaults[] = { NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD };
	struct scene scene = open_scene(NULL, 0), other = scene;

	for (size_t i = 0; i < COUNT_OF(defaults); i++) {
		other.cuda = defaults[i];
		CHECK_EQ(weft_stream_from_cuda(other.comm, other.cuda, NULL, &other.stream),
			 other.cuda != CU_STREAM_LEGACY);
		queue_ring_round(&other, 2 * i);
		queue_ring_round(&other, 2 * i + 1);
		CHECK_OK(drain(&other));
		CHECK(holds(slot(&scene, 1, SMALL), seed_for(2 * i + 1, scene.peer)));
		if (other.cuda)
			CHECK_OK(weft_stream_destroy(other.stream));
	}
	close_scene(&scene);
}

static struct scene common;

static void use_per_thread_stream(int index)
{
	struct buffer sent = slot(&common, 2 * index, LARGE),
		      received = slot(&common, 2 * index + 1, LARGE);
	struct scene own = common;

	own.cuda = CU_STREAM_PER_THREAD;
	CHECK_INVALID(weft_stream_from_cuda(own.comm, own.cuda, NULL, &own.stream));
	start_gpu();
	CHECK_EQ(weft_stream_from_cuda(own.comm, own.cuda, NULL, &own.stream), 1);
	announce(text("thread %d has its handle", index));
	await_announcement(text("thread %d has its handle", !index));
	queue_fill(&own, sent, index);
	queue_isend(&own, sent, index);
	announce(text("thread %d has queued its send", index));
	await_announcement(text("thread %d has queued its send", !index));
	queue_recv(&own, received, !index);
	CHECK_OK(drain(&own));
	CHECK(holds(received, !index));
	CHECK_OK(weft_stream_destroy(own.stream));
}

STREAM_CASE(each_thread_has_its_own_per_thread_stream, DEVICE_STREAM, .ranks = 1, .threaded = true)
{
	common = open_scene(NULL, 0);
	run_threads(2, use_per_thread_stream);
	close_scene(&common);
}

static void end_valid_capture(CUstream stream)
{
	CUgraph graph;

	CHECK_OK(cuStreamEndCapture(stream, &graph));
	CHECK_OK(cuGraphDestroy(graph));
}

STREAM_CASE(a_stream_that_is_being_captured_is_refused, CUDA_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer buffer = slot(&scene, 2, SMALL);
	struct weft_transfer *receive = queue_irecv(&scene, slot(&scene, 3, SMALL), 1);
	struct weft_transfer *send = plan_send(&scene, buffer, 1);
	struct weft_stream *found;

	fill(buffer, 5);
	CHECK_OK(cuStreamBeginCapture(scene.cuda, CU_STREAM_CAPTURE_MODE_GLOBAL));
	CHECK_EQ(weft_stream_from_cuda(scene.comm, scene.cuda, NULL, &found), -EOPNOTSUPP);
	CHECK_EQ(weft_stream_send(scene.stream, buffer.bytes, SMALL, 0, 0, options_for(buffer),
				  NULL),
		 -EOPNOTSUPP);
	CHECK_CONTAINS(weft_last_error(), "captured");
	CHECK_EQ(weft_stream_post(scene.stream, 1, &send), -EOPNOTSUPP);
	CHECK_EQ(weft_stream_wait(scene.stream, 1, &receive), -EOPNOTSUPP);
	CHECK_EQ(weft_stream_record(scene.stream, 0, 1), -EOPNOTSUPP);
	end_valid_capture(scene.cuda);

	CHECK_OK(weft_stream_post(scene.stream, 1, &send));
	CHECK_OK(weft_stream_wait(scene.stream, 1, &receive));
	queue_ring_round(&scene, 0);
	CHECK_OK(drain(&scene));
	CHECK(holds(slot(&scene, 3, SMALL), 5));
	close_scene(&scene);
}

CASE(weft_leaves_a_capture_on_another_stream_valid, .ranks = 1)
{
	struct weft_request *send;
	struct weft_stream *stream;
	CUstream captured, other;
	struct buffer from, to;
	struct route route;

	start_gpu();
	from = pattern_in(DEVICE, LARGE, 1);
	to = buffer_in(DEVICE, LARGE);
	CHECK_OK(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
	CHECK_OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
	CHECK_OK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));

	route = open_comm_route(COPY_KERNEL);
	enrol(route.engine, &from, WEFT_REGION_STREAMED);
	CHECK_EQ(weft_stream_from_cuda(route.comm, other, NULL, &stream), 1);
	CHECK_OK(weft_stream_send(stream, from.bytes, LARGE, 0, 0, options_for(from), NULL));
	CHECK(took(start_receive(&route, to, 0), LARGE, 0));
	send = start_send(&route, part_of(from, 0, SMALL), 0);
	CHECK(took(start_receive(&route, to, 0), SMALL, 0));
	CHECK_OK(result_of(send));
	CHECK_OK(weft_stream_synchronize(stream, PATIENCE_MS));
	CHECK_OK(weft_stream_destroy(stream));
	CHECK_OK(weft_region_deregister(from.region));
	close_engine(route.engine);

	end_valid_capture(captured);
	CHECK(holds(to, 1));
}
