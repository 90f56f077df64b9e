/*
 * Percentiles of 8-byte latency, identical for every library. Prints "name value unit" lines.
 * Each round trip is timed, with one reading of the clock, and halved as latency_8B's is.
 */
#include "messages.h"

#include <stdlib.h>
#include <string.h>

enum {
	BYTES = 8,
	MIN_SAMPLES = 50000, /* leaves 50 beyond the highest percentile */
	MAX_SAMPLES = 1000000,
};

/* Long enough for the timers of the kernel and the library to have their share. */
static const double SAMPLING_SECONDS = 0.4;
static double samples[MAX_SAMPLES];

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static int warm_up_and_choose_count(void)
{
	double count = SAMPLING_SECONDS / time_batches(ping_pong, BYTES, 0.03);

	return count < MIN_SAMPLES ? MIN_SAMPLES : count > MAX_SAMPLES ? MAX_SAMPLES : (int)count;
}

static void time_round_trips(int count)
{
	double start = now(), end;

	for (int i = 0; i < count; i++) {
		ping_pong(BYTES);
		if (rank == 0) {
			end = now();
			samples[i] = end - start;
			start = end;
		}
	}
}

static void report_percentile(const char *name, double percent, int count)
{
	report(name, samples[(int)(count * percent / 100)] / 2 * 1e9, "ns", BYTES);
}

int main(void)
{
	int count;

	open_messages();
	memset(in, 0, BYTES);
	/* A page fault in every 512 samples would be the tail. */
	memset(samples, 0, sizeof samples);
	count = warm_up_and_choose_count();
	time_round_trips(count);
	close_messages();
	if (rank == 0)
		qsort(samples, count, sizeof *samples, ascending);
	report_percentile("latency_8B_p50", 50, count);
	report_percentile("latency_8B_p99", 99, count);
	report_percentile("latency_8B_p99.9", 99.9, count);
	print_row("samples", count, "count");
	return 0;
}
