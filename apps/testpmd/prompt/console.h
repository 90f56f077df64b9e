/* Takes commands from the file, and then from the terminal or whatever standard input is. */
#ifndef TESTPMD_PROMPT_CONSOLE_H
#define TESTPMD_PROMPT_CONSOLE_H

#include "run.h"

/* `run` is room for one. Returns an exit status; failed runs are in the connector's totals. */
int console_run(struct connector *connector, struct run *run, const struct options *options);

#endif
