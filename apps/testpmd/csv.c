#include "csv.h"

#include "text.h"
#include "tool.h"

#include <stdio.h>
#include <string.h>

void csv_print_header(const char *const *columns)
{
	for (; *columns; columns++)
		printf("%s%c", *columns, columns[1] ? ',' : '\n');
}

static void print_text(const char *text)
{
	char safe[ERROR_TEXT_MAX];

	snprintf(safe, sizeof(safe), "%s", text);
	text_make_safe(safe);
	putchar('"');
	/* A spreadsheet would run it as a formula. */
	if (strspn(safe + strspn(safe, " "), "=+-@"))
		putchar('\'');
	for (const char *c = safe; *c; c++) {
		if (*c == '"')
			putchar('"');
		putchar(*c);
	}
	putchar('"');
}

static const json_t *member_at(const json_t *object, const char *path)
{
	const char *dot = strchr(path, '.');
	char outer[32];

	if (!dot)
		return json_object_get(object, path);
	snprintf(outer, sizeof(outer), "%.*s", (int)(dot - path), path);
	return json_object_get(json_object_get(object, outer), dot + 1);
}

void csv_print_row(const char *const *columns, const json_t *object)
{
	for (; *columns; columns++) {
		const json_t *value = member_at(object, *columns);

		if (json_is_string(value))
			print_text(json_string_value(value));
		else if (value && !json_is_null(value))
			json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
		putchar(columns[1] ? ',' : '\n');
	}
}
