/*
 * Reads one INI file.
 *
 * inih's line limit and its rules for comments and indentation are globals that belong to the host
 * program. So inih is given only what reads the same under any of them: "[section]" and "key=".
 * The value stays here, whole, until inih reports its key.
 */
#include "engine/base/config_keys.h"
#include "engine/base/config_layers.h"
#include "engine/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	WARNINGS_MAX = 20,
	SHOWN_PATH_MAX = 300,
	HEAD_MAX = 48, /* inih silently cuts longer section names */
};

struct reader {
	struct settings *settings;
	const char *path;
	const struct config_sources *sources;

	char *unread;
	unsigned int line;
	char *value;	 /* of the current line; NULL on a section's heading */
	bool in_heading; /* inih has seen a heading and not yet reported it */
	int error;

	unsigned int warnings;
	unsigned int *set_on_line; /* for each key */
};

/* A message has a fixed size, and the explanation matters more than the start of the path. */
static const char *shown_path(const char *path)
{
	size_t length = strlen(path);

	return length > SHOWN_PATH_MAX ? path + length - SHOWN_PATH_MAX : path;
}

static int check_text(const char *path, const char *text, size_t length)
{
	size_t before_nul = strlen(text);
	bool has_utf16_mark =
		strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;
	unsigned int line = 1;

	if (length > CONFIG_FILE_MAX)
		return fail(-EFBIG, "%s: larger than the 1 MiB that a config file may be", path);
	if (has_utf16_mark || (length >= 4 && before_nul < 2 && !text[before_nul + 2]))
		return fail(-EINVAL,
			    "%s:1: the file is UTF-16, UTF-32 or not text; save it as UTF-8", path);
	if (before_nul == length)
		return 0;
	for (const char *c = text; *c; c++)
		line += *c == '\n' || (*c == '\r' && c[1] != '\n');
	return fail(-EINVAL, "%s:%u: a NUL byte; a config file is plain UTF-8 text", path, line);
}

/* `text` has room for one byte past the limit, and a NUL. Pipes have no size to check first. */
static int read_text(const char *path, char *text)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	ssize_t length = fd < 0 ? -1 : fd_read_up_to(fd, text, CONFIG_FILE_MAX + 1);
	int rc;

	if (length < 0) {
		rc = fail_errno("cannot read the config file '%s'", shown_path(path));
	} else {
		text[length] = '\0';
		rc = check_text(shown_path(path), text, (size_t)length);
	}
	if (fd >= 0)
		close(fd);
	return rc;
}

/* This and warn() add the place to the failure text. */
static void stop(struct reader *reader)
{
	reader->error = fail(-EINVAL, "%s:%u: %s", reader->path, reader->line, failure_text());
}

static void warn(struct reader *reader, const char *outcome)
{
	if (++reader->warnings <= WARNINGS_MAX)
		log_write(LOG_WARN, "%s:%u: %s (%s)", reader->path, reader->line, failure_text(),
			  outcome);
	else if (reader->warnings == WARNINGS_MAX + 1)
		log_write(LOG_WARN, "%s: further warnings are not shown", reader->path);
}

static void report_unknown(struct reader *reader)
{
	if (reader->sources->strict)
		stop(reader);
	else
		warn(reader, "ignored");
}

/* Returns the next line that is neither blank nor a comment, trimmed, or NULL. */
static char *next_line(struct reader *reader)
{
	while (*reader->unread) {
		char *line = reader->unread, *end = line + strcspn(line, "\r\n");

		reader->unread = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
		reader->line++;
		*end = '\0';
		line = text_trim(line);
		if (*line && *line != '#' && *line != ';')
			return line;
	}
	return NULL;
}

/* In a list, "shm;tcp" is more likely a wrong separator than a comment, so it stays to be refused.
 */
static char *cut_comment(char *text, bool is_list)
{
	char quote = '\0';

	for (char *c = text; *c; c++) {
		bool joins_words = c > text && !strchr(TEXT_SPACES, c[-1]) && c[1];

		if (quote) {
			if (*c == quote)
				quote = '\0';
		} else if (*c == '"' || *c == '\'') {
			quote = *c;
		} else if (*c == '#' || (*c == ';' && !(is_list && joins_words))) {
			*c = '\0';
			break;
		}
	}
	return text_trim(text);
}

static int check_name(const char *name, const char *what)
{
	const char *unusual = text_find_unusual(name);

	if (unusual)
		return fail(-EINVAL,
			    "the %s '%.80s' has a control or non-ASCII character, byte 0x%02X",
			    what, name, (unsigned char)*unusual);
	if (!*name || !text_has_only(name, TEXT_ALPHANUMERIC "._- "))
		return fail(-EINVAL, "'%.80s' is not a %s; use letters, digits and _", name, what);
	if (strlen(name) > HEAD_MAX)
		return fail(-EINVAL, "the %s '%.80s' is longer than %d bytes", what, name,
			    HEAD_MAX);
	return 0;
}

static int split_heading(struct reader *reader, char *line, struct text_buffer *head)
{
	char *end = strchr(cut_comment(line, false), ']');
	const char *section;

	if (!end || end[1])
		return fail(-EINVAL, "expected [section] alone on its line, not '%.80s'", line);
	*end = '\0';
	section = text_unquote(line + 1);
	reader->value = NULL;
	reader->in_heading = true;
	text_add(head, "[%s]\n", section);
	return check_name(section, "section name");
}

static int split_assignment(struct reader *reader, char *line, struct text_buffer *head)
{
	char *separator = line + strcspn(line, "=:#;");
	const char *name;

	if (*separator != '=' && (*separator != ':' || separator[1] == ':'))
		return fail(-EINVAL,
			    "expected 'key = value' on one line, or [section], not '%.80s'", line);
	*separator = '\0';
	name = text_unquote(line);
	reader->value = separator + 1;
	text_add(head, "%s=\n", name);
	return check_name(name, "key");
}

static char *feed_inih(char *bytes, int size, void *arg)
{
	struct text_buffer head = { .size = (size_t)size };
	struct reader *reader = arg;
	char *line;
	int rc = 0;

	head.bytes = bytes;
	if (reader->error)
		return NULL;
	if (reader->in_heading) {
		/* inih reports a section only along with a key, and it may have none. */
		reader->in_heading = false;
		text_add(&head, "heading=\n");
	} else {
		line = next_line(reader);
		if (!line)
			return NULL;
		rc = *line == '[' ? split_heading(reader, line, &head)
				  : split_assignment(reader, line, &head);
	}
	if (rc == 0 && head.length >= head.size)
		rc = fail(-EINVAL, "this program has limited inih's lines to %d bytes", size);
	if (rc < 0)
		stop(reader);
	return rc < 0 ? NULL : bytes;
}

static void assign(struct reader *reader, const struct config_key *key)
{
	unsigned int index = config_key_index(key), *earlier = &reader->set_on_line[index];
	struct config_origin *origins = reader->sources->origins;
	const char *value = cut_comment(reader->value, key->type->is_list);

	if (config_key_assign(key, reader->settings, value) < 0) {
		stop(reader);
		return;
	}
	if (*earlier) {
		failure_set("%s was already set on line %u", key->name, *earlier);
		warn(reader, "the later value wins");
	}
	*earlier = reader->line;
	if (origins)
		snprintf(origins[index].text, sizeof(origins[index].text), "%s:%u", reader->path,
			 reader->line);
}

static void take_key(struct reader *reader, const char *section, const char *name)
{
	bool is_qualified = !*section || (strchr(name, '.') && config_section_exists(section));
	char full_name[CONFIG_NAME_BYTES];
	const struct config_key *key;

	snprintf(full_name, sizeof(full_name), "%s%s%s", is_qualified ? "" : section,
		 is_qualified ? "" : ".", name);
	key = config_key_find(full_name);
	if (key) {
		assign(reader, key);
	} else {
		config_refuse_key(full_name);
		report_unknown(reader);
	}
}

static int take_from_inih(void *arg, const char *section, const char *name, const char *empty)
{
	struct reader *reader = arg;

	/* Some builds of inih also call with no name at each heading. */
	if (!name)
		return 1;
	if (reader->value) {
		take_key(reader, section, name);
	} else if (!config_section_exists(section)) {
		config_refuse_section(section);
		report_unknown(reader);
	}
	return 1;
}

static int parse_text(struct reader *reader)
{
	int rc;

	text_make_plain(reader->unread);
	rc = ini_parse_stream(feed_inih, reader, take_from_inih, reader);
	if (rc != 0 && !reader->error)
		return fail(rc < 0 ? -ENOMEM : -EINVAL, "%s: inih could not parse the file",
			    reader->path);
	return reader->error;
}

int config_apply_file(struct settings *settings, const char *path,
		      const struct config_sources *sources)
{
	struct reader reader = { .settings = settings,
				 .path = shown_path(path),
				 .sources = sources };
	char *text = malloc(CONFIG_FILE_MAX + 2);
	int rc;

	reader.unread = text;
	reader.set_on_line = calloc(config_key_count(), sizeof(*reader.set_on_line));
	if (text && reader.set_on_line)
		rc = read_text(path, text);
	else
		rc = fail(-ENOMEM, "out of memory reading the config file '%s'", reader.path);
	if (rc == 0)
		rc = parse_text(&reader);
	free(reader.set_on_line);
	free(text);
	return rc;
}
