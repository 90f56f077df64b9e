#include "api/stream/gds/lifetime.h"

#include "api/stream/gds/errors.h"
#include "api/stream/gds/job.h"
#include "api/stream/gds/progress.h"
#include "api/stream/gds/regions.h"
#include "api/stream/gds/requests.h"
#include "api/stream/gds/streams.h"

#include <errno.h>
#include <gds_comms.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/weft.h>

#define TIMEOUT_VARIABLE "GDS_COMMS_TIMEOUT_MS"
/* No request's number gets this far. */
#define GREETING_TAG (WEFT_ANY_TAG - 1)

enum {
	NAP_US = 1000,
};

struct joining {
	struct job job;
	struct peer *peers;
	int timeout_ms;
};

static int list_peers(struct joining *self, const int *peers, int count)
{
	if (count < 0 || (count > 0 && !peers))
		return report(-EINVAL, NO_PEER, "count is %d, and peers is %s", count,
			      peers ? "given" : "NULL");
	self->peers = calloc((size_t)self->job.size, sizeof(*self->peers));
	if (!self->peers)
		return report(-ENOMEM, NO_PEER, "no memory for %d ranks", self->job.size);
	for (int i = 0; i < count; i++) {
		if (peers[i] < 0 || peers[i] >= self->job.size)
			return report(-EINVAL, NO_PEER, "peers[%d] is %d, and the job has %d ranks",
				      i, peers[i], self->job.size);
		self->peers[peers[i]].is_listed = true;
	}
	return 0;
}

static int read_timeout(int *timeout_ms)
{
	const char *text = secure_getenv(TIMEOUT_VARIABLE);
	char *end;
	long value;

	*timeout_ms = GDS_COMMS_FOREVER;
	if (!text || !*text)
		return 0;
	value = strtol(text, &end, 10);
	if (*end || value < GDS_COMMS_FOREVER || value > INT_MAX)
		return report(-EINVAL, NO_PEER,
			      TIMEOUT_VARIABLE " is \"%.32s\"; give milliseconds, or -1 for none",
			      text);
	*timeout_ms = (int)value;
	return 0;
}

/* All that a rank can get wrong by itself. */
static int get_ready(struct joining *self, int rank, const int *peers, int count)
{
	int rc;

	if (rank < 0 || rank >= self->job.size)
		return report(-EINVAL, NO_PEER, "rank %d of %d is impossible", rank,
			      self->job.size);
	rc = list_peers(self, peers, count);
	if (rc == 0)
		rc = read_timeout(&self->timeout_ms);
	return rc < 0 ? rc : report_weft(weft_engine_open(NULL, &self->job.engine), NO_PEER);
}

static int blame(int rank, const char *step)
{
	return report(-ECONNABORTED, rank, "rank %d could not %s; its own error says why", rank,
		      step);
}

/* Returns `own`, unless only other ranks have failed. */
static int agree_to_start(const struct meeting *meeting, int own)
{
	unsigned char has_failed = own < 0, *all;
	int rc;

	if (meeting->size == 1)
		return own;
	all = calloc((size_t)meeting->size, 1);
	if (!all)
		return report(-ENOMEM, NO_PEER, "no memory for %d ranks", meeting->size);
	rc = meeting->allgather(&has_failed, all, 1, meeting->arg);
	if (rc != 0 && own == 0)
		own = report(-ECONNABORTED, NO_PEER, "the all-gather returned %d", rc);
	for (int rank = 0; rank < meeting->size && own == 0; rank++) {
		if (all[rank])
			own = blame(rank, "start");
	}
	free(all);
	return own;
}

/* A send completes only once there is a connection. The peer need not list us, so none receives. */
static int connect_peers(const struct joining *self)
{
	struct weft_request **greetings = calloc((size_t)self->job.size, sizeof(*greetings));
	int rc = 0;

	if (!greetings)
		return report(-ENOMEM, NO_PEER, "no memory for %d ranks", self->job.size);
	for (int rank = 0; rank < self->job.size && rc == 0; rank++) {
		if (self->peers[rank].is_listed)
			rc = report_weft(weft_isend(self->job.comm, NULL, 0, rank, GREETING_TAG,
						    NULL, &greetings[rank]),
					 rank);
	}
	for (int rank = 0; rank < self->job.size; rank++) {
		int result = weft_wait(&greetings[rank], WEFT_FOREVER, NULL);

		rc = rc < 0 ? rc : report_weft(result, rank);
	}
	free(greetings);
	return rc;
}

/* Over weft, since a manual engine answers no peer while its rank is in the program's all-gather.
 */
static int agree_to_go_on(const struct job *job, int rank, int own)
{
	int32_t culprit = own < 0 ? rank : job->size;
	int rc = weft_allreduce(job->comm, &culprit, &culprit, 1, WEFT_INT32, WEFT_MIN);

	if (own < 0)
		return own;
	if (rc < 0)
		return report_weft(rc, NO_PEER);
	return culprit < job->size ? blame(culprit, "connect to its peers") : 0;
}

static int open_comm(struct joining *self, const struct meeting *meeting)
{
	struct weft_stream_options options = { sizeof(options), WEFT_STREAM_CARRY_ON, 0 };
	struct job *job = &self->job;
	int rc = weft_comm_open_allgather(job->engine, meeting->rank, meeting->size,
					  meeting->allgather, meeting->arg, NULL, &job->comm);

	if (rc < 0)
		return report_weft(rc, NO_PEER);
	rc = weft_stream_create(job->comm, &options, &job->owner);
	if (rc == 0)
		rc = weft_stream_create(job->comm, &options, &job->rejects);
	rc = rc < 0 ? report_weft(rc, NO_PEER) : connect_peers(self);
	return agree_to_go_on(job, meeting->rank, rc);
}

/*
 * The communicator goes first. That lets started sends finish, where destroying a stream would
 * abort them, and keeps a released stream from sending what it made of a failed receive.
 */
static void close_job(const struct job *job)
{
	if (job->comm)
		weft_comm_close(job->comm, WEFT_CLOSE_GRACEFUL);
	streams_close();
	if (job->owner)
		weft_stream_destroy(job->owner);
	if (job->rejects)
		weft_stream_destroy(job->rejects);
	progress_close();
	regions_close();
	if (job->engine)
		weft_engine_close(job->engine);
	job_release();
}

int join_job(int (*find)(struct meeting *meeting), struct meeting *meeting, const int *peers,
	     int count)
{
	struct joining self = { 0 };
	int claim = job_claim(), rc;

	rc = claim == -EDEADLK ? claim : find(meeting);
	if (rc == 0) {
		self.job.size = meeting->size;
		rc = claim < 0 ? claim : get_ready(&self, meeting->rank, peers, count);
		rc = agree_to_start(meeting, rc);
	}
	if (claim < 0)
		return claim;
	if (rc == 0)
		rc = open_comm(&self, meeting);
	if (rc < 0) {
		free(self.peers);
		close_job(&self.job);
		return rc;
	}
	streams_open(self.job.comm, self.timeout_ms);
	job_publish(&self.job, self.peers);
	return 0;
}

static int check_meeting(struct meeting *meeting)
{
	if (meeting->size < 1 || meeting->size > WEFT_RANKS_MAX)
		return report(-EINVAL, NO_PEER, "size is %d, and a job has 1 to %d ranks",
			      meeting->size, WEFT_RANKS_MAX);
	return meeting->allgather ? 0 : report(-EINVAL, NO_PEER, "allgather is NULL");
}

int gds_comms_init_allgather(int rank, int size, gds_comms_allgather_t allgather, void *arg,
			     const int *peers, int count)
{
	current_call = __func__;
	return join_job(check_meeting, &(struct meeting){ rank, size, allgather, arg }, peers,
			count);
}

/* Such a send starts only after a copy, and weft tells of nothing before its end. */
static void await_copying_sends(const struct job *job)
{
	struct weft_config *config;
	uint64_t patience_ns = 0;

	if (!requests_are_copying() || weft_config_load(NULL, 0, &config) < 0)
		return;
	weft_config_get_time(config, "engine.peer_timeout", &patience_ns);
	weft_config_free(config);
	for (uint64_t naps = patience_ns / 1000 / NAP_US; naps > 0 && requests_are_copying();) {
		if (weft_engine_step(job->engine) <= 0) {
			usleep(NAP_US);
			naps--;
		}
	}
}

int gds_comms_finalize(void)
{
	struct job job;
	int rc;

	current_call = __func__;
	rc = job_withdraw(&job);
	if (rc < 0)
		return rc;
	await_copying_sends(&job);
	close_job(&job);
	return gds_comms_error();
}
