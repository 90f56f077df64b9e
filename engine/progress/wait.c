#include "engine/progress/wait.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/progress/lease.h"
#include "engine/progress/source.h"

#include <errno.h>
#include <sched.h>

#define MANUAL_NAP (200 * MICROSECOND)

/* In units of LINK_COST_MEMORY. */
enum {
	POLL_COST_PER_CLOCK_READ = 512
};

int wait_is_allowed(struct caller *self)
{
	if (!caller_lane(self))
		return 0;
	return fail(-EDEADLK, "a callback or poller may not block, nor query another lane");
}

/* Returns the work done, or -1 if another thread has the lane. */
static ALWAYS_INLINE int poll_once(struct caller *self, struct lane *lane, unsigned int *cost)
{
	uint64_t manual_engine = atomic_load_explicit(&lane->manual_engine, memory_order_relaxed);
	int work;

	if (unlikely(manual_engine)) {
		*cost += LINK_COST_SYSCALL;
		work = engine_step(self, manual_engine);
		if (work >= 0)
			return work;
	}
	if (unlikely(!lease_enter_or_ask(self, lane)))
		return -1;
	work = lane_poll(lane);
	*cost += lane->hot_count ? lane->hot_cost : LINK_COST_SYSCALL;
	lease_step_out(self, lane);
	return work;
}

/* Whether the thread that has the lane, and that we wait for, may need this very CPU. */
static bool is_in_the_way(struct lane *lane, int work)
{
	return work < 0 && !atomic_load_explicit(&lane->own_cpu, memory_order_relaxed);
}

void wait_help(struct caller *self, struct lane *lane)
{
	unsigned int cost = 0;

	if (!caller_lane(self) && is_in_the_way(lane, poll_once(self, lane, &cost)))
		sched_yield();
}

NOINLINE void wait_flush_burst(struct caller *self)
{
	struct lane *lane = self->unflushed;

	if (caller_lane(self))
		return;
	self->unflushed = NULL;
	if (lease_enter(self, lane)) {
		sources_flush(lane);
		lease_leave(self);
	}
}

/* A reply on one lane may depend on this thread's traffic on another that it has borrowed. */
static void poll_other_leases(struct caller *self, struct lane *except)
{
	for (uint64_t rest = self->leases & ~(UINT64_C(1) << except->number); rest;
	     rest &= rest - 1) {
		struct lane *lane = lane_by_number((unsigned int)__builtin_ctzll(rest));

		if (lease_enter(self, lane)) {
			lane_poll(lane);
			lease_step_out(self, lane);
		}
	}
}

void wait_idle(struct caller *self, uint64_t manual_engine, int fd, uint64_t deadline)
{
	if (!manual_engine)
		lease_return_all(self);
	else if (engine_step(self, manual_engine) > 0)
		return;
	else
		deadline = min_u64(deadline, clock_now() + MANUAL_NAP);
	fd_sleep(fd, -1, deadline);
}

static void sleep_on(struct caller *self, struct request *request, uint64_t handle,
		     struct lane *lane, uint64_t deadline)
{
	unsigned int seen = atomic_load(&self->wakeups);
	struct caller *expected = self;

	if (atomic_load(&lane->manual_engine)) {
		deadline = min_u64(deadline, clock_now() + MANUAL_NAP);
	} else {
		atomic_store_explicit(&lane->wanted, false, memory_order_relaxed);
		lease_return_all(self);
		lane_summon(lane);
	}
	atomic_store(&request->sleeper, self);
	fence_heavy(); /* pairs with fence_light() in request_mark_done() */
	atomic_fetch_add_explicit(&lane->sleepers, 1, memory_order_relaxed);
	if (!request_progress(request, handle))
		caller_sleep(self, seen, deadline);
	atomic_fetch_sub_explicit(&lane->sleepers, 1, memory_order_relaxed);
	atomic_compare_exchange_strong(&request->sleeper, &expected, NULL);
}

int wait_for_request(struct caller *self, struct request *request, uint64_t handle,
		     struct patience *patience)
{
	struct lane *lane = atomic_load_explicit(&request->lane, memory_order_acquire);
	uint64_t idle_since = 0, yielded = 0;
	unsigned int cost = 0;

	if (unlikely(caller_lane(self)))
		return patience->timeout_ms ? wait_is_allowed(self) : -ETIMEDOUT;
	for (;;) {
		int work = poll_once(self, lane, &cost);
		bool in_the_way = is_in_the_way(lane, work);
		uint64_t now;

		if (request_progress(request, handle))
			return 0;
		if (work > 0) {
			idle_since = 0;
			cost += (unsigned int)work;
		} else if (work < 0) {
			cost += 4 * LINK_COST_MEMORY;
			cpu_relax();
		}
		if (likely(cost < POLL_COST_PER_CLOCK_READ && patience->timeout_ms &&
			   (work > 0 || !(self->crowded || in_the_way))))
			continue;

		cost = 0;
		now = clock_now();
		if (!patience->deadline)
			patience->deadline = clock_deadline(patience->timeout_ms);
		if (!patience->timeout_ms || now >= patience->deadline)
			return -ETIMEDOUT;
		poll_other_leases(self, lane);
		if (work > 0)
			continue;
		if (!idle_since)
			idle_since = yielded = now;
		if (now - idle_since >= atomic_load_explicit(&lane->spin, memory_order_relaxed))
			sleep_on(self, request, handle, lane, patience->deadline);
		else if (self->crowded || in_the_way || now - yielded >= YIELD_PERIOD)
			yielded = caller_yield(self, now);
		if (request_progress(request, handle))
			return 0;
	}
}

int wait_for_work(struct caller *self, struct request *request, uint64_t handle, struct lane *lane)
{
	struct patience forever = { .timeout_ms = -1 };

	lane_notify(lane);
	/* Inside the lane, this waits only for producers that are halfway through a push. */
	while (caller_lane(self) && !request_progress(request, handle)) {
		if (!lane_drain(lane))
			sched_yield();
	}
	if (!request_progress(request, handle))
		wait_for_request(self, request, handle, &forever);
	return request->error;
}

static bool push_if_open(struct lane *lane, struct work *work)
{
	bool open;

	rcu_enter();
	open = atomic_load(&lane->open);
	if (open)
		inbox_push(&lane->inbox, &work->node);
	rcu_leave();
	return open;
}

bool lane_hand_over(struct lane *lane, struct work *work)
{
	if (!push_if_open(lane, work))
		return false;
	lane_summon(lane);
	return true;
}

bool lane_hand_to_waiter(struct lane *lane, struct work *work)
{
	if (!push_if_open(lane, work))
		return false;
	lane_notify(lane);
	return true;
}

static void run_call(struct lane *lane, struct work *work)
{
	struct request *request = container_of(work, struct request, work);

	request_complete(lane, request, request->call.function(lane, request->call.arg));
}

static int call_through_inbox(struct caller *self, struct lane *lane,
			      int (*function)(struct lane *lane, void *arg), void *arg)
{
	struct request *request = request_new(self, OP_CALL);
	uint64_t handle;
	int rc;

	if (!request)
		return -ENOMEM;
	request->call.function = function;
	request->call.arg = arg;
	request->work.run = run_call;
	request_publish(request, lane);
	handle = request_handle(request);

	if (push_if_open(lane, &request->work))
		rc = wait_for_work(self, request, handle, lane);
	else
		rc = fail(-EBADF, "the engine has been closed");
	request_free(self, request);
	return rc;
}

int lane_call(struct caller *self, struct lane *lane, int (*function)(struct lane *lane, void *arg),
	      void *arg)
{
	struct lane *inside = caller_lane(self);

	if (inside && inside != lane)
		return wait_is_allowed(self);
	if (inside && inbox_is_empty(&lane->inbox))
		return function(lane, arg);
	if (!inside && lease_enter_or_ask(self, lane)) {
		bool in_order = inbox_is_empty(&lane->inbox);
		int rc = in_order ? function(lane, arg) : 0;

		lease_step_out(self, lane);
		if (in_order)
			return rc;
	}
	return call_through_inbox(self, lane, function, arg);
}

static void run_call_and_forget(struct lane *lane, struct work *work)
{
	struct request *request = container_of(work, struct request, work);

	request->call.function(lane, request->call.arg);
	request_free(this_caller, request);
}

int lane_call_later(struct caller *self, struct lane *lane,
		    int (*function)(struct lane *lane, void *arg), void *arg)
{
	struct request *request = request_new(self, OP_CALL);

	if (!request)
		return -ENOMEM;
	request->call.function = function;
	request->call.arg = arg;
	request->work.run = run_call_and_forget;
	if (lane_hand_over(lane, &request->work))
		return 0;
	request_free(self, request);
	return fail(-EBADF, "the engine has been closed");
}
