/*
 * The report is one JSON object, whose fields docs/info.md lists. Each part adds its own; the
 * advice and the text are then drawn from it.
 */
#ifndef INFO_REPORT_H
#define INFO_REPORT_H

#include <jansson.h>
#include <stdbool.h>

/* These read a member. One that is missing or null gives "", -1 and false. */
const char *text_of(const json_t *object, const char *name);
json_int_t number_of(const json_t *object, const char *name);
bool flag_of(const json_t *object, const char *name);

const char *setting_of(const json_t *report, const char *key);

/* null for a negative number, which is how weft says "unknown". */
json_t *number_or_null(json_int_t number);

#endif
