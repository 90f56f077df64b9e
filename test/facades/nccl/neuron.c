/* Neuron's one-sided operations. A sendComm writes to its peer, and a recvComm reads from it. */
#include "test/facades/nccl/host/net_case.h"

#define REGION_BYTES (2 * LARGE)

enum {
	IN_FLIGHT = 128,
	INLINE_MAX = 64,
};

struct window {
	uint64_t address, key;
};

/* Each rank has a region, and knows the other's. */
static struct net net;
static void *comm;
static struct slot mine;
static struct window theirs;

static struct window swap_windows(const struct slot *slot)
{
	static int swaps;
	struct window window = { .address = (uintptr_t)slot->bytes };

	CHECK_OK(net_get_mr_key(slot->mhandle, &window.key));
	CHECK(window.key != BLANK_WORD);
	publish_bytes(text("window %d of %d", swaps, my_rank), &window, sizeof(window));
	memcpy(&window, look_up(text("window %d of %d", swaps++, !my_rank)), sizeof(window));
	return window;
}

static void open_windows(void)
{
	static uint8_t region[REGION_BYTES];

	net = open_net();
	comm = pair_up(&net);
	fill_blank(region, sizeof(region));
	mine = register_slot(comm, region, sizeof(region), 0);
	theirs = swap_windows(&mine);
}

static void close_windows(void)
{
	barrier();
	CHECK_OK(net_dereg_mr(comm, mine.mhandle));
	part(comm, &net);
}

static enum member my_operation(void)
{
	return my_rank == SENDER ? IWRITE : IREAD;
}

static struct slot part_of_mine(size_t offset, size_t size)
{
	return (struct slot){ mine.bytes + offset, size, 0, mine.mhandle };
}

static void *start(enum member which, void *on, struct slot local, uint64_t offset, uint64_t key)
{
	void *request;
	int result;

	AWAIT((result = net_one_sided(which, on, &local, theirs.address + offset, key, &request)) !=
		      SUCCESS ||
	      request);
	CHECK_OK(result);
	return request;
}

/* Between the same offset of both regions. */
static int operate(enum member which, size_t offset, size_t size)
{
	return await_request(start(which, comm, part_of_mine(offset, size), offset, theirs.key),
			     NULL, 0);
}

/* Data flows from SENDER to RECEIVER whoever acts, and the other makes no call meanwhile. */
static void check_operation(enum member which, size_t offset, size_t size)
{
	note("member %d, %zu bytes at %zu", which, size, offset);
	fill_blank(mine.bytes, mine.size);
	if (my_rank == SENDER)
		fill_pattern(mine.bytes + offset, size, size);
	barrier();
	if (my_rank == (which == IREAD ? RECEIVER : SENDER))
		CHECK_OK(operate(which, offset, size));
	barrier();
	CHECK(is_blank(mine.bytes, offset) && holds_pattern(mine.bytes + offset, size, size));
	CHECK(is_blank(mine.bytes + offset + size, mine.size - offset - size));
}

NET_CASE(one_sided_writes_and_reads_reach_a_target_that_makes_no_call, ONE_SIDED, .ranks = 2)
{
	const size_t sizes[] = { 0, 1, INLINE_MAX, 4 * KIB + 1, LARGE };

	open_windows();
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		check_operation(IWRITE, i * 1001, sizes[i]);
		check_operation(IREAD, REGION_BYTES - sizes[i], sizes[i]);
		if (sizes[i] <= INLINE_MAX)
			check_operation(IWRITE_INLINE, 7 + i, sizes[i]);
	}
	CHECK(carries(comm, LARGE));
	CHECK_EQ(count_warnings(), 0);
	close_windows();
	AWAIT(is_back_at_baseline());
}

NET_CASE(one_sided_inline_sources_may_be_reused_at_once, ONE_SIDED, .ranks = 2)
{
	uint8_t source[INLINE_MAX + 1];
	struct slot slot = { .bytes = source, .size = INLINE_MAX };
	void *requests[IN_FLIGHT];

	open_windows();
	if (my_rank == SENDER) {
		CHECK_OK(operate(IWRITE, 0, 1));
		stop_rank(RECEIVER);
		for (size_t i = 0; i < IN_FLIGHT; i++) {
			fill_pattern(source, INLINE_MAX, i);
			requests[i] = start(IWRITE_INLINE, comm, slot, i * INLINE_MAX, theirs.key);
		}
		fill_blank(source, sizeof(source));
		resume_rank(RECEIVER);
		for (size_t i = 0; i < IN_FLIGHT; i++)
			CHECK_OK(await_request(requests[i], NULL, 0));
		slot.size++;
		CHECK_EQ(net_one_sided(IWRITE_INLINE, comm, &slot, theirs.address, theirs.key,
				       requests),
			 INVALID_ARGUMENT);
	}
	barrier();
	for (size_t i = 0; my_rank == RECEIVER && i < IN_FLIGHT; i++)
		CHECK(holds_pattern(mine.bytes + i * INLINE_MAX, INLINE_MAX, i));
	close_windows();
}

NET_CASE(one_sided_operations_fly_128_at_a_time_in_both_directions, ONE_SIDED, .ranks = 2)
{
	const size_t size = REGION_BYTES / (2 * IN_FLIGHT);
	void *requests[IN_FLIGHT];

	open_windows();
	if (my_rank == SENDER)
		fill_pattern(mine.bytes, mine.size, 1);
	barrier();
	for (size_t i = 0; i < IN_FLIGHT; i++) {
		size_t offset = (2 * i + my_rank) * size;

		requests[i] =
			start(my_operation(), comm, part_of_mine(offset, size), offset, theirs.key);
	}
	for (size_t i = 0; i < IN_FLIGHT; i++) {
		int reported = -1;

		CHECK_OK(await_request(requests[i], &reported, 1));
		CHECK_EQ(reported, size);
	}
	barrier();
	CHECK(holds_pattern(mine.bytes, size * 2 * IN_FLIGHT, 1));
	close_windows();
}

NET_CASE(one_sided_keys_serve_on_every_connection_until_the_last_dereg, ONE_SIDED, .ranks = 2)
{
	struct slot first;
	void *first_comm;

	open_windows();
	first = mine;
	first_comm = comm;
	comm = pair_up(&net);
	mine.mhandle = NULL;
	check_operation(IWRITE, 0, LARGE);

	mine = register_slot(comm, mine.bytes, mine.size, 0);
	barrier();
	CHECK_OK(net_dereg_mr(first_comm, first.mhandle));
	part(first_comm, NULL);
	check_operation(IWRITE, 1, LARGE);
	check_operation(IREAD, 2, LARGE);

	CHECK_OK(net_dereg_mr(comm, mine.mhandle));
	mine.mhandle = NULL;
	fill_pattern(mine.bytes, mine.size, my_rank);
	barrier();
	CHECK_EQ(operate(my_operation(), 0, SMALL), INVALID_ARGUMENT);
	CHECK_EQ(operate(my_operation(), 0, LARGE), INVALID_ARGUMENT);
	barrier();
	CHECK(holds_pattern(mine.bytes, mine.size, my_rank));
	close_windows();
}

static bool is_refused_at(uint64_t offset, size_t size, uint64_t key)
{
	void *request = start(my_operation(), comm, part_of_mine(0, size), offset, key);

	return await_request(request, NULL, 0) == INVALID_ARGUMENT;
}

NET_CASE(one_sided_operations_need_a_known_key_and_a_range_inside_it, ONE_SIDED, .ranks = 2)
{
	open_windows();
	fill_pattern(mine.bytes, mine.size, my_rank);
	barrier();
	CHECK(is_refused_at(0, SMALL, theirs.key ^ 1));
	CHECK(is_refused_at(0, LARGE, 0));
	CHECK(is_refused_at(-1, SMALL, theirs.key));
	CHECK(is_refused_at(REGION_BYTES - SMALL + 1, SMALL, theirs.key));
	CHECK(is_refused_at(LARGE + 1, LARGE, theirs.key));
	CHECK(is_refused_at(4 * GIB, SMALL, theirs.key));
	CHECK(is_refused_at(-theirs.address - 1, SMALL, theirs.key));
	CHECK(count_warnings() > 0);
	barrier();
	CHECK(holds_pattern(mine.bytes, mine.size, my_rank));
	check_operation(IWRITE, 0, SMALL);
	check_operation(IREAD, 0, SMALL);
	close_windows();
}

static void operate_on_the_dead(int victim, bool knows_key)
{
	open_windows();
	if (knows_key)
		check_operation(victim == RECEIVER ? IWRITE : IREAD, 0, SMALL);
	barrier();
	if (my_rank == victim)
		await_death();
	kill_rank(victim);
	CHECK_EQ(operate(my_operation(), 0, LARGE), remote_error());
	CHECK(count_warnings() > 0);
	close_windows();
	AWAIT(is_back_at_baseline());
}

NET_CASE(one_sided_writes_to_a_dead_peer_fail, ONE_SIDED, .ranks = 2)
{
	operate_on_the_dead(RECEIVER, true);
}

NET_CASE(one_sided_reads_with_a_dead_peers_unused_key_fail, ONE_SIDED, .ranks = 2)
{
	operate_on_the_dead(SENDER, false);
}

NET_CASE(fini_closes_what_was_left_open, NEURON_V6, .ranks = 2)
{
	open_windows();
	listen_under(&net, text("unaccepted %d", my_rank));
	check_operation(IWRITE, 0, LARGE);
	close_net(&net);
	AWAIT(is_back_at_baseline());
}
