/* Copies that are still queued when what they serve is given up. None may outlast its promise. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/cuda/support/scene.h"

#include <pthread.h>

static void await_paused_copy(void)
{
	AWAIT(cuda_stand_in_totals().paused_copies > 0);
}

static struct route route_to_self(const struct scene *scene)
{
	return (struct route){ .engine = scene->engine, .comm = scene->comm };
}

/* Holds if a flush ends only after the paused copies. */
static bool flush_awaits_copies(struct weft_comm *comm)
{
	struct weft_request *flush;

	CHECK_OK(weft_iflush(comm, 0, NULL, &flush));
	if (weft_wait(&flush, QUIET_MS, NULL) != -ETIMEDOUT)
		return false;
	cuda_stand_in_resume_copies();
	return result_of(flush) != -ETIMEDOUT && cuda_stand_in_totals().unfinished == 0;
}

CASE(a_flush_waits_for_the_targets_copies_of_a_cancelled_put, .ranks = 1)
{
	struct weft_request *put;
	struct buffer from, to;
	struct route route;
	struct weft_key key;

	start_gpu();
	route = open_comm_route(NULL);
	from = pattern_in(HOST, HUGE, 1);
	to = buffer_in(DEVICE, HUGE);
	key = enrol(route.engine, &to, 0);
	cuda_stand_in_pause_copies(0);
	put = start_access(&route, PUT, from, &key, 0);
	await_paused_copy();
	CHECK_OK(weft_cancel(put));
	CHECK_EQ(result_of(put), -ECANCELED);
	CHECK(flush_awaits_copies(route.comm));
	discard(from);
	discard(to);
}

CASE(a_flush_waits_for_the_copies_of_a_failed_put_without_a_request, .ranks = 1)
{
	struct buffer from, to;
	struct route route;
	struct weft_key key;

	start_gpu();
	route = open_comm_route(NULL);
	from = pattern_in(DEVICE, HUGE, 1);
	to = buffer_in(HOST, HUGE);
	key = enrol(route.engine, &to, 0);
	cuda_stand_in_pause_copies(0);
	CHECK_OK(weft_iput(route.comm, from.bytes, HUGE, 0, &key, 0, options_for(from), NULL));
	await_paused_copy();
	discard(to);
	CHECK(flush_awaits_copies(route.comm));
	discard(from);
}

STREAM_CASE(an_aborted_send_keeps_its_buffer_until_its_copy_has_run, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, WEFT_STREAM_CARRY_ON);
	struct weft_transfer *send;

	hold(&scene);
	send = queue_isend(&scene, slot(&scene, 0, SMALL), 1);
	CHECK_OK(weft_transfer_abort(send));
	CHECK_EQ(weft_transfer_wait(send, QUIET_MS, NULL), -ETIMEDOUT);
	let_go(&scene);
	CHECK_EQ(weft_transfer_wait(send, PATIENCE_MS, NULL), -ECANCELED);
	close_scene(&scene);
}

static void *resume_later(void *unused)
{
	usleep(QUIET_MS * 1000);
	cuda_stand_in_resume_copies();
	return NULL;
}

STREAM_CASE(destroying_waits_for_the_copy_that_a_test_started, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	struct buffer from = pattern_in(HOST, SMALL, 1), to = slot(&scene, 0, SMALL);
	struct weft_transfer *receive = plan_recv(&scene, to, 1);
	pthread_t thread;

	CHECK_OK(weft_transfer_start(receive));
	CHECK_OK(weft_send(scene.comm, from.bytes, SMALL, 0, 1));
	cuda_stand_in_pause_copies(0);
	AWAIT(weft_transfer_test(receive, NULL) == 0 && cuda_stand_in_totals().paused_copies > 0);
	CHECK_OK(pthread_create(&thread, NULL, resume_later, NULL));
	CHECK_OK(weft_stream_destroy(scene.stream));
	scene.stream = NULL;
	CHECK_EQ(cuda_stand_in_totals().paused_copies, 0);
	CHECK_OK(pthread_join(thread, NULL));
	discard(from);
	close_scene(&scene);
}

struct closing {
	struct weft_comm *comm;
	_Atomic int result;
};

static void close_on_lane(void *arg)
{
	struct closing *closing = arg;

	closing->result = weft_comm_close(closing->comm, WEFT_CLOSE_NOWAIT);
}

STREAM_CASE(closing_in_a_callback_does_not_wait_for_a_copy, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene("engine.threads=1", 0);
	struct route route = route_to_self(&scene);
	struct closing closing = { scene.comm, 1 };
	struct buffer from = pattern_in(HOST, SMALL, 1);
	struct weft_request *receive = start_receive(&route, slot(&scene, 0, SMALL), 1);

	cuda_stand_in_pause_copies(0);
	CHECK_OK(weft_send(scene.comm, from.bytes, SMALL, 0, 1));
	await_paused_copy();
	CHECK_OK(weft_lane_call(scene.engine, 0, close_on_lane, &closing));
	AWAIT(closing.result != 1);
	CHECK_EQ(closing.result, -EINPROGRESS);
	CHECK_EQ(weft_test(&receive, NULL), 0);
	cuda_stand_in_resume_copies();
	CHECK(result_of(receive) != -ETIMEDOUT);
	discard(from);
	close_scene(&scene);
}

STREAM_CASE(closing_an_engine_unpins_its_mirrors, DEVICE_STREAM, .ranks = 1)
{
	struct scene scene = open_scene(NULL, 0);
	uint64_t pinned;

	close_stream(&scene);
	pinned = cuda_stand_in_totals().pinned_bytes;
	close_engine(scene.engine);
	CHECK_RANGE(cuda_stand_in_totals().pinned_bytes, 0, pinned - scene.memory.size);
	scene.memory.region = NULL;
	discard(scene.memory);
}

CASE(a_list_may_name_allocations_that_touch, .ranks = 1)
{
	enum {
		TRIES = 32,
		SIZE = 64 * KIB
	};
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct weft_request *send, *receive;
	CUdeviceptr made[TRIES], low = 0;
	struct iovec halves[2];
	struct route route;
	struct buffer to;
	int count = 0;

	start_gpu();
	for (; count < TRIES && !low; count++) {
		CHECK_OK(cuMemAllocManaged(&made[count], SIZE, CU_MEM_ATTACH_GLOBAL));
		if (count && made[count] + SIZE == made[count - 1])
			low = made[count];
	}
	CHECK(low);
	halves[0] = (struct iovec){ (void *)low, SIZE };
	halves[1] = (struct iovec){ (void *)(low + SIZE), SIZE };
	fill((struct buffer){ .place = HOST, .bytes = (void *)low, .size = 2 * SIZE }, 1);
	route = open_comm_route(NULL);
	to = buffer_in(HOST, 2 * SIZE);
	options.memory = WEFT_MEMORY_CUDA;
	receive = start_receive(&route, to, 1);
	CHECK_OK(weft_isendv(route.comm, halves, 2, 0, 1, &options, &send));
	CHECK_OK(result_of(send));
	CHECK_OK(result_of(receive));
	CHECK(holds(to, 1));
	discard(to);
	while (count--)
		CHECK_OK(cuMemFree(made[count]));
}
