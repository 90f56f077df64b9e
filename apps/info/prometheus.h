#ifndef INFO_PROMETHEUS_H
#define INFO_PROMETHEUS_H

#include <jansson.h>

/* Prints an array of what reader_read() gave, in Prometheus's text format. */
void prometheus_print(const json_t *processes);

#endif
