/*
 * Submissions a second from one caller to a `busy` progress thread on another CPU. Prints
 * "name value unit" lines.
 *
 * A submission is one weft_irecv() or one weft_isend() of 8 bytes, so a message counts as two. The
 * time includes completing each, reaping it with weft_waitall() and checking what arrived. The rank
 * sends to itself, because a peer would need a third CPU. So no driver but `self` takes part, and
 * the one progress thread does the work of both ends.
 */
#include "on_weft.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Several windows are in flight, so that neither thread waits for the other's turn. */
enum {
	WINDOWS = 4,
	MESSAGES = 64,
	SUBMISSIONS = 2 * MESSAGES,
};

static struct window {
	_Alignas(64) uint64_t sent[MESSAGES];
	uint64_t received[MESSAGES];
	struct weft_request *requests[SUBMISSIONS];
} windows[WINDOWS];

static struct weft_comm *comm;
static uint64_t submitted;

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static void submit(struct window *window)
{
	for (int i = 0; i < MESSAGES; i++) {
		window->sent[i] = submitted + i + 1;
		check(weft_irecv(comm, &window->received[i], sizeof(uint64_t), 0, 0, NULL,
				 &window->requests[i]));
	}
	for (int i = 0; i < MESSAGES; i++)
		check(weft_isend(comm, &window->sent[i], sizeof(uint64_t), 0, 0, NULL,
				 &window->requests[MESSAGES + i]));
	submitted += SUBMISSIONS;
}

static void reap(struct window *window)
{
	check(weft_waitall(SUBMISSIONS, window->requests, WEFT_FOREVER, NULL));
	require(memcmp(window->received, window->sent, sizeof(window->sent)) == 0, "the data");
}

static double submissions_per_second(double seconds)
{
	const uint64_t before = submitted;
	const double start = now();

	while (now() - start < seconds) {
		for (int i = 0; i < WINDOWS; i++) {
			reap(&windows[i]);
			submit(&windows[i]);
		}
	}
	for (int i = 0; i < WINDOWS; i++)
		reap(&windows[i]);
	return (double)(submitted - before) / (now() - start);
}

static struct weft_lane_info settled_counters(void)
{
	struct weft_lane_info lane = WEFT_LANE_INFO_INIT;

	/* The lane counts its items only after it has completed them. */
	usleep(10000);
	check(weft_engine_lane_info(engine, 0, &lane));
	return lane;
}

static void open_on_two_cpus(void)
{
	char cpu[16];

	snprintf(cpu, sizeof(cpu), "%d", nth_cpu(1));
	setenv("WEFT_ENGINE_CPUS", cpu, 1);
	setenv("WEFT_ENGINE_POLL", "busy", 1);
	setenv("WEFT_JOB_LAUNCHER", "none", 1);
	check(weft_engine_open(NULL, &engine));
	check(weft_comm_open(engine, NULL, &comm));
	keep_to_cpus(0, 1);
}

int main(void)
{
	struct weft_lane_info before, after;
	double rate;

	open_on_two_cpus();
	submissions_per_second(0.1);
	before = settled_counters();
	submitted = 0;
	rate = submissions_per_second(0.4);
	after = settled_counters();
	require(after.inbox_items - before.inbox_items >= submitted &&
			after.leases == before.leases,
		"keeping to the inbox");
	printf("inbox_submissions %.2f M/s\n", rate / 1e6);
	printf("inbox_items/submission %.5f ratio\n",
	       (double)(after.inbox_items - before.inbox_items) / (double)submitted);
	return check(weft_engine_close(engine));
}
