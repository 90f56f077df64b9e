/* The commands of --cmdline-file. */
#ifndef TESTPMD_PROMPT_SCRIPT_H
#define TESTPMD_PROMPT_SCRIPT_H

#include "session.h"

/* Reads the file and checks every line, so that a slip shows before any traffic. Returns a status.
 */
int script_load(struct options *options);

/* Ends at the first command that fails, which counts as an error. */
void script_run(struct session *session);

#endif
