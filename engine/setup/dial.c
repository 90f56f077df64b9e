#include "engine/setup/dial.h"

#include "engine/base/clock.h"
#include "engine/setup/join.h"
#include "engine/setup/lookup.h"
#include "engine/setup/route.h"
#include "engine/setup/suitor.h"
#include "engine/setup/terms.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define SHORTEST_PAUSE (2 * MILLISECOND)
#define LONGEST_PAUSE (250 * MILLISECOND)

/* A listener that is besieged by strangers may drop an honest caller. */
enum {
	HANGUPS_FORGIVEN = 4
};

enum dial_stage {
	DIAL_PAUSED,
	DIAL_RESOLVING,
	DIAL_CONNECTING,
	DIAL_GREETING,
	DIAL_TESTING, /* the driver is waiting for its links to answer */
};

/* A round looks the address up, and tries each result in turn. */
struct dial {
	struct job job;
	struct party *party;
	struct contact *contact;
	struct report *report;
	int peer;
	enum dial_stage stage;
	struct address address;
	struct lookup *lookup;
	unsigned int next_target, hangups;
	uint64_t round_deadline, pause, retry_until;
	uint64_t besieged_deadline;
	uint64_t crossed_deadline; /* how long the peer's own handshake may take */
	int error;		   /* the round's most telling one so far */
	char problem[LOG_LINE_MAX / 2];
	struct suitor suitor;
};

static void end_attempt(struct dial *dial)
{
	job_unwatch(&dial->job);
	suitor_clear(&dial->suitor);
	dial->contact->greeting = false;
}

static void destroy(struct job *job)
{
	struct dial *dial = container_of(job, struct dial, job);

	end_attempt(dial);
	job_end(job);
	lookup_put(dial->lookup);
	report_free(dial->report);
	free(dial);
}

static void settle(struct dial *dial)
{
	dial->contact->settled = true;
	report_send(dial->report);
	dial->report = NULL;
}

static void give_up(struct dial *dial)
{
	char name[ADDRESS_NAME_MAX], rank[32] = "";

	/* A token that the rank itself gave out was right once. */
	if (dial->error == -EACCES && endpoint_has_ranks(dial->party->endpoint) &&
	    token_is_set(&dial->address.token)) {
		dial->error = -ECONNREFUSED;
		snprintf(dial->problem, sizeof(dial->problem), "it has closed that communicator");
	}
	if (dial->error == -EKEYREJECTED)
		dial->error = -EACCES;
	if (endpoint_has_ranks(dial->party->endpoint))
		snprintf(rank, sizeof(rank), "rank %d at ", dial->peer);
	failure_set("cannot connect to %s%s: %s", rank, address_name(&dial->address, name),
		    dial->problem);
	failure_save(dial->report->text);
	dial->report->error = dial->error == -EALREADY ? -ECONNREFUSED : dial->error;
	settle(dial);
	destroy(&dial->job);
}

static bool may_pass(int error)
{
	return error == -ECONNREFUSED || error == -EHOSTDOWN || error == -EHOSTUNREACH ||
	       error == -ENETUNREACH || error == -ENXIO || error == -ECONNRESET;
}

static bool should_retry(struct dial *dial, uint64_t now)
{
	if (dial->contact->accepting || dial->contact->settled)
		return true;
	if (dial->error == -EALREADY) {
		if (!dial->crossed_deadline)
			dial->crossed_deadline = dial->round_deadline;
		return now < max_u64(dial->crossed_deadline, dial->retry_until);
	}
	if (dial->error == -ECONNRESET &&
	    (dial->hangups++ < HANGUPS_FORGIVEN || now < dial->besieged_deadline))
		return true;
	return may_pass(dial->error) && now < dial->retry_until;
}

static void end_round(struct dial *dial)
{
	uint64_t now = clock_now();

	job_unwatch(&dial->job);
	if (!should_retry(dial, now)) {
		give_up(dial);
		return;
	}
	dial->stage = DIAL_PAUSED;
	dial->pause = min_u64(max_u64(dial->pause * 3 / 2, SHORTEST_PAUSE), LONGEST_PAUSE);
	job_set_deadline(&dial->job, now + dial->pause);
}

/* A listener's own refusal says more than an address that led nowhere. */
static void note_failure(struct dial *dial, int error)
{
	if (dial->error && (!may_pass(dial->error) || (may_pass(error) && error != -ECONNRESET)))
		return;
	dial->error = error;
	snprintf(dial->problem, sizeof(dial->problem), "%.*s", (int)sizeof(dial->problem) - 1,
		 failure_text());
}

static int explain_silence(const struct dial *dial)
{
	return fail(
		-EHOSTDOWN,
		"no answer within %g s (engine.peer_timeout): it is stopped, or a firewall is in "
		"the way (see tcp.port_range and tcp.advertise)",
		clock_seconds(dial->job.setup->settings->engine.peer_timeout));
}

static int explain_connect(const struct dial *dial, int error)
{
	char host[NET_TEXT_MAX];

	if (error == -EADDRNOTAVAIL && steering_source(&dial->party->steering))
		return fail(error, "the source %s is not an address of this host that can reach it",
			    net_format_host(steering_source(&dial->party->steering), host));
	if (error == -ETIMEDOUT)
		return explain_silence(dial);
	if (error == -ECONNREFUSED)
		return fail(error,
			    "nothing listens there: the peer has not started or has ended, or "
			    "the address is wrong");
	errno = -error;
	return fail_errno("dialling");
}

static void try_next_target(struct dial *dial)
{
	struct lookup *lookup = dial->lookup;

	end_attempt(dial);
	while (dial->next_target < lookup->count) {
		uint64_t now = clock_now();
		uint64_t left = dial->round_deadline > now ? dial->round_deadline - now : 0;
		uint64_t share = left / (lookup->count - dial->next_target);
		int fd = route_connect(dial->job.setup->settings, &dial->party->steering,
				       steering_source(&dial->party->steering),
				       &lookup->found[dial->next_target++]);
		int rc = fd < 0 ? explain_connect(dial, fd) : job_watch(&dial->job, fd, EPOLLOUT);

		suitor_init(&dial->suitor, dial->party, fd);
		if (rc == 0) {
			dial->stage = DIAL_CONNECTING;
			job_set_deadline(&dial->job, now + share);
			return;
		}
		note_failure(dial, rc);
		end_attempt(dial);
	}
	end_round(dial);
}

static void on_resolved(struct dial *dial)
{
	struct lookup *lookup = dial->lookup;

	if (!atomic_load(&lookup->done)) {
		note_failure(dial, fail(-ENXIO, "the name server did not answer in time"));
		end_round(dial);
		return;
	}
	if (!lookup->count)
		note_failure(dial, fail(-ENXIO, "%s", lookup->problem));
	route_order(dial->job.setup->settings, &dial->party->steering, lookup->found,
		    lookup->count);
	try_next_target(dial);
}

static void start_round(struct dial *dial)
{
	const struct setup *setup = dial->job.setup;
	int rc = 0;

	/* An event can hand out a communicator while it is still learning where the ranks are. */
	if (!dial->contact->address) {
		job_set_deadline(&dial->job, clock_now() + SHORTEST_PAUSE);
		return;
	}
	address_parse(&dial->address, dial->contact->address);
	if (token_is_set(&dial->contact->token))
		dial->address.token = dial->contact->token;
	dial->error = 0;
	dial->next_target = 0;
	dial->round_deadline = clock_now() + setup->settings->engine.peer_timeout;
	lookup_put(dial->lookup);
	dial->lookup = lookup_start(&dial->address, !setup->manual_engine);
	if (!dial->lookup)
		rc = fail(-ENOMEM, "no memory");
	else if (dial->lookup->fd >= 0)
		rc = job_watch(&dial->job, dial->lookup->fd, EPOLLIN);

	if (rc < 0) {
		note_failure(dial, rc);
		end_round(dial);
	} else if (dial->lookup->fd < 0) {
		on_resolved(dial);
	} else {
		dial->stage = DIAL_RESOLVING;
		job_set_deadline(&dial->job, dial->round_deadline);
	}
}

static const union net_address *target_of(const struct dial *dial)
{
	return &dial->lookup->found[dial->next_target - 1];
}

static int greet(struct dial *dial)
{
	int rc = route_outcome(dial->suitor.fd);

	if (rc < 0)
		return explain_connect(dial, rc);
	if (dial->contact->accepting)
		return fail(-EALREADY, "its own handshake did not finish");
	dial->stage = DIAL_GREETING;
	dial->contact->greeting = true;
	job_set_deadline(&dial->job, dial->round_deadline);
	rc = suitor_greet(&dial->suitor, &dial->address, target_of(dial), dial->peer);
	return rc < 0 ? rc : job_watch(&dial->job, dial->suitor.fd, EPOLLIN);
}

static int establish(struct dial *dial)
{
	struct suitor *suitor = &dial->suitor;
	struct token id = letter_token(&suitor->welcome, FIELD_SESSION);
	struct session *session;
	int rc;

	job_unwatch(&dial->job);
	terms_set_addresses(&suitor->terms, suitor->fd, target_of(dial));
	rc = suitor_take_links(suitor, dial->report);
	if (rc < 0)
		return rc;
	dial->report->terms = suitor->terms;
	dial->contact->incarnation = letter_token(&suitor->welcome, FIELD_INCARNATION);
	session = session_open(dial->party, dial->peer, dial->report, &id, &suitor->secret, NULL);
	if (session)
		join_begin(session, &suitor->rails, &suitor->terms);
	settle(dial);
	return 1;
}

/* `rc` is what the suitor returned. */
static void go_on(struct dial *dial, int rc)
{
	if (rc == SUITOR_TESTS) {
		dial->stage = DIAL_TESTING;
		job_set_deadline(&dial->job, suitor_next_test(&dial->suitor));
		return;
	}
	if (dial->stage == DIAL_TESTING) {
		dial->stage = DIAL_GREETING;
		job_set_deadline(&dial->job, dial->round_deadline);
	}
	if (rc == SUITOR_IS_DONE)
		rc = establish(dial);
	if (rc > 0) {
		destroy(&dial->job);
	} else if (rc < 0) {
		/* Thousands of ranks may start at once, and each is a stranger until its proof is
		 * read. */
		if (dial->suitor.is_challenged && !dial->suitor.welcomed &&
		    !dial->besieged_deadline)
			dial->besieged_deadline = dial->round_deadline;
		note_failure(dial, rc);
		try_next_target(dial);
	}
}

static void ready(struct job *job)
{
	struct dial *dial = container_of(job, struct dial, job);

	if (dial->contact->settled)
		destroy(job);
	else if (dial->stage == DIAL_RESOLVING)
		on_resolved(dial);
	else
		go_on(dial,
		      dial->stage == DIAL_CONNECTING ? greet(dial) : suitor_advance(&dial->suitor));
}

static void expired(struct job *job)
{
	struct dial *dial = container_of(job, struct dial, job);

	if (dial->contact->settled) {
		destroy(job);
	} else if (dial->stage == DIAL_PAUSED) {
		start_round(dial);
	} else if (dial->stage == DIAL_RESOLVING) {
		on_resolved(dial);
	} else if (dial->stage == DIAL_TESTING) {
		go_on(dial, suitor_resume(&dial->suitor));
	} else {
		/* A listener that took the call and then fell silent has used up the round. */
		if (dial->stage == DIAL_GREETING) {
			dial->next_target = dial->lookup->count;
			dial->error = 0;
		}
		note_failure(dial, explain_silence(dial));
		try_next_target(dial);
	}
}

static const struct job_ops dial_ops = { ready, expired, destroy };

int dial_start(struct party *party, int peer)
{
	struct dial *dial = calloc(1, sizeof(*dial));
	struct report *report = report_new(party->endpoint, peer);

	if (!dial || !report) {
		free(dial);
		report_free(report);
		return fail(-ENOMEM, "no memory for a handshake");
	}
	dial->party = party;
	dial->contact = &party->contacts[peer];
	dial->report = report;
	dial->peer = peer;
	dial->retry_until = party->is_patient
				    ? clock_now() + party->setup->settings->engine.start_timeout
				    : party->retry_until;
	dial->suitor.fd = -1;
	/* The first round too starts on set-up's thread, so a lane that asks makes no slow call. */
	job_start(&dial->job, party->setup, &dial_ops, party);
	job_set_deadline(&dial->job, 0);
	return 0;
}
