#include "test/cuda/support/buffers.h"

enum {
	GUARD_BYTES = 64,
};

void use_gpu(int ordinal)
{
	CUcontext context;
	CUdevice device;

	if (!find_libcuda())
		skip_case("there is no libcuda.so.1");
	if (cuInit(0) != CUDA_SUCCESS || cuDeviceGet(&device, ordinal) != CUDA_SUCCESS)
		skip_case(ordinal == 0 ? "there is no GPU" : "there are too few GPUs");
	CHECK_OK(cuDevicePrimaryCtxRetain(&context, device));
	CHECK_OK(cuCtxSetCurrent(context));
}

void start_gpu(void)
{
	use_gpu(0);
}

static bool is_on_gpu(struct buffer buffer)
{
	return buffer.place == DEVICE || buffer.place == MANAGED;
}

static size_t front_guard(size_t size)
{
	return GUARD_BYTES + size % 16;
}

static struct buffer allocate(enum place place, size_t size)
{
	struct buffer buffer = { .place = place, .size = size };

	switch (place) {
	case HOST:
		buffer.bytes = malloc(size);
		break;
	case DEVICE:
		CHECK_OK(cuMemAlloc(&buffer.for_kernels, size));
		break;
	case MANAGED:
		CHECK_OK(cuMemAllocManaged(&buffer.for_kernels, size, CU_MEM_ATTACH_GLOBAL));
		break;
	case MAPPED:
		CHECK_OK(cuMemHostAlloc((void **)&buffer.bytes, size, CU_MEMHOSTALLOC_DEVICEMAP));
		CHECK_OK(cuMemHostGetDevicePointer(&buffer.for_kernels, buffer.bytes, 0));
		break;
	}
	if (is_on_gpu(buffer))
		buffer.bytes = (uint8_t *)buffer.for_kernels;
	CHECK(buffer.bytes != NULL);
	return buffer;
}

struct buffer buffer_in(enum place place, size_t size)
{
	struct buffer whole = allocate(place, front_guard(size) + size + GUARD_BYTES);

	wipe(whole);
	return part_of(whole, front_guard(size), size);
}

struct buffer pattern_in(enum place place, size_t size, uint64_t seed)
{
	struct buffer buffer = buffer_in(place, size);

	fill(buffer, seed);
	return buffer;
}

void discard(struct buffer buffer)
{
	struct buffer front = { buffer.place, buffer.bytes - front_guard(buffer.size),
				.size = front_guard(buffer.size) };

	if (buffer.region)
		CHECK_OK(weft_region_deregister(buffer.region));
	CHECK(is_untouched(front));
	CHECK(is_untouched(
		(struct buffer){ buffer.place, buffer.bytes + buffer.size, .size = GUARD_BYTES }));
	if (buffer.place == HOST)
		free(front.bytes);
	else if (buffer.place == MAPPED)
		CHECK_OK(cuMemFreeHost(front.bytes));
	else
		CHECK_OK(cuMemFree((uintptr_t)front.bytes));
}

struct buffer part_of(struct buffer whole, size_t offset, size_t size)
{
	CHECK(offset + size <= whole.size);
	whole.bytes += offset;
	whole.for_kernels += offset;
	whole.size = size;
	return whole;
}

struct buffer rest_of(struct buffer whole, size_t offset)
{
	return part_of(whole, offset, whole.size - offset);
}

/* Fresh pages would cost more than the copies through them. Only one thread has large buffers. */
static uint8_t *host_view(struct buffer buffer)
{
	static _Thread_local uint8_t small[MIB];
	static uint8_t large[48 * MIB];

	CHECK(buffer.size <= sizeof(large) || !is_on_gpu(buffer));
	if (!is_on_gpu(buffer))
		return buffer.bytes;
	return buffer.size <= sizeof(small) ? small : large;
}

static void store(struct buffer buffer, const uint8_t *view)
{
	if (!is_on_gpu(buffer))
		return;
	CHECK_OK(cuMemcpy((uintptr_t)buffer.bytes, (uintptr_t)view, buffer.size));
	/* A copy from pageable memory may return before it has landed. */
	CHECK_OK(cuStreamSynchronize(CU_STREAM_LEGACY));
}

static const uint8_t *load(struct buffer buffer)
{
	uint8_t *view = host_view(buffer);

	if (is_on_gpu(buffer))
		CHECK_OK(cuMemcpy((uintptr_t)view, (uintptr_t)buffer.bytes, buffer.size));
	return view;
}

void fill(struct buffer buffer, uint64_t seed)
{
	uint8_t *view = host_view(buffer);

	fill_pattern(view, buffer.size, seed);
	store(buffer, view);
}

void wipe(struct buffer buffer)
{
	uint8_t *view = host_view(buffer);

	fill_blank(view, buffer.size);
	store(buffer, view);
}

void read_back(struct buffer buffer, uint8_t *to)
{
	memcpy(to, load(buffer), buffer.size);
}

bool holds(struct buffer buffer, uint64_t seed)
{
	return holds_pattern(load(buffer), buffer.size, seed);
}

bool is_untouched(struct buffer buffer)
{
	return is_blank(load(buffer), buffer.size);
}

bool holds_only(struct buffer buffer, size_t length, uint64_t seed)
{
	return holds(part_of(buffer, 0, length), seed) && is_untouched(rest_of(buffer, length));
}

int try_enrol(struct weft_engine *engine, struct buffer *buffer, unsigned int rights,
	      uint32_t flags)
{
	struct weft_region_options options = WEFT_REGION_OPTIONS_INIT;

	options.memory = is_on_gpu(*buffer) ? WEFT_MEMORY_CUDA : WEFT_MEMORY_HOST;
	options.flags = flags;
	return weft_region_register(engine, buffer->bytes, buffer->size, rights, &options,
				    &buffer->region);
}

struct weft_key enrol(struct weft_engine *engine, struct buffer *buffer, uint32_t flags)
{
	CHECK_OK(try_enrol(engine, buffer, READ_WRITE, flags));
	return region_key(buffer->region);
}

struct weft_op_options *options_for(struct buffer buffer)
{
	static _Thread_local struct weft_op_options options;

	options = (struct weft_op_options)WEFT_OP_OPTIONS_INIT;
	options.region = buffer.region;
	if (is_on_gpu(buffer) && !buffer.region)
		options.memory = WEFT_MEMORY_CUDA;
	return &options;
}

struct weft_request *start_send(const struct route *route, struct buffer buffer, uint64_t tag)
{
	struct weft_request *request;

	if (route->conn)
		CHECK_OK(weft_conn_isend(route->conn, buffer.bytes, buffer.size, tag,
					 options_for(buffer), &request));
	else
		CHECK_OK(weft_isend(route->comm, buffer.bytes, buffer.size, route->peer, tag,
				    options_for(buffer), &request));
	return request;
}

struct weft_request *start_receive(const struct route *route, struct buffer buffer, uint64_t tag)
{
	struct weft_request *request;

	if (route->conn)
		CHECK_OK(weft_conn_irecv(route->conn, buffer.bytes, buffer.size, tag,
					 options_for(buffer), &request));
	else
		CHECK_OK(weft_irecv(route->comm, buffer.bytes, buffer.size, route->peer, tag,
				    options_for(buffer), &request));
	return request;
}

struct weft_request *start_access(const struct route *route, enum operation operation,
				  struct buffer buffer, const struct weft_key *key, uint64_t offset)
{
	return post_operation(route, operation, buffer.bytes, buffer.size, key, offset,
			      options_for(buffer));
}

bool took(struct weft_request *receive, size_t length, uint64_t tag)
{
	struct weft_status status = { 0 };
	int rc = weft_wait(&receive, PATIENCE_MS, &status);

	if (rc < 0)
		return complain("a receive ended with %d: %s", rc, weft_last_error());
	return (status.length == length && status.message_length == length && status.tag == tag) ||
	       complain("a receive took %" PRIu64 " bytes with tag %" PRIu64, status.length,
			status.tag);
}

bool gpus_still_talk(const struct route *route)
{
	const uint64_t tag = 0x7a1c;
	struct buffer buffer = buffer_in(DEVICE, LARGE);
	bool worked;

	if (my_rank == SENDER) {
		fill(buffer, tag);
		worked = result_of(start_send(route, buffer, tag)) == 0;
	} else {
		worked = took(start_receive(route, buffer, tag), LARGE, tag) && holds(buffer, tag);
	}
	discard(buffer);
	return worked;
}

bool tells_of_death(int error)
{
	return error == -ECONNRESET || error == -EHOSTDOWN ||
	       complain("the error is %d, which does not tell of a dead peer", error);
}
