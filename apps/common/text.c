#include "text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns the length of the character at `c`, or 0 for a control or an invalid one. */
static size_t printable_length(const unsigned char *c)
{
	/* Anything lower is overlong, or in two bytes one of the C1 controls. */
	static const uint32_t lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	size_t length = *c >= 0xf0 ? 4 : *c >= 0xe0 ? 3 : 2;
	uint32_t point = *c & (0xffU >> length);

	if (*c < 0xc0)
		return *c >= ' ' && *c < 0x7f;
	for (size_t i = 1; i < length; i++) {
		if ((c[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (c[i] & 0x3f);
	}
	if (point < lowest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	return length;
}

char *text_make_safe(char *text)
{
	for (char *c = text; *c;) {
		size_t length = printable_length((const unsigned char *)c);

		if (length)
			c += length;
		else
			*c++ = '?';
	}
	return text;
}

json_t *text_to_json(const char *text)
{
	json_t *string = json_string(text);
	char *copy = string ? NULL : strdup(text);

	if (copy)
		string = json_string(text_make_safe(copy));
	free(copy);
	return string;
}

void print_line(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		puts(text_make_safe(text));
		free(text);
	}
	va_end(arguments);
}
