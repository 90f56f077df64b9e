/* Reads the telemetry of this user's processes. docs/telemetry.md has the protocol and the fields.
 */
#ifndef COMMON_READER_H
#define COMMON_READER_H

#include <jansson.h>
#include <stdbool.h>

/* The folder that holds every process's. */
const char *reader_folder(void);

/* An array of the paths of one process's sockets, or with `pid` 0 of all. Some may be stale. */
json_t *reader_find(long pid);

/*
 * Returns one process's greeting, with "socket", "threads", "ports", "connections", "pending",
 * "oldest" and "stuck_threads" added. NULL sets errno: ECONNREFUSED or ENOENT if it has gone.
 */
json_t *reader_read(const char *path);

#endif
