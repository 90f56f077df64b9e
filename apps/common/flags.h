/* A tool's table of command-line flags, which ends with a NULL name. */
#ifndef COMMON_FLAGS_H
#define COMMON_FLAGS_H

#include <stddef.h>

/* Each tool has its own. */
struct options;

struct flag {
	const char *name;
	const char *value_name; /* NULL if it takes no value */
	/* Returns an exit status. `label` begins a complaint. */
	int (*apply)(struct options *options, const char *label, const char *value);
	const char *alias;
	size_t meaning; /* for the tool to read */
	const char *help;
};

/* A value may follow a long name after "=", and a short one directly if it starts with a digit. */
int flags_name_length(const char *word);

/* Returns NULL once it has said that there is no such flag. */
const struct flag *flags_find(const struct flag *flags, const char *name);

/*
 * Steps over the flag at `*words` and its value, which is "" if it takes none, and calls its
 * `apply` if it has one. Returns NULL once a mistake has been explained.
 */
const struct flag *flags_take(const struct flag *flags, struct options *options, char ***words,
			      const char **value);

void flags_print_help(const struct flag *flags);

#endif
