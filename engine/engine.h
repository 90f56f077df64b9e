/* An engine: its settings, its lanes with their threads, its control plane and its regions. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "engine/memory/region.h"
#include "engine/setup/setup.h"
#include "engine/telemetry/telemetry.h"

struct engine {
	uint64_t handle;
	struct settings settings;
	unsigned int lane_count;
	struct lane *lanes[LANES_MAX];
	struct setup setup;
	struct registry registry;
	struct telemetry_member telemetry;

	struct list node;   /* among the open engines */
	unsigned int opens; /* more than 1 only for the shared engine */
};

/* NULL settings give the process's shared engine. */
int engine_open(struct caller *self, const struct settings *settings, uint64_t *handle);
int engine_close(struct caller *self, uint64_t handle);

/* Returns the engine, to be released with engine_put(), or NULL after explaining. */
struct engine *engine_get(uint64_t handle);
void engine_put(struct engine *engine);

#endif
