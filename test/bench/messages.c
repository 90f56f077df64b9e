#include "messages.h"

#include <stdlib.h>
#include <string.h>

static const double MIN_BATCH_SECONDS = 0.15;
char *out, *in;

void ping_pong(int bytes)
{
	transfer(0, out, in, bytes, TAG_DATA);
	transfer(1, out, in, bytes, TAG_DATA);
}

static void window(int bytes)
{
	send_window(out, in, bytes);
}

double seconds_per(void (*step)(int), int bytes)
{
	memset(in, 0, BUFFER_BYTES);
	return time_batches(step, bytes, MIN_BATCH_SECONDS);
}

/* Both ranks fill `out` alike, so rank 1 compares with its own. */
void report(const char *name, double value, const char *unit, int received)
{
	require_right_data(rank == 0 || memcmp(in, out, received) == 0, name);
	print_row(name, value, unit);
}

void latency(const char *name, int bytes)
{
	report(name, seconds_per(ping_pong, bytes) / 2 * 1e9, "ns", bytes);
}

void rate(const char *name, int bytes)
{
	int count = window_for(bytes);
	report(name, count / seconds_per(window, bytes) / 1e6, "Mmsg/s", count * bytes);
	print_burst_work(name, count);
}

void bandwidth(const char *name, int bytes)
{
	int total = window_for(bytes) * bytes;
	report(name, total / seconds_per(window, bytes) / 1e9, "GB/s", total);
	print_copies(name, total);
}

void open_messages(void)
{
	rank = peer_open();
	out = aligned_alloc(4096, BUFFER_BYTES);
	in = aligned_alloc(4096, BUFFER_BYTES);
	if (!out || !in)
		exit(1);
	for (unsigned i = 0; i < BUFFER_BYTES; i++)
		out[i] = (char)(i * 2654435761u >> 24);
}

void close_messages(void)
{
	signal_from(1);
	peer_close();
}

void run_rows(const struct row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (is_wanted(rows[i].name))
			rows[i].measure(rows[i].name, rows[i].bytes);
	}
	close_messages();
}
