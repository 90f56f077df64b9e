/*
 * usage: LAUNCHER -n RANKS PROGRAM [CASE PATTERN]...
 *        PROGRAM --list [CASE PATTERN]...
 *
 * Runs the cases on two ranks or more, and prints TAP. The first failure ends the job.
 */
#include "test/gpu/gds/case.h"

#include <fnmatch.h>

enum {
	CASES_MAX = 128,
	/* Ranks that share a GPU take turns of milliseconds, a thousand times over. */
	WATCHDOG_SECONDS = 180,
};

static struct test_case {
	const char *name;
	void (*run)(void);
} cases[CASES_MAX];
static int case_count;

CUstream stream;

void add_case(const char *name, void (*run)(void))
{
	EXPECT(case_count < CASES_MAX);
	cases[case_count++] = (struct test_case){ name, run };
}

void synchronize(void)
{
	EXPECT_OK(cuda.cuStreamSynchronize(stream));
}

void leave(int error)
{
	synchronize();
	barrier();
	EXPECT_EQ(gds_comms_finalize(), error);
	buffers_free();
}

static void keep_matching(char **patterns)
{
	int kept = 0;

	for (int i = 0; i < case_count; i++) {
		bool matches = !*patterns;

		for (char **pattern = patterns; *pattern; pattern++)
			matches |= fnmatch(*pattern, cases[i].name, 0) == 0;
		if (matches)
			cases[kept++] = cases[i];
	}
	case_count = kept;
}

static void run_case(const struct test_case *test_case)
{
	alarm(WATCHDOG_SECONDS);
	stream = stream_create();
	test_case->run();
	EXPECT_OK(cuda.cuStreamDestroy(stream));
	barrier();
}

int main(int argc, char **argv)
{
	bool only_lists = argc > 1 && strcmp(argv[1], "--list") == 0;
	const char *lack;

	keep_matching(argv + 1 + only_lists);
	for (int i = 0; only_lists && i < case_count; i++)
		puts(cases[i].name);
	if (only_lists)
		return 0;
	setvbuf(stdout, NULL, _IOLBF, 0);
	lack = world_open();
	EXPECT(size > 1 && case_count > 0);
	if (rank == 0)
		printf("1..%d\n", case_count);
	for (int i = 0; i < case_count; i++) {
		if (!lack)
			run_case(&cases[i]);
		if (rank == 0)
			printf("ok %d - %s%s%s\n", i + 1, cases[i].name, lack ? " # SKIP " : "",
			       lack ? lack : "");
	}
	world_close();
	return 0;
}
