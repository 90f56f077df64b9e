/* An engine's figures as JSON. docs/telemetry.md lists the fields. */
#ifndef ENGINE_TELEMETRY_FIGURES_H
#define ENGINE_TELEMETRY_FIGURES_H

#include "engine/base/list.h"

#include <jansson.h>

/*
 * Each returns an object whose "items" are those of all the engines on the list, which stay open
 * meanwhile; or NULL without memory.
 */
json_t *figures_of_threads(struct list *engines);
json_t *figures_of_ports(struct list *engines);
json_t *figures_of_connections(struct list *engines);
json_t *figures_of_pending(struct list *engines);

#endif
