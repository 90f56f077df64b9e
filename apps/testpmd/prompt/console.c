#include "console.h"

#include "editor.h"
#include "grammar.h"
#include "script.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Returns false at the end of the input. Of an overlong line it keeps enough to tell. */
static bool read_line(struct session *session, char line[LINE_BYTES_MAX + 1], size_t *length)
{
	char byte;

	for (*length = 0; session_read_byte(session, session_attend, &byte);) {
		if (byte == '\n')
			return true;
		if (*length <= LINE_BYTES_MAX)
			line[(*length)++] = byte;
	}
	return *length > 0;
}

static void take_plain_lines(struct session *session)
{
	char line[LINE_BYTES_MAX + 1];
	struct sentence sentence;
	size_t length;

	while (!session->is_over && read_line(session, line, &length)) {
		if (sentence_parse(&sentence, line, length, ""))
			sentence_run(&sentence, session);
		session_wait(session, -1, 0);
	}
}

static void take_commands(struct session *session)
{
	const struct options *options = &session->options;
	bool has_terminal =
		options->is_interactive && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);

	if (options->starts_at_once)
		session_start(session);
	if (options->script)
		script_run(session);
	if (has_terminal && editor_run(session))
		session->is_over = true;
	else if (options->is_interactive)
		take_plain_lines(session);
	if (session->ends_by_itself)
		session_pass_time(session, NEVER);
	session_stop(session);
}

int console_run(struct connector *connector, struct run *run, const struct options *options)
{
	struct session session = { .connector = connector, .options = *options, .run = run };
	int output = -1;

	/* Standard output is then kept for the report. */
	if (options->format != FORMAT_TEXT) {
		output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		if (output < 0) {
			report_failure(connector->totals, "cannot set standard output aside: %s",
				       strerror(errno));
			return STATUS_FAILED;
		}
		dup2(STDERR_FILENO, STDOUT_FILENO);
	}
	port_book_open(&session.book, connector->host.engine, connector->anchor);
	take_commands(&session);
	fflush(stdout);
	if (output >= 0) {
		dup2(output, STDOUT_FILENO);
		close(output);
		clearerr(stdout);
	}
	return STATUS_OK;
}
