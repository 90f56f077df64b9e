#include "tool.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

void complain(const char *format, ...)
{
	char line[2 * ERROR_TEXT_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	for (char *c = line; *c; c++) {
		if (iscntrl((unsigned char)*c))
			*c = '?';
	}
	fprintf(stderr, "weft-testpmd: %s\n", line);
}
