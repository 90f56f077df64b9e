#include "test/harness/harness.h"

#define SLOT (96 * KIB)

enum {
	ADDS_PER_STEP = 4,
	ADDS_MAX = ACCESS_STEPS_MAX * ADDS_PER_STEP,
	PAGE_LENGTH = 24,
};

/* What the peer puts stays in its slot until it has read it back. */
static struct {
	uint64_t counter;
	uint8_t slots[ACCESS_WINDOW][SLOT];
} board;

static uint8_t buffers[ACCESS_WINDOW][SLOT];
static uint64_t previous[ADDS_MAX], added_before;
static struct weft_key key;

void expose_board(struct weft_engine *engine)
{
	key = swap_keys(region_key(register_memory(engine, &board, sizeof(board), ALL_RIGHTS)));
}

static size_t step_length(uint64_t seed, size_t step)
{
	return PAGE_LENGTH * (1 + mixed_length(seed, step) % (SLOT / PAGE_LENGTH / 2));
}

/* Every third step is a list of small pages, and the rest are single ranges. */
static struct weft_request *post_step(const struct accesses *accesses, enum operation operation,
				      size_t step)
{
	const struct weft_op_options notifying = notify_with(step);
	const struct weft_op_options *options =
		operation == PUT && accesses->notifies ? &notifying : NULL;
	uint64_t start = offsetof(__typeof__(board), slots) + step % ACCESS_WINDOW * SLOT;
	size_t length = step_length(accesses->seed, step);
	uint8_t *buffer = buffers[step % ACCESS_WINDOW];
	struct weft_request *request;
	struct lists lists;

	if (step % 3)
		return post_operation(accesses->route, operation, buffer, length, &key, start,
				      options);
	lists = strided_lists(buffer, length / PAGE_LENGTH, PAGE_LENGTH, 2 * PAGE_LENGTH);
	for (size_t i = 0; i < lists.page_count; i++)
		lists.pages[i].offset += start;
	request = post_lists(accesses->route, operation, &lists, &key, options);
	lists_free(&lists);
	return request;
}

/* A step puts, gets the same bytes back half a window later, and checks them after a whole one. */
void advance_accesses(const struct accesses *accesses, size_t step)
{
	static struct weft_request *requests[ACCESS_WINDOW];
	size_t halfway = step - ACCESS_WINDOW / 2, oldest = step - ACCESS_WINDOW;
	uint64_t seed = accesses->seed;

	note("step %zu with seed %" PRIu64, step, seed);
	if (oldest < accesses->steps) {
		CHECK_OK(result_of(requests[oldest % ACCESS_WINDOW]));
		CHECK(holds_pattern(buffers[oldest % ACCESS_WINDOW], step_length(seed, oldest),
				    message_seed(oldest, seed)));
	}
	if (halfway < accesses->steps) {
		CHECK_OK(result_of(requests[halfway % ACCESS_WINDOW]));
		fill_blank(buffers[halfway % ACCESS_WINDOW], step_length(seed, halfway));
		requests[halfway % ACCESS_WINDOW] = post_step(accesses, GET, halfway);
	}
	if (step >= accesses->steps)
		return;
	fill_pattern(buffers[step % ACCESS_WINDOW], step_length(seed, step),
		     message_seed(step, seed));
	requests[step % ACCESS_WINDOW] = post_step(accesses, PUT, step);
	for (size_t i = step * ADDS_PER_STEP; i < (step + 1) * ADDS_PER_STEP; i++)
		CHECK_OK(weft_conn_ifetch_add(accesses->route->conn, &key, 0, 1, &previous[i], NULL,
					      NULL));
}

void finish_accesses(const struct accesses *accesses)
{
	size_t adds = accesses->steps * ADDS_PER_STEP;
	bool seen[ADDS_MAX] = { false };
	uint64_t total;

	CHECK_OK(weft_conn_flush(accesses->route->conn));
	for (size_t i = 0; i < adds; i++) {
		uint64_t turn = previous[i] - added_before;

		CHECK_RANGE(turn, 0, adds - 1);
		CHECK(!seen[turn]);
		seen[turn] = true;
	}
	added_before += adds;
	CHECK_OK(perform(accesses->route, GET, &total, sizeof(total), &key, 0));
	CHECK_EQ(total, added_before);
}
