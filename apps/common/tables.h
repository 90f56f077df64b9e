/*
 * Prints what reader_read() gave, as tables on standard output. With the figures from `seconds`
 * `before`, which may be NULL, the traffic and the threads' shares are of that period.
 */
#ifndef COMMON_TABLES_H
#define COMMON_TABLES_H

#include <jansson.h>

void print_thread_table(const json_t *now, const json_t *before);
void print_port_counters(const json_t *now);
void print_connection_table(const json_t *now, const json_t *before, double seconds);
void print_pending_table(const json_t *now);

#endif
