#include "api/nccl/runtime.h"

#include "api/nccl/devices.h"
#include "api/nccl/lock.h"
#include "api/nccl/log.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

enum {
	IDLE_NANOSECONDS = 100 * 1000 * 1000,
	FINISH_SECONDS = 1,
};

static struct environment environment; /* of the last runtime_init() */
static struct runtime *current;	       /* earlier ones may still be ending */

/* The child's library has forgotten the engine and the config. */
static void forget_in_child(void)
{
	environment.config = NULL;
	current = NULL;
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static enum nccl_result open_current(void)
{
	struct runtime *runtime = calloc(1, sizeof(*runtime));
	int rc;

	if (!runtime)
		return refuse_memory();
	rc = weft_engine_open(environment.differs ? environment.config : NULL, &runtime->engine);
	if (rc < 0) {
		free(runtime);
		return log_failure(rc, "opening the engine");
	}
	runtime->policy = environment.policy;
	current = runtime;
	return NCCL_SUCCESS;
}

static void *end(void *arg)
{
	struct runtime *runtime = arg;

	weft_engine_close(runtime->engine);
	free(runtime);
	plugin_lock();
	if (!current)
		log_detach();
	plugin_unlock();
	return NULL;
}

/* Needs the lock. Returns whether the caller is now the one to end it. */
static bool retire_if_unused(struct runtime *runtime)
{
	if (!runtime->users && runtime == current)
		current = NULL;
	return !runtime->users && !runtime->has_reaper;
}

static void *reap(void *arg)
{
	struct runtime *runtime = arg;
	bool ends;

	nanosleep(&(struct timespec){ .tv_nsec = IDLE_NANOSECONDS }, NULL);
	plugin_lock();
	runtime->has_reaper = false;
	ends = retire_if_unused(runtime);
	plugin_unlock();
	return ends ? end(runtime) : NULL;
}

/* Without a thread to be had, the caller does the job itself, and this returns false. */
static bool start_thread(pthread_t *thread, void *(*job)(void *), struct runtime *runtime)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(thread, NULL, job, runtime);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		job(runtime);
	else
		pthread_setname_np(*thread, "weft-close");
	return !error;
}

void runtime_release(struct runtime *runtime)
{
	pthread_t thread;
	bool needs_reaper;

	plugin_lock();
	needs_reaper = !--runtime->users && !runtime->has_reaper;
	runtime->has_reaper |= needs_reaper;
	plugin_unlock();
	if (needs_reaper && start_thread(&thread, reap, runtime))
		pthread_detach(thread);
}

void runtime_finish(struct runtime *runtime)
{
	struct timespec deadline;
	pthread_t thread;
	bool ends;

	plugin_lock();
	runtime->users--;
	ends = retire_if_unused(runtime);
	plugin_unlock();
	if (!ends || !start_thread(&thread, end, runtime))
		return;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += FINISH_SECONDS;
	if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
		pthread_detach(thread);
}

/* On failure `current` is NULL, or else a runtime for the caller to finish. */
static enum nccl_result start_afresh(bool is_counted)
{
	struct environment fresh;
	enum nccl_result result;

	current = NULL; /* its reaper ends it */
	log_attach();
	result = environment_read(&fresh);
	if (result)
		return result;
	if (environment.config)
		weft_config_free(environment.config);
	environment = fresh;
	result = open_current();
	return result ? result : devices_survey(current->engine, &current->policy, is_counted);
}

static struct runtime *take_current(void)
{
	if (current)
		current->users++;
	else
		log_detach();
	return current;
}

enum nccl_result runtime_init(nccl_logger *logger, bool is_counted, struct runtime **held)
{
	enum nccl_result result = NCCL_SUCCESS;

	plugin_lock();
	log_set_logger(logger);
	if (!current || !current->users)
		result = start_afresh(is_counted);
	*held = take_current();
	plugin_unlock();
	if (result && *held)
		runtime_finish(*held);
	return result;
}

enum nccl_result runtime_hold(struct runtime **held)
{
	enum nccl_result result = NCCL_SUCCESS;

	plugin_lock();
	if (!environment.config) {
		result = refuse(NCCL_INVALID_USAGE, "this process has not initialised the plugin");
	} else if (!current) {
		log_attach();
		result = open_current();
	}
	*held = take_current();
	plugin_unlock();
	return result;
}

void runtime_hold_again(struct runtime *runtime)
{
	plugin_lock();
	runtime->users++;
	plugin_unlock();
}
