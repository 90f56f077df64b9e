/* The requests of DPDK's telemetry protocol, version 2, and their replies. */
#ifndef ENGINE_TELEMETRY_COMMANDS_H
#define ENGINE_TELEMETRY_COMMANDS_H

#include "engine/base/list.h"

#include <jansson.h>

enum {
	REPLY_BYTES_MAX = 64 << 10
};

/* A client's last list, kept while it has pages to read, so that they are of one moment. */
struct reading {
	const struct command_entry *command;
	json_t *figures;
};

/* These two return NULL without memory. */
json_t *commands_greet(void);
/* `request` is the client's own text, and may be edited. The engines stay open meanwhile. */
json_t *commands_answer(char *request, struct reading *reading, struct list *engines);

void reading_end(struct reading *reading);

#endif
