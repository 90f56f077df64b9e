#include "test/facades/nccl/host/logger.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
	WARN = 2,
	INFO = 3,
	TRACE = 5,
	LINE_BYTES = 1024,
	LINES_KEPT = 256,
	WARNINGS_SHOWN = 4,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	int level;
	char text[LINE_BYTES];
} lines[LINES_KEPT];
static size_t line_count;
static int warnings, shown;

void keep_line(int level, unsigned long flags, const char *file, int line, const char *format, ...)
{
	va_list args;
	size_t index;

	CHECK_RANGE(level, WARN, TRACE);
	/* NCCL would drop a line without flags, and print the file's name unchecked. */
	CHECK(flags != 0 && file != NULL);
	pthread_mutex_lock(&lock);
	index = line_count++ % LINES_KEPT;
	lines[index].level = level;
	va_start(args, format);
	vsnprintf(lines[index].text, LINE_BYTES, format, args);
	va_end(args);
	warnings += level == WARN;
	if (level == WARN && shown++ < WARNINGS_SHOWN)
		fprintf(stderr, "rank %d was warned: %s\n", my_rank, lines[index].text);
	pthread_mutex_unlock(&lock);
}

int count_warnings(void)
{
	int count;

	pthread_mutex_lock(&lock);
	count = warnings;
	pthread_mutex_unlock(&lock);
	return count;
}

static int count_logged(int level, const char *part)
{
	int found = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < line_count && i < LINES_KEPT; i++)
		found += lines[i].level == level && strstr(lines[i].text, part);
	pthread_mutex_unlock(&lock);
	return found;
}

bool has_warned_of(const char *part)
{
	return count_logged(WARN, part) > 0;
}

bool has_informed_of(const char *part)
{
	return count_informed_of(part) > 0;
}

int count_informed_of(const char *part)
{
	return count_logged(INFO, part);
}

void forget_lines(void)
{
	pthread_mutex_lock(&lock);
	line_count = 0;
	warnings = 0;
	pthread_mutex_unlock(&lock);
}
