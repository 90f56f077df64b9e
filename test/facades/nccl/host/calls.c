#include "test/facades/nccl/host/calls.h"

#include "test/facades/nccl/host/logger.h"

#define AS(member, ...) ((int (*)(__VA_ARGS__))member_of(member))
#define STALE ((void *)BLANK_WORD)
#define COMPLETION_IS_OPTIONAL ((void *)1)

enum {
	STALE_NUMBER = (int)(uint32_t)BLANK_WORD,
	ATTRIBUTE_WORDS = 11,
	DEVICE_HANDLE_BYTES = 32,
};

typedef int profiler_function(void **event, int type, void *phandle, int64_t plugin, void *data);

/* What irecv and iflush take, with room for a group that is too large. */
struct arrays {
	void *bytes[GROUP_MAX + 1], *mhandles[GROUP_MAX + 1];
	int int_sizes[GROUP_MAX + 1], tags[GROUP_MAX + 1];
	size_t sizes[GROUP_MAX + 1];
};

enum result remote_error(void)
{
	return table->signatures <= 5 ? SYSTEM_ERROR : REMOTE_ERROR;
}

static int written(int result, void *const *out)
{
	if (result == SUCCESS)
		CHECK(*out != STALE && *out != COMPLETION_IS_OPTIONAL);
	return result;
}

static int profile(void **event, int type, void *phandle, int64_t plugin, void *data)
{
	fail_at(__FILE__, __LINE__, "the profiler was called, and no phandle was given");
}

int net_init(struct net *net)
{
	static atomic_uint_fast64_t last_id;
	volatile int config = net->traffic_class;
	int result;

	if (table->signatures < 10)
		return AS(INIT, logger_function *)(keep_line);
	if (table->signatures == 10)
		return AS(INIT, logger_function *, profiler_function *)(keep_line, profile);
	net->context = STALE;
	result =
		AS(INIT, void **, uint64_t, volatile int *, logger_function *, profiler_function *)(
			&net->context, atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed),
			&config, keep_line, profile);
	config = STALE_NUMBER;
	return written(result, &net->context);
}

int net_finalize(const struct net *net)
{
	if (has_member(FINI))
		return AS(FINI, void)();
	return has_member(FINALIZE) ? AS(FINALIZE, void *)(net->context) : SUCCESS;
}

int net_devices(int *count)
{
	*count = STALE_NUMBER;
	return AS(DEVICES, int *)(count);
}

int net_make_v_device(const int *devices, int count, int *index)
{
	int list[1 + FUSED_MAX] = { count };

	for (int i = 0; i < FUSED_MAX; i++)
		list[1 + i] = i < count ? devices[i] : STALE_NUMBER;
	*index = STALE_NUMBER;
	return AS(MAKE_V_DEVICE, int *, int *)(index, list);
}

void net_set_attributes(const struct net *net)
{
	int32_t attributes[ATTRIBUTE_WORDS];

	memset(attributes, -1, sizeof(attributes));
	if (has_member(SET_NET_ATTR) && member_of(SET_NET_ATTR))
		CHECK_OK(AS(SET_NET_ATTR, void *, int32_t *)(net->context, attributes));
}

int net_listen(const struct net *net, uint8_t *handle, void **listener)
{
	int result;

	*listener = STALE;
	if (table->signatures < 11)
		result = AS(LISTEN, int, void *, void **)(net->device, handle, listener);
	else
		result = AS(LISTEN, void *, int, void *, void **)(net->context, net->device, handle,
								  listener);
	return written(result, listener);
}

/* Callers give none, a place for one, or one of their own. Each thread takes turns at those. */
struct device_handle {
	void *pointer, *original;
	uint8_t bytes[DEVICE_HANDLE_BYTES];
};

static void **offer_device_handle(struct device_handle *handle)
{
	static _Thread_local unsigned int turn;

	turn++;
	fill_blank(handle->bytes, sizeof(handle->bytes));
	handle->pointer = handle->original = turn % 3 == 1 ? handle->bytes : NULL;
	return turn % 3 == 2 ? NULL : &handle->pointer;
}

static int check_setup(int result, void *const *comm, const struct device_handle *handle)
{
	CHECK(handle->pointer == handle->original);
	CHECK(is_blank(handle->bytes, sizeof(handle->bytes)));
	if (result == SUCCESS && !table_is(TAGGED))
		CHECK(*comm != NULL);
	return written(result, comm);
}

int net_connect(const struct net *net, uint8_t *handle, void **comm)
{
	struct device_handle offered;
	void **extra = offer_device_handle(&offered);
	int result, config = net->traffic_class, device = net->device;

	*comm = STALE;
	if (table->signatures < 7)
		result = AS(CONNECT, int, void *, void **)(device, handle, comm);
	else if (table->signatures < 10)
		result = AS(CONNECT, int, void *, void **, void **)(device, handle, comm, extra);
	else if (table->signatures == 10)
		result = AS(CONNECT, int, int *, void *, void **, void **)(device, &config, handle,
									   comm, extra);
	else
		result = AS(CONNECT, void *, int, void *, void **, void **)(net->context, device,
									    handle, comm, extra);
	return check_setup(result, comm, &offered);
}

int net_accept(void *listener, void **comm)
{
	struct device_handle offered;
	void **extra = offer_device_handle(&offered);
	int result;

	*comm = STALE;
	if (table->signatures < 7)
		result = AS(ACCEPT, void *, void **)(listener, comm);
	else
		result = AS(ACCEPT, void *, void **, void **)(listener, comm, extra);
	return check_setup(result, comm, &offered);
}

int net_close(enum member which, void *comm)
{
	return AS(which, void *)(comm);
}

int net_reg_mr(void *comm, void *bytes, size_t size, int type, void **mhandle)
{
	int result;

	*mhandle = STALE;
	if (table_is(V8 | SINCE_V9 | NEURON_V4 | ONE_SIDED))
		result = AS(REG_MR, void *, void *, size_t, int, void **)(comm, bytes, size, type,
									  mhandle);
	else
		result = AS(REG_MR, void *, void *, int, int, void **)(comm, bytes, (int)size, type,
								       mhandle);
	if (result == SUCCESS)
		CHECK(*mhandle != NULL);
	return written(result, mhandle);
}

int net_reg_mr_dma_buf(void *comm, void *bytes, size_t size, int type, int fd, void **mhandle)
{
	int result;

	*mhandle = STALE;
	result = AS(REG_MR_DMA_BUF, void *, void *, size_t, int, uint64_t, int,
		    void **)(comm, bytes, size, type, 0, fd, mhandle);
	if (result == SUCCESS)
		CHECK(*mhandle != NULL);
	return written(result, mhandle);
}

int net_dereg_mr(void *comm, void *mhandle)
{
	return AS(DEREG_MR, void *, void *)(comm, mhandle);
}

int net_isend(void *comm, const struct slot *slot, void **request)
{
	int result;

	*request = STALE;
	if (table->signatures < 5)
		result = AS(ISEND, void *, void *, int, void *,
			    void **)(comm, slot->bytes, (int)slot->size, slot->mhandle, request);
	else if (table->signatures < 9)
		result = AS(ISEND, void *, void *, int, int, void *, void **)(
			comm, slot->bytes, (int)slot->size, slot->tag, slot->mhandle, request);
	else if (table->signatures == 9)
		result = AS(ISEND, void *, void *, size_t, int, void *, void **)(
			comm, slot->bytes, slot->size, slot->tag, slot->mhandle, request);
	else
		result = AS(ISEND, void *, void *, size_t, int, void *, void *, void **)(
			comm, slot->bytes, slot->size, slot->tag, slot->mhandle, NULL, request);
	return written(result, request);
}

static void spread(struct arrays *arrays, const struct slot *slots, int count)
{
	CHECK_RANGE(count, 0, table_is(TAGGED) ? GROUP_MAX + 1 : 1);
	fill_blank((uint8_t *)arrays, sizeof(*arrays));
	for (int i = 0; i < count; i++) {
		arrays->bytes[i] = slots[i].bytes;
		arrays->mhandles[i] = slots[i].mhandle;
		arrays->int_sizes[i] = (int)slots[i].size;
		arrays->sizes[i] = slots[i].size;
		arrays->tags[i] = slots[i].tag;
	}
}

int net_irecv(void *comm, const struct slot *slots, int count, bool is_optional, void **request)
{
	void *no_phandles[GROUP_MAX + 1] = { NULL };
	struct arrays a;
	int result;

	spread(&a, slots, count);
	*request = is_optional && table->signatures >= 9 ? COMPLETION_IS_OPTIONAL : STALE;
	if (table->signatures < 5)
		result = AS(IRECV, void *, void *, int, void *,
			    void **)(comm, a.bytes[0], a.int_sizes[0], a.mhandles[0], request);
	else if (table->signatures < 9)
		result = AS(IRECV, void *, int, void **, int *, int *, void **, void **)(
			comm, count, a.bytes, a.int_sizes, a.tags, a.mhandles, request);
	else if (table->signatures == 9)
		result = AS(IRECV, void *, int, void **, size_t *, int *, void **,
			    void **)(comm, count, a.bytes, a.sizes, a.tags, a.mhandles, request);
	else
		result = AS(IRECV, void *, int, void **, size_t *, int *, void **, void **,
			    void **)(comm, count, a.bytes, a.sizes, a.tags, a.mhandles,
				     count > 1 ? no_phandles : NULL, request);
	return written(result, request);
}

int net_iflush(void *comm, const struct slot *slots, int count, void **request)
{
	struct arrays a;
	int result;

	spread(&a, slots, count);
	*request = table->signatures < 4 ? NULL : STALE;
	if (table->signatures < 4)
		result = AS(FLUSH, void *, void *, int, void *)(comm, a.bytes[0], a.int_sizes[0],
								a.mhandles[0]);
	else if (table->signatures == 4)
		result = AS(FLUSH, void *, void *, int, void *,
			    void **)(comm, a.bytes[0], a.int_sizes[0], a.mhandles[0], request);
	else
		result = AS(FLUSH, void *, int, void **, int *, void **,
			    void **)(comm, count, a.bytes, a.int_sizes, a.mhandles, request);
	return written(result, request);
}

int net_test(void *request, bool *done, int *sizes, int count)
{
	int flag = STALE_NUMBER, guarded[GROUP_MAX + 1], result;

	fill_blank((uint8_t *)guarded, sizeof(guarded));
	result = AS(TEST, void *, int *, int *)(request, &flag, sizes ? guarded : NULL);
	CHECK(is_blank((uint8_t *)(guarded + count), sizeof(guarded) - count * sizeof(int)));
	if (result == SUCCESS)
		CHECK_RANGE(flag, 0, 1);
	*done = result == SUCCESS && flag;
	if (*done && sizes)
		memcpy(sizes, guarded, count * sizeof(int));
	return result;
}

int net_get_mr_key(void *mhandle, uint64_t *key)
{
	*key = BLANK_WORD;
	return AS(GET_MR_KEY, void *, uint64_t *)(mhandle, key);
}

int net_one_sided(enum member which, void *comm, const struct slot *slot, uint64_t address,
		  uint64_t key, void **request)
{
	int result;

	*request = STALE;
	if (which == IWRITE_INLINE)
		result = AS(which, void *, void *, size_t, uint64_t, uint64_t,
			    void **)(comm, slot->bytes, slot->size, address, key, request);
	else
		result = AS(which, void *, void *, size_t, void *, uint64_t, uint64_t, void **)(
			comm, slot->bytes, slot->size, slot->mhandle, address, key, request);
	return written(result, request);
}
