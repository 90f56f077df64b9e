/* Fills struct settings from text. Failures return a negative errno and explain it with fail(). */
#ifndef ENGINE_BASE_CONFIG_H
#define ENGINE_BASE_CONFIG_H

#include "engine/base/settings.h"

#include <stddef.h>

enum {
	CONFIG_ORIGIN_BYTES = 320
};

/* Where a key was last set, as weft_config_get_origin() describes it. */
struct config_origin {
	char text[CONFIG_ORIGIN_BYTES];
};

struct config_sources {
	const char *path;	       /* NULL: $WEFT_CONFIG, unless isolated */
	bool strict;		       /* unknown keys are errors */
	bool isolated;		       /* skip the standard files and the environment */
	struct config_origin *origins; /* optional: written for each key that a source sets */
};

struct config_key_text {
	const char *name, *default_value, *help;
};

/* Starts from the defaults, then applies each source in turn. */
int config_load(struct settings *settings, const struct config_sources *sources);

/* `key` is "section.key". -ENOENT for an unknown one; on failure nothing changes. */
int config_set(struct settings *settings, const char *key, const char *value);

/* Returns the length of the text, which config_set() accepts, or -ENOENT or -ERANGE. */
int config_get(const struct settings *settings, const char *key, char *value, size_t size);

/* Returns false past the last key. */
bool config_describe(unsigned int index, struct config_key_text *text);

#endif
