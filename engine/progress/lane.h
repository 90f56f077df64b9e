/*
 * A lane: the links, deferred work and inbox that one thread at a time drives. Who that is, is the
 * business of lease.h. Unless a function says otherwise, its caller holds the lane.
 *
 * Lanes are reused and never freed, so any thread may read the atomics of a lane that it once
 * found.
 */
#ifndef ENGINE_PROGRESS_LANE_H
#define ENGINE_PROGRESS_LANE_H

#include "engine/base/counter.h"
#include "engine/base/list.h"
#include "engine/base/placement.h"
#include "engine/base/pool.h"
#include "engine/base/rcu.h"
#include "engine/progress/caller.h"
#include "engine/progress/snooze.h"

#include <pthread.h>

/* An item for the inbox. `run` holds the lane, and calls no user code. */
struct work {
	struct cds_wfcq_node node;
	void (*run)(struct lane *lane, struct work *work);
};

/* Runs once per poll while scheduled, after the links have been polled. Returns its work. */
struct task {
	struct list node;
	int (*run)(struct task *task);
};

/* Runs once per tick. `elapsed` leaves out time during which this process itself was stopped. */
struct ticker {
	struct list node;
	void (*run)(struct ticker *ticker, uint64_t now, uint64_t elapsed);
};

enum thread_state {
	THREAD_RUNNING,	 /* drives the lane, or there is no thread */
	THREAD_WATCHING, /* the lane is lent; looks again within microseconds */
	THREAD_DOZING,	 /* the lane is lent; looks again after a tick */
	THREAD_SNOOZING, /* the lane is lent; looks again once the borrower stops reporting */
	THREAD_ASLEEP,	 /* the lane is idle; waits for its descriptors */
};

struct lane {
	/* Read by every caller, and seldom written. */
	_Atomic(struct caller *) owner;
	atomic_bool open; /* takes work; readers are waited for once it is cleared */
	atomic_bool lendable;
	atomic_bool wanted;	 /* a caller asks the progress thread to let go */
	atomic_bool service_due; /* the holder should look at the clock and the descriptors */
	atomic_bool hurry;	 /* work is waiting that the borrower may not come back for */
	atomic_bool has_watches;
	atomic_bool own_cpu;
	atomic_bool stopping;
	atomic_uint sleepers; /* callers asleep until a request of this lane completes */
	_Atomic(enum thread_state) thread_state;
	_Atomic uint64_t spin;
	_Atomic uint64_t manual_engine; /* the engine's handle if it has no threads, else 0 */
	unsigned int number;		/* among the process's lanes; never changes */

	/* The holder's. */
	_Alignas(CACHE_LINE) struct list hot; /* sources that are polled */
	struct list dirty;		      /* sources that owe a flush */
	struct list tasks;
	struct list continuations; /* completed requests that have one to run */
	struct list pollers;
	uint64_t clock; /* as of the last service or change of owner: good to a few milliseconds */
	unsigned int poll_debt; /* the cost of polls since the last service */
	unsigned int debt_limit;
	bool advancing;	   /* a flush is about to come, so sends need none of their own */
	bool holding_back; /* a link is keeping frames for the next flush */
	bool in_user_code;
	bool shares_cpu; /* driven by a progress thread that competes with the application */
	_Atomic uint64_t
		polls; /* read by the progress thread, to see whether a borrower is there */
	_Atomic uint64_t running_poller; /* its handle, or 0 */
	unsigned int source_count, hot_count, hot_cost;
	uint64_t next_sweep, next_check, last_tick, tick_period;
	struct list tickers;
	struct list berths;
	struct list watches;
	uint64_t watched_at; /* when one last started or did work */
	struct pool pool;
	struct snooze snooze;
	_Atomic uint64_t inbox_items, leases, sleeps;
	_Atomic uint64_t busy_time, spin_time; /* of the progress thread alone */

	struct inbox inbox;

	/* Fixed while the lane is open. */
	_Alignas(CACHE_LINE) enum poll_mode mode;
	unsigned int index; /* in its engine */
	int epoll_fd;
	uint64_t opened_at;
	struct placement placement;
	pthread_t thread;
	struct caller *thread_caller;
	bool has_thread;

	pthread_mutex_t lease_lock; /* held to change `owner`, and never for long */
	pthread_mutex_t wake_lock;  /* keeps `wake_fd` open while it is written */
	int wake_fd;
	atomic_bool wake_sent;
	bool in_use;
};

/* The process's lanes, by number. */
struct lane *lane_by_number(unsigned int number);

/* Any thread. On success the lane owns the placement. */
int lane_open(const struct settings *settings, unsigned int index,
	      const struct placement *placement, struct lane **opened);
/* The last steps of a lane that no longer takes work: run what is left, then allow its reuse. */
void lane_finish(struct caller *self, struct lane *lane);
void lane_recycle(struct lane *lane);

/* One turn: the inbox, links, timers, tasks, continuations and pollers. Returns the work done. */
int lane_poll(struct lane *lane);
/* The same, without continuations and pollers. */
int lane_advance(struct lane *lane);
/* Runs a bounded part of the inbox. */
int lane_drain(struct lane *lane);

static inline void lane_schedule(struct lane *lane, struct task *task)
{
	if (!list_is_linked(&task->node))
		list_append(&lane->tasks, &task->node);
}

/* Whether time that the holder spends is likely to be taken from the application's computing. */
static inline bool lane_is_short_of_cpu(struct lane *lane)
{
	return lane->shares_cpu && !atomic_load_explicit(&lane->sleepers, memory_order_relaxed);
}

/* Ticks come at least every `period`. Remove a ticker with list_remove(). */
void lane_add_ticker(struct lane *lane, struct ticker *ticker, uint64_t period);
uint64_t lane_next_tick(struct lane *lane);
void lane_tick_now(struct lane *lane);

/* Any thread. Has the holder look at the links, the clock and the descriptors, even if it only
 * posts. */
static inline void lane_ask_for_service(struct lane *lane)
{
	atomic_store_explicit(&lane->service_due, true, memory_order_relaxed);
}

/* Any thread. Wakes the progress thread. */
void lane_wake(struct lane *lane);

/* Any thread, after pushing work that a thread will wait for: see that somebody is awake. */
static inline void lane_notify(struct lane *lane)
{
	/* The push was a full fence; the thread checks the inbox after it sets this state. */
	if (unlikely(atomic_load(&lane->thread_state) == THREAD_ASLEEP))
		lane_wake(lane);
}

/* Any thread, after leaving work that no caller may come back for: do not wait for a tick. */
void lane_summon(struct lane *lane);

/* Any thread that knows the lane to be open: push, and summon. */
void lane_post(struct lane *lane, struct work *work);

/* Set once the process is exiting: user code may no longer be fit to run. */
extern __attribute__((visibility("hidden"))) atomic_bool process_is_exiting;

#endif
