#include "options.h"

#include "parse.h"
#include "tool.h"

#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum {
	FLAG_NAME_MAX = 64
};

static int set_config(struct options *options, const char *value)
{
	options->config_path = value;
	return STATUS_OK;
}

static int set_pid(struct options *options, const char *value)
{
	uint64_t pid;

	if (!parse_count(value, &pid) || !pid || pid > INT_MAX)
		return usage_error("--pid: '%s' is not a process id; --list shows them", value);
	options->pid = (long)pid;
	return STATUS_OK;
}

static int set_period(struct options *options, const char *value)
{
	if (parse_seconds(value, &options->stats_period) && options->stats_period >= MILLISECOND)
		return STATUS_OK;
	return usage_error("--stats-period: '%s' is not a number of seconds from 0.001 up", value);
}

static const struct flag {
	const char *name, *help;
	const char *value_name; /* with `apply`; the others set the bool at `offset` */
	int (*apply)(struct options *options, const char *value);
	size_t offset;
} flags[] = {
	{ "--config", "read settings from this file too", "FILE", .apply = set_config },
	{ "--show-config", "print only the effective settings",
	  .offset = offsetof(struct options, show_config) },
	{ "--list", "list this user's processes that run weft",
	  .offset = offsetof(struct options, list) },
	{ "--pid", "show one's threads, connections and oldest requests", "PID", .apply = set_pid },
	{ "--stats-period", "repeat this often, with rates", "SECONDS", .apply = set_period },
	{ "--prometheus", "print all processes' figures, or one's, as metrics",
	  .offset = offsetof(struct options, prometheus) },
	{ "--json", "print one JSON object", .offset = offsetof(struct options, json) },
	{ "--help", "print this text", .offset = offsetof(struct options, help) },
	{ "--version", "print weft's version", .offset = offsetof(struct options, version) },
};

void options_print_help(void)
{
	puts("Usage: weft-info [--config FILE] [--show-config] [--json]\n"
	     "       weft-info --list | --pid PID [--stats-period SECONDS] [--json]\n"
	     "       weft-info --prometheus [--pid PID]\n"
	     "Show what weft can use on this host and what is in its way, or what a process is "
	     "doing.\n");
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
		print_flag_help(flag->name, flag->value_name, flag->help);
	puts("\nRun it as the job runs: same user, container, limits and CPUs.\n"
	     "Exit status: 0; 1 after a failure; 2 for bad usage or config.");
}

/* Applies the flag at `*words`, and steps over it and its value. */
static int take_flag(struct options *options, char ***words)
{
	const char *word = strcmp(**words, "-h") == 0 ? "--help" : **words;
	const struct flag *flag = flags;
	const char *value = strchr(word, '=');
	char name[FLAG_NAME_MAX];
	struct nearest nearest = { .typed = name };

	++*words;
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
	for (; flag < flags + ARRAY_SIZE(flags) && strcmp(name, flag->name) != 0; flag++)
		nearest_offer(&nearest, flag->name);
	if (flag == flags + ARRAY_SIZE(flags))
		return usage_error("unknown option '%s'; did you mean '%s'?", name, nearest.best);
	value = parse_flag_value(name, flag->value_name, value ? value + 1 : NULL, words);
	if (!value)
		return STATUS_USAGE;
	if (flag->apply)
		return flag->apply(options, value);
	*(bool *)((char *)options + flag->offset) = true;
	return STATUS_OK;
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
	int status = STATUS_OK;

	*options = (struct options){ 0 };
	while (*words && status == STATUS_OK)
		status = take_flag(options, &words);
	return status == STATUS_OK ? check_together(options) : status;
}
