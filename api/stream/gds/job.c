#include "api/stream/gds/job.h"

#include "api/stream/gds/errors.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_claimed;
static struct job current; /* zeroed unless open */
static struct peer *current_peers;

static int refuse_in_callback(void)
{
	return report(-EDEADLK, NO_PEER, "called from the error callback");
}

static int refuse_closed(void)
{
	return report(-ENOTCONN, NO_PEER,
		      "called before gds_comms_init() or after gds_comms_finalize()");
}

int job_enter(const char *call, struct job *job)
{
	current_call = call;
	pthread_mutex_lock(&lock);
	*job = current;
	pthread_mutex_unlock(&lock);
	if (is_in_error_callback())
		return refuse_in_callback();
	return job->comm ? 0 : refuse_closed();
}

int job_take_number(const struct job *job, int rank, enum direction direction, uint64_t *number)
{
	int rc = -ENOTCONN;

	if (rank < 0 || rank >= job->size)
		return report(-EINVAL, NO_PEER, "there is no rank %d: the job has %d", rank,
			      job->size);
	pthread_mutex_lock(&lock);
	if (current.comm == job->comm) {
		*number = current_peers[rank].next_number[direction]++;
		rc = current_peers[rank].is_listed;
	}
	pthread_mutex_unlock(&lock);
	return rc < 0 ? refuse_closed() : rc;
}

int job_claim(void)
{
	bool was_claimed;

	if (is_in_error_callback())
		return refuse_in_callback();
	pthread_mutex_lock(&lock);
	was_claimed = is_claimed;
	is_claimed = true;
	pthread_mutex_unlock(&lock);
	if (was_claimed)
		return report(-EALREADY, NO_PEER, "call gds_comms_finalize() first");
	errors_clear();
	return 0;
}

void job_publish(const struct job *job, struct peer *peers)
{
	pthread_mutex_lock(&lock);
	current = *job;
	current_peers = peers;
	pthread_mutex_unlock(&lock);
}

int job_withdraw(struct job *job)
{
	if (is_in_error_callback())
		return refuse_in_callback();
	pthread_mutex_lock(&lock);
	*job = current;
	current = (struct job){ 0 };
	free(current_peers);
	current_peers = NULL;
	pthread_mutex_unlock(&lock);
	return job->comm ? 0 : refuse_closed();
}

void job_release(void)
{
	pthread_mutex_lock(&lock);
	is_claimed = false;
	pthread_mutex_unlock(&lock);
}

bool job_is_open(const struct job *job)
{
	bool is_open;

	pthread_mutex_lock(&lock);
	is_open = current.comm == job->comm;
	pthread_mutex_unlock(&lock);
	return is_open;
}
