/* The arithmetic of reductions. */
#ifndef API_COMM_COMBINE_H
#define API_COMM_COMBINE_H

#include "engine/protocol/plan.h"

#include <weft/collective.h>

/* Returns 0 for a type that this release lacks. */
size_t type_size(unsigned int type);

/* Both arguments are valid. The first picks the widest vectors that this CPU has. */
combiner combiner_for(unsigned int type, unsigned int reduction);
combiner combiner_for_any_cpu(unsigned int type, unsigned int reduction);

#endif
