/* How a caller gets a lane's work done: by driving the lane if it can, else by waiting for it. */
#ifndef ENGINE_PROGRESS_WAIT_H
#define ENGINE_PROGRESS_WAIT_H

#include "engine/progress/request.h"

/* A caller's timeout. The clock is read only once there really is something to wait for. */
struct patience {
	int timeout_ms;
	uint64_t deadline; /* 0 until known */
};

/* Returns 0, or -EDEADLK inside a lane. */
int wait_is_allowed(struct caller *self);

/*
 * Advances an engine without threads once, and returns the work done. The engine supplies this, as
 * it does the calls that a driver makes: a waiter has to step its set-up too.
 */
int engine_step(struct caller *self, uint64_t handle);

/* Polls the lane once if this thread may. */
void wait_help(struct caller *self, struct lane *lane);

void wait_flush_burst(struct caller *self);

/* A thread that looks at an outcome has ended its burst of sends, so the rest of it may leave. */
static ALWAYS_INLINE void wait_end_burst(struct caller *self)
{
	if (unlikely(self->unflushed))
		wait_flush_burst(self);
}

/* Returns 0 once the request is no longer pending, -ETIMEDOUT or -EDEADLK. */
int wait_for_request(struct caller *self, struct request *request, uint64_t handle,
		     struct patience *patience);

/*
 * Waits for a request that is completed by work just pushed to `lane`, and returns its error.
 * The caller is in no lane, or in that one if the work completes the request at once.
 */
int wait_for_work(struct caller *self, struct request *request, uint64_t handle, struct lane *lane);

/*
 * Sleeps until `fd` (optional) is readable or `deadline` passes, and may return early. Given the
 * handle of an engine without threads, it steps that engine and returns soon.
 */
void wait_idle(struct caller *self, uint64_t manual_engine, int fd, uint64_t deadline);

/*
 * Runs `function` on a lane, after all that this thread has posted there, and returns its result.
 * It calls no user code. The lane may have closed or been reused, so it must look up its object
 * afresh. Fails with -EDEADLK from inside another lane, and with -EBADF if the lane is closed.
 */
int lane_call(struct caller *self, struct lane *lane, int (*function)(struct lane *lane, void *arg),
	      void *arg);

/* The same without waiting, from anywhere. The result is dropped. */
int lane_call_later(struct caller *self, struct lane *lane,
		    int (*function)(struct lane *lane, void *arg), void *arg);

/* Hands work to a lane without waiting. Returns false if the lane is closed. */
bool lane_hand_over(struct lane *lane, struct work *work);
/* The same for work that this thread is likely to wait for, and so may drive the lane itself. */
bool lane_hand_to_waiter(struct lane *lane, struct work *work);

#endif
