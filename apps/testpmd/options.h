/* The command line. */
#ifndef TESTPMD_OPTIONS_H
#define TESTPMD_OPTIONS_H

#include "eal.h"
#include "workload.h"

#include <stdbool.h>
#include <stdint.h>

enum action {
	ACTION_NONE,
	ACTION_PAIR,
	ACTION_LISTEN,
	ACTION_CONNECT,
	ACTION_ALL_PAIRS,
	ACTION_HELP,
	ACTION_HELP_CONFIG,
	ACTION_VERSION,
};

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
};

/* Times are in nanoseconds, and 0 or NULL means "not given". */
struct options {
	enum action action;
	const char *address;
	const char *cpus;
	const char *config_path;
	char eal[EAL_TEXT_MAX];
	const char *script_path;
	char *script;		  /* its text, once script_load() has checked it */
	struct workload workload; /* as typed: see options_workload() */
	uint64_t sweep_end;
	uint64_t count;
	uint64_t duration;
	uint64_t stats_period;
	enum format format;
	bool memory_given;
	bool has_sweep;
	bool has_live_line;
	bool histogram;
	bool is_interactive;
	bool starts_at_once;
};

/* `words` ends with NULL. Returns STATUS_OK, or STATUS_USAGE once it has said why. */
int options_parse(char **words, struct options *options);

/* Gives a flag a value, as options_parse() does. `label` begins a complaint. */
int options_set(struct options *options, const char *flag, const char *label, const char *value);

/* The workload for one size, with the defaults that depend on its other parts. */
struct workload options_workload(const struct options *options, uint64_t size);
/* Returns STATUS_OK, or STATUS_USAGE once it has said that the buffers would be too large. */
int options_check_window(const struct workload *workload);

static inline bool options_have_commands(const struct options *options)
{
	return options->is_interactive || options->script_path;
}

static inline bool options_have_series(const struct options *options)
{
	return options->has_sweep || options_have_commands(options);
}

void options_print_help(void);

#endif
