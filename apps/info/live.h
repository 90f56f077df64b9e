#ifndef INFO_LIVE_H
#define INFO_LIVE_H

#include "options.h"

/* Shows running processes, as --list, --pid and --prometheus ask. Returns an exit status. */
int live_run(const struct options *options);

#endif
