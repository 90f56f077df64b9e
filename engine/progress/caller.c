#include "engine/progress/caller.h"

#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/progress/lease.h"
#include "engine/progress/request.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local struct caller *this_caller __attribute__((tls_model("initial-exec")));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct caller *free_callers, *made_callers;
static pthread_key_t exit_key;
static bool have_exit_key;

void caller_discard(struct caller *caller)
{
	pthread_mutex_lock(&lock);
	caller->next_free = free_callers;
	free_callers = caller;
	pthread_mutex_unlock(&lock);
}

static void retire_at_thread_exit(void *arg)
{
	struct caller *self = arg;

	if (caller_lane(self)) { /* pthread_exit() in a callback */
		caller_lane(self)->in_user_code = false;
		lease_leave(self);
	}
	lease_return_all(self);
	request_cache_flush(self);
	self->unflushed = NULL;
	atomic_store(&self->is_progress_thread, false);
	this_caller = NULL;
	caller_discard(self);
}

/* The old record names the parent's lanes and requests. */
static void start_afresh_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	free_callers = NULL;
	this_caller = NULL;
	if (have_exit_key)
		pthread_setspecific(exit_key, NULL);
}

__attribute__((constructor)) static void register_hooks(void)
{
	have_exit_key = pthread_key_create(&exit_key, retire_at_thread_exit) == 0;
	pthread_atfork(NULL, NULL, start_afresh_in_child);
}

static struct caller *make_caller(void)
{
	struct caller *caller = aligned_alloc(CACHE_LINE, sizeof(*caller));

	if (caller) {
		memset(caller, 0, sizeof(*caller));
		caller->next_made = made_callers;
		made_callers = caller;
	}
	return caller;
}

struct caller *caller_reserve(void)
{
	struct caller *caller;

	pthread_mutex_lock(&lock);
	caller = free_callers;
	if (caller)
		free_callers = caller->next_free;
	else
		caller = make_caller();
	pthread_mutex_unlock(&lock);

	if (!caller)
		failure_set("no memory for a thread's state");
	return caller;
}

struct caller *caller_adopt(struct caller *reserved)
{
	if (reserved && have_exit_key)
		pthread_setspecific(exit_key, reserved);
	this_caller = reserved;
	return reserved;
}

COLD struct caller *caller_register(void)
{
	return caller_adopt(caller_reserve());
}

uint64_t caller_yield(struct caller *self, uint64_t now)
{
	const uint64_t lonely_yield = 3 * MICROSECOND; /* a longer one ran another thread */
	uint64_t after;

	sched_yield();
	after = clock_now();
	self->crowded = after - now > lonely_yield;
	return after;
}

void caller_sleep(struct caller *self, unsigned int seen, uint64_t deadline)
{
	struct timespec until = clock_timespec(deadline);

	syscall(SYS_futex, &self->wakeups, FUTEX_WAIT_BITSET_PRIVATE, seen,
		deadline == NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

void caller_wake(struct caller *caller)
{
	atomic_fetch_add(&caller->wakeups, 1);
	syscall(SYS_futex, &caller->wakeups, FUTEX_WAKE_PRIVATE, 1);
}
