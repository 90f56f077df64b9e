#include "test/facades/nccl/host/posting.h"

struct slot register_slot(void *comm, uint8_t *bytes, size_t size, int tag)
{
	struct slot slot = { .bytes = bytes, .size = size, .tag = tag };

	CHECK_OK(net_reg_mr(comm, bytes, size, HOST_MEMORY, &slot.mhandle));
	return slot;
}

void *await_isend(void *comm, const struct slot *slot)
{
	void *request;
	int result;

	AWAIT((result = net_isend(comm, slot, &request)) != SUCCESS || request);
	CHECK_OK(result);
	return request;
}

void *await_irecv(void *comm, const struct slot *slots, int count, bool is_optional)
{
	void *request;
	int result;

	AWAIT((result = net_irecv(comm, slots, count, is_optional, &request)) != SUCCESS ||
	      request);
	CHECK_OK(result);
	return request;
}

int await_request(void *request, int *sizes, int count)
{
	bool done;
	int result;

	AWAIT((result = net_test(request, &done, sizes, count)) != SUCCESS || done);
	return result;
}

bool stays_pending(void *request)
{
	for (int64_t end = now_ms() + QUIET_MS; now_ms() <= end; idle()) {
		bool done;

		if (net_test(request, &done, NULL, 0) != SUCCESS || done)
			return false;
	}
	return true;
}

struct posting start_send(void *comm, size_t size, int tag, uint64_t seed)
{
	struct posting posting = { .comm = comm, .count = 1 };

	posting.slots[0] = register_slot(comm, buffer_new(size), size, tag);
	fill_pattern(posting.slots[0].bytes, size, seed);
	posting.request = await_isend(comm, &posting.slots[0]);
	return posting;
}

struct posting start_group(void *comm, int count, const size_t *capacities, const int *tags)
{
	struct posting posting = { .comm = comm, .count = count };

	for (int i = 0; i < count; i++)
		posting.slots[i] =
			register_slot(comm, buffer_new(capacities[i]), capacities[i], tags[i]);
	posting.request = await_irecv(comm, posting.slots, count, false);
	return posting;
}

struct posting start_receive(void *comm, size_t capacity, int tag)
{
	return start_group(comm, 1, &capacity, &tag);
}

void discard(struct posting *posting)
{
	for (int i = 0; i < posting->count; i++) {
		CHECK_OK(net_dereg_mr(posting->comm, posting->slots[i].mhandle));
		buffer_free(posting->slots[i].bytes, posting->slots[i].size);
	}
}

int conclude(struct posting *posting)
{
	int result = await_request(posting->request, posting->sizes, posting->count);

	discard(posting);
	return result;
}

static bool reports(const struct posting *posting, int index, size_t size)
{
	return posting->sizes[index] == (int)size ||
	       complain("test reported %d bytes, not %zu", posting->sizes[index], size);
}

bool slot_holds(const struct posting *posting, int index, size_t size, uint64_t seed)
{
	const struct slot *slot = &posting->slots[index];

	return reports(posting, index, size) && holds_pattern(slot->bytes, size, seed) &&
	       is_blank(slot->bytes + size, slot->size - size);
}

static bool succeeded(int result)
{
	return result == SUCCESS || complain("test returned %d", result);
}

bool ends_sent(struct posting *posting)
{
	return succeeded(conclude(posting)) && reports(posting, 0, posting->slots[0].size);
}

bool ends_received(struct posting *posting, size_t size, uint64_t seed)
{
	bool holds = succeeded(await_request(posting->request, posting->sizes, 1)) &&
		     slot_holds(posting, 0, size, seed);

	discard(posting);
	return holds;
}

bool carries(void *comm, size_t size)
{
	struct posting posting;

	if (my_rank == RECEIVER) {
		posting = start_receive(comm, size, 0);
		return ends_received(&posting, size, size);
	}
	posting = start_send(comm, size, 0, size);
	return ends_sent(&posting);
}

static bool loop_carries(struct loop loop, size_t size)
{
	struct posting receive = start_receive(loop.receiving, size, 0);
	struct posting send = start_send(loop.sending, size, 0, size);

	return ends_sent(&send) && ends_received(&receive, size, size);
}

bool loop_works(struct loop loop)
{
	return loop_carries(loop, SMALL) && loop_carries(loop, LARGE);
}

bool reaches_itself(const struct net *net)
{
	struct loop loop = open_loop(net);
	bool works = loop_works(loop);

	close_loop(loop);
	return works;
}

void *pair_up_fully(const struct net *net)
{
	void *comm = pair_up(net);

	CHECK(carries(comm, SMALL));
	barrier();
	return comm;
}
