#include "options.h"

#include "flags.h"
#include "parse.h"
#include "tool.h"

#include <limits.h>
#include <stddef.h>
#include <stdio.h>

static int set_config(struct options *options, const char *label, const char *value)
{
	options->config_path = value;
	return STATUS_OK;
}

static int set_pid(struct options *options, const char *label, const char *value)
{
	uint64_t pid;

	if (!parse_count(value, &pid) || !pid || pid > INT_MAX)
		return usage_error("%s: '%s' is not a process id; --list shows them", label, value);
	options->pid = (long)pid;
	return STATUS_OK;
}

static int set_period(struct options *options, const char *label, const char *value)
{
	if (parse_seconds(value, &options->stats_period) && options->stats_period >= MILLISECOND)
		return STATUS_OK;
	return usage_error("%s: '%s' is not a number of seconds from 0.001 up", label, value);
}

/* The meaning of a flag without `apply` is the bool that it sets. */
#define SETS(field) .meaning = offsetof(struct options, field)

static const struct flag flags[] = {
	{ "--config", "FILE", set_config, .help = "read settings from this file too" },
	{ "--show-config", SETS(show_config), .help = "print only the effective settings" },
	{ "--list", SETS(list), .help = "list this user's processes that run weft" },
	{ "--pid", "PID", set_pid, .help = "show one's threads, connections and oldest requests" },
	{ "--stats-period", "SECONDS", set_period, .help = "repeat this often, with rates" },
	{ "--prometheus", SETS(prometheus),
	  .help = "print all processes' figures, or one's, as metrics" },
	{ "--json", SETS(json), .help = "print one JSON object" },
	{ "--help", .alias = "-h", SETS(help), .help = "print this text" },
	{ "--version", SETS(version), .help = "print weft's version" },
	{ 0 },
};

void options_print_help(void)
{
	puts("Usage: weft-info [--config FILE] [--show-config] [--json]\n"
	     "       weft-info --list | --pid PID [--stats-period SECONDS] [--json]\n"
	     "       weft-info --prometheus [--pid PID]\n"
	     "Show what weft can use on this host and what is in its way, or what a process is "
	     "doing.\n");
	flags_print_help(flags);
	puts("\nRun it as the job runs: same user, container, limits and CPUs.\n"
	     "Exit status: 0; 1 after a failure; 2 for bad usage or config.");
}

static int check_together(const struct options *options)
{
	if (options_name_processes(options) && (options->config_path || options->show_config))
		return usage_error("--config and --show-config are not about running processes");
	if (options->list && (options->pid || options->prometheus))
		return usage_error("--list goes with neither --pid nor --prometheus");
	if (options->prometheus && (options->json || options->stats_period))
		return usage_error("--prometheus goes with neither --json nor --stats-period");
	if (options->stats_period && !options_name_processes(options))
		return usage_error("--stats-period needs --pid or --list");
	return STATUS_OK;
}

int options_parse(char **words, struct options *options)
{
	*options = (struct options){ 0 };
	while (*words) {
		const char *value;
		const struct flag *flag = flags_take(flags, options, &words, &value);

		if (!flag)
			return STATUS_USAGE;
		if (!flag->apply)
			*(bool *)((char *)options + flag->meaning) = true;
	}
	return check_together(options);
}
