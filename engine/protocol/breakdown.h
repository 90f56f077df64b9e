/*
 * Why a communicator can run no more collectives, and how its ranks hear of that.
 *
 * A rank that gives up a collective leaves others waiting for it, which may have no connection to
 * the culprit. But each has one to the rank that it waits for. So the news goes over every
 * connection, present and future, and each rank passes it on once. It names the first collective
 * that is lost: the earlier ones, which a slower rank may still be in, can finish.
 */
#ifndef ENGINE_PROTOCOL_BREAKDOWN_H
#define ENGINE_PROTOCOL_BREAKDOWN_H

#include "engine/protocol/conn.h"

struct breakdown {
	uint64_t from; /* the number of the first collective that fails, or UINT64_MAX */
	bool is_news;  /* the other ranks have yet to be told */
	int error;
	int culprit, witness;
	struct reason *reason;
};

/* Each of these only schedules the collectives' task, and so is safe in a link's poll. */
void breakdown_record(struct endpoint *endpoint, uint64_t from, int error, int culprit,
		      const char *text);
void breakdown_on_loss(struct endpoint *endpoint, uint64_t from, int culprit, int error,
		       const struct reason *reason);
void breakdown_on_disagreement(struct endpoint *endpoint, uint64_t from, int culprit);
void breakdown_on_close(struct endpoint *endpoint);
int breakdown_on_frame(struct conn *conn, const struct frame *frame);

/* Tells the connected ranks, if there is news. */
void breakdown_spread(struct endpoint *endpoint);
/* Tells a rank that has just connected, if there is anything to tell. */
void breakdown_tell(struct conn *conn);

#endif
