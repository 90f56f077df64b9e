/* What every part of the tools shares: exit statuses, the clock and error lines. */
#ifndef COMMON_TOOL_H
#define COMMON_TOOL_H

#include <errno.h>
#include <stdint.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
};

enum {
	LANES_MAX = 64,
	ERROR_TEXT_MAX = 512,
};

/* For a failure of weft_engine_open(). */
static inline enum exit_status status_of_engine_error(int error)
{
	return error == -EINVAL || error == -ENODEV || error == -ENOSPC ? STATUS_USAGE
									: STATUS_FAILED;
}

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* Prints one line on standard error, made safe for a terminal. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);

/* The same, and returns STATUS_USAGE. */
#define usage_error(...) (complain(__VA_ARGS__), STATUS_USAGE)

#endif
