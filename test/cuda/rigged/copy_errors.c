/* Copies that CUDA refuses, or that fail on the GPU. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/cuda/support/buffers.h"

#include <unistd.h>

static const struct mishap {
	size_t length;
	const char *function;
	unsigned int after;
} mishaps[] = {
	{ SMALL, "cuMemcpyAsync", 0 },
	{ HUGE, "cuMemcpyAsync", 0 },
	{ HUGE, "cuMemcpyAsync", 5 },
	{ HUGE, "cuStreamQuery", 0 },
};

static void arrange(const struct mishap *mishap, int victim)
{
	note("%zu bytes, and %s fails on rank %d after %u", mishap->length, mishap->function,
	     victim, mishap->after);
	if (my_rank == victim)
		cuda_stand_in_fail(mishap->function, mishap->after, 1,
				   CUDA_ERROR_ECC_UNCORRECTABLE);
	barrier();
}

static void fail_message(const struct route *route, struct buffer room, const struct mishap *mishap,
			 int victim)
{
	struct buffer buffer = part_of(room, 0, mishap->length);
	int rc;

	arrange(mishap, victim);
	rc = result_of((my_rank == SENDER ? start_send : start_receive)(route, buffer, 0));
	if (my_rank == victim) {
		CHECK_EQ(rc, -EIO);
		CHECK_CONTAINS(weft_last_error(), "CUDA_ERROR_ECC_UNCORRECTABLE");
	} else {
		/* A short send has completed before its receive fails. */
		CHECK_EQ(rc, my_rank == SENDER && buffer.size == SMALL ? 0 : -ECONNABORTED);
	}
	CHECK(gpus_still_talk(route));
}

CASE(a_failed_copy_fails_both_ends_of_a_message_and_no_other, .ranks = 2)
{
	struct buffer room;
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	room = buffer_in(DEVICE, HUGE);
	for (size_t i = 0; i < COUNT_OF(mishaps); i++) {
		fail_message(&route, room, &mishaps[i], SENDER);
		fail_message(&route, room, &mishaps[i], RECEIVER);
	}
	discard(room);
}

static void check_flush_ends_copies(const struct route *route)
{
	uint64_t copies;

	if (my_rank == ORIGIN)
		CHECK_OK(weft_conn_flush(route->conn));
	barrier();
	copies = cuda_stand_in_calls("cuMemcpyAsync");
	usleep(5000);
	CHECK_EQ(cuda_stand_in_calls("cuMemcpyAsync"), copies);
}

/* Waits for the target's last reads, which could take a later round's failure. */
static struct weft_key renew_region(const struct route *route, struct buffer *room)
{
	CHECK_OK(weft_region_deregister(room->region));
	room->region = NULL;
	return swap_keys(enrol(route->engine, room, 0));
}

static void fail_accesses(enum operation operation)
{
	struct weft_op_options options = notify_with(7);
	struct buffer room;
	struct weft_key key;
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	room = buffer_in(DEVICE, HUGE);
	key = swap_keys(enrol(route.engine, &room, 0));
	options.region = room.region;
	for (size_t i = 0; i < 2 * COUNT_OF(mishaps); i++) {
		arrange(&mishaps[i / 2], i % 2 ? TARGET : ORIGIN);
		if (my_rank == ORIGIN)
			CHECK_EQ(result_of(post_operation(
					 &route, operation, room.bytes, mishaps[i / 2].length, &key,
					 0, operation == PUT ? &options : options_for(room))),
				 -EIO);
		if (operation == PUT)
			check_flush_ends_copies(&route);
		barrier();
		CHECK(gpus_still_talk(&route));
		CHECK_EQ(weft_conn_iprobe(route.conn, 7, NULL, NULL), 0);
		if (operation == GET)
			key = renew_region(&route, &room);
	}
	discard(room);
}

CASE(a_failed_copy_on_either_side_fails_a_put_and_its_notification, .ranks = 2)
{
	fail_accesses(PUT);
}

CASE(a_failed_copy_on_either_side_fails_a_get, .ranks = 2)
{
	fail_accesses(GET);
}

CASE(a_flush_reports_the_failed_copy_of_a_put_without_a_request, .ranks = 2)
{
	struct buffer room;
	struct weft_key key;
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	room = buffer_in(DEVICE, SMALL);
	key = swap_keys(enrol(route.engine, &room, 0));
	for (int victim = 0; victim < 2; victim++) {
		arrange(&mishaps[0], victim);
		for (int put = 0; my_rank == ORIGIN && put < 2; put++) {
			CHECK_OK(weft_conn_iput(route.conn, room.bytes, SMALL, &key, 0,
						options_for(room), NULL));
			CHECK_EQ(weft_conn_flush(route.conn), put == 0 ? -EIO : 0);
		}
		barrier();
	}
}
