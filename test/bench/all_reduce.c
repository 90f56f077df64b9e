/*
 * usage: PROGRAM [ROW PATTERN]...
 *
 * Sums of floats between two ranks, identical for every library. Prints "name value unit" lines.
 */
#include "messages.h"

static void sum_once(int bytes)
{
	peer_sum((float *)out, (float *)in, bytes / (int)sizeof(float));
}

static void time_sums(const char *name, int bytes)
{
	float *input = (float *)out, *output = (float *)in;
	int count = bytes / (int)sizeof(float);
	double seconds;

	for (int i = 0; i < count; i++)
		input[i] = (float)(i + rank);
	seconds = seconds_per(sum_once, bytes);
	for (int i = 0; i < count; i++)
		require_right_data(output[i] == (float)(2 * i + 1), name);
	print_row(name, seconds * 1e6, "us");
}

static const struct row rows[] = {
	{ "allreduce_8B", time_sums, 8 },
	{ "allreduce_4KiB", time_sums, 4096 },
	{ "allreduce_128KiB", time_sums, 128 << 10 },
	{ "allreduce_4MiB", time_sums, 4 * MIB },
};

int main(int argc, char **argv)
{
	select_rows(argv + 1);
	open_messages();
	run_rows(rows, sizeof rows / sizeof *rows);
	return 0;
}
