/* What in a report would slow or stop a job. */
#ifndef INFO_ADVICE_H
#define INFO_ADVICE_H

#include <jansson.h>

/* Returns an array of { "topic", "text" }. Any part of the report may be missing. */
json_t *advise(const json_t *report);

#endif
