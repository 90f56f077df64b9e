/*
 * usage: PROGRAM [--list] [--threaded | --unthreaded] [NAME...]
 *
 * Runs the cases that fit WEFT_ENGINE_DRIVERS (shm unless set) and WEFT_ENGINE_POLL (adaptive). A
 * NAME may hold shell wildcards.
 */
#include "test/harness/case.h"
#include "test/harness/check.h"
#include "test/harness/supervisor.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
	CASES_MAX = 1024,
	EXIT_USAGE = 2,
};

static const struct test_case *cases[CASES_MAX];
static size_t case_count;
static int list_only, only_threaded, only_unthreaded;

/*
 * A report must end the rank at once: UBSan would carry on and exit with 0, and a rank that is
 * killed later has no exit status for ThreadSanitizer to set.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
const char *__ubsan_default_options(void);
const char *__tsan_default_options(void);

const char *__ubsan_default_options(void)
{
	return "halt_on_error=1:print_stacktrace=1";
}

const char *__tsan_default_options(void)
{
	return "halt_on_error=1:die_after_fork=0:atexit_sleep_ms=0";
}
/* NOLINTEND(bugprone-reserved-identifier) */

void register_case(const struct test_case *test_case)
{
	if (case_count == CASES_MAX)
		abort();
	cases[case_count++] = test_case;
}

enum poll_modes poll_mode(void)
{
	const char *name = getenv("WEFT_ENGINE_POLL");

	if (name && strcmp(name, "busy") == 0)
		return BUSY;
	return name && strcmp(name, "manual") == 0 ? MANUAL : ADAPTIVE;
}

const char *driver_under_test(void)
{
	const char *name = getenv("WEFT_ENGINE_DRIVERS");

	return name ? name : "shm";
}

bool is_testing(const char *driver)
{
	return strcmp(driver_under_test(), driver) == 0;
}

size_t eager_limit(void)
{
	if (is_testing("shm"))
		return 8200;
	if (is_testing("dpdk"))
		return 16428;
	return is_testing("verbs") ? 16488 : 32776;
}

static void prepare_environment(void)
{
	/* The tests themselves may have been started by a launcher. */
	static const char *const foreign[] = { "WEFT_CONFIG",
					       "WEFT_RANK",
					       "WEFT_SIZE",
					       "WEFT_ROOT",
					       "WEFT_TOKEN",
					       "XDG_CONFIG_HOME",
					       "RANK",
					       "TORCHELASTIC_RUN_ID",
					       "PMIX_NAMESPACE",
					       "OMPI_COMM_WORLD_SIZE",
					       "PMI_FD",
					       "PMI_PORT",
					       "SLURM_STEP_NUM_TASKS",
					       "JOB_COMPLETION_INDEX",
					       "KUBERNETES_SERVICE_HOST" };

	for (size_t i = 0; i < COUNT_OF(foreign); i++)
		unsetenv(foreign[i]);
	setenv("HOME", "/nonexistent", true);
	setenv("WEFT_TCP_INTERFACES", "lo", true);
	setenv("WEFT_ENGINE_DRIVERS", driver_under_test(), false);
	setenv("WEFT_ENGINE_POLL", "adaptive", false);
	/* Cases provoke warnings on purpose. */
	setenv("WEFT_ENGINE_LOG", "error", false);
}

static bool is_selected(const struct test_case *test_case, char **names)
{
	if (test_case->polls && !(test_case->polls & poll_mode()))
		return false;
	if (test_case->driver && !is_testing(test_case->driver))
		return false;
	if (test_case->not_over && is_testing(test_case->not_over))
		return false;
	if (test_case->unsanitized && SANITIZED)
		return false;
	if (test_case->threaded ? only_unthreaded : only_threaded)
		return false;
	for (char **name = names; *name; name++) {
		if (fnmatch(*name, test_case->name, 0) == 0)
			return true;
	}
	return !*names;
}

static void run_case(void **state)
{
	static int number;
	const struct test_case *test_case = *state;
	const char *format = getenv("CMOCKA_MESSAGE_OUTPUT");
	struct verdict verdict = supervise(test_case);

	number++;
	if (verdict.result == FAILED)
		fail_msg("%s: %s", test_case->name, verdict.reason);
	if (verdict.result != SKIPPED)
		return;
	/*
	 * cmocka 1.1.5 writes a skip as "not ok", which TAP readers count as a failure. Starting
	 * the line for it turns its words into part of the reason.
	 */
	if (format && strcasecmp(format, "TAP") == 0)
		printf("ok %d - %s # SKIP %s; ", number, test_case->name, verdict.reason);
	else
		printf("%s\n", verdict.reason);
	skip();
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "list", no_argument, &list_only, true },
		{ "threaded", no_argument, &only_threaded, true },
		{ "unthreaded", no_argument, &only_unthreaded, true },
		{ 0 },
	};
	static struct CMUnitTest tests[CASES_MAX];
	size_t count = 0;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option != 0) {
			fprintf(stderr,
				"usage: %s [--list] [--threaded | --unthreaded] [NAME...]\n",
				argv[0]);
			return EXIT_USAGE;
		}
	}
	if (!pace_init()) {
		fprintf(stderr, "TEST_SLOW_MACHINE must be \"full\" or \"trimmed\", TEST_FORM "
				"\"quick\" or \"long\", and TEST_SEED a number\n");
		return EXIT_USAGE;
	}
	prepare_environment();
	for (size_t i = 0; i < case_count; i++) {
		if (is_selected(cases[i], argv + optind))
			tests[count++] = (struct CMUnitTest){ .name = cases[i]->name,
							      .test_func = run_case,
							      .initial_state = (void *)cases[i] };
	}
	if (count == 0) {
		fprintf(stderr, "no such case for this driver and poll mode; see --list\n");
		return EXIT_USAGE;
	}
	if (list_only) {
		for (size_t i = 0; i < count; i++)
			puts(tests[i].name);
		return EXIT_SUCCESS;
	}
	supervisor_init();
	return _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL) ? EXIT_FAILURE
									  : EXIT_SUCCESS;
}
