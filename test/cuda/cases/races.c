/* Cancelling, aborting and destroying at arbitrary moments. Any outcome must be a whole one. */
#include "test/cuda/support/scene.h"

enum {
	ROUNDS = 40
};

static void dally(uint64_t *random)
{
	for (size_t turns = random_below(random, 8); turns > 0; turns--)
		idle();
}

static bool is_cut_short(int error)
{
	return error == -ECANCELED || error == -ECONNABORTED ||
	       complain("it ended with %d: %s", error, weft_last_error());
}

CASE(cancelling_races_with_staged_messages, .ranks = 2)
{
	uint64_t random = 1;
	struct buffer room;
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	room = buffer_in(DEVICE, MIB);
	for (uint64_t round = 0; round < ROUNDS; round++) {
		struct buffer buffer = part_of(room, 0, round % 3 ? MIB : SMALL);
		struct weft_request *request;
		int rc;

		note("round %" PRIu64, round);
		fill(buffer, my_rank == SENDER ? round : ~round);
		request = (my_rank == SENDER ? start_send : start_receive)(&route, buffer, round);
		barrier();
		dally(&random);
		/* The other rank follows, since a request that was never matched stays pending. */
		if (my_rank == (int)(round % 2))
			CHECK_OK(weft_cancel(request));
		barrier();
		dally(&random);
		CHECK_OK(weft_cancel(request));
		rc = result_of(request);
		CHECK(rc == 0 ? holds(buffer, round) : is_cut_short(rc));
		wipe(buffer);
		barrier();
		CHECK(is_untouched(buffer));
	}
	CHECK(gpus_still_talk(&route));
	discard(room);
}

STREAM_CASE(aborting_races_with_a_streams_transfers, ALL_STREAMS, .ranks = 1)
{
	struct scene scene = open_scene(NULL, WEFT_STREAM_CARRY_ON);
	uint64_t random = 2;

	for (uint64_t round = 0; round < ROUNDS; round++) {
		size_t length = round % 3 ? LARGE : SMALL;
		struct buffer sent = slot(&scene, 0, length), received = slot(&scene, 1, length);
		struct weft_transfer *both[2];
		int rc;

		note("round %" PRIu64, round);
		fill(sent, round);
		both[0] = plan_recv(&scene, received, round);
		both[1] = plan_send(&scene, sent, round);
		CHECK_OK(weft_stream_post(scene.stream, 2, both));
		CHECK_OK(weft_stream_wait(scene.stream, 2, both));
		dally(&random);
		CHECK_OK(weft_transfer_abort(both[round % 2]));
		CHECK_OK(weft_transfer_abort(both[!(round % 2)]));
		rc = drain(&scene);
		CHECK(rc == 0 || is_cut_short(rc));
		rc = weft_transfer_wait(both[0], PATIENCE_MS, NULL);
		CHECK(rc == 0 ? holds(received, round) : is_cut_short(rc));
	}
	close_scene(&scene);
}

static struct scene common;
static uint64_t common_round;

static int exchange_with_self(int index)
{
	struct buffer sent = slot(&common, 2 * index, SMALL);
	struct buffer received = slot(&common, 2 * index + 1, SMALL);
	uint64_t tag = 2 * common_round + index;
	int rc = weft_stream_isend(common.stream, sent.bytes, SMALL, 0, tag, options_for(sent),
				   NULL);

	if (rc == 0)
		rc = weft_stream_recv(common.stream, received.bytes, SMALL, 0, tag,
				      options_for(received), NULL);
	return rc < 0 ? rc : weft_stream_synchronize(common.stream, PATIENCE_MS);
}

static void queue_or_destroy(int index)
{
	uint64_t random = common_round;
	int rc;

	if (index == 2) {
		dally(&random);
		CHECK_OK(weft_stream_destroy(common.stream));
		return;
	}
	do
		rc = exchange_with_self(index);
	while (rc == 0);
	CHECK(rc == -EBADF || is_cut_short(rc));
}

STREAM_CASE(destroying_races_with_threads_that_queue, ALL_STREAMS, .ranks = 1, .threaded = true)
{
	common = open_scene(NULL, 0);
	for (common_round = 0; common_round < ROUNDS; common_round++) {
		run_threads(3, queue_or_destroy);
		common.stream = NULL;
		close_stream(&common);
		common = second_stream(&common, 0);
	}
	close_scene(&common);
}
