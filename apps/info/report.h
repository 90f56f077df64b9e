/*
 * The report on a host is one JSON object, whose fields docs/info.md lists. Each part adds its own;
 * the advice and the text are then drawn from it.
 */
#ifndef INFO_REPORT_H
#define INFO_REPORT_H

#include "members.h"

static inline const char *setting_of(const json_t *report, const char *key)
{
	return text_of(json_object_get(json_object_get(report, "settings"), key), "value");
}

/* null for a negative number, which is how weft says "unknown". */
static inline json_t *number_or_null(json_int_t number)
{
	return number < 0 ? json_null() : json_integer(number);
}

#endif
