/* The commands, and what they do. */
#ifndef TESTPMD_PROMPT_COMMANDS_H
#define TESTPMD_PROMPT_COMMANDS_H

#include "session.h"

/* It has one of `run`, `flag` and `on_port`. */
struct command {
	const char *words[5]; /* ends with NULL; the last, in capitals, may stand for a value */
	const char *help;
	bool (*run)(struct session *session, const char *value);
	const char *flag; /* the option that it sets */
	port_action on_port;
};

/* Ends with one that has no words. */
extern const struct command commands[];

/* Each returns false once it has said why. `label` begins a complaint. */
bool command_check(const struct command *command, const char *label, const char *value);
bool command_run(const struct command *command, struct session *session, const char *value);

#endif
