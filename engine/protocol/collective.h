/*
 * Runs a communicator's collectives on its lane: one at a time, in the order of posting, which also
 * numbers them. Their messages have a context of their own, and each carries its collective's
 * signature as its tag, so ranks that disagree find out when those meet.
 */
#ifndef ENGINE_PROTOCOL_COLLECTIVE_H
#define ENGINE_PROTOCOL_COLLECTIVE_H

#include "engine/progress/request.h"
#include "engine/protocol/breakdown.h"
#include "engine/protocol/inquiry.h"
#include "engine/protocol/plan.h"

enum {
	/* A tag's low bits are those of the collective's number. The signature is above. */
	COLLECTIVE_NUMBER_BITS = 8,
	/* Further sends and receives of a plan wait until one of these has finished. */
	COLLECTIVE_TRANSFERS_MAX = 32,
};

struct algorithm {
	const char *name; /* with its article */
	void (*write)(struct plan *plan, const struct collective_call *call);
};

struct collectives {
	struct list queue; /* of requests, whose `subject` is their number. The first is running. */
	uint64_t posted;
	struct task task;
	struct breakdown breakdown;
	struct inquiry inquiry;

	/* Of the one that is running. */
	bool is_planned;
	size_t next_step;
	uint64_t step_offset; /* how much of that step is done */
	unsigned int transfer_count;
	struct request *transfers[COLLECTIVE_TRANSFERS_MAX];
	struct plan plan;
	struct collective_call repeatable; /* what `plan` is the whole of, if it has an algorithm */
};

static inline struct request *collective_running(const struct collectives *all)
{
	return list_is_empty(&all->queue) ? NULL
					  : container_of(all->queue.next, struct request, node);
}

void collectives_init(struct collectives *collectives);
/* Cancels them all, for an endpoint that is closing. */
void collectives_close(struct endpoint *endpoint);
void collectives_destroy(struct collectives *collectives);

/* Takes an OP_COLLECTIVE request, whose tag is its signature. */
void collective_start(struct request *request);
void collective_cancel(struct request *request);

#endif
