#include "options.h"

#include "flags.h"
#include "forward.h"
#include "parse.h"
#include "tool.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_DURATION (3 * SECOND)
#define SWEEP_DURATION SECOND
#define ALL_PAIRS_DURATION (100 * MILLISECOND)

enum {
	DEFAULT_MESSAGE_BYTES = 8,
	ALL_PAIRS_MESSAGE_BYTES = 1 << 20,
	SIZE_TEXT_MAX = 64,
	/* The meaning of a flag with `apply`. That of the others is the action that they select. */
	SHAPES_WORKLOAD = 1,
};

static int set_cpus(struct options *options, const char *label, const char *value)
{
	options->cpus = value;
	return STATUS_OK;
}

static int set_config(struct options *options, const char *label, const char *value)
{
	options->config_path = value;
	return STATUS_OK;
}

static int set_mode(struct options *options, const char *label, const char *value)
{
	struct nearest nearest = { .typed = value };

	for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
		if (strcmp(value, forward_modes[mode]->name) == 0) {
			options->workload.mode = mode;
			return STATUS_OK;
		}
		nearest_offer(&nearest, forward_modes[mode]->name);
	}
	return usage_error("%s: unknown mode '%s'; did you mean '%s'?", label, value, nearest.best);
}

static int set_memory(struct options *options, const char *label, const char *value)
{
	for (enum memory memory = 0; memory < MEMORY_COUNT; memory++) {
		if (strcmp(value, memory_names[memory]) == 0) {
			options->workload.memory = memory;
			options->memory_given = true;
			return STATUS_OK;
		}
	}
	return usage_error("%s: '%s' is not one of heap, engine and unregistered", label, value);
}

static int set_size(struct options *options, const char *label, const char *value)
{
	uint64_t *size = &options->workload.size;

	if (parse_size(value, size) && *size <= MESSAGE_BYTES_MAX)
		return STATUS_OK;
	return usage_error("%s: '%s' is not a size from 0 to %" PRIu64 "G, such as 8, 64K or 1M",
			   label, value, MESSAGE_BYTES_MAX >> 30);
}

static int set_burst(struct options *options, const char *label, const char *value)
{
	uint64_t *burst = &options->workload.burst;

	if (parse_count(value, burst) && *burst >= 1 && *burst <= BURST_MAX)
		return STATUS_OK;
	return usage_error("%s: '%s' is not a whole number from 1 to %d", label, value, BURST_MAX);
}

static int set_count(struct options *options, const char *label, const char *value)
{
	if (parse_count(value, &options->count) && options->count >= 1)
		return STATUS_OK;
	return usage_error("%s: '%s' is not a whole number from 1 up, such as 100000", label,
			   value);
}

static int set_duration(struct options *options, const char *label, const char *value)
{
	if (parse_seconds(value, &options->duration) && options->duration > 0)
		return STATUS_OK;
	return usage_error("%s: '%s' is not a number of seconds above 0, such as 10 or 0.5", label,
			   value);
}

static int set_stats_period(struct options *options, const char *label, const char *value)
{
	uint64_t *period = &options->stats_period;

	if (parse_seconds(value, period) && (*period == 0 || *period >= MILLISECOND))
		return STATUS_OK;
	return usage_error("%s: '%s' is neither 0 nor a number of seconds from 0.001 up", label,
			   value);
}

static int set_verify(struct options *options, const char *label, const char *value)
{
	options->workload.verify = true;
	return STATUS_OK;
}

static int set_json(struct options *options, const char *label, const char *value)
{
	options->format = FORMAT_JSON;
	return STATUS_OK;
}

static int set_csv(struct options *options, const char *label, const char *value)
{
	options->format = FORMAT_CSV;
	return STATUS_OK;
}

static int set_histogram(struct options *options, const char *label, const char *value)
{
	options->histogram = true;
	return STATUS_OK;
}

static int set_sweep(struct options *options, const char *label, const char *value)
{
	const char *dash = strchr(value, '-');
	char first[SIZE_TEXT_MAX];

	snprintf(first, sizeof(first), "%.*s", dash ? (int)(dash - value) : 0, value);
	options->has_sweep = dash && parse_size(first, &options->workload.size) &&
			     parse_size(dash + 1, &options->sweep_end) &&
			     options->workload.size <= options->sweep_end &&
			     options->sweep_end <= MESSAGE_BYTES_MAX;
	if (options->has_sweep)
		return STATUS_OK;
	return usage_error("%s: '%s' is not a rising range of sizes up to %" PRIu64
			   "G, such as 8-1M",
			   label, value, MESSAGE_BYTES_MAX >> 30);
}

static int set_interactive(struct options *options, const char *label, const char *value)
{
	options->is_interactive = true;
	return STATUS_OK;
}

static int set_script(struct options *options, const char *label, const char *value)
{
	options->script_path = value;
	return STATUS_OK;
}

static int set_auto_start(struct options *options, const char *label, const char *value)
{
	options->starts_at_once = true;
	return STATUS_OK;
}

static const struct flag flags[] = {
	{ "-l", "CPUS", set_cpus, .help = "one progress thread on each, as in 2,4-7" },
	{ "--config", "FILE", set_config, .help = "read settings from this file too" },
	{ "--pair", .meaning = ACTION_PAIR,
	  .help = "fork a peer on this host; -l is split with it" },
	{ "--listen", "HOST:PORT", .meaning = ACTION_LISTEN,
	  .help = "serve peers until the last one has left" },
	{ "--connect", "HOST:PORT", .meaning = ACTION_CONNECT,
	  .help = "run a workload against a listener" },
	{ "--all-pairs", .meaning = ACTION_ALL_PAIRS,
	  .help = "under a launcher: measure every pair of ranks" },
	{ "-i", NULL, set_interactive, .alias = "--interactive",
	  .help = "take commands at a prompt; alone, it implies --pair" },
	{ "--cmdline-file", "FILE", set_script,
	  .help = "run these commands first; without -i, then quit" },
	{ "--auto-start", NULL, set_auto_start,
	  .help = "start forwarding before the first command" },
	{ "--forward-mode", "MODE", set_mode, .meaning = SHAPES_WORKLOAD,
	  .help = "pingpong (default), txonly, or one-sided write or read" },
	{ "--txpkts", "BYTES", set_size, .meaning = SHAPES_WORKLOAD,
	  .help = "message size, such as 8 (default), 64K or 1M" },
	{ "--sweep", "FIRST-LAST", set_sweep, .help = "a run for each size, doubling, as in 8-1M" },
	{ "--burst", "N", set_burst, .meaning = SHAPES_WORKLOAD,
	  .help = "operations in flight (default 64; fewer above 128K)" },
	{ "--memory", "KIND", set_memory, .meaning = SHAPES_WORKLOAD,
	  .help = "heap (default), engine (in write, read) or unregistered" },
	{ "--count", "N", set_count, .meaning = SHAPES_WORKLOAD,
	  .help = "stop after N messages, round trips, puts or gets" },
	{ "--duration", "SECONDS", set_duration, .meaning = SHAPES_WORKLOAD,
	  .help = "stop after this long (default 3)" },
	{ "--verify", NULL, set_verify, .meaning = SHAPES_WORKLOAD,
	  .help = "check every byte that arrives" },
	{ "--stats-period", "SECONDS", set_stats_period, .help = "print rates this often" },
	{ "--json", NULL, set_json, .help = "report as one JSON object on standard output" },
	{ "--csv", NULL, set_csv, .help = "report as comma-separated values" },
	{ "--histogram", NULL, set_histogram, .help = "show how the latencies are spread" },
	{ "--help", .alias = "-h", .meaning = ACTION_HELP, .help = "print this text" },
	{ "--help-config", .meaning = ACTION_HELP_CONFIG, .help = "list the settings" },
	{ "--version", .meaning = ACTION_VERSION, .help = "print weft's version" },
	{ 0 },
};

/* The first of a row goes with none of the others. */
static const char *const conflicts[][10] = {
	{ "--count", "--duration" },
	{ "--json", "--csv" },
	{ "--sweep", "--txpkts", "-i", "--cmdline-file" },
	{ "--listen", "--sweep", "-i", "--cmdline-file", "--histogram" },
	{ "--all-pairs", "--sweep", "-i", "--cmdline-file", "--histogram", "--forward-mode",
	  "--memory", "--count", "--stats-period" },
};

void options_print_help(void)
{
	puts("Usage: weft-testpmd [-l CPUS] [--config FILE] [EAL options] [--]\n"
	     "                    --pair | --listen HOST:PORT | --connect HOST:PORT | --all-pairs\n"
	     "                    [OPTION]...\n"
	     "Measure and verify weft between processes.\n");
	flags_print_help(flags);
	puts("\nEAL options, such as -a, --vdev and --no-huge, replace the setting dpdk.eal.\n"
	     "The connecting side chooses the workload. Ctrl-C ends a run with its totals.\n"
	     "Exit status: 0; 1 after a failed run; 2 for bad usage or config.");
}

static bool only_prints(enum action action)
{
	return action == ACTION_HELP || action == ACTION_HELP_CONFIG || action == ACTION_VERSION;
}

static int set_action(struct options *options, const struct flag *flag, const char *value)
{
	enum action action = (enum action)flag->meaning;

	if (options->action != ACTION_NONE && !only_prints(action))
		return usage_error(
			"%s: give only one of --pair, --listen, --connect and --all-pairs",
			flag->name);
	options->action = action;
	options->address = flag->value_name ? value : NULL;
	return STATUS_OK;
}

/* `given` has a bit for each entry of `flags`. */
static bool is_given(uint64_t given, const char *name)
{
	return given >> (flags_find(flags, name) - flags) & 1;
}

static int check_conflicts(uint64_t given)
{
	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++) {
		const char *const *names = conflicts[i];

		for (size_t other = 1; is_given(given, names[0]) && names[other]; other++) {
			if (is_given(given, names[other]))
				return usage_error("give %s or %s, not both", names[0],
						   names[other]);
		}
	}
	return STATUS_OK;
}

int options_set(struct options *options, const char *flag, const char *label, const char *value)
{
	return flags_find(flags, flag)->apply(options, label, value);
}

struct workload options_workload(const struct options *options, uint64_t size)
{
	struct workload workload = options->workload;

	workload.size = size;
	if (!options->memory_given && forward_modes[workload.mode]->rights)
		workload.memory = MEMORY_ENGINE;
	if (!workload.burst)
		workload.burst = workload_default_burst(size);
	return workload;
}

int options_check_window(const struct workload *workload)
{
	if (workload_fits(workload))
		return STATUS_OK;
	return usage_error("--burst %" PRIu64 " needs more than %" PRIu64
			   " GiB of buffers at this --txpkts; the most is --burst %" PRIu64,
			   workload->burst, WINDOW_BYTES_MAX >> 30,
			   WINDOW_BYTES_MAX / workload->size);
}

static void fill_in_defaults(struct options *options, uint64_t given)
{
	bool is_all_pairs = options->action == ACTION_ALL_PAIRS;

	if (options->action == ACTION_NONE && options_have_commands(options))
		options->action = ACTION_PAIR;
	if (is_all_pairs && !is_given(given, "--txpkts"))
		options->workload.size = ALL_PAIRS_MESSAGE_BYTES;
	if (!options->count && !options->duration && !options_have_commands(options))
		options->duration = is_all_pairs	 ? ALL_PAIRS_DURATION
				    : options->has_sweep ? SWEEP_DURATION
							 : DEFAULT_DURATION;
	options->has_live_line =
		!is_given(given, "--stats-period") && !options_have_commands(options);
}

static int check_whole(const struct options *options, uint64_t given)
{
	struct workload largest =
		options_workload(options, larger(options->workload.size, options->sweep_end));
	bool has_latency = largest.mode != MODE_TXONLY && workload_burst_in_effect(&largest) == 1;

	if (options->action == ACTION_NONE)
		return usage_error("give --pair, --listen HOST:PORT, --connect HOST:PORT or "
				   "--all-pairs; see --help");
	if (check_conflicts(given) != STATUS_OK)
		return STATUS_USAGE;
	if (options->starts_at_once && !options_have_commands(options))
		return usage_error(
			"--auto-start goes with -i or --cmdline-file; other runs start at once");
	if (options->histogram && !has_latency && !options_have_commands(options))
		return usage_error(
			"--histogram needs a latency: pingpong, or write or read with --burst 1");
	return options_check_window(&largest);
}

int options_parse(char **words, struct options *options)
{
	const char *workload_flag = NULL;
	uint64_t given = 0;
	int status;

	*options = (struct options){ .workload.size = DEFAULT_MESSAGE_BYTES };
	while (*words && !only_prints(options->action)) {
		const struct flag *flag;
		const char *value;

		if (strcmp(*words, "--") == 0) {
			words++;
			continue;
		}
		if (eal_is_option(*words)) {
			if (!eal_take_option(options->eal, &words))
				return STATUS_USAGE;
			continue;
		}
		flag = flags_take(flags, options, &words, &value);
		if (!flag || (!flag->apply && set_action(options, flag, value) != STATUS_OK))
			return STATUS_USAGE;
		given |= UINT64_C(1) << (flag - flags);
		if (flag->apply && flag->meaning == SHAPES_WORKLOAD)
			workload_flag = flag->name;
	}
	if (only_prints(options->action))
		return STATUS_OK;
	fill_in_defaults(options, given);
	status = check_whole(options, given);
	if (status == STATUS_OK && workload_flag && options->action == ACTION_LISTEN)
		complain("ignoring %s: the connecting side chooses the workload", workload_flag);
	return status;
}
