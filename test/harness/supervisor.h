/* Runs the ranks of one case as child processes, and judges how they end. */
#ifndef TEST_HARNESS_SUPERVISOR_H
#define TEST_HARNESS_SUPERVISOR_H

#include "test/harness/case.h"

struct verdict {
	enum {
		PASSED,
		FAILED,
		SKIPPED
	} result;
	char reason[256];
};

/* Call before cmocka installs its signal handlers, which ranks must not inherit. */
void supervisor_init(void);

/* No process of the case is left when this returns. */
struct verdict supervise(const struct test_case *test_case);

#endif
