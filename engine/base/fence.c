#include "engine/base/fence.h"

#include "engine/base/clock.h"
#include "engine/base/log.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_bool fence_has_membarrier;

static bool membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static void register_process(void)
{
	if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED))
		atomic_store(&fence_has_membarrier, true);
	else
		log_write(LOG_INFO, "membarrier is unavailable (%s); each call pays for a fence",
			  error_name(errno));
}

void fence_setup(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_process);
}

void fence_heavy(void)
{
	struct timespec settle = clock_timespec(10 * MILLISECOND);

	fence_full();
	if (!atomic_load(&fence_has_membarrier) || membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		return;
	/* A seccomp filter came later. Outwait the stores of threads that still skipped the fence.
	 */
	atomic_store(&fence_has_membarrier, false);
	while (nanosleep(&settle, &settle) < 0 && errno == EINTR)
		;
}
