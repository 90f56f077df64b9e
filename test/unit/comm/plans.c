/*
 * Every rank's plan, run in one process in a random order. No send finishes before its receive has
 * started, which is the least that a link offers, and its bytes are read only then.
 */
#include "api/comm/algorithms/algorithms.h"
#include "engine/protocol/collective.h"
#include "test/harness/trial.h"
#include "test/unit/base/support.h"

#include <stdlib.h>

enum {
	RANKS_MAX = 260,
	KIB = 1 << 10,
	MIB = 1 << 20,
	UNRECEIVED = 0xdd,
};

static void (*const writers[TRIAL_KINDS])(struct plan *, const struct collective_call *) = {
	write_barrier,	 write_broadcast,      write_gather,	write_scatter,
	write_allgather, write_allgather,      write_alltoall,	write_alltoall,
	write_reduce,	 write_reduce_scatter, write_allreduce,
};

static struct rank {
	struct side side;
	struct collective_call call;
	struct plan plan;
	size_t next_step;
	const struct step *started[COLLECTIVE_TRANSFERS_MAX];
	int started_count;
	bool has_entered, is_done;

	/* What it has cost. */
	bool talks_to[RANKS_MAX];
	uint64_t bytes_sent, bytes_received, scratch;
	int waits;
} ranks[RANKS_MAX];
static int entered;

static void plan_pass(struct rank *rank)
{
	plan_clear(&rank->plan);
	writers[rank->side.trial.kind](&rank->plan, &rank->call);
	assert_false(rank->plan.lacks_memory);
	rank->scratch = max_u64(rank->scratch, rank->plan.scratch_capacity);
	rank->next_step = 0;
}

static void open_rank(struct rank *rank, struct trial trial, int number)
{
	bool varies = trial.kind == TRIAL_ALLGATHERV || trial.kind == TRIAL_ALLTOALLV;
	const struct side *side = &rank->side;
	struct page *layout = varies ? calloc(2 * (size_t)trial.size, sizeof(*layout)) : NULL;

	*rank = (struct rank){ side_open(trial, number), .plan = { number, trial.size } };
	for (int i = 0; layout && i < trial.size; i++) {
		layout[i] = (struct page){ side->output.offsets[i], side->output.lengths[i] };
		layout[trial.size + i] =
			(struct page){ side->input.offsets[i], side->input.lengths[i] };
	}
	rank->call = (struct collective_call){
		.input = (char *)side->input.base,
		.output = (char *)side->output.base,
		.length = varies ? 0 : trial.count * trial_element_size(&trial),
		.layout = layout,
		.root = trial.root,
		.type = (uint8_t)trial.type,
		.reduction = (uint8_t)trial.reduction,
	};
	plan_pass(rank);
}

static uint64_t message_length(const struct rank *rank, const struct step *step)
{
	uint64_t length = 0;

	for (size_t i = 0; i < step->span_count; i++)
		length += rank->plan.spans[step->first_span + i].iov_len;
	return length;
}

/* Without `bytes`, it spoils a receive's memory, as one that has started may. */
static void copy_message(const struct rank *rank, const struct step *step, char *bytes)
{
	for (size_t i = 0, at = 0; i < step->span_count; i++) {
		struct iovec span = rank->plan.spans[step->first_span + i];

		if (!bytes)
			memset(span.iov_base, UNRECEIVED, span.iov_len);
		else if (step->kind == STEP_SEND)
			memcpy(bytes + at, span.iov_base, span.iov_len);
		else
			memcpy(span.iov_base, bytes + at, span.iov_len);
		at += span.iov_len;
	}
}

static int find_oldest(const struct rank *rank, enum step_kind kind, int peer)
{
	for (int i = 0; i < rank->started_count; i++) {
		if (rank->started[i]->kind == kind && rank->started[i]->peer == peer)
			return i;
	}
	return -1;
}

static const struct step *finish(struct rank *rank, int place)
{
	const struct step *step = rank->started[place];

	for (rank->started_count--; place < rank->started_count; place++)
		rank->started[place] = rank->started[place + 1];
	return step;
}

static bool deliver(struct rank *from, struct rank *to)
{
	int send = find_oldest(from, STEP_SEND, to->plan.rank);
	int receive = find_oldest(to, STEP_RECEIVE, from->plan.rank);
	uint64_t length;
	char *bytes;

	if (send < 0 || receive < 0)
		return false;
	length = message_length(from, from->started[send]);
	assert_int_equal(message_length(to, to->started[receive]), length);
	bytes = malloc(length + 1);
	copy_message(from, finish(from, send), bytes);
	copy_message(to, finish(to, receive), bytes);
	free(bytes);
	from->bytes_sent += length;
	to->bytes_received += length;
	return true;
}

static bool take_step(struct rank *rank)
{
	const struct step *step;

	if (rank->next_step == rank->plan.step_count) {
		if (rank->started_count)
			return false;
		rank->is_done = !rank->plan.resume_at;
		if (!rank->is_done)
			plan_pass(rank);
		return true;
	}
	step = &rank->plan.steps[rank->next_step];
	if (step->kind == STEP_COPY) {
		memcpy(step->to, step->first, step->length);
	} else if (step->kind == STEP_COMBINE) {
		rank->plan.combine(step->to, step->first, step->second, step->length);
	} else if (rank->started_count >=
		   (step->kind == STEP_WAIT ? 1 : COLLECTIVE_TRANSFERS_MAX)) {
		return false;
	} else if (step->kind == STEP_WAIT) {
		rank->waits++;
	} else {
		assert_in_range(step->peer, 0, rank->plan.size - 1);
		assert_int_not_equal(step->peer, rank->plan.rank);
		if (step->kind == STEP_RECEIVE)
			copy_message(rank, step, NULL);
		rank->talks_to[step->peer] = true;
		rank->started[rank->started_count++] = step;
	}
	rank->next_step++;
	return true;
}

static bool advance(struct rank *rank)
{
	bool has_moved = false;

	if (rank->is_done)
		return false;
	entered += !rank->has_entered;
	rank->has_entered = true;
	for (int i = 0; i < rank->started_count && !has_moved; i++)
		has_moved = deliver(rank, &ranks[rank->started[i]->peer]);
	while (!rank->is_done && take_step(rank))
		has_moved = true;
	if (rank->is_done && rank->side.trial.kind == TRIAL_BARRIER)
		assert_int_equal(entered, rank->plan.size);
	return has_moved;
}

/* Leaves the costs in `ranks`. */
static void run(struct trial trial)
{
	int size = trial.size;

	entered = 0;
	for (int i = 0; i < size; i++)
		open_rank(&ranks[i], trial, i);
	for (bool has_moved = true; has_moved;) {
		has_moved = false;
		for (int i = 0; i < size; i++)
			has_moved |= advance(&ranks[random_below((uint32_t)size)]);
		for (int i = 0; i < size && !has_moved; i++)
			has_moved = advance(&ranks[i]);
	}
	for (struct rank *rank = ranks; rank < ranks + size; rank++) {
		if (!rank->is_done)
			fail_msg("rank %d is stuck in %s", rank->plan.rank, trial_describe(&trial));
		assert_true(side_is_right(&rank->side));
		side_close(&rank->side);
		plan_free(&rank->plan);
		free(rank->call.layout);
	}
}

static void run_each_kind(int size, size_t bytes)
{
	for (enum trial_kind kind = 0; kind < TRIAL_KINDS; kind++)
		run(trial_draw(kind, size, bytes, random_below(UINT32_MAX)));
}

static void short_collectives_are_right_for_any_number_of_ranks(void **state)
{
	for (int size = 1; size <= 70; size++) {
		run_each_kind(size, 0);
		run_each_kind(size, 1 + random_below(100));
	}
}

static void collectives_are_right_on_each_side_of_a_threshold(void **state)
{
	static const size_t thresholds[] = { KIB, 8 * KIB, 32 * KIB, 128 * KIB };

	for (int size = 1; size <= 9; size++) {
		for (size_t i = 0; i < ARRAY_SIZE(thresholds); i++) {
			run_each_kind(size, thresholds[i]);
			run_each_kind(size, thresholds[i] + 1 + random_below(200));
		}
	}
}

static void more_peers_than_may_be_served_at_once_take_turns(void **state)
{
	static const enum trial_kind direct[] = { TRIAL_GATHER, TRIAL_SCATTER, TRIAL_ALLTOALL,
						  TRIAL_ALLTOALLV };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(direct); i++)
		run(trial_draw(direct[i / 2], COLLECTIVE_TRANSFERS_MAX + 3, 8 * KIB + 1, i));
}

/* Blocks are whole cache lines, so these vectors run out before the last ranks. */
static void the_last_blocks_of_a_vector_may_be_empty(void **state)
{
	run((struct trial){ TRIAL_ALLREDUCE, 60, 0, 4 * KIB + 1, WEFT_UINT64, WEFT_SUM, 1 });
	run((struct trial){ TRIAL_REDUCE, 257, 256, 4 * KIB + 1, WEFT_UINT64, WEFT_SUM, 2 });
	run(trial_draw(TRIAL_BROADCAST, 200, 128 * KIB + 1, 1));
}

static void long_collectives_take_passes_in_bounded_memory(void **state)
{
	static const enum trial_kind kinds[] = { TRIAL_ALLTOALL, TRIAL_ALLTOALLV, TRIAL_REDUCE,
						 TRIAL_REDUCE_SCATTER, TRIAL_ALLREDUCE };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(kinds); i++) {
		bool reduces = kinds[i / 2] >= TRIAL_REDUCE;
		struct trial trial = { kinds[i / 2], 2 + (int)i % 2, 1, .reduction = WEFT_SUM,
				       .seed = i };

		trial.type = reduces ? WEFT_UINT64 : WEFT_UINT8;
		trial.count = reduces ? 4 * MIB / 8 + 3 : 4 * MIB + 77;
		run(trial);
		for (int rank = 0; rank < trial.size; rank++)
			assert_in_range(ranks[rank].scratch, 0, reduces ? 2 * MIB : 4 * MIB);
	}
}

static int log2_up(int number)
{
	return 32 - __builtin_clz((unsigned int)number - 1);
}

static void short_collectives_take_logarithmic_rounds_and_peers(void **state)
{
	static bool ever_talks[RANKS_MAX][RANKS_MAX];

	for (int size = 255; size <= 257; size++) {
		memset(ever_talks, 0, sizeof(ever_talks));
		for (enum trial_kind kind = 0; kind < TRIAL_KINDS; kind++) {
			if (kind == TRIAL_ALLTOALLV)
				continue;
			run(trial_draw(kind, size, 8, kind));
			for (int i = 0; i < size * size; i++)
				ever_talks[i / size][i % size] |=
					ranks[i / size].talks_to[i % size];
			for (int rank = 0; rank < size; rank++)
				assert_in_range(ranks[rank].waits, 0, log2_up(size) + 1);
		}
		for (int rank = 0; rank < size; rank++) {
			int peers = 0;

			for (int peer = 0; peer < size; peer++)
				peers += ever_talks[rank][peer];
			assert_in_range(peers, 1, 2 * log2_up(size));
		}
	}
}

/* No algorithm can send or receive less than (N - 1) / N of the vector, once or twice. */
static void long_collectives_move_the_fewest_bytes(void **state)
{
	static const struct {
		enum trial_kind kind;
		bool has_blocks;
		uint64_t times;
	} bounds[] = { { TRIAL_BROADCAST, false, 2 },	  { TRIAL_GATHER, true, 1 },
		       { TRIAL_SCATTER, true, 1 },	  { TRIAL_ALLGATHER, true, 1 },
		       { TRIAL_ALLTOALL, true, 1 },	  { TRIAL_REDUCE, false, 2 },
		       { TRIAL_REDUCE_SCATTER, true, 1 }, { TRIAL_ALLREDUCE, false, 2 } };
	const uint64_t block = 44 * KIB;

	for (int size = 3; size <= 12; size += size / 2) {
		for (size_t i = 0; i < ARRAY_SIZE(bounds); i++) {
			uint64_t most = bounds[i].times * (uint64_t)(size - 1) * block;

			run(trial_draw(bounds[i].kind, size,
				       bounds[i].has_blocks ? block : block * (uint64_t)size, i));
			for (int rank = 0; rank < size; rank++) {
				assert_in_range(ranks[rank].bytes_sent, 0, most);
				assert_in_range(ranks[rank].bytes_received, 0, most);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_collectives_are_right_for_any_number_of_ranks),
		cmocka_unit_test(collectives_are_right_on_each_side_of_a_threshold),
		cmocka_unit_test(more_peers_than_may_be_served_at_once_take_turns),
		cmocka_unit_test(the_last_blocks_of_a_vector_may_be_empty),
		cmocka_unit_test(long_collectives_take_passes_in_bounded_memory),
		cmocka_unit_test(short_collectives_take_logarithmic_rounds_and_peers),
		cmocka_unit_test(long_collectives_move_the_fewest_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
