/* Verified two-way traffic. Both ends of a connection call the same function. */
#ifndef TEST_HARNESS_TRAFFIC_H
#define TEST_HARNESS_TRAFFIC_H

#include "test/harness/trial.h"

#include <stdbool.h>
#include <weft/weft.h>

/* Mostly tiny, sometimes near the eager limits, sometimes well past them. */
size_t mixed_length(uint64_t seed, uint64_t index);

struct traffic {
	struct weft_conn *conn;
	uint64_t seed;
	size_t messages; /* in each direction */
	/* Optional. Runs before each message is posted, while earlier ones are in flight. */
	void (*interfere)(size_t index);
};

/* Fails the case if any message is lost, repeated, reordered or damaged. */
void exchange(struct traffic traffic);

/* Trades one small and one large message. What the peer sent before has arrived by then. */
bool still_works(struct weft_conn *conn);

/* The same between two ranks, or for a rank and itself. */
bool trades_with(struct weft_comm *comm, int rank);

/* Called by every rank of `comm`. Runs one collective, and holds if it left the right bytes. */
bool passes_trial(struct weft_comm *comm, enum trial_kind kind, size_t bytes, uint64_t seed);

/*
 * shm reads a large message straight from the sender's memory when the sender has one CPU for all
 * its threads, and its application is away. These set up both conditions.
 */
struct weft_engine *open_single_copy_engine(const char *settings);
void transfer_while_away(struct weft_conn *conn, int sender, size_t length, size_t capacity);

/* Repeats such transfers until the receiver has counted a single copy. */
void await_single_copy(struct weft_conn *conn, int sender);

#endif
