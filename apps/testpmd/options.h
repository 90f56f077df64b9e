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
	ACTION_HELP,
	ACTION_HELP_CONFIG,
	ACTION_VERSION,
};

/* Times are in nanoseconds, and 0 or NULL means "not given". */
struct options {
	enum action action;
	const char *address;
	const char *cpus;
	const char *config_path;
	char eal[EAL_TEXT_MAX];
	struct workload workload;
	uint64_t count;
	uint64_t duration;
	uint64_t stats_period;
	bool memory_given;
	bool json;
};

/* `words` ends with NULL. Returns STATUS_OK, or STATUS_USAGE once it has said why. */
int options_parse(char **words, struct options *options);

void options_print_help(void);

#endif
