/* What a config handle stands for. */
#ifndef API_CORE_CONFIG_H
#define API_CORE_CONFIG_H

#include "engine/base/config.h"

struct config {
	struct settings settings;
	struct config_origin origins[]; /* by key; empty while it has its default */
};

#endif
