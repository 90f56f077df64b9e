/* The command line. */
#ifndef INFO_OPTIONS_H
#define INFO_OPTIONS_H

#include <stdbool.h>

struct options {
	const char *config_path; /* or NULL */
	bool json, show_config, help, version;
};

/* `words` ends with NULL. Returns STATUS_OK, or STATUS_USAGE once it has said why. */
int options_parse(char **words, struct options *options);

void options_print_help(void);

#endif
