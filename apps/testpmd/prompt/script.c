#include "script.h"

#include "grammar.h"

#include <errno.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	SCRIPT_BYTES_MAX = 1 << 20
};

struct walk {
	const char *path;
	const char *next, *end;
	unsigned int line_number;
	char where[ERROR_TEXT_MAX / 2];
	struct sentence sentence;
};

/* Returns false once it has said what is wrong with the line. */
static bool take_line(struct walk *walk)
{
	const char *line = walk->next, *end = line;

	while (end < walk->end && *end != '\n' && *end != '\r')
		end++;
	walk->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
	snprintf(walk->where, sizeof(walk->where), "%.200s:%u: ", walk->path, ++walk->line_number);
	return sentence_parse(&walk->sentence, line, (size_t)(end - line), walk->where);
}

/* Returns the length, or a negative errno. */
static ssize_t read_file(const char *path, char *text, size_t capacity)
{
	FILE *file = fopen(path, "re");
	ssize_t length;

	if (!file)
		return -errno;
	length = (ssize_t)fread(text, 1, capacity, file);
	if (ferror(file))
		length = -errno;
	fclose(file);
	return length;
}

int script_load(struct options *options)
{
	static char text[SCRIPT_BYTES_MAX + 2];
	struct walk walk = { .path = options->script_path };
	ssize_t length = read_file(walk.path, text, SCRIPT_BYTES_MAX + 1);

	if (length < 0)
		return usage_error("--cmdline-file: cannot read %s: %s", walk.path,
				   strerror((int)-length));
	if (length > SCRIPT_BYTES_MAX)
		return usage_error("--cmdline-file: %s has more than %d MiB", walk.path,
				   SCRIPT_BYTES_MAX >> 20);
	options->script = text;
	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		options->script += strlen(BYTE_ORDER_MARK);
	for (walk.next = options->script, walk.end = text + length; walk.next < walk.end;) {
		if (!take_line(&walk))
			return STATUS_USAGE;
	}
	return STATUS_OK;
}

void script_run(struct session *session)
{
	const char *text = session->options.script;
	struct walk walk = { .path = session->options.script_path,
			     .next = text,
			     .end = text + strlen(text) };

	while (walk.next < walk.end && !session->is_over) {
		if (!take_line(&walk) || !sentence_run(&walk.sentence, session)) {
			report_failure(session->connector->totals,
				       "%sthe rest of the file is left out", walk.where);
			session->ends_by_itself = false;
			return;
		}
		session_wait(session, -1, 0);
	}
}
