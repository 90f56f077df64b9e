/* What a process holds, for telling a leak from a pool that has reached its size. */
#ifndef TEST_ENDURANCE_FOOTPRINT_H
#define TEST_ENDURANCE_FOOTPRINT_H

#include <stdint.h>

/* The most that one thread keeps of free requests. Slow traffic takes long to fill that. */
#define REQUEST_CACHE_BYTES ((int64_t)128 << 10)

struct footprint {
	int64_t descriptors;
	int64_t shared_mappings; /* rings, peers' allocations and devices' queues */
	int64_t heap_bytes;	 /* allocated and not freed */
	int64_t resident_bytes;	 /* 0 under a sanitizer, which keeps freed memory */
};

struct footprint footprint_now(void);

/* Waits until what has been closed seems to be freed, which happens in the background. */
struct footprint footprint_at_rest(void);

/* Waits until the process holds no more than it did, but for `heap_slack` bytes. */
struct footprint await_footprint(const struct footprint *before, int64_t heap_slack);

/* Lasts as long as text() does. */
const char *describe_growth(const struct footprint *before, const struct footprint *after);

#endif
