/*
 * Seeded two-way traffic on a connection that may end at any moment. Both ends make the same calls.
 * What succeeds is verified, and every request must be reported exactly once.
 */
#ifndef TEST_ENDURANCE_BOUT_H
#define TEST_ENDURANCE_BOUT_H

#include "test/harness/harness.h"

enum {
	BOUT_STEPS_MAX = 48,
	BOUT_REQUESTS_MAX = 3 * BOUT_STEPS_MAX + 4,
};

enum bout_traffic {
	EAGER,
	RENDEZVOUS,
	ONE_SIDED,
	TRAFFIC_KINDS,
};

struct bout_request {
	enum {
		SENDING, /* or putting */
		RECEIVING,
		GETTING,
		ADDING,
	} kind;
	struct transfer buffer;
	uint64_t tag;
	struct completion completion;
};

struct bout {
	struct weft_conn *conn;
	struct weft_key peer_key;
	bool may_outlive_key; /* the peer may give up on it, and deregister */
	struct pool pool;
	uint64_t random;
	size_t steps, one_sided_steps, posted, settled;
	int error; /* the first, which the caller sets if connecting has failed */
	struct bout_request requests[BOUT_REQUESTS_MAX];
};

/* Registers the memory that the peer may reach. The caller then sets `conn` and `peer_key`. */
struct bout *bout_new(struct weft_engine *engine, uint64_t seed);

/* Posts a few requests, and waits for those of some steps ago. */
void bout_step(struct bout *bout, enum bout_traffic traffic);

/* Waits for all requests, and then until the peer has done so too. */
void bout_drain(struct bout *bout);

/* Returns how a receive ends that nothing will match. */
int bout_await_end(struct bout *bout);

/* Closes the connection, and takes all memory back as an application would. */
int bout_close(struct bout *bout, enum weft_close_mode mode);

/* Fails the case if that memory has been written since, or a request reported again. */
void bout_free(struct bout *bout);

#endif
