/* The reference workloads, identical for every library. Prints "name value unit" lines.
 * Buffers are plain heap memory, one per message in flight. */
#include "peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	MIB = 1 << 20,
	BUFFER_BYTES = 8 * MIB
};
enum {
	TAG_DATA = PEER_SLOTS,
	TAG_CONTROL
};

static const double MIN_BATCH_SECONDS = 0.15;
static int rank;
static char *out, *in;

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

/* One blocking message from rank `from` to the other. */
static void transfer(int from, const void *source, void *target, int bytes, int tag)
{
	if (rank == from)
		peer_send(0, source, bytes, tag);
	else
		peer_recv(0, target, bytes, tag);
	peer_wait(1);
}

static void signal_from(int from)
{
	transfer(from, out, in, 0, TAG_CONTROL);
}

static void ping_pong(int bytes)
{
	transfer(0, out, in, bytes, TAG_DATA);
	transfer(1, out, in, bytes, TAG_DATA);
}

static int window_for(int bytes)
{
	return bytes >= MIB ? 8 : 64;
}

/* A window of sends against a window of receives, closed by an empty reply. */
static void window(int bytes)
{
	int count = window_for(bytes);
	for (int i = 0; i < count; i++) {
		if (rank == 0)
			peer_send(i, out + i * bytes, bytes, TAG_DATA);
		else
			peer_recv(i, in + i * bytes, bytes, TAG_DATA);
	}
	peer_wait(count);
	signal_from(1);
}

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

/* Seconds per call of `step`. The count doubles until a batch is long enough, which also warms up.
 */
static double seconds_per(void (*step)(int), int bytes)
{
	memset(in, 0, BUFFER_BYTES);
	for (long count = 1;; count *= 2) {
		signal_from(1);
		double elapsed = -now();
		for (long i = 0; i < count; i++)
			step(bytes);
		elapsed += now();
		transfer(0, &elapsed, &elapsed, sizeof elapsed, TAG_CONTROL);
		if (elapsed >= MIN_BATCH_SECONDS)
			return elapsed / (double)count;
	}
}

/* Both ranks fill `out` alike, so the first `received` bytes of rank 1's `in` must equal its `out`.
 */
static void report(const char *name, double value, const char *unit, int received)
{
	if (rank == 1 && memcmp(in, out, received) != 0) {
		fprintf(stderr, "%s: wrong data\n", name);
		exit(1);
	}
	if (rank == 0)
		printf("%s %.2f %s\n", name, value, unit);
}

static void latency(const char *name, int bytes)
{
	report(name, seconds_per(ping_pong, bytes) / 2 * 1e9, "ns", bytes);
}

static void bandwidth(const char *name, int bytes)
{
	int total = window_for(bytes) * bytes;
	report(name, total / seconds_per(window, bytes) / 1e9, "GB/s", total);
}

/* Both ranks post 8 MiB and leave the library for 20 ms: how long does the receiver then wait? */
static void wait_after_absence(const char *name)
{
	const int rounds = 5;
	double waited = 0;
	memset(in, 0, BUFFER_BYTES);
	for (int i = 0; i < rounds; i++) {
		signal_from(1);
		if (rank == 0)
			peer_send(0, out, BUFFER_BYTES, TAG_DATA);
		else
			peer_recv(0, in, BUFFER_BYTES, TAG_DATA);
		nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
		waited -= now();
		peer_wait(1);
		waited += now();
	}
	transfer(1, &waited, &waited, sizeof waited, TAG_CONTROL);
	report(name, waited / rounds * 1e6, "us", BUFFER_BYTES);
}

int main(void)
{
	rank = peer_open();
	out = aligned_alloc(4096, BUFFER_BYTES);
	in = aligned_alloc(4096, BUFFER_BYTES);
	if (!out || !in)
		return 1;
	for (unsigned i = 0; i < BUFFER_BYTES; i++)
		out[i] = (char)(i * 2654435761u >> 24);

	latency("latency_8B", 8);
	latency("latency_4KiB", 4096);
	report("rate_8B", 64 / seconds_per(window, 8) / 1e6, "Mmsg/s", 64 * 8);
	bandwidth("bandwidth_64KiB", 64 << 10);
	bandwidth("bandwidth_1MiB", MIB);
	report("deep_match_4096", seconds_per(deep_match, 8) / PEER_SLOTS * 1e9, "ns",
	       PEER_SLOTS * 8);
	wait_after_absence("wait_after_absence_8MiB");

	signal_from(1);
	peer_close();
	return 0;
}
