/* The telemetry socket's place in the file system: where dpdk-telemetry.py looks for it. */
#ifndef ENGINE_TELEMETRY_SOCKET_H
#define ENGINE_TELEMETRY_SOCKET_H

#include <sys/un.h>

/* Returns a listening descriptor and its path, or a negative errno after explaining. */
int telemetry_socket_open(struct sockaddr_un *address);
/* Removes the socket's name, and its folder. */
void telemetry_socket_remove(const struct sockaddr_un *address);

#endif
