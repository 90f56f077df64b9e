/* Telling memories apart, and what is refused for a GPU's. */
#include "test/cuda/support/buffers.h"

static struct route open_lone_route(void)
{
	start_gpu();
	return open_comm_route(NULL);
}

CASE(every_memory_has_its_type_and_path, .ranks = 1)
{
	struct route route = open_lone_route();

	for (enum place place = HOST; place <= MAPPED; place++) {
		struct buffer buffer = buffer_in(place, SMALL);
		bool is_gpus = place == DEVICE || place == MANAGED;

		CHECK_EQ(weft_memory_type(buffer.bytes + SMALL - 1),
			 is_gpus ? WEFT_MEMORY_CUDA : WEFT_MEMORY_HOST);
		enrol(route.engine, &buffer, 0);
		CHECK_EQ(weft_region_path(buffer.region),
			 is_gpus ? WEFT_PATH_STAGED : WEFT_PATH_HOST);
		CHECK_OK(weft_region_flush(buffer.region));
		discard(buffer);
		CHECK_EQ(weft_memory_type(buffer.bytes), WEFT_MEMORY_HOST);
	}
}

/* The error may come from posting, or from the request once it has met its partner. */
static int send_from(const struct route *route, const struct iovec *segments, size_t count)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct weft_request *send;
	struct transfer receive;
	int rc;

	options.memory = WEFT_MEMORY_CUDA;
	rc = weft_isendv(route->comm, segments, count, 0, 0, &options, &send);
	if (rc < 0)
		return rc;
	receive = post_receive_from(route->comm, 0, 2 * SMALL, 0);
	rc = result_of(send);
	CHECK_EQ(outcome(&receive), rc < 0 ? -ECONNABORTED : 0);
	return rc;
}

static int receive_into(const struct route *route, const struct iovec *segments, size_t count)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct weft_request *receive;
	struct transfer send;
	size_t length = 0;
	int rc;

	options.memory = WEFT_MEMORY_CUDA;
	rc = weft_irecvv(route->comm, segments, count, 0, 0, &options, &receive);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < count; i++)
		length += segments[i].iov_len;
	send = post_send_to(route->comm, 0, length, 0);
	rc = result_of(receive);
	CHECK(outcome(&send) != -ETIMEDOUT);
	return rc;
}

CASE(memory_that_cuda_does_not_know_is_a_fault, .ranks = 1)
{
	struct route route = open_lone_route();
	struct buffer good = buffer_in(DEVICE, SMALL), host = buffer_in(HOST, SMALL);
	struct buffer freed = buffer_in(DEVICE, SMALL);
	const struct iovec bad[] = { { host.bytes, SMALL },
				     { freed.bytes, SMALL },
				     { good.bytes, SMALL + 100 } };

	/* Staging maps its pool at first use, and that could take the freed address. */
	CHECK_OK(send_from(&route, &(struct iovec){ good.bytes, SMALL }, 1));
	discard(freed);
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		struct buffer claimed = { DEVICE, bad[i].iov_base, .size = bad[i].iov_len };
		const struct iovec second[] = { { good.bytes, 1 }, bad[i] };

		note("buffer %zu", i);
		CHECK_EQ(try_enrol(route.engine, &claimed, READ_WRITE, 0), -EFAULT);
		CHECK_EQ(send_from(&route, &bad[i], 1), -EFAULT);
		CHECK_EQ(receive_into(&route, &bad[i], 1), -EFAULT);
		CHECK_EQ(send_from(&route, second, 2), -EFAULT);
		CHECK_EQ(receive_into(&route, second, 2), -EFAULT);
	}
	CHECK(is_untouched(host));
	CHECK(trades_with(route.comm, 0));
	discard(host);
}

CASE(a_region_cannot_span_the_gap_between_allocations, .ranks = 1)
{
	struct route route = open_lone_route();
	struct buffer first = buffer_in(DEVICE, SMALL), second = buffer_in(DEVICE, SMALL);
	struct buffer both = first.for_kernels < second.for_kernels ? first : second;

	both.size = llabs((long long)(second.for_kernels - first.for_kernels)) + SMALL;
	CHECK_EQ(try_enrol(route.engine, &both, READ_WRITE, 0), -EFAULT);
}

CASE(a_buffer_must_lie_in_the_region_that_it_names, .ranks = 1)
{
	struct route route = open_lone_route();
	struct buffer whole = buffer_in(DEVICE, 3 * SMALL), middle = part_of(whole, SMALL, SMALL);
	struct weft_request *request;

	enrol(route.engine, &middle, 0);
	CHECK_EQ(weft_isend(route.comm, middle.bytes - 1, 2, 0, 0, options_for(middle), &request),
		 -ERANGE);
	CHECK_EQ(weft_irecv(route.comm, middle.bytes, SMALL + 1, 0, 0, options_for(middle),
			    &request),
		 -ERANGE);
}

CASE(gpu_memory_takes_no_atomic_and_no_collective, .ranks = 1)
{
	struct route route = open_lone_route();
	struct buffer gpu = buffer_in(DEVICE, 64), host = buffer_in(HOST, 64);
	struct weft_request *request;
	struct weft_key key;

	CHECK_EQ(try_enrol(route.engine, &gpu, ALL_RIGHTS, 0), -EOPNOTSUPP);
	CHECK_EQ(try_enrol(route.engine, &gpu, READ_WRITE, WEFT_REGION_PINNED), -EOPNOTSUPP);
	CHECK_OK(try_enrol(route.engine, &host, ALL_RIGHTS, 0));
	key = region_key(host.region);
	for (int is_registered = 0; is_registered <= 1; is_registered++) {
		if (is_registered)
			enrol(route.engine, &gpu, 0);
		CHECK_EQ(weft_ifetch_add(route.comm, 0, &key, 0, 1, (uint64_t *)gpu.bytes,
					 options_for(gpu), &request),
			 -EOPNOTSUPP);
		CHECK_EQ(weft_ibroadcast(route.comm, gpu.bytes, 8, 0, options_for(gpu), &request),
			 -EOPNOTSUPP);
	}
	key = region_key(gpu.region);
	CHECK_EQ(weft_fetch_add(route.comm, 0, &key, 0, 1, NULL), -EACCES);
	CHECK(is_untouched(gpu) && is_untouched(host));
	discard(host);
}

CASE(a_get_into_a_gpu_needs_a_request, .ranks = 1)
{
	struct route route = open_lone_route();
	struct buffer gpu = buffer_in(DEVICE, SMALL), source = pattern_in(DEVICE, SMALL, 1);
	struct weft_key key = enrol(route.engine, &source, 0);

	CHECK_INVALID(weft_iget(route.comm, gpu.bytes, SMALL, 0, &key, 0, options_for(gpu), NULL));
	CHECK_OK(weft_flush(route.comm, 0));
	CHECK(is_untouched(gpu));
}

CASE(an_ordered_connection_stages_sends_and_no_receive, .ranks = 2)
{
	struct weft_request *request;
	struct route route = { 0 };
	struct buffer gpu;
	int rc;

	start_gpu();
	route.conn = connect_pair_with(open_engine(NULL), NULL, WEFT_CONN_ORDERED);
	gpu = pattern_in(DEVICE, LARGE, message_seed(LARGE, 1));
	if (my_rank == SENDER) {
		CHECK_OK(result_of(start_send(&route, gpu, 1)));
		CHECK(sends(route.conn, SMALL, 2));
		return;
	}
	CHECK(receives(route.conn, LARGE, 1));
	rc = weft_conn_irecv(route.conn, gpu.bytes, LARGE, 2, options_for(gpu), &request);
	CHECK_EQ(rc < 0 ? rc : result_of(request), -EOPNOTSUPP);
	CHECK(holds(gpu, message_seed(LARGE, 1)));
}
