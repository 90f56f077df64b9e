#include "engine/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static _Atomic(enum log_level) threshold = LOG_WARN;
static pthread_mutex_t sink_lock = PTHREAD_MUTEX_INITIALIZER;
static log_sink current_sink;
static void *sink_arg;

/*
 * Each thread's failure text is on the heap. All of the library's thread-local data has to fit the
 * little static TLS that the C library keeps for dlopen(), and which every such library shares.
 */
static pthread_key_t failure_key;
static bool have_failure_key;

/* Another thread may have held the lock at the fork, and it does not exist in the child. */
static void reset_lock_in_child(void)
{
	pthread_mutex_init(&sink_lock, NULL);
}

__attribute__((constructor(101))) static void register_hooks(void)
{
	have_failure_key = pthread_key_create(&failure_key, free) == 0;
	pthread_atfork(NULL, NULL, reset_lock_in_child);
}

/* The bytes of the character at `c`, or 0 for a control or bad UTF-8. mbrlen() needs a locale. */
static size_t printable_length(const unsigned char *c)
{
	/* Below these lie the overlong forms, and for two bytes the C1 controls. */
	static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	size_t length = *c >= 0xf0 ? 4 : *c >= 0xe0 ? 3 : 2;
	uint32_t code = *c & (0xffU >> length);

	if (*c < 0xc0)
		return *c >= ' ' && *c < 0x7f;
	for (size_t i = 1; i < length; i++) {
		if ((c[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (c[i] & 0x3fU);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

/* A precision, or the end of the line, can cut a character that was whole in the argument. */
PRINTF_LIKE(2, 0) static void format_line(char *line, const char *format, va_list args)
{
	vsnprintf(line, LOG_LINE_MAX, format, args);
	while (*line) {
		size_t length = printable_length((const unsigned char *)line);

		if (length)
			line += length;
		else
			*line++ = '?';
	}
}

void log_set_level(enum log_level level)
{
	atomic_store_explicit(&threshold, level, memory_order_relaxed);
}

void log_set_sink(log_sink sink, void *arg)
{
	pthread_mutex_lock(&sink_lock);
	current_sink = sink;
	sink_arg = arg;
	pthread_mutex_unlock(&sink_lock);
}

void log_write(enum log_level level, const char *format, ...)
{
	static const char *const names[] = { "", "error", "warning", "info", "debug" };
	char line[LOG_LINE_MAX];
	va_list args;

	if (level > atomic_load_explicit(&threshold, memory_order_relaxed))
		return;

	va_start(args, format);
	format_line(line, format, args);
	va_end(args);

	pthread_mutex_lock(&sink_lock);
	if (current_sink)
		current_sink(level, line, sink_arg);
	else
		dprintf(STDERR_FILENO, "weft[%d] %s: %s\n", getpid(), names[level], line);
	pthread_mutex_unlock(&sink_lock);
}

static char *failure_storage(void)
{
	char *text = have_failure_key ? pthread_getspecific(failure_key) : NULL;

	if (text || !have_failure_key)
		return text;
	text = calloc(1, LOG_LINE_MAX);
	if (text && pthread_setspecific(failure_key, text) == 0)
		return text;
	free(text);
	return NULL;
}

void failure_set(const char *format, ...)
{
	int saved = errno;
	char line[LOG_LINE_MAX], *text;
	va_list args;

	va_start(args, format);
	format_line(line, format, args);
	va_end(args);
	text = failure_storage();
	if (text)
		memcpy(text, line, strlen(line) + 1);
	errno = saved;
}

const char *failure_text(void)
{
	const char *text = failure_storage();

	return text ? text : "no memory to explain the failure";
}

void failure_save(char text[LOG_LINE_MAX])
{
	snprintf(text, LOG_LINE_MAX, "%s", failure_text());
}

int fail_errno(const char *format, ...)
{
	int error = errno ? errno : EIO;
	char what[LOG_LINE_MAX];
	struct rlimit limit;
	va_list args;

	va_start(args, format);
	format_line(what, format, args);
	va_end(args);
	if (error == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
		return fail(-error, "%s: %s; raise the descriptor limit (ulimit -n), which is %llu",
			    what, error_name(error), (unsigned long long)limit.rlim_cur);
	return fail(-error, "%s: %s", what, error_name(error));
}

const char *error_name(int error)
{
	const char *name = strerrordesc_np(abs(error));

	return name ? name : "Unknown error";
}
