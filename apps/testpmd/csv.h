/* Comma-separated values on standard output, from JSON objects. */
#ifndef TESTPMD_CSV_H
#define TESTPMD_CSV_H

#include <jansson.h>

/* `columns` ends with NULL. "a.b" is member b of member a, and a missing one is an empty cell. */
void csv_print_header(const char *const *columns);
void csv_print_row(const char *const *columns, const json_t *object);

#endif
