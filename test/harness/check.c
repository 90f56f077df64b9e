#include "test/harness/check.h"

#include "test/harness/job.h"
#include "test/harness/shared.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <weft/weft.h>

static _Thread_local char current_note[128];

void note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(current_note, sizeof(current_note), format, args);
	va_end(args);
}

bool complain(const char *format, ...)
{
	char reason[512];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	fprintf(stderr, "rank %d: %s\n", my_rank, reason);
	return false;
}

const char *text(const char *format, ...)
{
	static _Thread_local char texts[16][WEFT_ADDRESS_MAX];
	static _Thread_local size_t next;
	char *result = texts[next++ % COUNT_OF(texts)];
	va_list args;

	va_start(args, format);
	vsnprintf(result, sizeof(texts[0]), format, args);
	va_end(args);
	return result;
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void fail_at(const char *file, int line, const char *format, ...)
{
	int saved_errno = errno;
	char reason[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	fprintf(stderr, "%s:%d: rank %d: %s\n  note: %s\n  weft_last_error: %s\n  errno: %s\n",
		file, line, my_rank, reason, current_note, weft_last_error(),
		strerror(saved_errno));
	/* exit() would linger for peers, and report everything in use as leaked. */
	_exit(EXIT_FAILURE);
}

void record_place(const char *file, int line)
{
	if (strstr(file, "/harness/"))
		return;
	/* Relaxed, so that checks never order threads and hide a race from ThreadSanitizer. */
	atomic_store_explicit(&shared->ranks[my_rank].file, file, memory_order_relaxed);
	atomic_store_explicit(&shared->ranks[my_rank].line, line, memory_order_relaxed);
}

void check_contains(const char *whole, const char *part, const char *file, int line)
{
	if (!*part || !strstr(whole, part))
		fail_at(file, line, "\"%s\" does not mention \"%s\"", whole, part);
	record_place(file, line);
}

bool keep_waiting(bool done, int64_t start_ms, const char *source, const char *file, int line)
{
	record_place(file, line);
	if (!done && now_ms() - start_ms > PATIENCE_MS)
		fail_at(file, line, "%s never came true", source);
	return !done;
}
