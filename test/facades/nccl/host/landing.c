#include "test/facades/nccl/host/landing.h"

#include <pthread.h>

enum {
	PAGE_BYTES = 4096,
	BLANK = BLANK_WORD & 0xff,
};

struct gpu {
	struct mirror mirror;
	const uint8_t *expected;
	size_t unit_count;
	bool has_units;
	atomic_bool is_over;
};

static void fill_without_blanks(uint8_t *bytes, size_t size)
{
	fill_pattern(bytes, size, size);
	for (size_t i = 0; i < size; i++)
		bytes[i] += bytes[i] == BLANK;
}

/* Flags first, so that data which is read later and is still missing was late. */
static void poll_unit(const struct gpu *gpu, size_t unit)
{
	const _Atomic uint64_t *words = (const void *)(gpu->mirror.image + unit);
	uint64_t seen[UNIT_BYTES / sizeof(uint64_t)];
	const char *violation;

	for (size_t i = COUNT_OF(seen); i-- > 0;)
		seen[i] = atomic_load_explicit(&words[i], memory_order_acquire);
	violation = find_violation((uint8_t *)seen, gpu->expected + unit, gpu->has_units);
	if (violation)
		fail_at(__FILE__, __LINE__, "polling found %s, at byte %zu", violation, unit);
}

/* It follows the first unit that lacks its flag, as a GPU would, and looks about as well. */
static void *poll_flags(void *arg)
{
	const struct gpu *gpu = arg;
	uint64_t random = gpu->unit_count;

	for (size_t next = 0, turn = 0; !gpu->is_over && next < gpu->unit_count; turn++) {
		size_t flag = (next + 1) * UNIT_BYTES - 1;

		poll_unit(gpu, random_below(&random, gpu->unit_count) * UNIT_BYTES);
		poll_unit(gpu, next * UNIT_BYTES);
		if (((volatile uint8_t *)gpu->mirror.image)[flag] == gpu->expected[flag])
			next++;
		else if (turn % 256 == 0)
			idle();
	}
	return NULL;
}

static void send_landing(void *comm, const struct landing *landing)
{
	struct posting send = { .comm = comm, .count = 1 };

	send.slots[0] = register_slot(comm, buffer_new(landing->size), landing->size, 0);
	fill_without_blanks(send.slots[0].bytes, landing->size);
	if (!landing->is_early)
		barrier();
	send.request = await_isend(comm, &send.slots[0]);
	if (landing->is_early)
		barrier();
	CHECK(ends_sent(&send));
}

static void await_landing(void *comm, const struct slot *slot, const struct landing *landing)
{
	void *request;
	int size = 0;

	if (landing->is_early) {
		barrier();
		idle_for(2);
	}
	request = await_irecv(comm, slot, 1, landing->is_optional);
	if (!landing->is_early)
		barrier();
	if (landing->interfere) {
		AWAIT(has_begun_to_fill(slot->bytes));
		landing->interfere();
	}
	CHECK_OK(await_request(request, &size, 1));
	CHECK_EQ(size, landing->size);
}

static void receive_landing(void *comm, const struct landing *landing)
{
	size_t room = ((landing->offset + landing->size) / PAGE_BYTES + 1) * PAGE_BYTES;
	uint8_t *expected = buffer_new(room);
	struct gpu gpu = { .mirror = mirror_new(room),
			   .expected = expected,
			   .has_units = landing->offset % UNIT_BYTES == 0,
			   .unit_count = room / UNIT_BYTES };
	struct slot slot =
		register_slot(comm, gpu.mirror.bytes + landing->offset, room - landing->offset, 0);
	pthread_t thread;

	fill_without_blanks(expected + landing->offset, landing->size);
	if (landing->stride)
		observer_start(&gpu.mirror, expected, landing->stride, gpu.has_units);
	CHECK_OK(pthread_create(&thread, NULL, poll_flags, &gpu));
	await_landing(comm, &slot, landing);
	gpu.is_over = true;
	CHECK_OK(pthread_join(thread, NULL));
	CHECK(!landing->stride || observer_finish());
	CHECK_OK(memcmp(gpu.mirror.image, expected, room));
	CHECK_OK(net_dereg_mr(comm, slot.mhandle));
	mirror_free(&gpu.mirror);
	buffer_free(expected, room);
}

void check_landing(void *comm, struct landing landing)
{
	note("%zu bytes at %zu, stride %zu, optional %d, early %d", landing.size, landing.offset,
	     landing.stride, landing.is_optional, landing.is_early);
	if (my_rank == SENDER)
		send_landing(comm, &landing);
	else
		receive_landing(comm, &landing);
}
