#include "options.h"

#include "forward.h"
#include "parse.h"
#include "tool.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_DURATION (3 * SECOND)

enum {
	DEFAULT_MESSAGE_BYTES = 8,
	FLAG_NAME_MAX = 64,
};

struct flag {
	const char *name;
	const char *value_name; /* NULL if it takes no value */
	int (*apply)(struct options *options, const char *value);
	enum action action; /* what a flag without `apply` selects */
	bool shapes_workload;
	const char *help;
};

static const char *const absent_prompt_flags[] = { "-i", "--interactive", "--cmdline-file" };

static bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (strcmp(name, names[i]) == 0)
			return true;
	}
	return false;
}

static int set_cpus(struct options *options, const char *value)
{
	options->cpus = value;
	return STATUS_OK;
}

static int set_config(struct options *options, const char *value)
{
	options->config_path = value;
	return STATUS_OK;
}

static int set_mode(struct options *options, const char *value)
{
	struct nearest nearest = { .typed = value };

	for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
		if (strcmp(value, forward_modes[mode]->name) == 0) {
			options->workload.mode = mode;
			return STATUS_OK;
		}
		nearest_offer(&nearest, forward_modes[mode]->name);
	}
	return usage_error("--forward-mode: unknown mode '%s'; did you mean '%s'?", value,
			   nearest.best);
}

static int set_memory(struct options *options, const char *value)
{
	for (enum memory memory = 0; memory < MEMORY_COUNT; memory++) {
		if (strcmp(value, memory_names[memory]) == 0) {
			options->workload.memory = memory;
			options->memory_given = true;
			return STATUS_OK;
		}
	}
	return usage_error("--memory: '%s' is not one of heap, engine and unregistered", value);
}

static int set_size(struct options *options, const char *value)
{
	uint64_t *size = &options->workload.size;

	if (parse_size(value, size) && *size <= MESSAGE_BYTES_MAX)
		return STATUS_OK;
	return usage_error("--txpkts: '%s' is not a size from 0 to %" PRIu64
			   "G, such as 8, 64K or 1M",
			   value, MESSAGE_BYTES_MAX >> 30);
}

static int set_burst(struct options *options, const char *value)
{
	uint64_t *burst = &options->workload.burst;

	if (parse_count(value, burst) && *burst >= 1 && *burst <= BURST_MAX)
		return STATUS_OK;
	return usage_error("--burst: '%s' is not a whole number from 1 to %d", value, BURST_MAX);
}

static int set_count(struct options *options, const char *value)
{
	if (parse_count(value, &options->count) && options->count >= 1)
		return STATUS_OK;
	return usage_error("--count: '%s' is not a whole number from 1 up, such as 100000", value);
}

static int set_duration(struct options *options, const char *value)
{
	if (parse_seconds(value, &options->duration) && options->duration > 0)
		return STATUS_OK;
	return usage_error("--duration: '%s' is not a number of seconds above 0, such as 10 or 0.5",
			   value);
}

static int set_stats_period(struct options *options, const char *value)
{
	uint64_t *period = &options->stats_period;

	if (parse_seconds(value, period) && (*period == 0 || *period >= MILLISECOND))
		return STATUS_OK;
	return usage_error(
		"--stats-period: '%s' is neither 0 nor a number of seconds from 0.001 up", value);
}

static int set_verify(struct options *options, const char *value)
{
	options->workload.verify = true;
	return STATUS_OK;
}

static int set_json(struct options *options, const char *value)
{
	options->json = true;
	return STATUS_OK;
}

static const struct flag flags[] = {
	{ "-l", "CPUS", set_cpus, .help = "one progress thread on each, as in 2,4-7" },
	{ "--config", "FILE", set_config, .help = "read settings from this file too" },
	{ "--pair", .action = ACTION_PAIR,
	  .help = "fork a peer on this host; -l is split with it" },
	{ "--listen", "HOST:PORT", .action = ACTION_LISTEN,
	  .help = "serve peers until the last one has left" },
	{ "--connect", "HOST:PORT", .action = ACTION_CONNECT,
	  .help = "run a workload against a listener" },
	{ "--forward-mode", "MODE", set_mode, .shapes_workload = true,
	  .help = "pingpong (default), txonly, or one-sided write or read" },
	{ "--txpkts", "BYTES", set_size, .shapes_workload = true,
	  .help = "message size, such as 8 (default), 64K or 1M" },
	{ "--burst", "N", set_burst, .shapes_workload = true,
	  .help = "operations in flight (default 64; fewer above 128K)" },
	{ "--memory", "KIND", set_memory, .shapes_workload = true,
	  .help = "heap (default), engine (in write, read) or unregistered" },
	{ "--count", "N", set_count, .shapes_workload = true,
	  .help = "stop after N messages, round trips, puts or gets" },
	{ "--duration", "SECONDS", set_duration, .shapes_workload = true,
	  .help = "stop after this long (default 3)" },
	{ "--verify", NULL, set_verify, .shapes_workload = true,
	  .help = "check every byte that arrives" },
	{ "--stats-period", "SECONDS", set_stats_period, .help = "print rates this often" },
	{ "--json", NULL, set_json, .help = "report as one JSON object on standard output" },
	{ "--help", .action = ACTION_HELP, .help = "print this text" },
	{ "--help-config", .action = ACTION_HELP_CONFIG, .help = "list the settings" },
	{ "--version", .action = ACTION_VERSION, .help = "print weft's version" },
};

void options_print_help(void)
{
	puts("Usage: weft-testpmd [-l CPUS] [--config FILE] [EAL options] [--]\n"
	     "                    --pair | --listen HOST:PORT | --connect HOST:PORT [OPTION]...\n"
	     "Measure and verify weft between two processes.\n");
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
		print_flag_help(flag->name, flag->value_name, flag->help);
	puts("\nEAL options, such as -a, --vdev and --no-huge, replace the setting dpdk.eal.\n"
	     "The connecting side chooses the workload. Ctrl-C ends a run with its totals.\n"
	     "Exit status: 0; 1 after a failed run; 2 for bad usage or config.");
}

/* Returns NULL once it has said why there is no such flag. */
static const struct flag *find_flag(const char *name)
{
	struct nearest nearest = { .typed = name };

	if (strcmp(name, "-h") == 0)
		name = "--help";
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
		if (strcmp(name, flag->name) == 0)
			return flag;
		nearest_offer(&nearest, flag->name);
	}
	if (is_among(name, absent_prompt_flags, ARRAY_SIZE(absent_prompt_flags)))
		complain("%s: this build lacks the prompt and command files", name);
	else if (eal_places_threads(name))
		complain("%s: name the progress threads' CPUs with -l", name);
	else
		complain("unknown option '%s'; did you mean '%s'?", name, nearest.best);
	return NULL;
}

/* Splits "--flag=value" or "-l2,3". Returns the value, or NULL if the word holds none. */
static const char *split_word(const char *word, char name[FLAG_NAME_MAX])
{
	size_t length = strncmp(word, "-l", 2) == 0 && strspn(word + 2, "0123456789") > 0
				? 2
				: strcspn(word, "=");

	snprintf(name, FLAG_NAME_MAX, "%.*s", (int)length, word);
	if (!word[length])
		return NULL;
	return word + length + (word[length] == '=');
}

static bool only_prints(enum action action)
{
	return action == ACTION_HELP || action == ACTION_HELP_CONFIG || action == ACTION_VERSION;
}

static int set_action(struct options *options, const struct flag *flag, const char *value)
{
	if (options->action != ACTION_NONE && !only_prints(flag->action))
		return usage_error("%s: give only one of --pair, --listen and --connect",
				   flag->name);
	options->action = flag->action;
	options->address = flag->value_name ? value : NULL;
	return STATUS_OK;
}

/* Applies the flag at `*words`, and steps over it and its value. Returns NULL after a mistake. */
static const struct flag *take_flag(struct options *options, char ***words)
{
	char name[FLAG_NAME_MAX];
	const char *value = split_word(*(*words)++, name);
	const struct flag *flag = find_flag(name);

	if (!flag)
		return NULL;
	value = parse_flag_value(name, flag->value_name, value, words);
	if (!value)
		return NULL;
	if (flag->apply)
		return flag->apply(options, value) == STATUS_OK ? flag : NULL;
	return set_action(options, flag, value) == STATUS_OK ? flag : NULL;
}

static int complete(struct options *options)
{
	struct workload *workload = &options->workload;

	if (options->action == ACTION_NONE)
		return usage_error(
			"give --pair, --listen HOST:PORT or --connect HOST:PORT; see --help");
	if (options->count && options->duration)
		return usage_error("give --count or --duration, not both");
	if (!options->count && !options->duration)
		options->duration = DEFAULT_DURATION;
	if (!options->memory_given && forward_modes[workload->mode]->rights)
		workload->memory = MEMORY_ENGINE;
	if (!workload->burst)
		workload->burst = workload_default_burst(workload->size);
	if (!workload_fits(workload))
		return usage_error("--burst %" PRIu64 " needs more than %" PRIu64
				   " GiB of buffers at this --txpkts; the most is --burst %" PRIu64,
				   workload->burst, WINDOW_BYTES_MAX >> 30,
				   WINDOW_BYTES_MAX / workload->size);
	return STATUS_OK;
}

int options_parse(char **words, struct options *options)
{
	const char *workload_flag = NULL;
	int status;

	*options = (struct options){ .workload.size = DEFAULT_MESSAGE_BYTES };
	while (*words && !only_prints(options->action)) {
		const struct flag *flag;

		if (strcmp(*words, "--") == 0) {
			words++;
			continue;
		}
		if (eal_is_option(*words)) {
			if (!eal_take_option(options->eal, &words))
				return STATUS_USAGE;
			continue;
		}
		flag = take_flag(options, &words);
		if (!flag)
			return STATUS_USAGE;
		if (flag->shapes_workload)
			workload_flag = flag->name;
	}
	if (only_prints(options->action))
		return STATUS_OK;
	status = complete(options);
	if (status == STATUS_OK && workload_flag && options->action == ACTION_LISTEN)
		complain("ignoring %s: the connecting side chooses the workload", workload_flag);
	return status;
}
