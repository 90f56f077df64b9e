#include "api/stream/gds/errors.h"

#include <gds_comms.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <weft/types.h>

enum {
	TEXT_MAX = 768,
};

_Thread_local const char *current_call;
static _Thread_local bool in_callback;

/* Held across the callback, which may ask for the text. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_int first_error;
static char first_text[TEXT_MAX];
static gds_comms_error_callback_t program_callback;
static void *program_arg;

static void record(int error, int peer, const char *text)
{
	pthread_mutex_lock(&lock);
	if (!first_error) {
		snprintf(first_text, sizeof(first_text), "%s", text);
		weft_log(WEFT_LOG_ERROR, "%s", text);
		first_error = error;
	}
	if (program_callback && !in_callback) {
		in_callback = true;
		program_callback(error, peer, text, program_arg);
		in_callback = false;
	}
	pthread_mutex_unlock(&lock);
}

int report(int error, int peer, const char *format, ...)
{
	char text[TEXT_MAX];
	size_t used = (size_t)snprintf(text, sizeof(text), "%s: ", current_call);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + used, sizeof(text) - used, format, arguments);
	va_end(arguments);
	record(error, peer, text);
	return error;
}

int report_weft(int rc, int peer)
{
	return rc < 0 ? report(rc, peer, "%s", weft_last_error()) : rc;
}

void report_transfer(int error, int peer, const char *direction)
{
	char text[TEXT_MAX];

	snprintf(text, sizeof(text), "gds_comms: a %s rank %d failed: %s", direction, peer,
		 weft_last_error());
	record(error, peer, text);
}

bool is_in_error_callback(void)
{
	return in_callback;
}

void errors_clear(void)
{
	pthread_mutex_lock(&lock);
	first_error = 0;
	first_text[0] = '\0';
	pthread_mutex_unlock(&lock);
}

int gds_comms_error(void)
{
	return first_error;
}

const char *gds_comms_error_text(void)
{
	static _Thread_local char copy[TEXT_MAX];

	pthread_mutex_lock(&lock);
	snprintf(copy, sizeof(copy), "%s", first_text);
	pthread_mutex_unlock(&lock);
	return copy;
}

void gds_comms_set_error_callback(gds_comms_error_callback_t callback, void *arg)
{
	pthread_mutex_lock(&lock);
	program_callback = callback;
	program_arg = arg;
	pthread_mutex_unlock(&lock);
}
