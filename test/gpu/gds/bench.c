/*
 * usage: LAUNCHER -n RANKS PROGRAM [ITERATIONS]
 *
 * A halo exchange in stream order, against "synchronise, then send". It prints TAP, in which only a
 * wrong result is a failure. The styles take turns on the same grids and library, and the ratio is
 * against the faster of two baselines. Both post their receives before they synchronise.
 */
#include "test/gpu/gds/halo.h"
#include "test/gpu/gds/kernels.h"
#include "test/gpu/gds/world.h"

#include <stdlib.h>
#include <time.h>

#define AIM 1.5

enum {
	AIMED_BYTES = 4096,
	ROUNDS = 5,
	WATCHDOG_SECONDS = 600,
};

static const uint32_t halo_bytes[] = { 256, AIMED_BYTES, 64 << 10, 1 << 20 };

/* Two rows going out, and two for each grid coming in, since their copies are not waited for. */
static struct buffer bounce;

static void send_gpu_buffers(const struct exchange *x)
{
	ib_status_t statuses[4];

	for (int i = 0; i < 2; i++)
		gds_comms_irecv(x->in[i].words, x->size, x->in[i].peer, x->reg, &statuses[i]);
	EXPECT_OK(cuda.cuStreamSynchronize(x->stream));
	for (int i = 0; i < 2; i++)
		ib_isend(x->out[i].words, x->size, x->out[i].peer, x->reg, &statuses[2 + i]);
	EXPECT_OK(gds_comms_wait_all(4, statuses, GDS_COMMS_FOREVER));
}

static void copy_on(CUstream stream, void *to, const void *from, int bytes)
{
	EXPECT_OK(cuda.cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, (size_t)bytes, stream));
}

/* As a careful program does without a GPU-aware library: it synchronises once an iteration. */
static void stage_by_hand(const struct exchange *x)
{
	static size_t turn;
	size_t bytes = (size_t)x->size;
	char *out = (char *)bounce.words, *in = out + (2 + turn++ % 2 * 2) * bytes;
	ib_status_t statuses[4];

	for (size_t i = 0; i < 2; i++) {
		copy_on(x->stream, out + i * bytes, x->out[i].words, x->size);
		gds_comms_irecv(in + i * bytes, x->size, x->in[i].peer, bounce.reg, &statuses[i]);
	}
	EXPECT_OK(cuda.cuStreamSynchronize(x->stream));
	for (size_t i = 0; i < 2; i++)
		ib_isend(out + i * bytes, x->size, x->out[i].peer, bounce.reg, &statuses[2 + i]);
	EXPECT_OK(gds_comms_wait_all(4, statuses, GDS_COMMS_FOREVER));
	for (size_t i = 0; i < 2; i++)
		copy_on(x->stream, x->in[i].words, in + i * bytes, x->size);
}

static const halo_style styles[] = { prepare_post_all, send_gpu_buffers, stage_by_hand };

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* For each iteration, on the slowest rank. */
static double measure_us(const struct halo *halo, halo_style style)
{
	double start, took;

	halo_reset(halo);
	/* It ends in one of MPI's own waits, which the ranks leave together. */
	greatest_of_all(0);
	start = now_us();
	halo_run(halo, style);
	EXPECT_OK(cuda.cuStreamSynchronize(halo->stream));
	took = now_us() - start;
	EXPECT(halo_is_right(halo));
	return greatest_of_all(took) / halo->iterations;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void print_row(uint32_t bytes, double times[][ROUNDS])
{
	double medians[LENGTH(styles)], ratio;

	for (size_t i = 0; i < LENGTH(styles); i++) {
		qsort(times[i], ROUNDS, sizeof(double), compare);
		medians[i] = times[i][ROUNDS / 2];
	}
	ratio = (medians[1] < medians[2] ? medians[1] : medians[2]) / medians[0];
	printf("# %8u %15.1f %15.1f %15.1f %7.2f", bytes, medians[0], medians[1], medians[2],
	       ratio);
	if (bytes == AIMED_BYTES)
		printf(" (aim: %.1f)", AIM);
	putchar('\n');
}

static void compare_styles(uint32_t bytes, int iterations, CUstream stream)
{
	struct halo halo = halo_create(bytes / 4, iterations, stream);
	double times[LENGTH(styles)][ROUNDS];

	bounce = buffer_create(PINNED, 6 * halo.width, UNTOUCHED);
	for (size_t i = 0; i < LENGTH(styles); i++)
		measure_us(&halo, styles[i]);
	for (size_t round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < LENGTH(styles); i++) {
			size_t style = (round + i) % LENGTH(styles);

			times[style][round] = measure_us(&halo, styles[style]);
		}
	}
	if (rank == 0)
		print_row(bytes, times);
	halo_free(&halo);
}

static void print_heading(void)
{
	if (size == 1)
		printf("# One rank exchanging with itself, on one %s.\n", kernels_platform);
	else if (size <= device_count)
		printf("# %d ranks, each on its own %s.\n", size, kernels_platform);
	else
		printf("# %d ranks sharing a %s. Without MPS they take turns on it, which swamps "
		       "the figures.\n",
		       size, kernels_platform);
	printf("# Microseconds for an iteration: the median of %d rounds.\n", ROUNDS);
	printf("# %8s %15s %15s %15s %7s\n", "bytes", "stream-ordered", "sync, send",
	       "sync, by hand", "ratio");
}

static void run_all(int iterations)
{
	CUstream stream = stream_create();

	/* Each turn takes milliseconds. */
	if (size > device_count)
		iterations = iterations / 20 + 1;
	join();
	if (rank == 0)
		print_heading();
	for (size_t i = 0; i < LENGTH(halo_bytes); i++)
		compare_styles(halo_bytes[i],
			       halo_bytes[i] > AIMED_BYTES ? iterations / 10 + 1 : iterations,
			       stream);
	barrier();
	EXPECT_OK(gds_comms_finalize());
	buffers_free();
}

int main(int argc, char **argv)
{
	char *end = "";
	long iterations = argc > 1 ? strtol(argv[1], &end, 10) : 1000;
	const char *lack;

	if (argc > 2 || *end || iterations < 1 || iterations > 1000000) {
		fprintf(stderr, "usage: %s [ITERATIONS], from 1 to 1000000\n", argv[0]);
		return 2;
	}
	alarm(WATCHDOG_SECONDS);
	setvbuf(stdout, NULL, _IOLBF, 0);
	lack = world_open();
	if (!lack)
		run_all((int)iterations);
	if (rank == 0)
		printf("ok 1 - every_benchmark_result_is_right%s%s\n1..1\n", lack ? " # SKIP " : "",
		       lack ? lack : "");
	world_close();
	return 0;
}
