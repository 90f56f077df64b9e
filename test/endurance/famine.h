/*
 * Makes libweft's allocations and descriptor-creating calls fail, on any thread. A call of another
 * library that allocates inside, such as getaddrinfo(), fails as a whole.
 */
#ifndef TEST_ENDURANCE_FAMINE_H
#define TEST_ENDURANCE_FAMINE_H

#include <stdbool.h>
#include <stddef.h>

enum {
	FAMINE_SITES_MAX = 512
};

/* Threads interleave differently each time, so a call is known by its place and its count there. */
struct famine_site {
	const void *address;
	const char *function;
	int calls;
};

/* It may lie in memory that is shared with the process's parent. */
struct famine {
	struct famine_site target; /* which call fails; none if `calls` is 0 */
	bool lasts;		   /* every later call fails too */

	bool has_struck;
	size_t site_count;
	struct famine_site sites[FAMINE_SITES_MAX];
};

/* Call it before opening an engine. Counts calls into `famine` until famine_end(). */
void famine_begin(struct famine *famine);
void famine_end(void);

#endif
