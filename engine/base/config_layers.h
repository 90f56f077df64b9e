/* The sources of settings, in the order that config_load() applies them. */
#ifndef ENGINE_BASE_CONFIG_LAYERS_H
#define ENGINE_BASE_CONFIG_LAYERS_H

#include "engine/base/config.h"

enum {
	CONFIG_FILE_MAX = 1 << 20
};

int config_apply_defaults(struct settings *settings);

/* One file, which must exist. A failure leaves its earlier lines applied. */
int config_apply_file(struct settings *settings, const char *path,
		      const struct config_sources *sources);

int config_apply_environment(struct settings *settings, struct config_origin *origins);

#endif
