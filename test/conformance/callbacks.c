/* Completion callbacks, and what they may call. */
#include "test/harness/harness.h"

enum {
	TAG = 8,
	ROUNDS = 20,
};

static struct weft_engine *engine;
static struct weft_conn *conn;
static atomic_bool finished;

static struct weft_op_options calling(weft_callback callback)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	options.callback = callback;
	return options;
}

/* Runs `callback` on this rank's end of `conn`, prompted by a message from the other. */
static void run_as_callback(weft_callback callback)
{
	struct weft_op_options options = calling(callback);

	if (my_rank == 0)
		CHECK_OK(weft_conn_irecv(conn, NULL, 0, 0, &options, NULL));
	barrier();
	if (my_rank == 0)
		AWAIT(finished);
	else
		CHECK(sends(conn, 0, 0));
}

CASE(a_callback_gets_the_status_once, .ranks = 2)
{
	static const size_t lengths[] = { SMALL, LARGE };
	static struct completion sent[2], arrived[2];
	struct transfer outgoing[2], incoming[2];

	conn = open_pair(NULL);
	for (size_t i = 0; i < 2; i++) {
		struct weft_op_options options = report_to(&sent[i]);

		outgoing[i] = post_send_with(conn, lengths[i], TAG, &options);
		options = report_to(&arrived[i]);
		incoming[i] = post_receive_with(conn, LARGE, WEFT_ANY_TAG, &options);
	}
	for (size_t i = 0; i < 2; i++) {
		AWAIT(sent[i].calls && arrived[i].calls);
		CHECK_EQ(sent[i].lane, conn_info(conn).lane);
		CHECK_EQ(arrived[i].lane, conn_info(conn).lane);
		outgoing[i].request = incoming[i].request = NULL;
		outgoing[i].status = sent[i].status;
		incoming[i].status = arrived[i].status;
		CHECK(was_sent(&outgoing[i]));
		CHECK(was_received(&incoming[i], lengths[i], TAG));
	}
	CHECK_EQ(weft_lane_current(), -ENOENT);
}

static _Thread_local bool posting;
static atomic_int completions;

static void count_unless_posting(const struct weft_status *status)
{
	CHECK(!posting);
	CHECK_OK(status->error);
	completions++;
}

CASE(a_callback_never_runs_inside_its_post, .ranks = 2)
{
	struct weft_op_options options = calling(count_unless_posting);

	conn = open_pair(NULL);
	for (int i = 0; i < ROUNDS; i++)
		CHECK(sends(conn, 0, TAG));
	CHECK(still_works(conn));

	/* Each of these could finish on the spot: an eager send, or a message already here. */
	for (int i = 0; i < 2 * ROUNDS; i++) {
		posting = true;
		if (i % 2)
			CHECK_OK(weft_conn_isend(conn, NULL, 0, TAG + 1, &options, NULL));
		else
			CHECK_OK(weft_conn_irecv(conn, NULL, 0, TAG, &options, NULL));
		posting = false;
		AWAIT(completions == i + 1);
	}
}

static uint64_t ball, thrown[ROUNDS + 1];

static void return_ball(const struct weft_status *status)
{
	struct weft_op_options on_arrival = calling(return_ball);
	struct weft_op_options on_sent = calling(count_unless_posting);
	uint64_t count = ball;

	CHECK_OK(status->error);
	CHECK_EQ(status->tag, count);
	CHECK(count < ROUNDS);
	thrown[count] = count + 1;
	posting = true;
	if (count + 2 < ROUNDS)
		CHECK_OK(weft_conn_irecv(conn, &ball, sizeof(ball), count + 2, &on_arrival, NULL));
	CHECK_OK(weft_conn_isend(conn, &thrown[count], sizeof(ball), count + 1, &on_sent, NULL));
	posting = false;
}

CASE(callbacks_post_the_next_requests, .ranks = 2)
{
	struct weft_op_options options = calling(return_ball);
	const uint64_t first = 0;

	conn = open_pair(NULL);
	CHECK_OK(weft_conn_irecv(conn, &ball, sizeof(ball), my_rank, &options, NULL));
	if (my_rank == 1)
		CHECK_OK(weft_conn_send(conn, &first, sizeof(first), first));
	AWAIT(completions == ROUNDS / 2);
}

static struct transfer bystander;

static void close_own_connection(const struct weft_status *status)
{
	CHECK_OK(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
	CHECK_EQ(weft_conn_wait(conn, 0), -EBADF);
	CHECK_EQ(weft_test(&bystander.request, &bystander.status), -ECANCELED);
	finished = true;
}

CASE(a_callback_closes_its_own_connection, .ranks = 2)
{
	conn = open_pair(NULL);
	bystander = post_receive(conn, SMALL, TAG);
	run_as_callback(close_own_connection);
	CHECK_EQ(outcome(&bystander), my_rank == 0 ? -ECANCELED : -EPIPE);
}

static struct weft_listener *listener;
static struct weft_comm *comm;
static struct weft_cq *cq;

static void try_to_block(const struct weft_status *status)
{
	struct weft_message *message;
	struct weft_conn *accepted;
	struct weft_event event;

	CHECK_EQ(weft_wait(&bystander.request, WEFT_FOREVER, NULL), -EDEADLK);
	CHECK_EQ(weft_waitall(1, &bystander.request, PATIENCE_MS, NULL), -EDEADLK);
	CHECK_EQ(weft_conn_recv(conn, NULL, 0, TAG + 1, NULL), -EDEADLK);
	CHECK_EQ(weft_conn_send(conn, bystander.bytes, LARGE, TAG + 1), -EDEADLK);
	CHECK_EQ(weft_recv(comm, NULL, 0, 0, TAG, NULL), -EDEADLK);
	CHECK_EQ(weft_ssend(comm, NULL, 0, 0, TAG), -EDEADLK);
	CHECK_EQ(weft_mprobe(comm, 0, TAG, &message, NULL), -EDEADLK);
	CHECK_EQ(weft_accept(listener, WEFT_FOREVER, &accepted), -EDEADLK);
	CHECK_EQ(weft_cq_read(cq, &event, 1, WEFT_FOREVER), -EDEADLK);
	CHECK_EQ(weft_engine_close(engine), -EDEADLK);

	CHECK(is_pending(&bystander));
	CHECK_EQ(weft_accept(listener, 0, &accepted), -EAGAIN);
	CHECK_EQ(weft_cq_read(cq, &event, 1, 0), 0);
	CHECK_EQ(weft_conn_iprobe(conn, TAG, NULL, NULL), 0);
	CHECK_EQ(conn_info(conn).error, 0);
	CHECK_OK(weft_cancel(bystander.request));
	CHECK_EQ(weft_test(&bystander.request, &bystander.status), -ECANCELED);
	release(&bystander);
	finished = true;
}

CASE(a_callback_may_not_block, .ranks = 2)
{
	engine = open_engine(NULL);
	conn = connect_pair(engine);
	if (my_rank == 0) {
		CHECK_OK(weft_listen(engine, NULL, NULL, &listener));
		CHECK_OK(weft_comm_open(engine, NULL, &comm));
		cq = open_cq(engine);
		bystander = post_receive(conn, LARGE, TAG);
	}
	run_as_callback(try_to_block);

	/* The refused calls must have posted nothing. */
	CHECK(still_works(conn));
	CHECK_EQ(weft_conn_iprobe(conn, TAG + 1, NULL, NULL), 0);
	if (my_rank == 0) {
		CHECK_EQ(weft_iprobe(comm, 0, TAG, NULL), 0);
		CHECK_OK(weft_cq_destroy(cq));
	}
}
