/*
 * Commands: what a stream's queue holds. Each is a request, and one that concerns a shipment has a
 * reference to that. A command that belongs to no stream runs as soon as it gets to the lane.
 */
#ifndef API_STREAM_COMMAND_H
#define API_STREAM_COMMAND_H

#include "api/core/arguments.h"
#include "engine/protocol/match.h"

enum command_kind {
	COMMAND_OPERATE, /* is posted, and holds the stream until it ends */
	COMMAND_START,	 /* posts its shipment */
	COMMAND_AWAIT,	 /* holds the stream, or a thread, until its shipment is in `phase` */
	COMMAND_PASS,	 /* a CUDA stream has gone past a wait, and past its shipment's copy */
	COMMAND_ABORT,
	COMMAND_MARK, /* completes when all that was ahead of it has */
};

static inline struct shipment *command_shipment(const struct request *command)
{
	return command->report.object;
}

/*
 * Call after taking a request. The lane frees a stream's requests, so the next is in its CPU's
 * cache, and each atomic operation that follows would wait for one more line of it.
 */
static inline void command_prefetch_next(const struct caller *self)
{
	const char *next = (const char *)self->free_requests;

	for (size_t offset = 0; next && offset < sizeof(struct request); offset += CACHE_LINE)
		prefetch_for_write(next + offset);
}

/* Returns NULL without memory. `shipment` is optional. */
struct request *command_new(enum command_kind kind, struct shipment *shipment);
void command_free(struct request *command);
void commands_free(struct list *commands);

/*
 * Sends a command to a lane that will complete it, waits for that, and frees it. Returns the
 * command's error, or -ETIMEDOUT without explaining. The command may be NULL, for -ENOMEM.
 */
int command_run_and_wait(struct lane *lane, struct request *command, int timeout_ms);

/*
 * On the lane, in place of a send or receive that will not run: a message that fails its receive,
 * or a receive that drops its message.
 */
void command_post_stand_in(struct lane *lane, uint64_t comm, enum operation operation,
			   struct envelope envelope);

static inline int command_refuse_closed(void)
{
	return fail(-ECANCELED, "the stream's engine has been closed");
}

static inline bool command_is_pending(struct request *command)
{
	return !(request_progress(command, request_handle(command)) & REQUEST_DONE);
}

#endif
