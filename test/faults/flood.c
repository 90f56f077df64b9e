/* Promise 4, under load: a flood toward a peer that never receives meets a stated limit. */
#include "test/harness/harness.h"

enum {
	LENGTH = 1024,
	VARIANTS = 251,
	/* The stated limit, and the sends that finish eagerly on the default credit. */
	POSTED_MAX = WEFT_PENDING_SENDS_MAX + 4 * 1024 * 1024 / (LENGTH + 256),
	/* A few records, and far less than a copy of the message. */
	BYTES_PER_MESSAGE = 640,
	WINDOW = 4096,
};

static uint8_t payloads[VARIANTS][LENGTH];
static struct weft_request *requests[POSTED_MAX + 1];
static struct weft_conn *conn;
static bool with_callbacks;
static atomic_size_t callbacks;

static void count_success(const struct weft_status *status)
{
	CHECK_OK(status->error);
	callbacks++;
}

static int post(size_t index)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;

	CHECK_RANGE(index, 0, POSTED_MAX);
	if (with_callbacks)
		options.callback = count_success;
	return weft_conn_isend(conn, payloads[index % VARIANTS], LENGTH, index, &options,
			       with_callbacks ? NULL : &requests[index]);
}

static void check_growth_since(int64_t before)
{
	/* Sanitizers keep shadow memory and freed blocks. */
	if (!SANITIZED)
		CHECK_RANGE(resident_bytes() - before, 0, POSTED_MAX * BYTES_PER_MESSAGE);
}

static void flood(void)
{
	int64_t before = resident_bytes();
	size_t posted = 0;

	/* Keeps pushing after the first refusal, while the eager sends finish and make room. */
	for (int refusals = 0; refusals < 200;) {
		int rc = post(posted);

		if (rc == 0) {
			posted++;
			continue;
		}
		CHECK_EQ(rc, -EAGAIN);
		CHECK(posted >= WEFT_PENDING_SENDS_MAX);
		refusals++;
		idle();
	}
	publish_number("posted", (int64_t)posted);
	await_announcement("all announced");
	check_growth_since(before);
	barrier();

	await_announcement("drained");
	if (with_callbacks)
		AWAIT(callbacks == posted);
	else
		CHECK_OK(weft_waitall(posted, requests, PATIENCE_MS, NULL));
}

static void hold_then_drain(void)
{
	static uint8_t buffers[WINDOW][LENGTH];
	int64_t before = resident_bytes();
	size_t posted = look_up_number("posted");

	await_message(conn, posted - 1, NULL);
	check_growth_since(before);
	announce("all announced");
	barrier();

	for (size_t i = 0; i < posted + WINDOW; i++) {
		struct weft_status status;
		size_t slot = i % WINDOW;

		if (i >= WINDOW) {
			CHECK_OK(weft_wait(&requests[slot], PATIENCE_MS, &status));
			CHECK_EQ(status.tag, i - WINDOW);
			CHECK_EQ(memcmp(buffers[slot], payloads[status.tag % VARIANTS], LENGTH), 0);
		}
		if (i < posted)
			CHECK_OK(weft_conn_irecv(conn, buffers[slot], LENGTH, WEFT_ANY_TAG, NULL,
						 &requests[slot]));
	}
	announce("drained");
}

static void flood_then_drain(void)
{
	fill_pattern(payloads[0], sizeof(payloads), 60);
	conn = open_pair(NULL);
	if (my_rank == 0)
		flood();
	else
		hold_then_drain();
	CHECK(still_works(conn));
}

CASE(promise_4_a_flood_is_refused_in_bounded_memory_and_then_drains, .ranks = 2)
{
	flood_then_drain();
}

CASE(promise_4_a_flood_with_callbacks_meets_the_same_limit, .ranks = 2, .polls = ADAPTIVE | BUSY)
{
	with_callbacks = true;
	flood_then_drain();
}
