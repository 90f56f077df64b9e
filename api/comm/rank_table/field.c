#include "api/comm/rank_table/field.h"

#include "engine/base/config_text.h"
#include "engine/base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
	SHOWN_MAX = 70,
	SCALAR_BYTES = 32,
	HOST_LIST_BYTES = 1024,
};

struct table_field field_member(const struct table_field *object, const char *key)
{
	json_t *value = json_object_get(object->value, key);

	return (struct table_field){ .value = json_is_null(value) ? NULL : value,
				     .parent = object,
				     .key = key };
}

bool field_exists(const struct table_field *object, const char *key)
{
	return field_member(object, key).value != NULL;
}

bool field_is_filled(const struct table_field *object, const char *key)
{
	const json_t *value = field_member(object, key).value;

	return json_is_string(value) ? !text_has_only(json_string_value(value), TEXT_SPACES)
				     : value != NULL;
}

/* Returns false if the value is neither string nor number, or does not fit. */
static bool copy_scalar(const json_t *value, char *text, size_t size)
{
	const char *start = json_string_value(value);
	size_t length;

	if (json_is_integer(value))
		return (size_t)snprintf(text, size, "%" JSON_INTEGER_FORMAT,
					json_integer_value(value)) < size;
	if (json_is_real(value))
		return (size_t)snprintf(text, size, "%.15g", json_real_value(value)) < size;
	if (!start)
		return false;
	start += strspn(start, TEXT_SPACES);
	length = strlen(start);
	while (length > 0 && strchr(TEXT_SPACES, start[length - 1]))
		length--;
	if (length >= size)
		return false;
	memcpy(text, start, length);
	text[length] = '\0';
	return true;
}

bool field_is_word(const struct table_field *object, const char *key, const char *word)
{
	char text[SCALAR_BYTES];

	return copy_scalar(field_member(object, key).value, text, sizeof(text)) &&
	       text_same_word(text, word);
}

const char *field_path(const struct table_field *field, char path[FIELD_PATH_BYTES])
{
	struct text_buffer buffer = { path, FIELD_PATH_BYTES, 0 };
	const struct table_field *written = field;

	path[0] = '\0';
	while (written->parent)
		written = written->parent;
	while (written != field) {
		const struct table_field *next = field;

		while (next->parent != written)
			next = next->parent;
		if (next->key)
			text_add(&buffer, "%s%s", buffer.length ? "." : "", next->key);
		else
			text_add(&buffer, "[%zu]", next->index);
		written = next;
	}
	return path;
}

static const char *describe_string(const char *string, char *text, size_t size)
{
	size_t shown = strnlen(string, SHOWN_MAX);

	/* Not in the middle of a character. */
	while (shown > 0 && (string[shown] & 0xc0) == 0x80)
		shown--;
	snprintf(text, size, "\"%.*s%s\"", (int)shown, string, string[shown] ? "..." : "");
	return text;
}

static const char *describe(const json_t *value, char *text, size_t size)
{
	if (!value)
		return "nothing";
	if (json_is_string(value))
		return describe_string(json_string_value(value), text, size);
	if (json_is_object(value))
		return "an object";
	if (json_is_array(value))
		return json_array_size(value) ? "a list" : "an empty list";
	if (json_is_boolean(value))
		return json_is_true(value) ? "true" : "false";
	return copy_scalar(value, text, size) ? text : "null";
}

static int refuse(const struct table_field *field, const char *expected)
{
	char path[FIELD_PATH_BYTES], found[SHOWN_MAX + sizeof("\"...\"")];

	return fail(-EINVAL, "%s: found %s, expected %s", field_path(field, path),
		    describe(field->value, found, sizeof(found)), expected);
}

int field_refuse(const struct table_field *object, const char *key, const char *expected, ...)
{
	struct table_field member = field_member(object, key);
	char text[LOG_LINE_MAX];
	va_list arguments;

	va_start(arguments, expected);
	vsnprintf(text, sizeof(text), expected, arguments);
	va_end(arguments);
	return refuse(&member, text);
}

int field_each(const struct table_field *object, const char *key, field_reader read, void *arg)
{
	struct table_field list = field_member(object, key);
	size_t count = json_array_size(list.value);
	int rc = count ? 0 : refuse(&list, "a list of one or more objects");

	for (size_t i = 0; rc >= 0 && i < count; i++) {
		struct table_field item = { json_array_get(list.value, i), &list, NULL, i };

		rc = json_is_object(item.value) ? read(&item, arg) : refuse(&item, "an object");
	}
	return rc < 0 ? rc : (int)count;
}

int field_copy_text(const struct table_field *object, const char *key, char *text, size_t size)
{
	if (copy_scalar(field_member(object, key).value, text, size))
		return 0;
	return field_refuse(object, key, "text of at most %zu bytes", size - 1);
}

int field_require_text(const struct table_field *object, const char *key)
{
	const json_t *value = field_member(object, key).value;

	if (json_is_string(value) || json_is_number(value))
		return 0;
	return field_refuse(object, key, "text");
}

static bool parse_whole(const json_t *value, int64_t *number)
{
	char text[SCALAR_BYTES];
	const char *rest = text;
	uint64_t magnitude;

	if (!copy_scalar(value, text, sizeof(text)))
		return false;
	rest += *text == '-' || *text == '+';
	if (!text_take_number(&rest, &magnitude) || magnitude > INT64_MAX)
		return false;
	*number = *text == '-' ? -(int64_t)magnitude : (int64_t)magnitude;
	/* Scripts that keep numbers as floats write 3.0. */
	return !*rest || (*rest == '.' && text_has_only(rest + 1, "0"));
}

int field_number(const struct table_field *object, const char *key, int64_t least, int64_t most,
		 int64_t *number)
{
	int64_t found;

	if (!parse_whole(field_member(object, key).value, &found) || found < least || found > most)
		return field_refuse(object, key, "a whole number from %" PRId64 " to %" PRId64,
				    least, most);
	if (number)
		*number = found;
	return 0;
}

int field_optional_number(const struct table_field *object, const char *key, int64_t least,
			  int64_t most, int64_t *number)
{
	return field_is_filled(object, key) ? field_number(object, key, least, most, number) : 0;
}

int field_count(const struct table_field *object, const char *key, size_t count, const char *things)
{
	int64_t found;

	if (parse_whole(field_member(object, key).value, &found) && found == (int64_t)count)
		return 0;
	return field_refuse(object, key, "%zu, the number of %s", count, things);
}

bool field_parse_host(const char *text, union net_address *host)
{
	union net_address parsed;

	/* A scope names an interface of one host, so ranks would read it differently. */
	if (strchr(text, '%') || !net_parse_host(text, &parsed))
		return false;
	if (!net_is_wildcard(&parsed))
		*host = parsed;
	return true;
}

int field_optional_host(const struct table_field *object, const char *key, union net_address *host)
{
	char list[HOST_LIST_BYTES], *rest = list;
	union net_address first = { 0 }, later;
	bool is_right;

	if (!field_is_filled(object, key) || field_is_word(object, key, "reserve"))
		return 0;
	is_right = copy_scalar(field_member(object, key).value, list, sizeof(list));
	while (is_right && rest) {
		const char *item = text_trim(strsep(&rest, ","));

		is_right = !*item || field_parse_host(item, first.any.sa_family ? &later : &first);
	}
	if (!is_right)
		return field_refuse(object, key, "an IP address, such as 10.0.0.1 or fd00::1");
	if (first.any.sa_family)
		*host = first;
	return 0;
}
