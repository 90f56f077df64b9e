#include "flags.h"

#include "parse.h"
#include "tool.h"

#include <stdio.h>
#include <string.h>

enum {
	NAME_BYTES = 64,
	HELP_COLUMN = 22,
};

const struct flag *flags_find(const struct flag *flags, const char *name)
{
	struct nearest nearest = { .typed = name };

	for (const struct flag *flag = flags; flag->name; flag++) {
		if (strcmp(name, flag->name) == 0 ||
		    (flag->alias && strcmp(name, flag->alias) == 0))
			return flag;
		nearest_offer(&nearest, flag->name);
		if (flag->alias && flag->alias[1] == '-')
			nearest_offer(&nearest, flag->alias);
	}
	complain("unknown option '%s'; did you mean '%s'?", name, nearest.best);
	return NULL;
}

int flags_name_length(const char *word)
{
	bool has_number = word[0] == '-' && word[1] && strspn(word + 2, "0123456789") > 0;

	return has_number ? 2 : (int)strcspn(word, "=");
}

/* Splits "--flag=value" or "-l2,3". Returns the value, or NULL if the word holds none. */
static const char *split_word(const char *word, char name[NAME_BYTES])
{
	int length = flags_name_length(word);

	snprintf(name, NAME_BYTES, "%.*s", length, word);
	if (!word[length])
		return NULL;
	return word + length + (word[length] == '=');
}

static const char *take_value(const struct flag *flag, const char *attached, char ***words)
{
	const char *value = attached;

	if (!flag->value_name) {
		if (value)
			complain("%s takes no value", flag->name);
		return value ? NULL : "";
	}
	if (!value && **words && strncmp(**words, "--", 2) != 0)
		value = *(*words)++;
	if (value && *value)
		return value;
	complain("%s needs a value: %s %s", flag->name, flag->name, flag->value_name);
	return NULL;
}

const struct flag *flags_take(const struct flag *flags, struct options *options, char ***words,
			      const char **value)
{
	char name[NAME_BYTES];
	const char *attached = split_word(*(*words)++, name);
	const struct flag *flag = flags_find(flags, name);

	*value = flag ? take_value(flag, attached, words) : NULL;
	if (!*value || (flag->apply && flag->apply(options, flag->name, *value) != STATUS_OK))
		return NULL;
	return flag;
}

void flags_print_help(const struct flag *flags)
{
	for (const struct flag *flag = flags; flag->name; flag++)
		printf("  %s %-*s %s\n", flag->name, HELP_COLUMN - (int)strlen(flag->name),
		       flag->value_name ? flag->value_name : "", flag->help);
}
