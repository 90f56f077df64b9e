/* Communicators that are made from another. */
#include "test/harness/harness.h"

enum {
	TAG = 1
};

CASE(a_split_groups_by_color_and_orders_by_key, .ranks = 5, .polls = ADAPTIVE | MANUAL)
{
	static const int colors[] = { 7, 0, 7, WEFT_NO_COLOR, 7 }, keys[] = { 1, 9, -4, 0, 1 };
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL), *part;
	int members[3];

	CHECK_OK(weft_comm_split(comm, colors[my_rank], keys[my_rank], NULL, &part));
	CHECK_EQ(part == NULL, my_rank == 3);
	if (!part)
		return;
	CHECK_EQ(weft_comm_size(part), my_rank == 1 ? 1 : 3);
	CHECK_OK(weft_allgather(part, &my_rank, members, sizeof(my_rank)));
	CHECK_EQ(members[weft_comm_rank(part)], my_rank);
	CHECK(my_rank == 1 || (members[0] == 2 && members[1] == 0 && members[2] == 4));
	CHECK(passes_trial(part, TRIAL_ALLREDUCE, LARGE, 1));
}

CASE(a_duplicate_shares_no_message_and_no_order, .ranks = 2)
{
	struct weft_comm *comms[2] = { open_comm(open_engine(NULL), NULL) };
	struct weft_request *requests[2];
	struct transfer wild;
	int words[2] = { my_rank, 10 * my_rank };

	CHECK_OK(weft_comm_duplicate(comms[0], NULL, &comms[1]));
	CHECK_EQ(weft_comm_rank(comms[1]), my_rank);
	wild = post_receive_from(comms[0], WEFT_ANY_SOURCE, SMALL, WEFT_ANY_TAG);
	CHECK(trades_with(comms[1], !my_rank));
	CHECK(uses_expected_driver(comm_info(comms[1], !my_rank)));
	for (int i = my_rank; i < my_rank + 2; i++)
		CHECK_OK(weft_iallreduce(comms[i % 2], &words[i % 2], &words[i % 2], 1, WEFT_INT32,
					 WEFT_SUM, NULL, &requests[i % 2]));
	CHECK_OK(weft_waitall(2, requests, PATIENCE_MS, NULL));
	CHECK(words[0] == 1 && words[1] == 10 && is_pending(&wild));
	barrier();
	CHECK(sends_to(comms[0], !my_rank, SMALL, TAG));
	CHECK(was_received(&wild, SMALL, TAG));
}

CASE(a_part_outlives_its_parent_and_splits_again, .ranks = 3)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_comm *comm, *part;

	describe_job(my_rank, rank_count);
	CHECK_OK(weft_comm_open(engine, NULL, &comm));
	for (int depth = 1; depth <= 3; depth++, comm = part) {
		CHECK_OK(weft_comm_split(comm, 0, -weft_comm_rank(comm), NULL, &part));
		CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
		CHECK_EQ(weft_comm_rank(part), depth % 2 ? 2 - my_rank : my_rank);
	}
	CHECK(passes_trial(comm, TRIAL_ALLTOALL, SMALL, 1));
}

CASE(a_split_that_one_rank_cannot_make_fails_on_all, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL), *part;
	struct weft_comm_options options = WEFT_COMM_OPTIONS_INIT;

	options.lane = my_rank == 1 ? WEFT_ON_LANE(5) : 0;
	CHECK_EQ(weft_comm_duplicate(comm, &options, &part), my_rank == 1 ? -EINVAL : -EREMOTEIO);
	CHECK_CONTAINS(weft_last_error(), my_rank == 1 ? "lane" : "rank 1");
	CHECK(!part);
	CHECK_INVALID(weft_comm_split(comm, -2, 0, NULL, &part));
	CHECK(passes_trial(comm, TRIAL_ALLGATHER, SMALL, 1));
}

CASE(a_rank_that_has_closed_its_part_fails_the_others, .ranks = 2)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL), *copy;

	CHECK_OK(weft_comm_duplicate(comm, NULL, &copy));
	if (my_rank == 1)
		CHECK_OK(weft_comm_close(copy, WEFT_CLOSE_GRACEFUL));
	barrier();
	if (my_rank == 0) {
		CHECK_EQ(weft_barrier(copy), -ECONNREFUSED);
		CHECK_CONTAINS(weft_last_error(), "closed that communicator");
	}
	CHECK_OK(weft_barrier(comm));
}

/* Threaded, since the lane closes each link just after the set-up thread has handed it over. */
CASE(duplicates_leave_no_descriptor_behind, .ranks = 2, .polls = ADAPTIVE, .threaded = true)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL), *copy;
	int before = 0;

	for (size_t round = 0; round < workload(20, 3); round++) {
		CHECK_OK(weft_comm_duplicate(comm, NULL, &copy));
		CHECK_OK(weft_barrier(copy));
		CHECK_OK(weft_comm_close(copy, WEFT_CLOSE_GRACEFUL));
		before = round ? before : count_descriptors();
	}
	AWAIT(count_descriptors() <= before);
}

CASE(local_ranks_are_listed_up_to_a_capacity, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	int ranks[4] = { -1, -1, -1, -1 };

	CHECK_EQ(weft_comm_local_ranks(comm, my_rank ? ranks : NULL, 2 * (size_t)my_rank), 3);
	for (int i = 0; i < 4; i++)
		CHECK_EQ(ranks[i], i < 2 * my_rank && i < 3 ? i : -1);
}
