/*
 * The initiator's side of puts, gets, atomics and flushes. They share the queue, the ids and the
 * limit of sends, and complete when the target has answered.
 */
#ifndef ENGINE_PROTOCOL_ONE_SIDED_H
#define ENGINE_PROTOCOL_ONE_SIDED_H

#include "engine/protocol/endpoint.h"

void one_sided_start(struct request *request);

/* Writes the next frame of the request at the head of the queue. Returns false if it must wait. */
bool one_sided_write(struct conn *conn, struct request *request);

/* Flushes no longer wait for it. `finished` is false if the target may still be acting on it. */
void one_sided_retire(struct conn *conn, struct request *request, bool finished);

/* Moves on the flushes, and the failures left to them, that have nothing before them. Returns how
 * many. */
int one_sided_take_turns(struct conn *conn);
/* Fails those, once every other operation has been. */
void one_sided_fail_rest(struct conn *conn, int error, struct reason *reason);

/* It has taken effect, and any result is in its buffer. */
void one_sided_finish(struct conn *conn, struct request *request);
/* Fails it alone, and takes the reason. */
void one_sided_fail(struct conn *conn, struct request *request, int error, struct reason *reason);
/* The same while the target is acting on it. */
void one_sided_abort(struct conn *conn, struct request *request, int error, struct reason *reason);

int one_sided_on_finish(struct conn *conn, struct request *request);
/* For FRAME_RESULT and FRAME_VALUE. */
int one_sided_on_result(struct conn *conn, const struct frame *frame, const char *payload,
			size_t length);
int one_sided_on_refusal(struct conn *conn, const struct frame *frame);
/* The last chunk of a get has arrived. */
void one_sided_finish_get(struct conn *conn, struct request *request);

#endif
