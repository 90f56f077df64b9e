/* Testing and waiting. */
#include "test/harness/harness.h"

enum {
	TAG = 6,
	UNTOUCHED = 12345,
};

static char buffers[6][8];

static struct weft_request *post_tagged_receive(struct weft_conn *conn, int tag)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct weft_request *request;

	options.user_data = buffers[tag];
	CHECK_OK(
		weft_conn_irecv(conn, buffers[tag], sizeof(buffers[tag]), tag, &options, &request));
	return request;
}

CASE(test_reports_pending_then_success_or_the_error, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct weft_request *fits = post_tagged_receive(conn, 0);
	struct weft_request *too_short = post_tagged_receive(conn, 1);
	struct weft_status status;
	int rc;

	CHECK_EQ(weft_test(&fits, &status), 0);
	CHECK(fits != NULL);
	barrier();
	CHECK(sends(conn, 5, 0));
	CHECK(sends(conn, 9, 1));

	/* No other call drives the engine here, so testing must. */
	while ((rc = weft_test(&fits, &status)) == 0)
		sched_yield();
	CHECK_EQ(rc, 1);
	CHECK(fits == NULL);
	CHECK_EQ(status.length, 5);
	CHECK(status.user_data == buffers[0]);

	AWAIT((rc = weft_test(&too_short, NULL)) != 0);
	CHECK_EQ(rc, -EMSGSIZE);
	CHECK(too_short == NULL);
}

CASE(a_null_request_counts_as_finished, .ranks = 1)
{
	struct weft_request *requests[2] = { NULL, NULL };
	struct weft_status status = { .error = UNTOUCHED, .length = UNTOUCHED }, statuses[2];
	size_t indices[2];

	CHECK_EQ(weft_test(&requests[0], &status), 1);
	CHECK_EQ(status.error, 0);
	CHECK_EQ(status.length, 0);
	CHECK_OK(weft_wait(&requests[0], WEFT_FOREVER, NULL));
	CHECK_OK(weft_waitall(2, requests, WEFT_FOREVER, NULL));
	CHECK_OK(weft_waitall(0, requests, WEFT_FOREVER, NULL));
	CHECK_EQ(weft_testsome(2, requests, indices, statuses), 0);
}

CASE(testsome_packs_the_finished_requests, .ranks = 2)
{
	static const size_t finished[] = { 1, 3, 5 };
	struct weft_conn *conn = open_pair(NULL);
	struct weft_request *requests[6] = { 0 };
	struct weft_status statuses[6];
	size_t indices[6];

	for (int tag = 1; tag < 6; tag++)
		requests[tag] = post_tagged_receive(conn, tag);
	CHECK_EQ(weft_testsome(6, requests, indices, statuses), 0);
	barrier();
	CHECK(sends(conn, 5, 5));
	CHECK(sends(conn, 99, 3));
	CHECK(sends(conn, 1, 1));
	CHECK(still_works(conn));

	requests[0] = (struct weft_request *)conn;
	CHECK_EQ(weft_testsome(6, requests, indices, statuses), -EBADF);
	requests[0] = NULL;
	CHECK_EQ(weft_testsome(6, requests, indices, statuses), COUNT_OF(finished));
	for (size_t i = 0; i < COUNT_OF(finished); i++) {
		CHECK_EQ(indices[i], finished[i]);
		CHECK_EQ(statuses[i].tag, finished[i]);
		CHECK_EQ(statuses[i].error, finished[i] == 3 ? -EMSGSIZE : 0);
		CHECK(statuses[i].user_data == buffers[finished[i]]);
		CHECK(requests[finished[i]] == NULL);
	}
	barrier();

	CHECK(sends(conn, 4, 4));
	while (weft_testsome(6, requests, indices, statuses) == 0)
		sched_yield();
	CHECK_EQ(indices[0], 4);
	CHECK(requests[2] != NULL);
}

CASE(a_wait_that_times_out_leaves_the_request_pending, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct transfer receive = post_receive(conn, LARGE, TAG);
	int64_t start = now_ms();

	CHECK_EQ(weft_wait(&receive.request, 0, NULL), -ETIMEDOUT);
	CHECK_EQ(weft_wait(&receive.request, QUIET_MS, NULL), -ETIMEDOUT);
	CHECK_RANGE(now_ms() - start, QUIET_MS - 1, QUIET_MS + SLACK_MS);
	barrier();
	CHECK(sends(conn, LARGE, TAG));
	CHECK_OK(weft_wait(&receive.request, WEFT_FOREVER, &receive.status));
	CHECK(was_received(&receive, LARGE, TAG));
}

CASE(waitall_can_be_repeated_after_a_timeout, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct weft_request *requests[4] = { 0 };
	struct weft_status statuses[4];
	int64_t start;

	for (int tag = 0; tag < 4; tag++) {
		statuses[tag].tag = UNTOUCHED;
		requests[tag] = tag == 0 ? NULL : post_tagged_receive(conn, tag);
	}
	CHECK(sends(conn, 2, 2));
	CHECK(still_works(conn));
	start = now_ms();
	CHECK_EQ(weft_waitall(4, requests, QUIET_MS, statuses), -ETIMEDOUT);
	CHECK_RANGE(now_ms() - start, QUIET_MS - 1, QUIET_MS + SLACK_MS);
	CHECK(requests[1] && !requests[2] && requests[3]);
	CHECK_EQ(statuses[1].tag, UNTOUCHED);
	CHECK_EQ(statuses[3].tag, UNTOUCHED);
	barrier();

	CHECK(sends(conn, 99, 1));
	CHECK(sends(conn, 3, 3));
	CHECK_EQ(weft_waitall(4, requests, WEFT_FOREVER, statuses), -EMSGSIZE);
	CHECK_EQ(statuses[0].tag, UNTOUCHED);
	for (int tag = 1; tag < 4; tag++) {
		CHECK(requests[tag] == NULL);
		CHECK_EQ(statuses[tag].tag, tag);
		CHECK_EQ(statuses[tag].error, tag == 1 ? -EMSGSIZE : 0);
	}
}

CASE(waitall_spans_lanes_and_engines, .ranks = 2)
{
	struct weft_engine *two_lanes = open_engine("engine.threads=2");
	struct weft_conn *conns[] = { connect_pair(two_lanes), connect_pair(two_lanes),
				      open_pair(NULL) };
	struct transfer transfers[2 * COUNT_OF(conns)];
	struct weft_request *requests[COUNT_OF(transfers)];
	struct weft_status statuses[COUNT_OF(transfers)];

	for (size_t i = 0; i < COUNT_OF(transfers); i++) {
		transfers[i] = i % 2 ? post_send(conns[i / 2], LARGE, TAG)
				     : post_receive(conns[i / 2], LARGE, TAG);
		requests[i] = transfers[i].request;
	}
	CHECK_OK(weft_waitall(COUNT_OF(requests), requests, PATIENCE_MS, statuses));
	for (size_t i = 0; i < COUNT_OF(transfers); i++) {
		transfers[i].request = requests[i];
		transfers[i].status = statuses[i];
		CHECK(i % 2 ? was_sent(&transfers[i]) : was_received(&transfers[i], LARGE, TAG));
	}
}

CASE(a_sleeping_wait_wakes_for_a_late_message, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);

	for (int round = 0; round < 4; round++) {
		size_t length = round < 2 ? SMALL : LARGE;
		int64_t start = now_ms();

		if (my_rank == round % 2) {
			idle_for(QUIET_MS / 2);
			CHECK(sends(conn, length, TAG));
		} else {
			CHECK(receives(conn, length, TAG));
		}
		CHECK_RANGE(now_ms() - start, 0, SLACK_MS);
	}
}
