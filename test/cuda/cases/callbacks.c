/* GPU memory in callbacks, whose thread may make no CUDA call. */
#include "test/cuda/support/buffers.h"

enum {
	ROUNDS = 6
};

static struct route route;
static struct buffer relayed;
static atomic_int rounds_done;

static void on_sent(const struct weft_status *status);

static void on_received(const struct weft_status *status)
{
	struct weft_op_options *options = options_for(relayed);

	CHECK_OK(status->error);
	options->callback = on_sent;
	CHECK_OK(weft_conn_isend(route.conn, relayed.bytes, status->length, 0, options, NULL));
}

static void receive_next(void)
{
	struct weft_op_options *options = options_for(relayed);

	options->callback = on_received;
	CHECK_OK(weft_conn_irecv(route.conn, relayed.bytes, relayed.size, 0, options, NULL));
}

static void on_sent(const struct weft_status *status)
{
	CHECK_OK(status->error);
	if (++rounds_done < ROUNDS)
		receive_next();
}

static void on_told_to_start(const struct weft_status *status)
{
	receive_next();
}

/* Weft's first sight of GPU memory may then be on the progress thread. */
static void echo_from_callbacks(bool is_registered)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	relayed = buffer_in(DEVICE, LARGE);
	if (is_registered)
		enrol(route.engine, &relayed, 0);
	options.callback = on_told_to_start;
	CHECK_OK(weft_conn_irecv(route.conn, NULL, 0, 1, &options, NULL));
	AWAIT(rounds_done == ROUNDS);
	discard(relayed);
}

static void run_echo(bool is_registered)
{
	start_gpu();
	route = open_raw_route(NULL);
	if (my_rank == RECEIVER) {
		echo_from_callbacks(is_registered);
		return;
	}
	CHECK(sends(route.conn, 0, 1));
	for (size_t round = 0; round < ROUNDS; round++) {
		size_t length = (round % 2 ? LARGE : SMALL) - round;

		CHECK(sends(route.conn, length, 0));
		CHECK(receives(route.conn, length, 0));
	}
}

CASE(a_callback_posts_gpu_buffers, .ranks = 2)
{
	run_echo(false);
}

CASE(a_callback_posts_the_buffers_of_a_gpu_region, .ranks = 2)
{
	run_echo(true);
}

static void call_what_needs_cuda(const struct weft_status *status)
{
	CHECK_EQ(weft_memory_type(relayed.bytes), -EDEADLK);
	CHECK_EQ(try_enrol(route.engine, &relayed, 0, 0), -EDEADLK);
	rounds_done++;
}

CASE(a_callback_is_refused_what_needs_cuda, .ranks = 1)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	start_gpu();
	route = open_comm_route(NULL);
	relayed = buffer_in(DEVICE, SMALL);
	options.callback = call_what_needs_cuda;
	CHECK_OK(weft_irecv(route.comm, NULL, 0, 0, 0, &options, NULL));
	CHECK_OK(weft_send(route.comm, NULL, 0, 0, 0));
	AWAIT(rounds_done == 1);
}
