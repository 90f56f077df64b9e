#include "api/stream/gds/requests.h"

#include "api/stream/gds/errors.h"
#include "api/stream/gds/progress.h"
#include "api/stream/gds/queuing.h"
#include "api/stream/gds/regions.h"

#include <errno.h>
#include <stdatomic.h>
#include <weft/gpu.h>
#include <weft/stream.h>

_Static_assert(sizeof(gds_comms_status_t) == 64, "programs are compiled with this size");

enum start {
	NOW,
	ON_STREAM,
	HOLDING_STREAM,
	WHEN_POSTED,
};

struct request {
	enum direction direction;
	enum start start;
	void *buffer;
	int size;
	int peer;
	gds_comms_reg_t *reg;
};

static atomic_int copying_sends;

bool requests_are_copying(void)
{
	return copying_sends > 0;
}

static bool is_in_gpu_memory(const struct request *request)
{
	return request->reg && weft_region_path(region_of(request->reg)) > WEFT_PATH_HOST;
}

static void on_sent(const struct weft_status *status)
{
	if (status->error)
		report_transfer(status->error, status->peer, "send to");
	if (status->user_data)
		copying_sends--;
}

static void on_received(const struct weft_status *status)
{
	if (status->error)
		report_transfer(status->error, status->peer, "receive from");
}

static int check(const struct request *request, bool is_listed, bool has_status)
{
	int peer = request->peer;

	if (!is_listed)
		return report(-EINVAL, peer, "rank %d is not among gds_comms_init()'s peers", peer);
	if (request->size < 0)
		return report(-EINVAL, peer, "size is %d", request->size);
	if (!request->reg)
		return report(-EINVAL, peer, "the registration is NULL; see ib_register()");
	if (request->start == WHEN_POSTED && !has_status)
		return report(-EINVAL, peer, "status is NULL, so the send could never be posted");
	return 0;
}

static int prepare(struct weft_stream *owner, const struct request *request, uint64_t number,
		   const struct weft_op_options *options, struct weft_transfer **transfer)
{
	if (request->direction == SEND)
		return weft_stream_prepare_send(owner, request->buffer, (size_t)request->size,
						request->peer, number, options, transfer);
	return weft_stream_prepare_recv(owner, request->buffer, (size_t)request->size,
					request->peer, number, options, transfer);
}

/* An aborted transfer stands in for a rejected request, so that the peer is not left waiting. */
static void fill_place(const struct job *job, const struct request *request, uint64_t number)
{
	struct request empty = { .direction = request->direction, .peer = request->peer };
	struct weft_transfer *transfer;

	if (report_weft(prepare(job->rejects, &empty, number, NULL, &transfer), empty.peer) == 0)
		weft_transfer_abort(transfer);
}

static gds_comms_status_t admit(const struct job *job, const struct request *request,
				bool has_status)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct weft_transfer *transfer = NULL;
	uint64_t number;
	int rc = job_take_number(job, request->peer, request->direction, &number);

	if (rc < 0)
		return (gds_comms_status_t){ .error = rc };
	options.region = region_of(request->reg);
	options.callback = request->direction == SEND ? on_sent : on_received;
	if (request->direction == SEND && request->start == NOW && is_in_gpu_memory(request))
		options.user_data = &copying_sends;
	rc = check(request, rc, has_status);
	if (rc == 0)
		rc = report_weft(prepare(job->owner, request, number, &options, &transfer),
				 request->peer);
	if (rc == 0 && options.user_data)
		copying_sends++;
	if (rc == 0)
		return (gds_comms_status_t){ .transfer = transfer, .is_prepared = true };
	fill_place(job, request, number);
	return (gds_comms_status_t){ .error = rc };
}

static void start(const struct job *job, const struct request *request, gds_comms_status_t *status,
		  cudaStream_t stream)
{
	if (request->start == NOW) {
		int rc = report_weft(weft_transfer_start(status->transfer), request->peer);

		status->is_prepared = false;
		if (rc < 0)
			give_up(status, rc);
	} else if (request->start != WHEN_POSTED) {
		queue(job, request->start == HOLDING_STREAM ? POST | WAIT : POST, 1, status,
		      stream);
	}
	if (status->transfer && request->direction == RECEIVE && request->start != HOLDING_STREAM &&
	    is_in_gpu_memory(request))
		progress_watch(status);
}

static void submit(const char *call, struct request request, gds_comms_status_t *status,
		   cudaStream_t stream)
{
	struct job job;
	gds_comms_status_t own = { .error = job_enter(call, &job) };

	if (!own.error)
		own = admit(&job, &request, status);
	if (!own.error)
		start(&job, &request, &own, stream);
	if (status)
		*status = own;
}

void gds_comms_irecv(void *buf, int size, int peer, gds_comms_reg_t *reg,
		     gds_comms_status_t *status)
{
	submit(__func__, (struct request){ RECEIVE, NOW, buf, size, peer, reg }, status, NULL);
}

void ib_isend(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status)
{
	submit(__func__, (struct request){ SEND, NOW, buf, size, peer, ib_reg }, status, NULL);
}

void ib_isend_on_stream(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
			cudaStream_t stream)
{
	submit(__func__, (struct request){ SEND, ON_STREAM, buf, size, peer, ib_reg }, status,
	       stream);
}

void ib_irecv_on_stream(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
			cudaStream_t stream)
{
	submit(__func__, (struct request){ RECEIVE, ON_STREAM, buf, size, peer, ib_reg }, status,
	       stream);
}

void ib_send_on_stream(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
		       cudaStream_t stream)
{
	submit(__func__, (struct request){ SEND, HOLDING_STREAM, buf, size, peer, ib_reg }, status,
	       stream);
}

void ib_recv_on_stream(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
		       cudaStream_t stream)
{
	submit(__func__, (struct request){ RECEIVE, HOLDING_STREAM, buf, size, peer, ib_reg },
	       status, stream);
}

void ib_isend_prepare(void *buf, int size, int peer, ib_reg_t *ib_reg, ib_status_t *status,
		      cudaStream_t stream)
{
	submit(__func__, (struct request){ SEND, WHEN_POSTED, buf, size, peer, ib_reg }, status,
	       stream);
}
