#include "measure.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int rank;
static char **row_patterns;

/* The batch that time_batches() last ran. */
static struct {
	bool is_counted;
	struct device_work work;
	long steps;
} batch;

double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

void transfer(int from, const void *source, void *target, int bytes, int tag)
{
	if (rank == from)
		peer_send(0, source, bytes, tag);
	else
		peer_recv(0, target, bytes, tag);
	peer_wait(1);
}

void signal_from(int from)
{
	static char nothing;
	transfer(from, &nothing, &nothing, 0, TAG_CONTROL);
}

int window_for(int bytes)
{
	return bytes >= MIB / 2 ? 8 : 64;
}

void send_window(const char *source, char *target, int bytes)
{
	int count = window_for(bytes);
	for (int i = 0; i < count; i++) {
		if (rank == 0)
			peer_send(i, source + i * bytes, bytes, TAG_DATA);
		else
			peer_recv(i, target + i * bytes, bytes, TAG_DATA);
	}
	peer_wait(count);
	signal_from(1);
}

static void record_batch(const struct device_work *before, long steps)
{
	batch.steps = steps;
	batch.is_counted = peer_device_work(&batch.work);
	batch.work.doorbells -= before->doorbells;
	batch.work.send_completions -= before->send_completions;
	batch.work.copied_bytes -= before->copied_bytes;
}

/* The count doubles until a batch is long enough, which also warms up. */
double time_batches(void (*step)(int), int bytes, double min_seconds)
{
	const char *chosen_seconds = getenv("BENCH_SECONDS");
	if (chosen_seconds)
		min_seconds = strtod(chosen_seconds, NULL);

	for (long count = 1;; count *= 2) {
		struct device_work before = { 0 };
		peer_device_work(&before);
		signal_from(1);
		double elapsed = -now();
		for (long i = 0; i < count; i++)
			step(bytes);
		elapsed += now();
		transfer(0, &elapsed, &elapsed, sizeof elapsed, TAG_CONTROL);
		record_batch(&before, count);
		/* However long the first batch takes, it is only the warm-up. */
		if (count > 1 && elapsed >= min_seconds)
			return elapsed / (double)count;
	}
}

void select_rows(char **patterns)
{
	row_patterns = patterns;
}

bool is_wanted(const char *name)
{
	for (char **pattern = row_patterns; *pattern; pattern++) {
		if (fnmatch(*pattern, name, 0) == 0)
			return true;
	}
	return !*row_patterns;
}

void print_row(const char *name, double value, const char *unit)
{
	if (rank == 0)
		printf("%s %.*f %s\n", name, value < 1 ? 5 : value < 10 ? 3 : 2, value, unit);
}

static void print_part(const char *name, const char *part, double value, const char *unit)
{
	char row[128];
	snprintf(row, sizeof row, "%s_%s", name, part);
	print_row(row, value, unit);
}

void print_burst_work(const char *name, int messages_per_step)
{
	double messages = (double)batch.steps * messages_per_step;
	if (!batch.is_counted)
		return;
	print_part(name, "doorbells/message", batch.work.doorbells / messages, "ratio");
	print_part(name, "send_completions/message", batch.work.send_completions / messages,
		   "ratio");
}

void print_copies(const char *name, int bytes_per_step)
{
	double others = 0;
	if (!batch.is_counted)
		return;
	transfer(1, &batch.work.copied_bytes, &others, sizeof others, TAG_CONTROL);
	print_part(name, "copied_bytes/MiB",
		   (batch.work.copied_bytes + others) / (double)batch.steps / bytes_per_step * MIB,
		   "ratio");
}

void require_right_data(bool is_right, const char *name)
{
	if (!is_right) {
		fprintf(stderr, "%s: wrong data\n", name);
		exit(1);
	}
}
