#include "api/stream/gds/queuing.h"

#include "api/stream/gds/errors.h"
#include "api/stream/gds/progress.h"
#include "api/stream/gds/streams.h"

#include <errno.h>
#include <stdlib.h>
#include <weft/stream.h>

enum {
	BATCH_ON_STACK = 64,
};

static void mark(gds_comms_status_t *status, int error)
{
	if (status->transfer && !status->error)
		status->error = error;
}

void give_up(gds_comms_status_t *status, int error)
{
	weft_transfer_abort(status->transfer);
	*status = (gds_comms_status_t){ .error = error };
}

/* A request that has been posted before runs on, whatever becomes of this call. */
static void settle(enum queuing step, gds_comms_status_t *status, int rc)
{
	if (rc == 0 && step == POST)
		status->is_prepared = false;
	else if (rc == 0)
		progress_forget(status);
	else if (step == POST && status->is_prepared && rc != -EALREADY)
		give_up(status, rc);
	else
		mark(status, rc);
}

static int queue_together(enum queuing step, struct weft_stream *stream, uint32_t count,
			  const gds_comms_status_t *statuses)
{
	struct weft_transfer *few[BATCH_ON_STACK] = { 0 }, **transfers = few;
	int rc;

	if (count > BATCH_ON_STACK)
		transfers = calloc(count, sizeof(*transfers));
	if (!transfers)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++)
		transfers[i] = statuses[i].transfer;
	rc = (step == POST ? weft_stream_post : weft_stream_wait)(stream, count, transfers);
	if (transfers != few)
		free(transfers);
	return rc;
}

/* weft takes all of a batch or none, so after a refusal each entry gets its own verdict. */
static void queue_step(enum queuing step, struct weft_stream *stream, uint32_t count,
		       gds_comms_status_t *statuses)
{
	bool one_by_one = count == 1 || queue_together(step, stream, count, statuses) < 0;

	for (uint32_t i = 0; i < count; i++) {
		int rc = 0;

		if (one_by_one && statuses[i].transfer)
			rc = report_weft(queue_together(step, stream, 1, &statuses[i]), NO_PEER);
		settle(step, &statuses[i], rc);
	}
}

void queue(const struct job *job, unsigned int steps, uint32_t count, gds_comms_status_t *statuses,
	   cudaStream_t stream)
{
	struct weft_stream *handle;
	int rc = stream_get(job, stream, &handle);

	if (rc < 0) {
		for (uint32_t i = 0; i < count; i++)
			settle(steps & POST ? POST : WAIT, &statuses[i], rc);
		return;
	}
	if (steps & POST)
		queue_step(POST, handle, count, statuses);
	if (steps & WAIT)
		queue_step(WAIT, handle, count, statuses);
	stream_put(handle);
}

static void queue_call(const char *call, enum queuing step, uint32_t count,
		       gds_comms_status_t *statuses, cudaStream_t stream)
{
	struct job job;
	int rc = job_enter(call, &job);

	if (rc == 0 && count > 0 && !statuses)
		report(-EINVAL, NO_PEER, "status is NULL");
	else if (rc == 0 && count > 0)
		queue(&job, step, count, statuses, stream);
	for (uint32_t i = 0; rc < 0 && statuses && i < count; i++)
		mark(&statuses[i], rc);
}

void ib_isend_post_on_stream(ib_status_t *status, cudaStream_t stream)
{
	queue_call(__func__, POST, 1, status, stream);
}

void ib_isend_post_all_on_stream(uint32_t count, ib_status_t *status, cudaStream_t stream)
{
	queue_call(__func__, POST, count, status, stream);
}

void ib_wait_on_stream(ib_status_t *status, cudaStream_t stream)
{
	queue_call(__func__, WAIT, 1, status, stream);
}

void ib_wait_all_on_stream(uint32_t count, ib_status_t *status, cudaStream_t stream)
{
	queue_call(__func__, WAIT, count, status, stream);
}
