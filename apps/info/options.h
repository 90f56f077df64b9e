/* The command line. */
#ifndef INFO_OPTIONS_H
#define INFO_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* 0 or NULL means "not given". */
struct options {
	const char *config_path;
	long pid;
	uint64_t stats_period; /* in nanoseconds */
	bool json, show_config, list, prometheus, help, version;
};

static inline bool options_name_processes(const struct options *options)
{
	return options->pid || options->list || options->prometheus;
}

/* `words` ends with NULL. Returns STATUS_OK, or STATUS_USAGE once it has said why. */
int options_parse(char **words, struct options *options);

void options_print_help(void);

#endif
