/* Windows: regions whose keys all ranks have. */
#include "test/harness/harness.h"

struct board {
	uint64_t visits;
	uint8_t slots[3][LARGE];
};

static struct weft_key key_of(struct weft_window *window, int rank)
{
	struct weft_key key;

	CHECK_RANGE(weft_window_key(window, rank, &key, NULL), 1, sizeof(key));
	return key;
}

CASE(a_fence_completes_what_every_rank_has_posted, .ranks = 3)
{
	static struct board board;
	static uint8_t sent[LARGE];
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct weft_request *requests[2 * 3];
	struct weft_window *window;

	CHECK_OK(weft_window_open(comm, &board, sizeof(board), ALL_RIGHTS, NULL, &window));
	for (uint64_t round = 1; round <= 3; round++) {
		fill_pattern(sent, LARGE, 10 * round + (uint64_t)my_rank);
		for (int rank = 0; rank < rank_count; rank++) {
			struct weft_key key = key_of(window, rank);

			CHECK_OK(weft_iput(comm, sent, LARGE, rank, &key,
					   sizeof(board.visits) + (size_t)my_rank * LARGE, NULL,
					   &requests[rank]));
			CHECK_OK(weft_ifetch_add(comm, rank, &key, 0, 1, NULL, NULL,
						 &requests[3 + rank]));
		}
		CHECK_OK(weft_window_fence(window));
		CHECK_EQ(board.visits, 3 * round);
		for (int rank = 0; rank < rank_count; rank++)
			CHECK(holds_pattern(board.slots[rank], LARGE, 10 * round + (uint64_t)rank));
		CHECK_OK(weft_waitall(COUNT_OF(requests), requests, 0, NULL));
		CHECK_OK(weft_barrier(comm));
	}
	CHECK_OK(weft_window_close(window));
}

CASE(parts_of_a_window_differ_in_length_and_rights, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	uint64_t words[2] = { 40 + (uint64_t)my_rank }, read = 0;
	struct weft_window *window;
	struct weft_key key;
	size_t length;

	CHECK_OK(weft_window_open(comm, my_rank ? words : NULL, 8 * (size_t)my_rank,
				  my_rank == 1 ? WEFT_RIGHT_READ : ALL_RIGHTS, NULL, &window));
	for (int rank = 0; rank < rank_count; rank++) {
		CHECK(weft_window_key(window, rank, NULL, &length) > 0);
		CHECK_EQ(length, 8 * rank);
	}
	CHECK_INVALID(weft_window_key(window, 3, &key, NULL));
	CHECK_INVALID(weft_window_key(window, -1, &key, NULL));
	key = key_of(window, 1);
	CHECK_OK(weft_get(comm, &read, sizeof(read), 1, &key, 0));
	CHECK_EQ(read, 41);
	CHECK_EQ(weft_put(comm, &read, sizeof(read), 1, &key, 0), -EACCES);
	barrier();
	CHECK_OK(weft_window_close(window));
	barrier();
	CHECK_EQ(weft_get(comm, &read, sizeof(read), 1, &key, 0), -ESTALE);
}

CASE(a_window_that_one_rank_cannot_register_fails_on_all, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct weft_window *window;
	uint64_t word;

	CHECK_EQ(weft_window_open(comm, my_rank == 2 ? NULL : &word, sizeof(word), ALL_RIGHTS, NULL,
				  &window),
		 my_rank == 2 ? -EINVAL : -EREMOTEIO);
	CHECK(!window);
	if (my_rank != 2)
		CHECK_CONTAINS(weft_last_error(), "rank 2");
	CHECK_OK(weft_barrier(comm));
}

CASE(a_window_may_be_closed_after_its_engine, .ranks = 1)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_window *window;
	struct weft_comm *comm;
	uint64_t word;

	CHECK_OK(weft_comm_open(engine, NULL, &comm));
	CHECK_OK(weft_window_open(comm, &word, sizeof(word), ALL_RIGHTS, NULL, &window));
	close_engine(engine);
	CHECK_EQ(weft_window_fence(window), -EBADF);
	CHECK_OK(weft_window_close(window));
}

CASE(flushing_all_leaves_out_ranks_with_nothing_to_flush, .ranks = 3)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_comm *comm = open_comm(engine, NULL);
	struct pool pool = pool_new(engine, ORDINARY, 8);
	struct weft_key key = expose(&pool);
	struct weft_request *put;
	uint64_t word = 5;

	if (my_rank == 0) {
		CHECK_OK(weft_iput(comm, &word, sizeof(word), 1, &key, 0, NULL, &put));
		CHECK_OK(weft_flush_all(comm));
		CHECK_OK(weft_wait(&put, 0, NULL));
		CHECK_EQ(comm_info(comm, 2).error, -ENOTCONN);
	}
	barrier();
	CHECK_EQ(word_at(pool.bytes, 0), my_rank == 1 ? word : BLANK_WORD);
	pool_free(&pool);
	if (my_rank == 1)
		CHECK_OK(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
	barrier();
	if (my_rank == 0)
		CHECK_OK(weft_flush_all(comm));
}
