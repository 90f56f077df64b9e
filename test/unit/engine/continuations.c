/* What collectives will stand on: contexts that users cannot match, and chains of requests. */
#include "test/unit/engine/support.h"

#include "engine/base/clock.h"

#include <unistd.h>

enum {
	INTERNAL = 7,
	TAG = 5,
	STEPS = 400,
	LARGE = 100000
};

struct runner {
	struct weft_conn *conn;
	size_t length;
	atomic_int steps;
	atomic_int error;
	atomic_bool only_on_progress_thread;
	uint32_t buffer[LARGE / sizeof(uint32_t)];
};

static int post_internal(struct weft_conn *conn, enum operation operation, void *buffer,
			 size_t length, void (*continuation)(struct request *), void *user_data,
			 struct weft_request **handle)
{
	struct request *request = request_new(caller_self(), operation);

	request->context = INTERNAL;
	request->peer = 0;
	request->tag = TAG;
	request->continuation = continuation;
	request->user_data = user_data;
	buffer_set(&request->buffer, buffer, length);
	return post(this_caller, to_handle(conn), HANDLE_CONN, request, handle);
}

static void contexts_never_meet(void **state)
{
	struct pair pair = open_pair("manual", "shm");
	struct weft_request *send, *wild, *internal;
	uint64_t secret = 1, public = 2, got_wild = 0, got_internal = 0;

	assert_int_equal(weft_conn_irecv(pair.far, &got_wild, 8, WEFT_ANY_TAG, NULL, &wild), 0);
	assert_int_equal(post_internal(pair.near, OP_SEND, &secret, 8, NULL, NULL, &send), 0);
	assert_int_equal(weft_wait(&send, PATIENCE_MS, NULL), 0);
	assert_int_equal(weft_conn_send(pair.near, &public, 8, TAG), 0);
	assert_int_equal(weft_wait(&wild, PATIENCE_MS, NULL), 0);
	assert_int_equal(got_wild, public);
	assert_int_equal(weft_conn_iprobe(pair.far, WEFT_ANY_TAG, NULL, NULL), 0);
	assert_int_equal(weft_conn_iprobe(pair.far, TAG, NULL, NULL), 0);

	assert_int_equal(
		post_internal(pair.far, OP_RECEIVE, &got_internal, 8, NULL, NULL, &internal), 0);
	assert_int_equal(weft_wait(&internal, PATIENCE_MS, NULL), 0);
	assert_int_equal(got_internal, secret);
	close_pair(&pair);
}

/* Receive, add one, send, and again: each step is posted by the one before it. */
static void take_next_step(struct request *request)
{
	struct runner *runner = request->user_data;
	bool received = request->operation == OP_RECEIVE;
	int error = request->error;

	request_free(this_caller, request);
	if (!atomic_load(&this_caller->is_progress_thread))
		runner->only_on_progress_thread = false;
	if (received)
		runner->buffer[runner->length / sizeof(uint32_t) - 1]++;
	if (!error && runner->steps + 1 < STEPS)
		error = post_internal(runner->conn, received ? OP_SEND : OP_RECEIVE, runner->buffer,
				      runner->length, take_next_step, runner, NULL);
	runner->error = error;
	runner->steps++;
}

static void run_relay(const char *drivers, size_t length)
{
	static struct runner runners[2];
	struct pair pair = open_pair("busy", drivers);
	uint64_t deadline = clock_deadline(6 * PATIENCE_MS);
	uint32_t *last = &runners[1].buffer[length / sizeof(uint32_t) - 1];

	memset(runners, 0, sizeof(runners));
	for (int i = 0; i < 2; i++) {
		runners[i].conn = i ? pair.far : pair.near;
		runners[i].length = length;
		runners[i].only_on_progress_thread = true;
		assert_int_equal(post_internal(runners[i].conn, i ? OP_RECEIVE : OP_SEND,
					       runners[i].buffer, length, take_next_step,
					       &runners[i], NULL),
				 0);
	}
	/* The application makes no call meanwhile. */
	while ((runners[0].steps < STEPS || runners[1].steps < STEPS) && clock_now() < deadline)
		usleep(1000);

	for (int i = 0; i < 2; i++) {
		assert_int_equal(runners[i].error, 0);
		assert_int_equal(runners[i].steps, STEPS);
		assert_true(runners[i].only_on_progress_thread);
	}
	assert_int_equal(*last, STEPS - 1);
	close_pair(&pair);
}

static void eager_requests_chain_on_the_lane(void **state)
{
	run_relay("shm", 4);
	run_relay("tcp", 4);
}

static void rendezvous_requests_chain_on_the_lane(void **state)
{
	run_relay("shm", LARGE);
	run_relay("tcp", LARGE);
}

static void a_chain_hears_of_a_lost_peer(void **state)
{
	static struct runner runner = { .length = 4 };
	struct pair pair = open_pair("manual", "tcp");
	uint64_t deadline = clock_deadline(PATIENCE_MS);

	runner.conn = pair.far;
	assert_int_equal(post_internal(pair.far, OP_RECEIVE, runner.buffer, 4, take_next_step,
				       &runner, NULL),
			 0);
	assert_int_equal(weft_conn_close(pair.near, WEFT_CLOSE_FORCE), 0);
	while (!runner.error && clock_now() < deadline)
		weft_engine_step(pair.engine);
	assert_int_equal(runner.error, -ECONNRESET);
	assert_int_equal(weft_engine_close(pair.engine), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(contexts_never_meet),
		cmocka_unit_test(eager_requests_chain_on_the_lane),
		cmocka_unit_test(rendezvous_requests_chain_on_the_lane),
		cmocka_unit_test(a_chain_hears_of_a_lost_peer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
