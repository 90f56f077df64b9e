/* What weft keeps for each thread that calls it, progress threads included. */
#ifndef ENGINE_PROGRESS_CALLER_H
#define ENGINE_PROGRESS_CALLER_H

#include "engine/base/clock.h"
#include "engine/base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

struct lane;
struct request;

/* Reused when its thread exits and never freed, so other threads may always read the atomics. */
struct caller {
	/* The lane that this thread is driving right now. Only this thread writes it. */
	_Alignas(CACHE_LINE) _Atomic(struct lane *) inside;
	atomic_uint wakeups; /* a futex */
	atomic_bool is_progress_thread;

	_Alignas(CACHE_LINE) struct request *free_requests;
	unsigned int free_count;
	struct request *spare_batch;
	struct lane *unflushed; /* where a burst of this thread's sends is still held back */
	uint64_t leases;	/* a bit for each lane that it may still own */
	bool crowded;		/* its last yield let another thread run */

	/*
	 * Where its last plain send went, and its last plain receive: in a ring the two differ.
	 * `conn` holds while `handle` is live, under `lane`.
	 */
	struct destination {
		uint64_t handle;
		unsigned int kind; /* enum handle_kind; 0 before the first */
		int peer;
		struct handle_slot *slot;
		struct lane *lane;
		struct conn *conn;
	} last[2];

	struct caller *next_free, *next_made;
};

/* One word of static TLS: it saves a call on every operation, and dlopen() has room for it. */
extern _Thread_local struct caller *this_caller
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

struct caller *caller_register(void);

/* For a thread that could not report a lack of memory: its creator reserves, and it adopts. */
struct caller *caller_reserve(void);
struct caller *caller_adopt(struct caller *reserved);
void caller_discard(struct caller *caller);

/* Returns NULL without memory. */
static ALWAYS_INLINE struct caller *caller_self(void)
{
	struct caller *self = this_caller;

	return likely(self) ? self : caller_register();
}

static ALWAYS_INLINE struct lane *caller_lane(struct caller *self)
{
	return atomic_load_explicit(&self->inside, memory_order_relaxed);
}

/* A yield costs a fast reply some latency, so a thread that seems alone tries one this seldom. */
#define YIELD_PERIOD (40 * MICROSECOND)

/* Yields, and sets `crowded`. Takes the time, and returns it afresh. */
uint64_t caller_yield(struct caller *self, uint64_t now);

/* Sleeps until `deadline`, unless `wakeups` has moved from `seen` or does so. May return early. */
void caller_sleep(struct caller *self, unsigned int seen, uint64_t deadline);
void caller_wake(struct caller *caller);

#endif
