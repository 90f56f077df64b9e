/* NCCL's lists of interfaces and RDMA devices: "^" to exclude, "=" for exact names, then prefixes.
 */
#ifndef API_NCCL_FILTER_H
#define API_NCCL_FILTER_H

#include <stdbool.h>
#include <stddef.h>

/* Writes the same as one of weft's lists, empty if it names nothing. False if it does not fit. */
bool filter_translate(const char *filter, bool has_ports, char *list, size_t size);

#endif
