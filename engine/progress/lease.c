#include "engine/progress/lease.h"

#include "engine/base/clock.h"

#include <sched.h>

/* About a microsecond: longer than the gap between the calls of a thread that is polling. */
enum {
	WATCH_SAMPLES = 48
};

static bool is_inside(struct caller *caller, struct lane *lane)
{
	return atomic_load_explicit(&caller->inside, memory_order_acquire) == lane;
}

/* The caller holds `lease_lock`. */
static bool change_owner(struct caller *self, struct lane *lane)
{
	struct caller *old = atomic_load(&lane->owner);

	if (old && old != self) {
		atomic_store(&lane->owner, NULL);
		fence_heavy();
		if (is_inside(old, lane)) {
			atomic_store(&lane->owner, old);
			return false;
		}
	}
	atomic_store_explicit(&self->inside, lane, memory_order_release);
	atomic_store(&lane->owner, self);
	atomic_store_explicit(&lane->wanted, false, memory_order_relaxed);
	lane->clock = clock_now();
	return true;
}

bool lease_take(struct caller *self, struct lane *lane)
{
	struct caller *old = atomic_load(&lane->owner);
	bool taken;

	if (old && is_inside(old, lane))
		return false;
	pthread_mutex_lock(&lane->lease_lock);
	taken = change_owner(self, lane);
	pthread_mutex_unlock(&lane->lease_lock);
	return taken;
}

static bool holder_is_active(struct lane *lane)
{
	struct caller *holder = atomic_load(&lane->owner);

	if (holder && atomic_load_explicit(&holder->is_progress_thread, memory_order_relaxed))
		return true;
	for (int i = 0; holder && i < WATCH_SAMPLES; i++) {
		if (is_inside(holder, lane))
			return true;
		cpu_relax();
	}
	return false;
}

NOINLINE bool lease_borrow(struct caller *self, struct lane *lane)
{
	bool taken;

	if (holder_is_active(lane) || pthread_mutex_trylock(&lane->lease_lock) != 0)
		return false;
	taken = atomic_load(&lane->lendable) && change_owner(self, lane);
	pthread_mutex_unlock(&lane->lease_lock);
	if (!taken)
		return false;

	self->leases |= UINT64_C(1) << lane->number;
	count_up(&lane->leases, 1);
	/* From now on the thread must look in every tick, and it is not waiting for one. */
	lane_notify(lane);
	return true;
}

static bool disown(struct caller *self, struct lane *lane)
{
	bool owned;

	pthread_mutex_lock(&lane->lease_lock);
	owned = atomic_load(&lane->owner) == self;
	if (owned)
		atomic_store(&lane->owner, NULL);
	pthread_mutex_unlock(&lane->lease_lock);
	return owned;
}

void lease_return_all(struct caller *self)
{
	for (; self->leases; self->leases &= self->leases - 1) {
		struct lane *lane = lane_by_number((unsigned int)__builtin_ctzll(self->leases));

		if (disown(self, lane))
			lane_summon(lane);
	}
}

void lease_seize(struct caller *self, struct lane *lane)
{
	while (!lease_take(self, lane))
		sched_yield();
	atomic_store(&lane->lendable, false);
}

void lease_surrender(struct caller *self, struct lane *lane)
{
	/* Still inside, so that nobody takes the lane from a thread that believes it is the owner.
	 */
	disown(self, lane);
	lease_leave(self);
}

void lease_allow(struct lane *lane)
{
	bool lendable = lane->mode == POLL_MANUAL ||
			(lane->mode == POLL_ADAPTIVE && list_is_empty(&lane->pollers));

	atomic_store(&lane->lendable, lendable && atomic_load(&lane->open));
}
