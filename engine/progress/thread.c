#include "engine/progress/thread.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/progress/lease.h"
#include "engine/progress/source.h"
#include "engine/progress/watch.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>

/* Stands in for LEASE_TICK, for a tick after somebody has asked the thread to hurry. */
#define HURRIED_TICK (50 * MICROSECOND)
#define GATHER_TIME (MICROSECOND * 2 / 5)
#define TIMER_SLACK (5 * MICROSECOND)

enum {
	IDLE_POLLS_PER_COARSE_READ = 8,
	IDLE_POLLS_PER_CLOCK_READ = 64,
	/* More than a receive and a send, which a caller posts before it waits for an answer. */
	FED_POLLS_MIN = 3,
	GATHERED_ITEMS = 16,
};

static bool is_set(atomic_bool *flag)
{
	return atomic_load(flag);
}

/* Changes every few milliseconds, and costs a few nanoseconds. */
static uint64_t coarse_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/*
 * Timing each poll would cost more than an idle one does. So each step of the coarse clock counts
 * for whatever the last poll did, as a sampling profiler would have it.
 */
static void keep_time(struct lane *lane, uint64_t *last, bool was_busy)
{
	uint64_t now = coarse_time();

	if (now == *last)
		return;
	if (*last)
		count_up(was_busy ? &lane->busy_time : &lane->spin_time, now - *last);
	*last = now;
	lane->clock = clock_now();
	lane_ask_for_service(lane);
}

/* The time that others then run must not count for a poll that finds their work. */
static uint64_t give_way(struct caller *self, struct lane *lane, uint64_t now, uint64_t *time)
{
	now = caller_yield(self, now);
	keep_time(lane, time, false);
	return now;
}

/* Returns true if somebody asked for the wake-up. */
static bool sleep_until(struct lane *lane, enum thread_state state, uint64_t deadline)
{
	if (state == THREAD_SNOOZING)
		snooze_sleep(&lane->snooze, lane->wake_fd);
	else
		fd_sleep(lane->wake_fd, state == THREAD_ASLEEP ? lane->epoll_fd : -1, deadline);
	/* If the waker has yet to write, the flag stays set and the next sleep ends at once. */
	if (!atomic_load(&lane->wake_sent) || !fd_drain(lane->wake_fd))
		return false;
	atomic_store(&lane->wake_sent, false);
	return true;
}

/*
 * Each look at the inbox costs its producer a cache miss, three times what a post takes otherwise.
 * So when poll after poll finds a few items there, this lets some gather.
 */
static int poll_and_gather(struct lane *lane, unsigned int *fed_polls)
{
	uint64_t before = atomic_load_explicit(&lane->inbox_items, memory_order_relaxed);
	int work = lane_poll(lane);
	uint64_t items = atomic_load_explicit(&lane->inbox_items, memory_order_relaxed) - before;

	*fed_polls = items ? *fed_polls + 1 : 0;
	if (*fed_polls >= FED_POLLS_MIN && items < GATHERED_ITEMS) {
		for (uint64_t until = clock_now() + GATHER_TIME; clock_now() < until;)
			cpu_relax();
	}
	return work;
}

/*
 * Polls until a caller wants the lane or it has been idle for long enough. Returns true in the
 * second case, with every link armed.
 */
static bool drive(struct caller *self, struct lane *lane)
{
	bool shares_cpu = !is_set(&lane->own_cpu);
	uint64_t spin = atomic_load(&lane->spin);
	uint64_t spin_until = 0; /* a lane that is taken over idle has done its spinning */
	unsigned int idle_polls = 0, fed_polls = 0;
	bool worked = false;
	uint64_t time = 0, yielded = 0;

	while (!is_set(&lane->stopping)) {
		bool lendable, is_in_the_way;
		uint64_t now;

		if (idle_polls % IDLE_POLLS_PER_COARSE_READ == 0)
			keep_time(lane, &time, !idle_polls);
		if (poll_and_gather(lane, &fed_polls)) {
			worked = true;
			idle_polls = 0;
		} else {
			idle_polls++;
		}

		lendable = is_set(&lane->lendable);
		if (lendable && is_set(&lane->wanted)) {
			keep_time(lane, &time, !idle_polls);
			return false;
		}
		if (!idle_polls)
			continue;
		/* A CPU of its own in this process may be that of many others too. */
		is_in_the_way = shares_cpu || (lendable && self->crowded);
		if (idle_polls % IDLE_POLLS_PER_CLOCK_READ && !(is_in_the_way && lendable))
			continue;

		now = clock_now();
		if (worked) {
			spin_until = now + spin;
			yielded = now;
		}
		worked = false;
		if (now < max_u64(spin_until, watches_spin_until(lane))) {
			if (is_in_the_way || (lendable && now - yielded >= YIELD_PERIOD))
				yielded = give_way(self, lane, now, &time);
		} else if (!lendable) {
			/* This costs little after so long, and rescues an overfull host. */
			give_way(self, lane, now, &time);
		} else if (sources_cool_all(lane)) {
			return true;
		}
	}
	return false;
}

static void sleep_while_idle(struct caller *self, struct lane *lane)
{
	uint64_t deadline = min_u64(lane_next_tick(lane), watches_next_look(lane));

	count_up(&lane->sleeps, 1);
	/* Set before the lane is free and before the inbox is checked; see lane_notify(). */
	atomic_store(&lane->thread_state, THREAD_ASLEEP);
	lease_surrender(self, lane);
	fence_full();
	if (inbox_is_empty(&lane->inbox))
		sleep_until(lane, THREAD_ASLEEP, deadline);
}

/*
 * The alarm rings well after a borrower has left, so its last report stands for its last poll. One
 * that has only slowed down gets a moment to show that.
 */
static uint64_t last_poll_before_alarm(uint64_t reported, uint64_t now)
{
	return min_u64(now, max_u64(reported, now - LEASE_TICK + HURRIED_TICK));
}

/*
 * Returns with the lane taken, once it has no owner or one that has not polled for a tick; or
 * false when the thread must stop. A lane that was just `offered` waits a tick for its borrower.
 */
static bool take_back(struct caller *self, struct lane *lane, bool offered)
{
	uint64_t now = clock_now(), last_seen = now, service_at = now + LEASE_TICK;
	uint64_t polls = atomic_load_explicit(&lane->polls, memory_order_relaxed);
	uint64_t hurry_until = offered && is_set(&lane->own_cpu) ? now + LEASE_TICK : 0;
	bool alarm_rang = false;

	for (; !is_set(&lane->stopping); now = clock_now()) {
		uint64_t polls_now = atomic_load_explicit(&lane->polls, memory_order_relaxed);
		uint64_t reported = snooze_take_report(&lane->snooze), tick;
		enum thread_state state = THREAD_DOZING;

		if (is_set(&lane->hurry) && atomic_exchange(&lane->hurry, false))
			hurry_until = now + LEASE_TICK;
		if (now < hurry_until || !is_set(&lane->lendable) || is_set(&lane->has_watches))
			state = THREAD_WATCHING;
		else if (polls_now != polls && snooze_is_in_order(&lane->snooze, reported, now))
			state = THREAD_SNOOZING;
		tick = state == THREAD_WATCHING ? HURRIED_TICK : LEASE_TICK;
		/* Set before `owner` is read: a thread that returns the lane then summons. */
		atomic_store(&lane->thread_state, state);
		/* Whoever ended lending just before that store may have woken nobody. */
		if (state == THREAD_SNOOZING && !is_set(&lane->lendable))
			continue;

		if (polls_now != polls)
			last_seen = alarm_rang ? last_poll_before_alarm(reported, now) : now;
		polls = polls_now;
		if (now - last_seen >= tick || !is_set(&lane->lendable) ||
		    (!offered && !atomic_load(&lane->owner))) {
			if (lease_take(self, lane))
				return true;
			last_seen = now;
		}

		if (now >= service_at) {
			lane_ask_for_service(lane);
			service_at = now + LEASE_TICK;
		}
		alarm_rang = state == THREAD_SNOOZING;
		if (sleep_until(lane, state, last_seen + tick))
			offered = alarm_rang = false;
	}
	return false;
}

static void *run(void *arg)
{
	struct lane *lane = arg;
	struct caller *self = caller_adopt(lane->thread_caller);
	bool offered = false;

	atomic_store(&self->is_progress_thread, true);
	prctl(PR_SET_TIMERSLACK, TIMER_SLACK);

	while (take_back(self, lane, offered)) {
		atomic_store(&lane->thread_state, THREAD_RUNNING);
		lane->shares_cpu = lane->mode == POLL_ADAPTIVE && !is_set(&lane->own_cpu);
		offered = !drive(self, lane);
		lane->shares_cpu = false;
		if (offered) {
			atomic_store(&lane->thread_state, THREAD_DOZING);
			lease_surrender(self, lane);
		} else {
			sleep_while_idle(self, lane);
		}
	}
	return NULL;
}

int thread_start(struct lane *lane)
{
	char name[16];
	int rc;

	lane->thread_caller = caller_reserve();
	if (!lane->thread_caller)
		return -ENOMEM;
	snprintf(name, sizeof(name), "weft-poll-%u", lane->number % LANES_MAX);
	rc = placement_start_thread(&lane->placement, name, run, lane, &lane->thread);
	lane->has_thread = rc == 0;
	if (rc < 0)
		caller_discard(lane->thread_caller);
	return rc;
}

void thread_stop(struct lane *lane)
{
	if (!lane->has_thread)
		return;
	atomic_store(&lane->stopping, true);
	lane_wake(lane);
	pthread_join(lane->thread, NULL);
	lane->has_thread = false;
	atomic_store(&lane->thread_state, THREAD_RUNNING);
}
