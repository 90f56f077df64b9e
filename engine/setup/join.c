#include "engine/setup/join.h"

#include "engine/base/clock.h"
#include "engine/setup/route.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)

enum {
	/* A link that has been down for so many pauses is back within one more. */
	PAUSES_PER_OUTAGE = 4,
	/* In units of engine.failover_time: a shorter life is a flap, and the longest wait for one.
	 */
	STABLE_LIFE = 30,
	FLAP_PAUSE_MAX = 4,
	FLAPS_MAX = 20,
};

enum join_stage {
	JOIN_PAUSED,
	JOIN_CONNECTING,
	JOIN_GREETING,
	JOIN_TESTING,
};

struct joiner {
	struct job job;
	struct session *session;
	unsigned int index;
	enum join_stage stage;
	uint64_t down_since;
	bool has_warned;
	struct suitor suitor;
};

static struct slot *slot_of(const struct joiner *joiner)
{
	return &joiner->session->slots[joiner->index];
}

static uint64_t failover_time(const struct session *session)
{
	return session->party->setup->settings->engine.failover_time;
}

static uint64_t pause_of(const struct joiner *joiner, uint64_t now)
{
	const struct session *session = joiner->session;
	uint64_t longest = session->is_urgent ? failover_time(session) / 3 : LONGEST_PAUSE;

	return max_u64(min_u64((now - joiner->down_since) / PAUSES_PER_OUTAGE, longest),
		       SHORTEST_PAUSE);
}

/* Starting afresh finds a mended network sooner than the kernel's own retries would. */
static void allow(struct joiner *joiner, uint64_t at_least)
{
	uint64_t now = clock_now();

	job_set_deadline(&joiner->job, now + max_u64(at_least, pause_of(joiner, now)));
}

static void destroy(struct job *job)
{
	struct joiner *joiner = container_of(job, struct joiner, job);

	job_end(job);
	suitor_clear(&joiner->suitor);
	slot_of(joiner)->joiner = NULL;
	free(joiner);
}

/* For a driver with ports, any socket will do: for its handshake, and as the standby. */
static bool may_roam(const struct session *session)
{
	return session->party->setup->drivers[session->slots[0].driver]->devices;
}

static void move_on(struct joiner *joiner)
{
	if (may_roam(joiner->session))
		slot_of(joiner)->rail = (slot_of(joiner)->rail + 1) % joiner->session->rail_count;
}

static void try_later(struct joiner *joiner, int error)
{
	const struct slot *slot = slot_of(joiner);
	/* A peer that has closed again by now turns the link away. */
	bool is_ordinary = slot->joined_at || joiner->has_warned || error == -EACCES ||
			   error == -ECONNRESET || error == -ECONNREFUSED ||
			   clock_now() - joiner->down_since < failover_time(joiner->session);
	char text[NET_TEXT_MAX];

	log_write(is_ordinary ? LOG_DEBUG : LOG_WARN,
		  "link %u to %s did not come up (%s); check that network, or leave it out of "
		  "tcp.interfaces",
		  joiner->index, net_format(&joiner->session->rails[slot->rail], text),
		  failure_text());
	joiner->has_warned |= !is_ordinary;
	job_unwatch(&joiner->job);
	suitor_clear(&joiner->suitor);
	move_on(joiner);
	joiner->stage = JOIN_PAUSED;
	allow(joiner, 0);
}

static int explain(int error)
{
	return fail(error, "%s", error_name(error));
}

static int dial(struct joiner *joiner)
{
	struct party *party = joiner->session->party;
	unsigned int rail = slot_of(joiner)->rail;
	/* The program chose its source for the first of them. */
	const union net_address *source = rail ? NULL : steering_source(&party->steering);
	int fd = route_connect(party->setup->settings, &party->steering, source,
			       &joiner->session->rails[rail]);

	suitor_init(&joiner->suitor, party, fd);
	if (fd < 0)
		return explain(fd);
	joiner->stage = JOIN_CONNECTING;
	allow(joiner, failover_time(joiner->session) / 3);
	return job_watch(&joiner->job, fd, EPOLLOUT);
}

static int greet(struct joiner *joiner)
{
	int rc = route_outcome(joiner->suitor.fd);

	if (rc < 0)
		return explain(rc);
	slot_of(joiner)->epoch++;
	rc = suitor_join(&joiner->suitor, joiner->session, joiner->index);
	return rc < 0 ? rc : job_watch(&joiner->job, joiner->suitor.fd, EPOLLIN);
}

static int finish(struct joiner *joiner)
{
	struct link *link;
	int rc;

	job_unwatch(&joiner->job);
	rc = suitor_take_link(&joiner->suitor, &link);
	if (rc < 0)
		return rc;
	if (!session_report(joiner->session, joiner->index, slot_of(joiner)->epoch, link)) {
		link->driver->close(link);
		return fail(-ENOMEM, "no memory");
	}
	slot_of(joiner)->joined_at = clock_now();
	joiner->session->is_urgent = false;
	return SUITOR_IS_DONE;
}

/* `rc` is what the suitor returned. */
static void go_on(struct joiner *joiner, int rc)
{
	if (rc == SUITOR_IS_DONE)
		rc = finish(joiner);
	if (rc < 0) {
		try_later(joiner, rc);
	} else if (rc == SUITOR_IS_DONE) {
		destroy(&joiner->job);
	} else if (rc == SUITOR_TESTS) {
		joiner->stage = JOIN_TESTING;
		job_set_deadline(&joiner->job, suitor_next_test(&joiner->suitor));
	} else {
		joiner->stage = JOIN_GREETING;
		allow(joiner, 2 * failover_time(joiner->session));
	}
}

static void ready(struct job *job)
{
	struct joiner *joiner = container_of(job, struct joiner, job);

	go_on(joiner,
	      joiner->stage == JOIN_CONNECTING ? greet(joiner) : suitor_advance(&joiner->suitor));
}

static void expired(struct job *job)
{
	struct joiner *joiner = container_of(job, struct joiner, job);
	int rc;

	if (joiner->stage == JOIN_TESTING) {
		go_on(joiner, suitor_resume(&joiner->suitor));
		return;
	}
	rc = joiner->stage == JOIN_PAUSED ? dial(joiner) : fail(-ETIMEDOUT, "no answer");
	if (rc < 0)
		try_later(joiner, rc);
}

static const struct job_ops joiner_ops = { ready, expired, destroy };

static struct joiner *start(struct session *session, unsigned int index, uint64_t pause)
{
	struct joiner *joiner = calloc(1, sizeof(*joiner));

	if (!joiner) {
		log_write(LOG_WARN, "no memory to dial link %u of a connection", index);
		return NULL;
	}
	joiner->session = session;
	joiner->index = index;
	joiner->down_since = clock_now();
	joiner->suitor.fd = -1;
	session->slots[index].joiner = joiner;
	job_start(&joiner->job, session->party->setup, &joiner_ops, session);
	job_set_deadline(&joiner->job, joiner->down_since + pause);
	return joiner;
}

void join_begin(struct session *session, const struct rails *rails, const struct terms *terms)
{
	session->rail_count = rails->count;
	memcpy(session->rails, rails->addresses, sizeof(session->rails));
	for (unsigned int i = 0; i < session->links; i++) {
		bool is_standby = terms->has_standby && i + 1 == session->links;

		if (session->slots[i].joined_at)
			continue;
		session->slots[i].rail =
			is_standby ? rails_first_idle(rails, i) : i % rails->chosen;
		start(session, i, 0);
	}
}

/* Each return of a flapping link costs a stall when it goes again. */
static uint64_t damp(const struct session *session, struct slot *slot, uint64_t now)
{
	bool has_flapped = now - slot->joined_at < STABLE_LIFE * failover_time(session);

	slot->flaps = has_flapped ? (unsigned int)min_u64(slot->flaps + 1, FLAPS_MAX) : 0;
	return min_u64(SHORTEST_PAUSE << slot->flaps, FLAP_PAUSE_MAX * failover_time(session));
}

void join_again(struct session *session, unsigned int index, enum redial why)
{
	struct slot *slot = &session->slots[index];
	uint64_t now = clock_now();

	if (!session->rail_count)
		return;
	session->is_urgent |= why == REDIAL_AT_ONCE;
	/* The links that went earlier may be needed now. */
	for (unsigned int i = 0; i < session->links; i++) {
		struct joiner *joiner = session->slots[i].joiner;

		if (joiner)
			joiner->down_since = now;
		if (joiner && joiner->stage == JOIN_PAUSED)
			job_set_deadline(&joiner->job, now);
	}
	if (slot->joiner)
		return;
	if (why != REDIAL_ELSEWHERE)
		start(session, index, why == REDIAL_AT_ONCE ? 0 : damp(session, slot, now));
	else if (may_roam(session) && session->rail_count > 1 && start(session, index, 0))
		move_on(slot->joiner);
}
