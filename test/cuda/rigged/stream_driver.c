/* What streams ask of the CUDA driver, and what becomes of them when it refuses. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/cuda/support/scene.h"

enum {
	BATCH = 300
};

STREAM_CASE(a_batch_costs_one_trigger_and_one_wait, CUDA_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);
	struct cuda_stand_in_totals start, prepared, posted, waited;
	struct weft_transfer *batch[BATCH];

	start = cuda_stand_in_totals();
	for (size_t i = 0; i < BATCH; i++)
		batch[i] = (i % 2 ? plan_send
				  : plan_recv)(&scene, part_of(scene.memory, i * KIB, SMALL), 0);
	prepared = cuda_stand_in_totals();
	CHECK_EQ(prepared.writes + prepared.waits + prepared.copies,
		 start.writes + start.waits + start.copies);

	CHECK_OK(weft_stream_post(scene.stream, BATCH, batch));
	posted = cuda_stand_in_totals();
	CHECK_EQ(posted.writes - prepared.writes, 1);
	CHECK_EQ(posted.waits - prepared.waits, 0);

	CHECK_OK(weft_stream_wait(scene.stream, BATCH, batch));
	CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
	waited = cuda_stand_in_totals();
	CHECK_EQ(waited.waits - posted.waits, 1);
	CHECK_EQ(waited.writes - posted.writes, 1);
	CHECK_EQ(waited.copied_bytes - start.copied_bytes,
		 scene.memory.place == DEVICE ? BATCH * SMALL : 0);
	close_scene(&scene);
}

static void queue_exchange(const struct scene *scene, size_t length)
{
	struct weft_transfer *send = queue_isend(scene, slot(scene, 0, length), 0);

	queue_recv(scene, slot(scene, 1, length), 0);
	CHECK_OK(weft_stream_wait(scene->stream, 1, &send));
}

static uint64_t forbidden_calls(void)
{
	static const char *const functions[] = { "cuLaunchHostFunc", "cuMemAlloc",
						 "cuMemHostAlloc",   "cuMemHostRegister",
						 "cuModuleLoadData", "cuStreamCreate",
						 "cuStreamQuery" };
	uint64_t calls = cuda_stand_in_totals().blocking_calls;

	for (size_t i = 0; i < COUNT_OF(functions); i++)
		calls += cuda_stand_in_calls(functions[i]);
	return calls;
}

STREAM_CASE(transfers_neither_synchronise_nor_call_back_nor_allocate, CUDA_STREAMS, .ranks = 2)
{
	struct scene scene = open_scene(NULL, 0);
	uint64_t before;

	fill(slot(&scene, 0, LARGE), my_rank);
	before = forbidden_calls();
	for (int round = 0; round < 20; round++)
		queue_exchange(&scene, round % 2 ? LARGE : SMALL);
	CHECK_OK(weft_stream_synchronize(scene.stream, PATIENCE_MS));
	CHECK_EQ(forbidden_calls(), before);
	CHECK_EQ(comm_info(scene.comm, scene.peer).staged_bytes, 0);
	CHECK(holds(slot(&scene, 1, LARGE), scene.peer));
	close_scene(&scene);
}

/* Returns how many kernels an exchange with itself takes. */
static uint64_t launches_for(const struct scene *scene, size_t length)
{
	uint64_t before = cuda_stand_in_calls("cuLaunchKernel");

	fill(slot(scene, 0, length), before + length);
	queue_exchange(scene, length);
	CHECK_OK(drain(scene));
	CHECK(holds(slot(scene, 1, length), before + length));
	return cuda_stand_in_calls("cuLaunchKernel") - before;
}

STREAM_CASE(by_default_no_module_is_loaded_and_no_kernel_launched, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);

	CHECK_EQ(launches_for(&scene, SMALL), 0);
	CHECK_EQ(cuda_stand_in_calls("cuMemcpyAsync"), 2);
	CHECK_EQ(launches_for(&scene, LARGE), 0);
	close_scene(&scene);
	CHECK_EQ(cuda_stand_in_calls("cuModuleLoadData"), 0);
	CHECK_EQ(cuda_stand_in_calls("cuModuleGetFunction"), 0);
	CHECK_EQ(cuda_stand_in_calls("cuLaunchKernel"), 0);
}

/* weft cannot know of this gate, so loading a module would never return. */
STREAM_CASE(by_default_registering_waits_for_no_kernel, MAPPED_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer buffer = buffer_in(DEVICE, SMALL);

	hold(&scene);
	enrol(scene.engine, &buffer, WEFT_REGION_STREAMED);
	let_go(&scene);
	close_scene(&scene);
}

/* Returns how many modules have been loaded, once an engine with the kernel has had a mirror. */
static uint64_t loads_after_registering(void)
{
	struct weft_engine *engine = open_engine(COPY_KERNEL);
	struct buffer buffer = buffer_in(DEVICE, SMALL);

	enrol(engine, &buffer, WEFT_REGION_STREAMED);
	return cuda_stand_in_calls("cuModuleLoadData");
}

STREAM_CASE(an_engine_leaves_alone_the_kernel_that_another_has_loaded, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene;

	start_gpu();
	CHECK_EQ(loads_after_registering(), 1);
	scene = open_scene(NULL, 0);
	CHECK_EQ(launches_for(&scene, SMALL), 0);
	close_scene(&scene);
}

STREAM_CASE(only_short_copies_on_the_programs_streams_take_a_kernel, KERNEL_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), elsewhere;
	struct weft_transfer *send, *receive;

	CHECK_EQ(launches_for(&scene, SMALL), 2);
	CHECK_EQ(cuda_stand_in_calls("cuMemcpyAsync"), 0);
	CHECK_EQ(launches_for(&scene, LARGE), 0);

	send = plan_send(&scene, slot(&scene, 0, SMALL), 0);
	receive = plan_recv(&scene, slot(&scene, 1, SMALL), 0);
	CHECK_OK(weft_transfer_start(send));
	CHECK_OK(weft_transfer_start(receive));
	CHECK_OK(weft_transfer_wait(receive, PATIENCE_MS, NULL));
	CHECK_EQ(cuda_stand_in_calls("cuLaunchKernel"), 2);

	use_gpu(1);
	elsewhere = second_stream(&scene, 0);
	CHECK_EQ(launches_for(&elsewhere, SMALL), 0);
	close_stream(&elsewhere);
	start_gpu();
	close_scene(&scene);
}

STREAM_CASE(copies_do_without_a_kernel_that_cannot_be_loaded, KERNEL_STREAM, .ranks = 1)
{
	struct scene scene;

	cuda_stand_in_fail("cuModuleLoadData", 0, 1, CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
	scene = open_scene(NULL, 0);
	CHECK_EQ(launches_for(&scene, SMALL), 0);
	close_scene(&scene);
}

STREAM_CASE(the_kernel_is_loaded_once_when_no_stream_is_waiting, MAPPED_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(COPY_KERNEL, 0);
	struct buffer buffer = buffer_in(DEVICE, SMALL);

	CHECK_EQ(launches_for(&scene, SMALL), 0);
	CHECK_EQ(cuda_stand_in_calls("cuModuleLoadData"), 0);
	for (int i = 0; i < 2; i++) {
		enrol(scene.engine, &buffer, WEFT_REGION_STREAMED);
		CHECK_EQ(cuda_stand_in_calls("cuModuleLoadData"), 1);
		CHECK_OK(weft_region_deregister(buffer.region));
	}
	close_scene(&scene);
}

STREAM_CASE(a_wait_puts_off_the_kernel_only_until_it_ends_in_whatever_way, MAPPED_STREAM,
	    .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0), destroyed = second_stream(&scene, 0);
	struct scene refused = second_stream(&scene, 0), late = second_stream(&scene, 0);

	queue_recv(&destroyed, slot(&scene, 0, SMALL), 0);
	close_stream(&destroyed);

	cuda_stand_in_fail("cuStreamBatchMemOp", 0, 1, CUDA_ERROR_LAUNCH_FAILED);
	CHECK_EQ(weft_stream_wait_notify(refused.stream, 0, 1), -EIO);
	close_stream(&refused);

	CHECK_OK(weft_stream_set_timeout(late.stream, 1));
	queue_recv(&late, slot(&scene, 1, SMALL), 1);
	CHECK_EQ(drain(&late), -ETIME);
	close_stream(&late);

	queue_recv(&scene, slot(&scene, 2, SMALL), 2);
	CHECK_EQ(loads_after_registering(), 0);
	close_engine(scene.engine);
	await_cuda(scene.cuda);
	CHECK_EQ(loads_after_registering(), 1);
}

static void exchange_on_two_streams(bool shares_queue, unsigned int depth)
{
	struct scene scene = open_scene(NULL, 0), second = second_stream(&scene, 0);

	second.memory = rest_of(scene.memory, 2 * (size_t)SLOT_SIZE);
	cuda_stand_in_share_queue(shares_queue);
	cuda_stand_in_set_queue_depth(depth);
	for (size_t round = 0; round < 24; round++) {
		const struct scene *turn = round % 2 ? &second : &scene;
		size_t length = round % 3 ? SMALL : LARGE;
		struct weft_transfer *send;

		queue_fill(turn, slot(turn, 0, length), 2 * round + my_rank);
		send = queue_isend(turn, slot(turn, 0, length), round);
		queue_recv(turn, slot(turn, 1, length), round);
		CHECK_OK(weft_stream_wait(turn->stream, 1, &send));
		queue_check(turn, slot(turn, 1, length), 2 * round + scene.peer);
	}
	CHECK_OK(drain(&scene));
	CHECK_OK(drain(&second));
	close_stream(&second);
	close_scene(&scene);
}

STREAM_CASE(streams_that_share_a_hardware_queue_do_not_deadlock, CUDA_STREAMS, .ranks = 2)
{
	exchange_on_two_streams(true, 1024);
}

STREAM_CASE(a_queue_of_one_call_does_not_deadlock, CUDA_STREAMS, .ranks = 2,
	    .polls = ADAPTIVE | BUSY)
{
	exchange_on_two_streams(false, 1);
}

STREAM_CASE(a_shared_queue_of_two_calls_does_not_deadlock, MIRRORED_STREAMS, .ranks = 2,
	    .polls = ADAPTIVE | BUSY)
{
	exchange_on_two_streams(true, 2);
}

static struct scene common;

/* Thread 0 blocks inside CUDA, behind a receive whose message only thread 1 can send. */
static void block_or_help(int index)
{
	if (index == 0) {
		for (int i = 0; i < 4; i++)
			queue_recv(&common, slot(&common, i, SMALL), i);
		return;
	}
	AWAIT(cuda_stand_in_totals().waits > 0);
	idle_for(QUIET_MS);
	CHECK_EQ(cuda_stand_in_totals().waits, 1);
	for (int i = 0; i < 4; i++)
		CHECK(sends_to(common.comm, 0, SMALL, i));
}

STREAM_CASE(a_thread_that_waits_for_room_holds_up_no_other, MAPPED_STREAM, .ranks = 1,
	    .polls = ADAPTIVE | BUSY, .threaded = true)
{
	common = open_scene(NULL, 0);
	cuda_stand_in_set_queue_depth(1);
	run_threads(2, block_or_help);
	CHECK_OK(drain(&common));
	for (int i = 0; i < 4; i++)
		CHECK(holds(slot(&common, i, SMALL), message_seed(SMALL, i)));
	close_scene(&common);
}

/* The stream is given up while a wait that was queued earlier holds it. */
static void refuse_call(const struct scene *first, const char *function, unsigned int after,
			size_t length)
{
	struct scene scene = second_stream(first, 0);
	struct buffer buffer = slot(&scene, 1, length);
	int rc;

	note("%s fails after %u", function, after);
	queue_recv(&scene, slot(&scene, 0, SMALL), 0);
	queue_witness(&scene);
	cuda_stand_in_fail(function, after, 1, CUDA_ERROR_LAUNCH_FAILED);
	rc = weft_stream_isend(scene.stream, buffer.bytes, length, 0, 1, options_for(buffer), NULL);
	buffer = slot(&scene, 2, length);
	for (int i = 0; rc == 0 && i < 2; i++)
		rc = weft_stream_recv(scene.stream, buffer.bytes, length, 0, 2, options_for(buffer),
				      NULL);
	CHECK_EQ(rc, -EIO);
	CHECK_CONTAINS(weft_last_error(), "CUDA_ERROR_LAUNCH_FAILED");
	await_cuda(scene.cuda);
	CHECK(stopped_with(&scene, -EIO));
	close_stream(&scene);
}

STREAM_CASE(a_call_that_cuda_refuses_gives_the_stream_up, MIRRORED_STREAMS, .ranks = 1)
{
	const struct setting *setting = running_case->variant;
	const char *short_copy = setting->has_copy_kernel ? "cuLaunchKernel" : "cuMemcpyAsync";
	struct scene scene = open_scene(NULL, 0);

	for (unsigned int after = 0; after < 3; after++) {
		refuse_call(&scene, "cuMemcpyAsync", after, LARGE);
		refuse_call(&scene, "cuStreamBatchMemOp", after, LARGE);
		refuse_call(&scene, short_copy, after, SMALL);
		refuse_call(&scene, "cuStreamBatchMemOp", after, SMALL);
	}
	close_scene(&scene);
}

static int try_cuda_stream(void)
{
	struct route route = open_comm_route(NULL);
	struct weft_stream *stream;
	int rc = weft_stream_from_cuda(route.comm, NULL, NULL, &stream);

	CHECK_OK(weft_stream_create(route.comm, NULL, &stream));
	CHECK_OK(weft_stream_send(stream, "x", 1, 0, 0, NULL, NULL));
	CHECK_OK(weft_recv(route.comm, &(char){ 0 }, 1, 0, 0, NULL));
	CHECK_OK(weft_stream_destroy(stream));
	return rc;
}

CASE(without_a_gpu_there_are_only_host_streams, .ranks = 1)
{
	CHECK_OK(setenv("CUDA_VISIBLE_DEVICES", "", true));
	CHECK_EQ(try_cuda_stream(), -EOPNOTSUPP);
}

CASE(without_stream_memory_operations_there_are_only_host_streams, .ranks = 1)
{
	start_gpu();
	cuda_stand_in_fail("cuStreamBatchMemOp", 0, CUDA_STAND_IN_ALWAYS, CUDA_ERROR_NOT_SUPPORTED);
	CHECK_EQ(try_cuda_stream(), -EOPNOTSUPP);
}

STREAM_CASE(a_deregistered_region_stays_pinned_while_a_stream_copies, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	uint64_t pinned = cuda_stand_in_totals().pinned_bytes;
	struct buffer brief = buffer_in(DEVICE, LARGE);

	enrol(scene.engine, &brief, WEFT_REGION_STREAMED);
	CHECK(cuda_stand_in_totals().pinned_bytes >= pinned + LARGE);
	hold(&scene);
	queue_recv(&scene, brief, 0);
	CHECK_OK(weft_stream_destroy(scene.stream));
	scene.stream = NULL;
	let_go(&scene);
	CHECK_OK(weft_region_deregister(brief.region));
	await_cuda(scene.cuda);

	/* Nor for ever. */
	for (int i = 0; i < 8; i++) {
		enrol(scene.engine, &brief, WEFT_REGION_STREAMED);
		CHECK_OK(weft_region_deregister(brief.region));
	}
	CHECK_RANGE(cuda_stand_in_totals().pinned_bytes, 0, pinned + 3 * LARGE);
	close_scene(&scene);
}

CASE(a_process_has_room_for_so_many_cuda_streams, .ranks = 1, .unsanitized = true)
{
	static struct weft_stream *streams[WEFT_CUDA_STREAMS_MAX];
	struct weft_comm *comm, *copy = NULL;
	struct weft_stream *extra;
	CUstream cuda[32];

	start_gpu();
	comm = open_comm(open_engine(NULL), NULL);
	for (size_t i = 0; i < COUNT_OF(cuda); i++)
		CHECK_OK(cuStreamCreate(&cuda[i], CU_STREAM_NON_BLOCKING));
	for (size_t i = 0; i < COUNT_OF(streams); i++) {
		if (i % COUNT_OF(cuda) == 0)
			CHECK_OK(weft_comm_duplicate(comm, NULL, &copy));
		CHECK_EQ(weft_stream_from_cuda(copy, cuda[i % COUNT_OF(cuda)], NULL, &streams[i]),
			 1);
	}
	CHECK_EQ(weft_stream_from_cuda(comm, cuda[0], NULL, &extra), -ENOSPC);
	CHECK_OK(cuCtxSynchronize());
	for (size_t i = 0; i < COUNT_OF(streams); i++)
		CHECK_OK(weft_stream_destroy(streams[i]));
	CHECK_EQ(weft_stream_from_cuda(comm, cuda[0], NULL, &extra), 1);
}
