#include "engine/setup/setup.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/setup/fabrics.h"
#include "engine/setup/listener.h"
#include "engine/setup/party.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

enum {
	EVENTS_PER_TURN = 64
};

int setup_enter(struct setup *setup)
{
	pthread_mutex_lock(&setup->lock);
	if (!setup->closed)
		return 0;
	pthread_mutex_unlock(&setup->lock);
	return fail(-EBADF, "the engine has been closed");
}

void setup_leave(struct setup *setup)
{
	pthread_mutex_unlock(&setup->lock);
}

void setup_wake_by(struct setup *setup, uint64_t deadline)
{
	if (deadline >= setup->sleeping_until)
		return;
	setup->sleeping_until = 0;
	fd_signal(setup->wake_fd);
}

void job_start(struct job *job, struct setup *setup, const struct job_ops *ops, const void *owner)
{
	*job = (struct job){
		.setup = setup, .owner = owner, .fd = -1, .deadline = NEVER, .ops = ops
	};
	list_init(&job->due_node);
	list_append(&setup->jobs, &job->node);
}

void job_unwatch(struct job *job)
{
	if (job->fd >= 0)
		epoll_ctl(job->setup->epoll_fd, EPOLL_CTL_DEL, job->fd, NULL);
	job->fd = -1;
}

int job_watch(struct job *job, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = job };

	job_unwatch(job);
	if (epoll_ctl(job->setup->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return fail_errno("watching a socket");
	job->fd = fd;
	return 0;
}

void job_set_deadline(struct job *job, uint64_t deadline)
{
	list_remove(&job->due_node);
	job->deadline = deadline;
	setup_wake_by(job->setup, deadline);
}

void job_end(struct job *job)
{
	job_unwatch(job);
	list_remove(&job->due_node);
	list_remove(&job->node);
}

void setup_abort_jobs(struct setup *setup, const void *owner)
{
	list_for_each(node, &setup->jobs) {
		struct job *job = container_of(node, struct job, node);

		if (job->owner == owner)
			job->ops->abort(job);
	}
}

/* One event at a time, since a job may end others. */
static int run_ready_jobs(struct setup *setup)
{
	struct epoll_event event;
	int work = 0;

	for (; work < EVENTS_PER_TURN && epoll_wait(setup->epoll_fd, &event, 1, 0) == 1; work++) {
		struct job *job = event.data.ptr;

		job->ops->ready(job);
	}
	return work;
}

/* Lists them first, since a job may end or put off others. If none ran, `next` is the earliest. */
static int run_due_jobs(struct setup *setup, uint64_t now, uint64_t *next)
{
	struct list due;
	int work = 0;

	list_init(&due);
	*next = NEVER;
	list_for_each(node, &setup->jobs) {
		struct job *job = container_of(node, struct job, node);

		if (job->deadline <= now)
			list_append(&due, &job->due_node);
		*next = min_u64(*next, job->deadline);
	}
	for (struct list *node; (node = list_pop(&due)); work++) {
		struct job *job = container_of(node, struct job, due_node);

		job->deadline = NEVER;
		job->ops->expired(job);
	}
	return work;
}

/* Drops the lock meanwhile: readers and lanes go on, and so may other callers. */
static void reclaim(struct setup *setup)
{
	struct list retired;

	list_move_all(&retired, &setup->retired);
	setup->reclaim_at = NEVER;
	setup->reclaimers++;
	pthread_mutex_unlock(&setup->lock);
	rcu_wait_for_readers();
	party_dispose_all(&retired);
	pthread_mutex_lock(&setup->lock);
	setup->reclaimers--;
}

/* Returns the work done, and when there will be more at the latest. */
static int turn(struct setup *setup, uint64_t *next)
{
	int work = run_ready_jobs(setup);
	uint64_t now = clock_now();

	if (setup->reclaim_at <= now)
		reclaim(setup);
	for (int ran; (ran = run_due_jobs(setup, now, next));)
		work += ran;
	*next = min_u64(*next, setup->reclaim_at);
	return work;
}

int setup_step(struct setup *setup)
{
	uint64_t next;
	int work;

	pthread_mutex_lock(&setup->lock);
	work = setup->stopping ? 0 : turn(setup, &next);
	pthread_mutex_unlock(&setup->lock);
	return work;
}

static void *run(void *arg)
{
	struct setup *setup = arg;

	pthread_mutex_lock(&setup->lock);
	while (!setup->stopping) {
		uint64_t next;

		turn(setup, &next);
		if (setup->stopping)
			break;
		setup->sleeping_until = next;
		pthread_mutex_unlock(&setup->lock);
		fd_sleep(setup->epoll_fd, setup->wake_fd, next);
		pthread_mutex_lock(&setup->lock);
		setup->sleeping_until = 0;
		fd_drain(setup->wake_fd);
	}
	pthread_mutex_unlock(&setup->lock);
	return NULL;
}

int setup_open(struct setup *setup)
{
	int rc;

	pthread_mutex_init(&setup->lock, NULL);
	list_init(&setup->jobs);
	list_init(&setup->strangers);
	list_init(&setup->sessions);
	list_init(&setup->ports);
	list_init(&setup->parties);
	list_init(&setup->retired);
	setup->reclaim_at = NEVER;
	setup->epoll_fd = fd_epoll();
	setup->wake_fd = fd_event();

	rc = setup->epoll_fd < 0 || setup->wake_fd < 0
		     ? fail_errno("opening set-up's descriptors")
		     : secret_read_file(&setup->key, setup->settings->security.key_file);
	if (rc == 0)
		rc = fabrics_open(setup);
	if (rc == 0)
		rc = token_random(&setup->incarnation);
	if (rc == 0 && !setup->manual_engine) {
		rc = placement_start_thread(NULL, "weft-setup", run, setup, &setup->thread);
		setup->has_thread = rc == 0;
	}
	return rc;
}

void setup_close(struct setup *setup)
{
	if (setup_enter(setup) < 0)
		return;
	setup->closed = true;
	listener_close_all(setup);
	party_abandon_all(setup);
	setup_leave(setup);
}

bool setup_has_endpoints(struct setup *setup)
{
	bool any;

	pthread_mutex_lock(&setup->lock);
	any = !list_is_empty(&setup->parties);
	pthread_mutex_unlock(&setup->lock);
	return any;
}

void setup_stop(struct setup *setup)
{
	pthread_mutex_lock(&setup->lock);
	setup->stopping = true;
	setup_wake_by(setup, 0);
	pthread_mutex_unlock(&setup->lock);
	if (setup->has_thread)
		pthread_join(setup->thread, NULL);

	pthread_mutex_lock(&setup->lock);
	port_close_all(setup);
	fabrics_stop(setup);
	fd_close(&setup->epoll_fd);
	fd_close(&setup->wake_fd);
	/* A thread that steps the engine may still be about to hand endpoints to the lanes. */
	do
		reclaim(setup);
	while (setup->reclaimers);
	pthread_mutex_unlock(&setup->lock);
}

void setup_destroy(struct setup *setup)
{
	fabrics_close(setup);
	pthread_mutex_destroy(&setup->lock);
}
