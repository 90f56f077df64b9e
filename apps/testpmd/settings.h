/* The engine's settings, from files, the environment and the command line. */
#ifndef TESTPMD_SETTINGS_H
#define TESTPMD_SETTINGS_H

#include "options.h"

enum half {
	FIRST_HALF,
	SECOND_HALF,
};

/* These two return STATUS_OK, or STATUS_USAGE once they have said why. */
int settings_load(const struct options *options, struct weft_config **config);

/* The first half gets the odd CPU of a list. A single CPU, "auto" and "none" stay as they are. */
int settings_keep_half_of_cpus(struct weft_config *config, enum half half);

/*
 * A config does not survive fork(), and its file may be a pipe that cannot be read twice, so a
 * child gets it as text. The caller frees what the first returns. Both return NULL on failure.
 */
char *settings_save(struct weft_config *config);
struct weft_config *settings_restore(const char *saved);

void settings_print_help(void);

#endif
