/* Sends and receives that own guarded, registered buffers. Waits give up after PATIENCE_MS. */
#ifndef TEST_FACADES_NCCL_HOST_POSTING_H
#define TEST_FACADES_NCCL_HOST_POSTING_H

#include "test/facades/nccl/host/comms.h"

struct posting {
	void *comm, *request;
	int count;
	struct slot slots[GROUP_MAX];
	int sizes[GROUP_MAX]; /* as test reported them */
};

struct slot register_slot(void *comm, uint8_t *bytes, size_t size, int tag);

/* These repeat the call until it gives a request. */
void *await_isend(void *comm, const struct slot *slot);
void *await_irecv(void *comm, const struct slot *slots, int count, bool is_optional);

/* Tests until the request is done or fails, and returns the result. */
int await_request(void *request, int *sizes, int count);

/* Holds if the request stays unfinished for QUIET_MS. */
bool stays_pending(void *request);

/* The message holds the pattern of `seed`. */
struct posting start_send(void *comm, size_t size, int tag, uint64_t seed);
struct posting start_receive(void *comm, size_t capacity, int tag);
struct posting start_group(void *comm, int count, const size_t *capacities, const int *tags);

/* Deregisters, checks the guard bytes and frees the buffers. */
void discard(struct posting *posting);

/* Waits, discards, and returns the result. */
int conclude(struct posting *posting);

/* For a finished receive. It holds if the rest of that buffer is untouched, too. */
bool slot_holds(const struct posting *posting, int index, size_t size, uint64_t seed);

/* Wait and discard. They hold if all went well, down to the reported size. */
bool ends_sent(struct posting *posting);
bool ends_received(struct posting *posting, size_t size, uint64_t seed);

/* Called by RECEIVER and SENDER. Holds if one message of that size gets across. */
bool carries(void *comm, size_t size);

/* Holds if a small and a large message get across. */
bool loop_works(struct loop loop);

/* Opens a loop for that, and closes it again. */
bool reaches_itself(const struct net *net);

/* pair_up(), and one message, so that the comms are connected whatever the table. */
void *pair_up_fully(const struct net *net);

#endif
