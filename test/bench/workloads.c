/*
 * usage: PROGRAM [ROW PATTERN]...
 *
 * The two-sided workloads, identical for every library. Prints "name value unit" lines.
 * Buffers are plain heap memory, one per message in flight.
 */
#include "messages.h"

#include <string.h>
#include <time.h>

/* Posted receives with distinct tags, matched in the reverse of their posting order. */
static void deep_match(int bytes)
{
	for (int tag = 0; rank == 1 && tag < PEER_SLOTS; tag++)
		peer_recv(tag, in + tag * bytes, bytes, tag);
	if (rank == 1) {
		peer_wait(PEER_SLOTS);
	} else {
		for (int tag = PEER_SLOTS - 1; tag >= 0; tag--)
			peer_send(tag, out + tag * bytes, bytes, tag);
		peer_wait(PEER_SLOTS);
	}
	signal_from(1);
}

static void match_cost(const char *name, int bytes)
{
	report(name, seconds_per(deep_match, bytes) / PEER_SLOTS * 1e9, "ns", PEER_SLOTS * bytes);
}

/* Both ranks post and leave the library for 20 ms: how long does the receiver then wait? */
static void wait_after_absence(const char *name, int bytes)
{
	const int rounds = 5;
	double waited = 0;
	memset(in, 0, BUFFER_BYTES);
	for (int i = 0; i < rounds; i++) {
		signal_from(1);
		if (rank == 0)
			peer_send(0, out, bytes, TAG_DATA);
		else
			peer_recv(0, in, bytes, TAG_DATA);
		nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
		waited -= now();
		peer_wait(1);
		waited += now();
	}
	transfer(1, &waited, &waited, sizeof waited, TAG_CONTROL);
	report(name, waited / rounds * 1e6, "us", bytes);
}

static const struct row rows[] = {
	{ "latency_8B", latency, 8 },
	{ "latency_4KiB", latency, 4096 },
	{ "rate_8B", rate, 8 },
	{ "bandwidth_64KiB", bandwidth, 64 << 10 },
	{ "bandwidth_1MiB", bandwidth, MIB },
	{ "deep_match_4096", match_cost, 8 },
	{ "wait_after_absence_8MiB", wait_after_absence, BUFFER_BYTES },
};

int main(int argc, char **argv)
{
	select_rows(argv + 1);
	open_messages();
	run_rows(rows, sizeof rows / sizeof *rows);
	return 0;
}
