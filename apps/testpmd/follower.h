/* The phases of a flow on the listening side. */
#ifndef TESTPMD_FOLLOWER_H
#define TESTPMD_FOLLOWER_H

#include "flow.h"

void follower_start(struct flow *flow);

#endif
