#include "api/comm/rank_table/document.h"

#include "engine/base/config_text.h"
#include "engine/base/log.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <weft/rank_table.h>

enum {
	DEPTH_MAX = 64
};

static const char utf8_mark[] = "\xef\xbb\xbf";

static bool starts_with(const char *text, size_t length, const char *start)
{
	return length >= strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

static bool has_wide_characters(const char *text, size_t length)
{
	return starts_with(text, length, "\xff\xfe") || starts_with(text, length, "\xfe\xff") ||
	       (length >= 2 && (!text[0] || !text[1]));
}

/* Jansson recurses 2,048 levels deep, which a thread with a small stack does not survive. */
static int check_depth(const char *text, size_t length)
{
	bool in_string = false, is_escaped = false;
	int depth = 0, line = 1, column = 0;

	for (size_t i = 0; i < length; i++) {
		char c = text[i];

		line += c == '\n';
		column = c == '\n' ? 0 : column + ((c & 0xc0) != 0x80);
		if (c == '"' && !is_escaped)
			in_string = !in_string;
		is_escaped = c == '\\' && !is_escaped;
		if (!in_string)
			depth += (c == '[' || c == '{') - (c == ']' || c == '}');
		if (depth > DEPTH_MAX)
			return fail(-EINVAL, "line %d, column %d: nested more than %d deep", line,
				    column, DEPTH_MAX);
	}
	return 0;
}

/* Names the usual slips of editing by hand. `end` is just past the token that Jansson refused. */
static const char *advice(const json_error_t *error, const char *text, size_t end)
{
	if (json_error_code(error) == json_error_invalid_utf8)
		return "; save it as UTF-8";
	if (json_error_code(error) != json_error_invalid_syntax &&
	    json_error_code(error) != json_error_end_of_input_expected)
		return "";
	if (end > 0 && (text[end - 1] == '/' || text[end - 1] == '#'))
		return "; JSON has no comments";
	if (end == 0 || (text[end - 1] != '}' && text[end - 1] != ']'))
		return "";
	while (end > 1 && strchr(TEXT_SPACES, text[end - 2]))
		end--;
	return end > 1 && text[end - 2] == ',' ? "; remove the comma before it" : "";
}

static int explain(const json_error_t *error, const char *text, size_t length)
{
	/* Where an allocation fails, Jansson often says nothing. */
	if (!error->text[0] || json_error_code(error) == json_error_out_of_memory)
		return fail(-ENOMEM, "no memory to parse it");
	return fail(-EINVAL, "line %d, column %d: %s%s", error->line, error->column,
		    json_error_code(error) == json_error_null_character
			    ? "a string contains \\u0000"
			    : error->text,
		    advice(error, text, min_u64((uint64_t)error->position, length)));
}

int document_parse(const char *text, size_t length, json_t **document)
{
	json_error_t error;
	int rc;

	if (length > WEFT_RANK_TABLE_MAX)
		return fail(-EFBIG, "larger than the %d MiB that a rank table may be",
			    WEFT_RANK_TABLE_MAX >> 20);
	if (has_wide_characters(text, length))
		return fail(-EINVAL, "it is UTF-16, UTF-32 or not text; save it as UTF-8");
	if (starts_with(text, length, utf8_mark)) {
		text += strlen(utf8_mark);
		length -= strlen(utf8_mark);
	}
	if (!length)
		return fail(-EINVAL, "it is empty");
	rc = check_depth(text, length);
	if (rc < 0)
		return rc;
	*document = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
	return *document ? 0 : explain(&error, text, length);
}
