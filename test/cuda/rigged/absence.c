/* Hosts whose GPU is missing, or lacks something. */
#include "test/cuda/stand_in/stand_in.h"
#include "test/cuda/support/buffers.h"

static void check_that_only_host_memory_works(const char *clue)
{
	struct route route = open_comm_route(NULL);
	uint8_t bytes[SMALL] = { 0 };
	struct buffer claimed = { DEVICE, bytes, .size = SMALL };
	struct weft_request *request;

	CHECK_EQ(weft_memory_type(bytes), WEFT_MEMORY_HOST);
	CHECK_EQ(
		weft_isend(route.comm, bytes, SMALL, route.peer, 0, options_for(claimed), &request),
		-EOPNOTSUPP);
	CHECK_CONTAINS(weft_last_error(), clue);
	CHECK_EQ(
		weft_irecv(route.comm, bytes, SMALL, route.peer, 0, options_for(claimed), &request),
		-EOPNOTSUPP);
	CHECK_EQ(try_enrol(route.engine, &claimed, READ_WRITE, 0), -EOPNOTSUPP);
	CHECK_CONTAINS(weft_last_error(), clue);
	CHECK(trades_with(route.comm, route.peer));
}

CASE(without_a_gpu_only_host_memory_works, .ranks = 2)
{
	CHECK_OK(setenv("CUDA_VISIBLE_DEVICES", "", true));
	check_that_only_host_memory_works("no GPU");
}

CASE(with_too_old_a_driver_only_host_memory_works, .ranks = 1)
{
	cuda_stand_in_hide("cuStreamGetId");
	check_that_only_host_memory_works("cuStreamGetId");
}

CASE(host_memory_starts_no_cuda, .ranks = 2)
{
	struct route route = open_comm_route(NULL);

	CHECK(trades_with(route.comm, route.peer));
	CHECK_EQ(cuda_stand_in_totals().calls, 0);
	CHECK_EQ(weft_memory_type(&route), WEFT_MEMORY_HOST);
	CHECK_EQ(cuda_stand_in_calls("cuInit"), 0);
}

CASE(without_pinned_memory_messages_still_pass, .ranks = 2)
{
	struct buffer buffer;
	struct route route;

	start_gpu();
	cuda_stand_in_fail("cuMemHostRegister", 0, CUDA_STAND_IN_ALWAYS, CUDA_ERROR_OUT_OF_MEMORY);
	route = open_raw_route(NULL);
	CHECK(gpus_still_talk(&route));
	buffer = buffer_in(DEVICE, LARGE);
	CHECK_EQ(try_enrol(route.engine, &buffer, 0, WEFT_REGION_STREAMED), -ENOMEM);
	CHECK_EQ(cuda_stand_in_totals().pinned_bytes, 0);
}

CASE(staging_outlives_a_context, .ranks = 2)
{
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	for (int round = 0; round < 3; round++) {
		CHECK(gpus_still_talk(&route));
		/* Its memory is unpinned with the context, and must be pinned anew. */
		CHECK(cuda_stand_in_totals().pinned_bytes > 0);
		CHECK_OK(cuDevicePrimaryCtxRelease(0));
		CHECK_EQ(cuda_stand_in_totals().pinned_bytes, 0);
		start_gpu();
	}
}
