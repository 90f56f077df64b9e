/* The memory that the runner shares with the ranks of one case. Cases use it through job.h. */
#ifndef TEST_HARNESS_SHARED_H
#define TEST_HARNESS_SHARED_H

#include "test/harness/job.h"

#include <stdatomic.h>
#include <sys/types.h>
#include <weft/weft.h>

enum {
	EXIT_SKIPPED = 77,
	NOTICES_MAX = 1024,
};

struct rank_state {
	_Atomic pid_t pid;
	atomic_int barriers; /* how many it has reached */
	atomic_bool doomed;  /* SIGKILL is its expected end */
	atomic_bool stopped;
	atomic_bool ended;
	const char *_Atomic file; /* its latest check outside the harness */
	atomic_int line;
	char skip_reason[256];
};

struct notice {
	atomic_bool ready;
	char name[60];
	char value[WEFT_ADDRESS_MAX];
};

struct shared_state {
	struct rank_state ranks[RANKS_MAX];
	int first_port;
	_Atomic int64_t progress_ms;
	atomic_int notice_count;
	struct notice notices[NOTICES_MAX];
};

extern struct shared_state *shared;

#endif
