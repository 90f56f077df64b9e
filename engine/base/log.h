/* The process's log, and each thread's explanation of its last failure. */
#ifndef ENGINE_BASE_LOG_H
#define ENGINE_BASE_LOG_H

#include "engine/base/compiler.h"

enum {
	LOG_LINE_MAX = 768
};

enum log_level {
	LOG_NONE,
	LOG_ERROR,
	LOG_WARN,
	LOG_INFO,
	LOG_DEBUG,
};

typedef void (*log_sink)(enum log_level level, const char *line, void *arg);

void log_set_level(enum log_level level);
/* NULL means standard error. Once this returns, the old sink is no longer called. */
void log_set_sink(log_sink sink, void *arg);

/* Here and in fail(), controls and bad UTF-8 become '?', so text from peers and files is safe. */
void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets this thread's failure text. An argument may be failure_text() itself, to add context. */
void failure_set(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((cold));
const char *failure_text(void);
/* Copies it, to outlast calls that may fail in their turn. */
void failure_save(char text[LOG_LINE_MAX]);

/* Evaluates to `error`, a negative errno, after explaining it. */
#define fail(error, ...) (failure_set(__VA_ARGS__), (error))

/* Explains errno as "<what>: <reason>", with a remedy where one is known, and returns -errno. */
int fail_errno(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((cold));

/* Thread-safe strerror(), for either sign. */
const char *error_name(int error);

#endif
