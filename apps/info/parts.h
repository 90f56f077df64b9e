/* Each of these adds its fields to the report. */
#ifndef INFO_PARTS_H
#define INFO_PARTS_H

#include "report.h"

#include <weft/weft.h>

void settings_describe(json_t *report, struct weft_config *config);
void topology_describe(json_t *report);
/* It forks, so it comes before any thread. */
void host_describe(json_t *report);
void nccl_describe(json_t *report);
/* Opens an engine for a moment. Returns an exit status, and has explained a failure. */
int engine_describe(json_t *report, struct weft_config *config);

#endif
