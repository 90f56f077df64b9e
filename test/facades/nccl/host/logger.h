/* The logger that the plugin is given. It keeps the lines, for cases to look through. */
#ifndef TEST_FACADES_NCCL_HOST_LOGGER_H
#define TEST_FACADES_NCCL_HOST_LOGGER_H

#include "test/harness/check.h"

typedef void logger_function(int level, unsigned long flags, const char *file, int line,
			     const char *format, ...);

PRINTF_LIKE(5) logger_function keep_line;

int count_warnings(void);
bool has_warned_of(const char *part);
bool has_informed_of(const char *part);
int count_informed_of(const char *part);
void forget_lines(void);

#endif
