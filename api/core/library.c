/* The calls that concern the whole library. */
#include "api/core/arguments.h"

#include <stdarg.h>
#include <stdio.h>

const char *weft_version(void)
{
	return WEFT_VERSION;
}

const char *weft_last_error(void)
{
	return failure_text();
}

void weft_log(enum weft_log_level level, const char *format, ...)
{
	char line[LOG_LINE_MAX];
	va_list arguments;

	if (level < WEFT_LOG_ERROR || level > WEFT_LOG_DEBUG || !format)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	log_write((enum log_level)level, "%s", line);
}

static pthread_mutex_t handler_lock = PTHREAD_MUTEX_INITIALIZER;

/* Two, so that one can be filled while the log may still be calling through the other. */
static struct handler {
	weft_log_handler function;
	void *arg;
} handlers[2];
static unsigned int current_handler;

static void reset_lock_in_child(void)
{
	pthread_mutex_init(&handler_lock, NULL);
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, reset_lock_in_child);
}

static void forward(enum log_level level, const char *line, void *arg)
{
	const struct handler *handler = arg;

	handler->function((enum weft_log_level)level, line, handler->arg);
}

void weft_set_log_handler(weft_log_handler handler, void *arg)
{
	pthread_mutex_lock(&handler_lock);
	current_handler = !current_handler;
	handlers[current_handler] = (struct handler){ handler, arg };
	log_set_sink(handler ? forward : NULL, &handlers[current_handler]);
	pthread_mutex_unlock(&handler_lock);
}

weft_log_handler weft_get_log_handler(void **arg)
{
	struct handler handler;

	pthread_mutex_lock(&handler_lock);
	handler = handlers[current_handler];
	pthread_mutex_unlock(&handler_lock);
	if (arg)
		*arg = handler.arg;
	return handler.function;
}
