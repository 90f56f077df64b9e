/* Testing and waiting on the host. */
#include "api/stream/gds/errors.h"
#include "api/stream/gds/job.h"
#include "api/stream/gds/progress.h"

#include <errno.h>
#include <time.h>
#include <weft/stream.h>

static void finish(gds_comms_status_t *status, int error, int32_t length)
{
	progress_forget(status);
	*status = (gds_comms_status_t){ .error = status->error ? status->error : error,
					.length = length };
}

/* Returns as gds_comms_wait() does. */
static int await(const struct job *job, gds_comms_status_t *status, int timeout_ms)
{
	struct weft_status outcome = { 0 };
	int rc;

	if (!status->transfer)
		return status->error;
	if (timeout_ms == 0) {
		rc = weft_transfer_test(status->transfer, &outcome);
		rc = rc == 0 ? -ETIMEDOUT : rc == 1 ? 0 : rc;
	} else {
		rc = weft_transfer_wait(status->transfer, timeout_ms, &outcome);
	}
	if (rc == -ETIMEDOUT)
		return rc;
	if (rc == outcome.error)
		finish(status, rc, (int32_t)outcome.length);
	else if (rc == -ESTALE)
		finish(status, job_is_open(job) ? gds_comms_error() : -ECANCELED, -1);
	else
		return report_weft(rc, NO_PEER);
	return status->error;
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int time_left(int64_t start_ms, int timeout_ms)
{
	int64_t left = timeout_ms > 0 ? start_ms + timeout_ms - now_ms() : timeout_ms;

	return timeout_ms > 0 && left < 0 ? 0 : (int)left;
}

static int await_all(const char *call, uint32_t count, gds_comms_status_t *statuses, int timeout_ms)
{
	int64_t start_ms = timeout_ms > 0 ? now_ms() : 0;
	struct job job;
	int result = job_enter(call, &job);

	if (result < 0)
		return result;
	if (count > 0 && !statuses)
		return report(-EINVAL, NO_PEER, "status is NULL");
	if (timeout_ms < GDS_COMMS_FOREVER)
		return report(-EINVAL, NO_PEER, "timeout_ms is %d", timeout_ms);
	for (uint32_t i = 0; i < count; i++) {
		int rc = await(&job, &statuses[i], time_left(start_ms, timeout_ms));

		if (result == 0 || rc == -ETIMEDOUT)
			result = rc;
	}
	return result;
}

int gds_comms_test(gds_comms_status_t *status)
{
	int rc = await_all(__func__, 1, status, 0);

	return rc == 0 ? 1 : rc == -ETIMEDOUT ? 0 : rc;
}

int gds_comms_wait(gds_comms_status_t *status, int timeout_ms)
{
	return await_all(__func__, 1, status, timeout_ms);
}

int gds_comms_wait_all(uint32_t count, gds_comms_status_t *status, int timeout_ms)
{
	return await_all(__func__, count, status, timeout_ms);
}
