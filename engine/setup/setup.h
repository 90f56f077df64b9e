/*
 * An engine's control plane: ports, handshakes, and the grace periods of closed endpoints. It has a
 * thread of its own, so that none of this takes a lane or disturbs a poller. One lock guards all of
 * it. A lane may take that lock; whoever holds it never takes a lane, and only pushes to inboxes.
 */
#ifndef ENGINE_SETUP_SETUP_H
#define ENGINE_SETUP_SETUP_H

#include "engine/base/list.h"
#include "engine/base/token.h"
#include "engine/driver.h"
#include "engine/driver_device.h"
#include "engine/progress/lane.h"
#include "engine/setup/proof.h"

enum {
	DRIVERS_MAX = 8,
	ANY_LANE = -1
};

/* Something that waits for a descriptor, a deadline or both. All three calls hold the lock. */
struct job {
	struct list node;
	struct list due_node; /* while it waits for its `expired` within one turn */
	struct setup *setup;
	const void *owner; /* what setup_abort_jobs() finds it by */
	int fd;		   /* the one that is watched, or -1 */
	uint64_t deadline;
	const struct job_ops {
		void (*ready)(struct job *job);
		void (*expired)(struct job *job);
		void (*abort)(struct job *job); /* ends it without a word, and no other job */
	} * ops;
};

struct setup {
	/* Fixed. */
	const struct settings *settings;
	struct registry *registry;
	struct lane *const *lanes;
	unsigned int lane_count;
	uint64_t manual_engine;
	const struct driver *drivers[DRIVERS_MAX + 1]; /* in order of preference; ends with NULL */
	struct fabric *fabrics[DRIVERS_MAX];	       /* of those that have ports */
	struct {
		const char *name;
		char reason[LOG_LINE_MAX];
	} unusable[DRIVERS_MAX + 1]; /* every other driver; ends with a NULL name */
	struct token incarnation;
	struct secret key; /* of security.key_file */
	int epoll_fd, wake_fd;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	bool closed; /* nothing new may start */
	bool stopping;
	struct list jobs;
	struct job event_jobs[DRIVERS_MAX]; /* the fabrics' */
	uint64_t sleeping_until;	    /* 0 while the thread is awake */
	struct list strangers; /* accepted sockets that have not proved anything, oldest first */
	unsigned int stranger_count;
	struct list sessions;
	struct list ports;
	struct port *shared_port;
	struct list parties;
	struct list retired; /* parties that wait for a grace period */
	uint64_t reclaim_at;
	unsigned int reclaimers; /* threads that are in a grace period, without the lock */
	unsigned int lane_load[LANES_MAX];
};

/* These take the lock themselves. */

/* The fixed fields up to `manual_engine` are set already. */
int setup_open(struct setup *setup);
/* Does what is due, for an engine without threads. The caller holds no lane. */
int setup_step(struct setup *setup);
/* Closes the listeners, starts closing every endpoint, and admits nothing new. */
void setup_close(struct setup *setup);
bool setup_has_endpoints(struct setup *setup);
/* Ends the thread and the last jobs. Then, once readers are gone, frees the closed endpoints. */
void setup_stop(struct setup *setup);
void setup_destroy(struct setup *setup);

/* Takes the lock and returns 0, or fails with -EBADF if the engine has closed. */
int setup_enter(struct setup *setup);
void setup_leave(struct setup *setup);

/* These need the lock. */

void job_start(struct job *job, struct setup *setup, const struct job_ops *ops, const void *owner);
/* Watches `fd` for epoll `events`, in place of any other. Stop watching before closing it. */
int job_watch(struct job *job, int fd, uint32_t events);
void job_unwatch(struct job *job);
void job_set_deadline(struct job *job, uint64_t deadline);
void job_end(struct job *job);
void setup_abort_jobs(struct setup *setup, const void *owner);
/* Makes sure that the thread is awake by then. */
void setup_wake_by(struct setup *setup, uint64_t deadline);

#endif
