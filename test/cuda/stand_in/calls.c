/* What happens on the way into every call: the checks, the counters and injected errors. */
#include "test/cuda/stand_in/internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;
struct cuda_stand_in_totals totals;
_Thread_local bool is_worker;

void die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fputs("libcuda stand-in: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	abort();
}

void *allocate_zeroed(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		die("out of memory");
	return memory;
}

unsigned long long next_id(void)
{
	static unsigned long long last;

	return ++last;
}

/* Unlike a pthread_t, it is never reused. */
uint64_t this_thread(void)
{
	static _Thread_local uint64_t id;

	if (!id)
		id = next_id();
	return id;
}

static void forbid_progress_threads(const char *function)
{
	static const char prefix[] = "weft-poll";
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	if (strncmp(name, prefix, strlen(prefix)) == 0)
		die("%s was called on the progress thread %s", function, name);
}

CUresult injected_error(const char *name)
{
	struct function *function = function_named(name);

	if (function->failures == 0)
		return CUDA_SUCCESS;
	if (function->spared > 0) {
		function->spared--;
		return CUDA_SUCCESS;
	}
	if (function->failures != CUDA_STAND_IN_ALWAYS)
		function->failures--;
	return function->error;
}

CUresult enter(const char *function, enum needs needs)
{
	CUresult rc;

	forbid_progress_threads(function);
	pthread_mutex_lock(&big_lock);
	function_named(function)->calls++;
	totals.calls++;
	if (is_worker)
		return CUDA_ERROR_NOT_PERMITTED;
	if ((needs & NEEDS_INIT) && !is_initialized)
		return CUDA_ERROR_NOT_INITIALIZED;

	rc = needs & NEEDS_NO_INJECTION ? CUDA_SUCCESS : injected_error(function);
	if (!rc && (needs & NEEDS_CONTEXT) == NEEDS_CONTEXT)
		rc = check_context(current_context());
	if (!rc && (needs & NEEDS_NO_CAPTURE))
		rc = capture_check_thread();
	return rc;
}

CUresult leave(CUresult result)
{
	pthread_mutex_unlock(&big_lock);
	return result;
}

void cuda_stand_in_fail(const char *function, unsigned int after, unsigned int count,
			CUresult error)
{
	struct function *entry = function_named(function);

	pthread_mutex_lock(&big_lock);
	entry->spared = after;
	entry->failures = count;
	entry->error = error;
	pthread_mutex_unlock(&big_lock);
}

uint64_t cuda_stand_in_calls(const char *function)
{
	struct function *entry = function_named(function);
	uint64_t calls;

	pthread_mutex_lock(&big_lock);
	calls = entry->calls;
	pthread_mutex_unlock(&big_lock);
	return calls;
}

struct cuda_stand_in_totals cuda_stand_in_totals(void)
{
	struct cuda_stand_in_totals now;

	pthread_mutex_lock(&big_lock);
	now = totals;
	pthread_mutex_unlock(&big_lock);
	return now;
}
