/* Assertions that need no harness. A failed one ends the process, and so its launcher's job. */
#ifndef TEST_GPU_GDS_EXPECT_H
#define TEST_GPU_GDS_EXPECT_H

#include <gds_comms.h>
#include <stdio.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))

#define EXPECT(condition) expect_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define EXPECT_OK(call) expect_equal(call, 0, #call, __FILE__, __LINE__)
#define EXPECT_EQ(actual, expected) \
	expect_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)

static inline void expect_equal(long long actual, long long expected, const char *source,
				const char *file, int line)
{
	if (actual == expected)
		return;
	fprintf(stderr, "%s:%d: %s is %lld, not %lld\nfirst error: %s\n", file, line, source,
		actual, expected, gds_comms_error_text());
	_exit(1);
}

#endif
