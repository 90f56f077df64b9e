#include "api/nccl/lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void plugin_lock(void)
{
	pthread_mutex_lock(&lock);
}

void plugin_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

/* Registered after the library's own, so fork() takes this lock before those, as callers do. */
__attribute__((constructor)) static void register_fork_hooks(void)
{
	pthread_atfork(plugin_lock, plugin_unlock, plugin_unlock);
}
