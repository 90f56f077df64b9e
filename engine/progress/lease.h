/*
 * Who drives a lane. The owner enters by storing the lane in a word of its own and then checking
 * that it is still the owner, which costs it no atomic operation. A taker clears `owner`, issues a
 * heavy fence and reads that word: either it sees the owner inside, or the owner sees that it has
 * lost the lane. A taker that finds the owner inside gives the lane back rather than wait for it,
 * since the owner may be in a callback that needs a lock of the taker's.
 *
 * The progress thread is inside for as long as it owns the lane, and lets go when asked to.
 */
#ifndef ENGINE_PROGRESS_LEASE_H
#define ENGINE_PROGRESS_LEASE_H

#include "engine/base/fence.h"
#include "engine/progress/lane.h"

static ALWAYS_INLINE void lease_leave(struct caller *self)
{
	/* Publishes the lane's state to the acquire in lease_take(). */
	atomic_store_explicit(&self->inside, NULL, memory_order_release);
}

/* Leaves a lane that this thread may not come back to. */
static ALWAYS_INLINE void lease_step_out(struct caller *self, struct lane *lane)
{
	bool unreported = !list_is_empty(&lane->continuations);

	lease_leave(self);
	if (unlikely(unreported))
		lane_summon(lane);
}

/* Only a hint, unless the thread is inside. */
static ALWAYS_INLINE bool lease_is_held(struct caller *self, struct lane *lane)
{
	return atomic_load_explicit(&lane->owner, memory_order_relaxed) == self;
}

/* Steps in, and returns whether this thread is the owner. If not, it has to step out again. */
static ALWAYS_INLINE bool lease_try(struct caller *self, struct lane *lane)
{
	atomic_store_explicit(&self->inside, lane, memory_order_release);
	fence_light(); /* pairs with fence_heavy() in lease_take() */
	return lease_is_held(self, lane);
}

/* Enters a lane that this thread owns already. The thread is in no lane. */
static ALWAYS_INLINE bool lease_enter(struct caller *self, struct lane *lane)
{
	if (likely(lease_try(self, lane)))
		return true;
	lease_leave(self);
	return false;
}

/* Becomes the owner and enters, unless the holder is active, or lending has ended meanwhile. */
bool lease_borrow(struct caller *self, struct lane *lane);

static ALWAYS_INLINE bool lease_enter_or_borrow(struct caller *self, struct lane *lane)
{
	return likely(lease_enter(self, lane)) ||
	       (atomic_load_explicit(&lane->lendable, memory_order_relaxed) &&
		lease_borrow(self, lane));
}

/* As lease_enter_or_borrow(), but asks a progress thread that is in the way to let go. */
static ALWAYS_INLINE bool lease_enter_or_ask(struct caller *self, struct lane *lane)
{
	if (likely(lease_enter_or_borrow(self, lane)))
		return true;
	if (atomic_load_explicit(&lane->lendable, memory_order_relaxed) &&
	    !atomic_load_explicit(&lane->wanted, memory_order_relaxed))
		atomic_store_explicit(&lane->wanted, true, memory_order_relaxed);
	return false;
}

/* Hands every lane that this thread owns back to its progress thread. The thread is in none. */
void lease_return_all(struct caller *self);

/* For a lane's own thread and for its closer. Takes it and enters, unless its owner is inside. */
bool lease_take(struct caller *self, struct lane *lane);
/* Ends lending for good, and takes the lane however long that needs. */
void lease_seize(struct caller *self, struct lane *lane);
/* Leaves the lane without an owner. */
void lease_surrender(struct caller *self, struct lane *lane);

/* Works out whether the lane may be lent, after its pollers have changed. */
void lease_allow(struct lane *lane);

#endif
