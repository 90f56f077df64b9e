/* The phases of a flow on the connecting side. */
#ifndef TESTPMD_LEADER_H
#define TESTPMD_LEADER_H

#include "flow.h"

/* `limit` may be NEVER; the run then lasts until `stop_requested` is set. */
void leader_start(struct flow *flow, const struct workload *workload, uint64_t limit);

#endif
