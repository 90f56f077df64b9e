/*
 * An 8-byte all-reduce among 8 ranks that share two CPUs, identical for every library. The kernel
 * places the ranks. Every rank checks every sum. Prints a "name value unit" line.
 */
#include "measure.h"
#include "pair.h"

enum {
	RANKS = 8
};

static const double MIN_BATCH_SECONDS = 0.25;

/* The terms change with each turn, so that a stale result shows. */
static void sum_once(int turn)
{
	const int base = turn % 1000, total = RANKS * base + RANKS * (RANKS - 1) / 2;
	float input[] = { (float)(base + rank), 1 }, output[2];

	peer_sum(input, output, 2);
	require_right_data(output[0] == (float)total && output[1] == RANKS, "crowded sum");
}

/* All ranks get rank 0's time, so that they agree on when to stop. */
static double time_sums(int count)
{
	float own, agreed;
	double start;

	sum_once(0);
	start = now();
	for (int turn = 1; turn <= count; turn++)
		sum_once(turn);
	own = rank == 0 ? (float)(now() - start) : 0;
	peer_sum(&own, &agreed, 1);
	return agreed;
}

int main(void)
{
	double seconds;
	int count = 16;

	keep_to_cpus(0, 2);
	rank = peer_open_crowd(RANKS);
	time_sums(count);
	while ((seconds = time_sums(count)) < MIN_BATCH_SECONDS)
		count *= 2;
	print_row("allreduce_8B_8_ranks", seconds / count * 1e6, "us");
	peer_close();
	return 0;
}
