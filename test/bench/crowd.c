/*
 * usage: crowd RANKS...
 *
 * Prints a table of what jobs of those sizes cost on this host. Each runs twice: to start, sum and
 * finish; and to wait for a late rank, then make every connection with an all-to-all.
 */
#include "on_weft.h"
#include "pair.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	DIRECT_BLOCK = 2048, /* too long to be forwarded */
	SUMS = 20,
};

static double seconds_on(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static double peak_resident_mib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256] = "";

	require(status != NULL, "opening /proc/self/status");
	while (fgets(line, sizeof(line), status) && strncmp(line, "VmHWM:", 6) != 0)
		;
	fclose(status);
	return strtod(line + 6, NULL) / 1024;
}

static double open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = -3; /* two dots, and the folder itself */

	if (!folder)
		abort();
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* Rank 0 prints the most that any rank has, and the most that any other has ever held. */
static void print_footprint(struct weft_comm *comm, double figure)
{
	double resident = peak_resident_mib();
	double most[] = { figure, weft_comm_rank(comm) ? resident : 0, open_descriptors() };

	check(weft_allreduce(comm, most, most, 3, WEFT_DOUBLE, WEFT_MAX));
	if (weft_comm_rank(comm) == 0)
		printf(" %.2f | %.1f | %.1f | %.0f |", most[0], most[1], resident, most[2]);
}

static void sum(struct weft_comm *comm, int size)
{
	double start = 0;

	for (int i = -1; i < SUMS; i++) {
		int64_t total = weft_comm_rank(comm) + 1;

		start = i ? start : seconds_on(CLOCK_MONOTONIC);
		check(weft_allreduce(comm, &total, &total, 1, WEFT_INT64, WEFT_SUM));
		require(total == (int64_t)size * (size + 1) / 2, "the sum");
	}
	print_footprint(comm, (seconds_on(CLOCK_MONOTONIC) - start) / SUMS * 1e3);
}

static void wait_and_connect_all(struct weft_comm *comm, int size)
{
	char *blocks = calloc(2 * (size_t)size, DIRECT_BLOCK);
	double used, waited;

	check(weft_barrier(comm));
	used = -seconds_on(CLOCK_PROCESS_CPUTIME_ID);
	waited = -seconds_on(CLOCK_MONOTONIC);
	if (weft_comm_rank(comm) == 0)
		sleep(2);
	check(weft_barrier(comm));
	used += seconds_on(CLOCK_PROCESS_CPUTIME_ID);
	waited += seconds_on(CLOCK_MONOTONIC);
	check(weft_alltoall(comm, blocks, blocks + (size_t)size * DIRECT_BLOCK, DIRECT_BLOCK));
	print_footprint(comm, 100 * used / waited);
	free(blocks);
}

/* Each rank is a program of its own, as under a launcher. */
static void run_job(char *program, char *size, char *part)
{
	double start = seconds_on(CLOCK_MONOTONIC);
	char text[32];
	int status;

	snprintf(text, sizeof(text), "127.0.0.1:%d", pair_free_port());
	setenv("WEFT_ROOT", text, 1);
	setenv("WEFT_SIZE", size, 1);
	fflush(stdout);
	for (long rank = 0; rank < strtol(size, NULL, 10); rank++) {
		pid_t child;

		snprintf(text, sizeof(text), "%ld", rank);
		setenv("WEFT_RANK", text, 1);
		child = fork();
		require(child > 0 || (child == 0 && execl(program, program, part, NULL) == 0),
			"starting a rank");
	}
	while (wait(&status) > 0)
		require(status == 0, "a rank");
	printf(" %.2f |", seconds_on(CLOCK_MONOTONIC) - start);
}

int main(int argc, char **argv)
{
	struct weft_comm *comm;

	if (argc == 2 && strncmp(argv[1], "--", 2) == 0) {
		check(weft_engine_open(NULL, &engine));
		check(weft_comm_open(engine, NULL, &comm));
		(strcmp(argv[1], "--sum") ? wait_and_connect_all : sum)(comm, weft_comm_size(comm));
		return check(weft_engine_close(engine));
	}
	for (int part = 0; part < 2; part++) {
		printf("\n| Ranks | %s | Resident (MiB) | Rank 0's | Descriptors | Whole job (s) "
		       "|\n"
		       "|---|---|---|---|---|---|\n",
		       part ? "CPU while waiting (%), before an all-to-all" : "An all-reduce (ms)");
		for (int i = 1; i < argc; i++) {
			printf("| %s |", argv[i]);
			run_job(argv[0], argv[i], part ? "--connect" : "--sum");
			printf("\n");
		}
	}
	return 0;
}
