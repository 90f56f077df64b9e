/* Completion queues, their descriptors, and connection events. */
#include "test/harness/harness.h"

#include <poll.h>

enum {
	TAG = 2
};

static char marks[3];

static bool is_readable(struct weft_cq *cq, int timeout_ms)
{
	struct pollfd descriptor = { .fd = weft_cq_fd(cq), .events = POLLIN };

	CHECK(descriptor.fd >= 0);
	return poll(&descriptor, 1, timeout_ms) == 1;
}

/* As an event loop does: asleep on the descriptor, and making no other call unless it must step. */
static struct weft_event poll_for_event(struct weft_cq *cq)
{
	struct weft_event event;

	if (poll_mode() == MANUAL)
		AWAIT(is_readable(cq, 0));
	else
		CHECK(is_readable(cq, PATIENCE_MS));
	CHECK_EQ(weft_cq_read(cq, &event, 1, 0), 1);
	return event;
}

static struct weft_op_options reporting_to(struct weft_cq *cq, void *user_data)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	options.cq = cq;
	options.user_data = user_data;
	return options;
}

CASE(a_queue_reports_completions_through_its_descriptor, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn = connect_pair(engine);
	struct weft_op_options options = reporting_to(open_cq(engine), marks);

	for (int round = 0; round < 4; round++) {
		size_t length = round < 2 ? SMALL : LARGE;
		bool sending = my_rank == round % 2;
		struct transfer transfer;
		struct weft_event event;

		CHECK(!is_readable(options.cq, 0));
		transfer = sending ? post_send_with(conn, length, TAG, &options)
				   : post_receive_with(conn, length, TAG, &options);
		event = poll_for_event(options.cq);
		CHECK_EQ(event.type, WEFT_EVENT_COMPLETION);
		CHECK(event.status.user_data == marks);
		CHECK(event.listener == NULL);
		transfer.request = NULL;
		transfer.status = event.status;
		CHECK(sending ? was_sent(&transfer) : was_received(&transfer, length, TAG));
	}
	CHECK_OK(weft_cq_destroy(options.cq));
}

CASE(an_empty_queue_waits_out_its_timeout, .ranks = 1)
{
	struct weft_cq *cq = open_cq(open_engine(NULL));
	int64_t start = now_ms();
	struct weft_event event;

	CHECK_EQ(weft_cq_read(cq, &event, 1, 0), 0);
	CHECK_EQ(weft_cq_read(cq, &event, 1, QUIET_MS), 0);
	CHECK_RANGE(now_ms() - start, QUIET_MS - 1, QUIET_MS + SLACK_MS);
	CHECK_OK(weft_cq_destroy(cq));
}

CASE(a_queue_grows_and_keeps_its_order, .ranks = 2)
{
	enum {
		MESSAGES = 10000
	};
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn = connect_pair(engine);
	struct weft_op_options options = reporting_to(open_cq(engine), NULL);
	struct weft_event events[333];

	for (int i = 0; i < MESSAGES; i++) {
		if (my_rank == 0)
			CHECK_OK(weft_conn_isend(conn, NULL, 0, i, &options, NULL));
		else
			CHECK_OK(weft_conn_irecv(conn, NULL, 0, WEFT_ANY_TAG, &options, NULL));
	}
	CHECK(still_works(conn));
	for (int taken = 0; taken < MESSAGES;) {
		int count;

		CHECK(is_readable(options.cq, PATIENCE_MS));
		count = weft_cq_read(options.cq, events, COUNT_OF(events), 0);
		CHECK_RANGE(count, 1, COUNT_OF(events));
		for (int i = 0; i < count; i++, taken++) {
			CHECK_OK(events[i].status.error);
			CHECK_EQ(events[i].status.tag, taken);
		}
	}
	CHECK(!is_readable(options.cq, 0));
	CHECK_OK(weft_cq_destroy(options.cq));
}

static void serve_through_queue(struct weft_engine *engine, struct weft_cq *cq)
{
	struct weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_listener *listener;

	options.cq = cq;
	options.user_data = &marks[0];
	listener = listen_as("server", engine, NULL, &options);
	for (int round = 0; round < 2; round++) {
		struct weft_event accepted = poll_for_event(cq), ended;

		CHECK_EQ(accepted.type, WEFT_EVENT_ACCEPT);
		CHECK(accepted.listener == listener && accepted.comm == NULL);
		CHECK(accepted.status.user_data == &marks[0]);
		CHECK(still_works(accepted.conn));
		barrier();
		if (round == 0) {
			ended = poll_for_event(cq);
			CHECK_EQ(ended.type, WEFT_EVENT_DISCONNECT);
			CHECK_EQ(ended.status.error, -EPIPE);
			CHECK(ended.conn == accepted.conn && ended.status.user_data == &marks[0]);
		}
		weft_conn_close(accepted.conn, WEFT_CLOSE_FORCE);
		barrier();
	}
}

static void connect_through_queue(struct weft_engine *engine, struct weft_cq *cq)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;

	options.cq = cq;
	options.user_data = &marks[1];
	for (int round = 0; round < 2; round++) {
		struct weft_event event;
		struct weft_conn *conn;

		CHECK_OK(weft_connect(engine, look_up("server"), &options, &conn));
		event = poll_for_event(cq);
		CHECK_EQ(event.type, WEFT_EVENT_CONNECT);
		CHECK(event.conn == conn && event.listener == NULL && event.comm == NULL);
		CHECK(event.status.user_data == &marks[1]);
		CHECK_OK(weft_conn_wait(conn, 0));
		CHECK(still_works(conn));
		barrier();
		if (round == 1) {
			event = poll_for_event(cq);
			CHECK_EQ(event.type, WEFT_EVENT_DISCONNECT);
			CHECK_EQ(event.status.error, -ECONNRESET);
			CHECK(event.conn == conn && event.status.user_data == &marks[1]);
		}
		weft_conn_close(conn, WEFT_CLOSE_GRACEFUL);
		barrier();
	}
}

CASE(a_queue_reports_accepts_connects_and_disconnects, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_cq *cq = open_cq(engine);
	struct weft_event event;

	if (my_rank == 0)
		serve_through_queue(engine, cq);
	else
		connect_through_queue(engine, cq);
	/* Closing on this side raised nothing. */
	CHECK_EQ(weft_cq_read(cq, &event, 1, QUIET_MS), 0);
	CHECK_OK(weft_cq_destroy(cq));
}

CASE(a_queue_reports_a_failed_connect, .ranks = 1)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_event event;
	struct weft_conn *conn;

	options.cq = open_cq(engine);
	CHECK_OK(weft_connect(engine, reserved_address(0), &options, &conn));
	event = next_event(options.cq);
	CHECK_EQ(event.type, WEFT_EVENT_DISCONNECT);
	CHECK_EQ(event.status.error, -ECONNREFUSED);
	CHECK(event.conn == conn);
	CHECK_OK(weft_cq_destroy(options.cq));
}

CASE(a_queue_reports_a_rank_that_leaves, .ranks = 2)
{
	struct weft_comm_options options = WEFT_COMM_OPTIONS_INIT;
	struct weft_engine *engine = open_engine(NULL);
	struct weft_event event;
	struct weft_comm *comm;

	options.cq = open_cq(engine);
	options.user_data = &marks[2];
	comm = open_comm(engine, &options);
	CHECK(trades_with(comm, !my_rank));
	if (my_rank == 1) {
		CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
	} else {
		event = next_event(options.cq);
		CHECK_EQ(event.type, WEFT_EVENT_DISCONNECT);
		CHECK_EQ(event.status.peer, 1);
		CHECK_EQ(event.status.error, -EPIPE);
		CHECK(event.comm == comm && event.conn == NULL);
		CHECK(event.status.user_data == &marks[2]);
	}
	CHECK_OK(weft_cq_destroy(options.cq));
}

CASE(a_destroyed_queue_drops_its_events, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *conn = connect_pair(engine);
	struct weft_op_options options = reporting_to(open_cq(engine), NULL);
	struct transfer unread = post_send_with(conn, SMALL, TAG, &options);
	struct transfer future = post_receive_with(conn, SMALL, TAG + 1, &options);

	AWAIT(is_readable(options.cq, 0));
	CHECK_OK(weft_cq_destroy(options.cq));
	CHECK_EQ(weft_conn_irecv(conn, NULL, 0, TAG, &options, NULL), -EBADF);
	barrier();
	CHECK(sends(conn, SMALL, TAG + 1));
	CHECK(receives(conn, SMALL, TAG));
	CHECK(still_works(conn));
	CHECK(holds_pattern(future.bytes, SMALL, message_seed(SMALL, TAG + 1)));
	release(&unread);
	release(&future);
}

CASE(a_queue_outlives_its_engine, .ranks = 1)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_op_options options = reporting_to(open_cq(engine), marks);
	struct weft_comm *comm;

	CHECK_OK(weft_comm_open(engine, NULL, &comm));
	CHECK_OK(weft_irecv(comm, NULL, 0, 0, TAG, &options, NULL));
	close_engine(engine);
	CHECK_EQ(next_event(options.cq).status.error, -ECANCELED);
	CHECK_OK(weft_cq_destroy(options.cq));
}
