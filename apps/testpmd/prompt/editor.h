/* The prompt on a terminal, with history and completion. */
#ifndef TESTPMD_PROMPT_EDITOR_H
#define TESTPMD_PROMPT_EDITOR_H

#include "session.h"

/* Runs commands until the session or the input ends. Returns false if it could not start. */
bool editor_run(struct session *session);

#endif
