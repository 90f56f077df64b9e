#include "api/hccl/runtime.h"

#include "engine/base/clock.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

_Thread_local const char *current_call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct weft_engine *shared_engine;
static uint64_t start_timeout; /* set with the engine */

static void forget_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	shared_engine = NULL;
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static int open_engine(void)
{
	struct weft_config *config;
	int rc = weft_config_load(NULL, 0, &config);

	if (rc < 0)
		return rc;
	weft_config_get_time(config, "engine.start_timeout", &start_timeout);
	weft_config_free(config);
	return weft_engine_open(NULL, &shared_engine);
}

HcclResult runtime_engine(struct weft_engine **engine)
{
	int rc;

	pthread_mutex_lock(&lock);
	rc = shared_engine ? 0 : open_engine();
	*engine = shared_engine;
	pthread_mutex_unlock(&lock);
	return rc < 0 ? refuse(HCCL_E_INTERNAL, "%s", weft_last_error()) : HCCL_SUCCESS;
}

int64_t runtime_start_deadline(void)
{
	return (int64_t)(clock_now() + start_timeout);
}

int runtime_time_left(int64_t deadline)
{
	int64_t left = deadline - (int64_t)clock_now();

	return left <= 0 ? 0 : (int)min_u64((uint64_t)left / MILLISECOND + 1, INT_MAX);
}

void log_call(enum weft_log_level level, const char *format, ...)
{
	char line[768];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	weft_log(level, "%s: %s", current_call, line);
}

HcclResult runtime_may_lock(void)
{
	return weft_lane_current() < 0
		       ? HCCL_SUCCESS
		       : refuse(HCCL_E_NOT_SUPPORT, "called from a callback or poller of weft's");
}

bool is_absence(int rc)
{
	return rc == -ECONNREFUSED || rc == -EHOSTDOWN || rc == -EHOSTUNREACH ||
	       rc == -ENETUNREACH || rc == -ENXIO;
}

bool is_loss(int rc)
{
	return is_absence(rc) || rc == -EPIPE || rc == -ECONNRESET || rc == -ECONNABORTED ||
	       rc == -EPROTO || rc == -EPROTONOSUPPORT || rc == -EACCES;
}

static HcclResult code_of(int rc)
{
	switch (-rc) {
	case EINVAL:
	case EFAULT:
	case EFBIG:
	case EADDRNOTAVAIL:
		return HCCL_E_PARA;
	case EBADF:
	case ECANCELED: /* another thread has closed the handle meanwhile */
		return HCCL_E_NOT_FOUND;
	case ENOMEM:
		return HCCL_E_MEMORY;
	case EOPNOTSUPP:
		return HCCL_E_NOT_SUPPORT;
	case EADDRINUSE:
	case EMFILE:
	case ENFILE:
	case ENOSPC:
		return HCCL_E_UNAVAIL;
	case ETIMEDOUT:
		return HCCL_E_TIMEOUT;
	case EAGAIN:
		return HCCL_E_AGAIN;
	case ESTALE:
		return HCCL_E_REMOTE;
	default:
		return is_loss(rc) ? HCCL_E_TCP_TRANSFER : HCCL_E_INTERNAL;
	}
}

HcclResult translate(int rc)
{
	if (rc >= 0)
		return HCCL_SUCCESS;
	/* Callers poll, so these two are no news. */
	log_call(rc == -EAGAIN || rc == -ETIMEDOUT ? WEFT_LOG_DEBUG : WEFT_LOG_ERROR, "%s",
		 weft_last_error());
	return code_of(rc);
}

HcclResult translate_meeting(int rc)
{
	return is_absence(rc) ? refuse(HCCL_E_TIMEOUT, "%s", weft_last_error()) : translate(rc);
}
