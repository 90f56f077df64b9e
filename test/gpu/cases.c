/*
 * usage: under_nccl PLUGIN [CASE PATTERN]...
 *
 * The plugin under real NCCL, on one GPU. NCCL refuses two ranks on a GPU only if it takes them for
 * one host's, and NCCL_HOSTID tells it otherwise; that also leaves it no path but the network.
 * CUDA does not survive fork(), so only the ranks call it.
 */
#include "test/gpu/pair.h"
#include "test/gpu/ranks.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define CHANNEL_LINE "via NET/weft/"
#define CONNECTION_LINE "NET/weft: sending on"

struct scenario {
	const char *name;
	void (*run)(void);
	char *variable;
	bool bootstraps_over_plugin;
};

struct test_case {
	char name[64];
	const struct scenario *scenario;
	const char *driver;
};

static const struct scenario scenarios[] = {
	{ "ll", use_one_communicator, "NCCL_PROTO=LL", false },
	{ "ll128", use_one_communicator, "NCCL_PROTO=LL128", false },
	{ "simple", use_one_communicator, "NCCL_PROTO=Simple", false },
	{ "bootstrap", use_one_communicator, "NCCL_OOB_NET_ENABLE=1", true },
	{ "second_communicator", use_two_communicators, "NCCL_NET_PLUGIN_REF_COUNT=1", false },
	{ "abort_after_kill", abort_after_peer_is_killed, NULL, false },
};

static const char *const drivers[] = { "shm", "tcp" };

static char *const common_variables[] = {
	"NCCL_NET=weft",
	"NCCL_P2P_DISABLE=1",
	"NCCL_SHM_DISABLE=1",
	"NCCL_NVLS_ENABLE=0",
	"NCCL_MNNVL_ENABLE=0",
	/* It listens on a fixed port, which a real job on this host may have. */
	"NCCL_RAS_ENABLE=0",
	"NCCL_DEBUG=INFO",
	"NCCL_DEBUG_SUBSYS=INIT,BOOTSTRAP,NET,ENV",
	"NCCL_SOCKET_IFNAME=lo",
	"WEFT_TCP_INTERFACES=lo",
};

static void run_rank(const void *argument)
{
	const struct test_case *test_case = argument;

	for (size_t i = 0; i < LENGTH(common_variables); i++)
		putenv(common_variables[i]);
	if (test_case->scenario->variable)
		putenv(test_case->scenario->variable);
	setenv("WEFT_ENGINE_DRIVERS", test_case->driver, 1);
	setenv("NCCL_HOSTID", rank == 0 ? "first" : "second", 1);
	unsetenv("NCCL_COMM_ID");
	unsetenv("NCCL_DEBUG_FILE");
	test_case->scenario->run();
}

static const char *since_last_communicator(const char *log)
{
	for (const char *next = log; (next = strstr(next, NEW_COMMUNICATOR)); next++)
		log = next;
	return log;
}

/* Right data alone does not show which way it went. Returns NULL if the log does. */
static const char *find_fault(const struct test_case *test_case, const char *whole_log)
{
	const char *log = since_last_communicator(whole_log);
	const char *channel = strstr(log, CHANNEL_LINE), *connection = strstr(log, CONNECTION_LINE);
	char over_driver[32];

	snprintf(over_driver, sizeof(over_driver), " over %s,", test_case->driver);
	if (!channel)
		return "no channel is " CHANNEL_LINE;
	if (!connection || !strstr(connection, over_driver))
		return "the plugin names no connection over the driver";
	/* NCCL logs a channel before it connects it, so an earlier connection is the bootstrap's.
	 */
	if (test_case->scenario->bootstraps_over_plugin && connection > channel)
		return "the bootstrap did not use the plugin";
	return NULL;
}

static void check_logs(const struct test_case *test_case, struct outcome *outcome)
{
	for (int i = 0; i < RANKS && outcome->result == PASSED; i++) {
		const char *fault = find_fault(test_case, outcome->logs[i]);

		if (fault) {
			outcome->result = FAILED;
			snprintf(outcome->reason, sizeof(outcome->reason), "rank %d: %s", i, fault);
		}
	}
}

static void print_failure(struct outcome *outcome)
{
	printf("# %s\n", outcome->reason);
	for (int i = 0; i < RANKS; i++) {
		for (char *line = strtok(outcome->logs[i], "\n"); line; line = strtok(NULL, "\n"))
			printf("# [%d] %s\n", i, line);
	}
}

static bool run_case(const struct test_case *test_case, int number)
{
	struct outcome outcome = run_pair(run_rank, test_case);

	check_logs(test_case, &outcome);
	if (outcome.result == SKIPPED)
		printf("ok %d - %s # SKIP %s\n", number, test_case->name, outcome.reason);
	else
		printf("%sok %d - %s\n", outcome.result == FAILED ? "not " : "", number,
		       test_case->name);
	if (outcome.result == FAILED)
		print_failure(&outcome);
	for (int i = 0; i < RANKS; i++)
		free(outcome.logs[i]);
	return outcome.result != FAILED;
}

static bool is_wanted(const char *name, char **patterns)
{
	for (char **pattern = patterns; *pattern; pattern++) {
		if (fnmatch(*pattern, name, 0) == 0)
			return true;
	}
	return !*patterns;
}

static int select_cases(struct test_case *cases, char **patterns)
{
	int count = 0;

	for (size_t i = 0; i < LENGTH(scenarios); i++) {
		for (size_t j = 0; j < LENGTH(drivers); j++) {
			struct test_case *next = &cases[count];

			*next = (struct test_case){ .scenario = &scenarios[i],
						    .driver = drivers[j] };
			snprintf(next->name, sizeof(next->name), "%s_over_%s", scenarios[i].name,
				 drivers[j]);
			count += is_wanted(next->name, patterns);
		}
	}
	return count;
}

int main(int argc, char **argv)
{
	struct test_case cases[LENGTH(scenarios) * LENGTH(drivers)];
	int count, failures = 0;
	char *plugin;

	count = argc > 1 ? select_cases(cases, argv + 2) : 0;
	if (count == 0) {
		fprintf(stderr, "usage: %s PLUGIN [CASE PATTERN]...\n", argv[0]);
		return 2;
	}
	plugin = realpath(argv[1], NULL);
	if (!plugin) {
		perror(argv[1]);
		return 2;
	}
	setenv("NCCL_NET_PLUGIN", plugin, 1);
	free(plugin);
	/* The ranks inherit this, so a killed one loses none of its log. */
	setvbuf(stdout, NULL, _IONBF, 0);
	printf("1..%d\n", count);
	for (int i = 0; i < count; i++)
		failures += !run_case(&cases[i], i + 1);
	return failures > 0;
}
