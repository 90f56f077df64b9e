#include "tool.h"

#include "text.h"

#include <stdarg.h>
#include <stdio.h>

void complain(const char *format, ...)
{
	char line[2 * ERROR_TEXT_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, text_make_safe(line));
}
