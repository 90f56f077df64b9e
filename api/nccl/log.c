#include "api/nccl/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <weft/weft.h>

enum {
	LEVEL_WARN = 2,
	LEVEL_INFO = 3,
	FLAG_INIT = 0x1,
	FLAG_NET = 0x10,
	LINE_BYTES = 896, /* NCCL's buffer of 1,024 also takes its own prefix */
};

static nccl_logger *_Atomic nccl_log;

void log_set_logger(nccl_logger *logger)
{
	atomic_store(&nccl_log, logger);
}

__attribute__((format(printf, 4, 0))) static void write_line(int level, const char *file, int line,
							     const char *format, va_list args)
{
	nccl_logger *logger = atomic_load(&nccl_log);
	char text[LINE_BYTES];

	vsnprintf(text, sizeof(text), format, args);
	for (unsigned char *c = (unsigned char *)text; *c; c++) {
		if (*c < ' ' || *c == 0x7f)
			*c = '?';
	}
	if (logger)
		logger(level, level == LEVEL_WARN ? ~0UL : FLAG_INIT | FLAG_NET, file, line,
		       "NET/weft: %s", text);
	else if (level == LEVEL_WARN)
		fprintf(stderr, "NET/weft: %s\n", text);
}

void log_info(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_line(LEVEL_INFO, __FILE__, __LINE__, format, args);
	va_end(args);
}

void log_warning_at(const char *file, int line, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_line(LEVEL_WARN, file, line, format, args);
	va_end(args);
}

static void forward(enum weft_log_level level, const char *line, void *arg)
{
	if (level <= WEFT_LOG_WARN)
		log_warning("%s", line);
	else
		log_info("%s", line);
}

void log_attach(void)
{
	if (!weft_get_log_handler(NULL))
		weft_set_log_handler(forward, NULL);
}

/* The engine lingers after NCCL is torn down. No lock is taken: a signal may have led here. */
__attribute__((destructor)) static void forget_logger_at_exit(void)
{
	log_set_logger(NULL);
}

void log_detach(void)
{
	if (weft_get_log_handler(NULL) == forward)
		weft_set_log_handler(NULL, NULL);
}

enum nccl_result log_failure(int error, const char *what)
{
	log_warning("%s: %s", what, weft_last_error());
	switch (-error) {
	case EPIPE:
	case ECONNRESET:
	case ECONNABORTED:
	case ECONNREFUSED:
	case EHOSTDOWN:
	case EHOSTUNREACH:
	case ENETUNREACH:
	case EPROTO:
	case EPROTONOSUPPORT:
	case EACCES:
	case ESTALE:
		return NCCL_REMOTE_ERROR;
	case EINVAL:
	case EFAULT:
		return NCCL_INVALID_ARGUMENT;
	case EBADF:
		return NCCL_INVALID_USAGE;
	default:
		return NCCL_SYSTEM_ERROR;
	}
}
