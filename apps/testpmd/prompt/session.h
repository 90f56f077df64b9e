/* What commands act on: the settings for the next run, the run of the moment, and the ports. */
#ifndef TESTPMD_PROMPT_SESSION_H
#define TESTPMD_PROMPT_SESSION_H

#include "port_book.h"
#include "run.h"

struct session {
	struct connector *connector;
	struct options options;
	struct run *run;
	struct port_book book;
	bool is_running;
	bool ends_by_itself; /* the run has a count or a duration */
	bool is_over;
};

/* Returns false once it has said why it cannot. */
bool session_start(struct session *session);
/* Prints the run's report. */
void session_stop(struct session *session);

/* Whether session_attend() is about to print. */
bool session_has_news(const struct session *session);
void session_attend(struct session *session);

/* As host_wait(), but never past the next session_attend(). An interrupt ends the session. */
void session_wait(struct session *session, int fd, uint64_t deadline);

/* Attends until the deadline, or with NEVER until the run has ended. */
void session_pass_time(struct session *session, uint64_t deadline);

/* Returns false at the end of the input or of the session. `attend` stands for session_attend(). */
bool session_read_byte(struct session *session, void (*attend)(struct session *), char *byte);

#endif
