#include "engine/setup/join.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/setup/route.h"
#include "engine/setup/terms.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

struct session {
	struct job job;
	struct list node;
	struct party *party;
	struct port *port;
	struct token id;
	int peer;
	unsigned int missing; /* a bit for each link */
};

struct joiner {
	struct job job;
	struct report *report;
	struct token session;
	union net_address target;
	unsigned int index;
	int fd;
	bool asked;
	struct letter in;
};

void join_finish(struct setup *setup, struct report *report, unsigned int index, int *fd)
{
	if (terms_socket_driver(setup)->adopt(setup->settings, *fd, &report->links[index]) < 0) {
		log_write(LOG_WARN, "link %u could not join: %s", index, failure_text());
		report_free(report);
		return;
	}
	*fd = -1;
	report_send(report);
}

static void end_session(struct job *job)
{
	struct session *session = container_of(job, struct session, job);

	if (session->port)
		session->port->awaited_joins--;
	list_remove(&session->node);
	job_end(job);
	free(session);
}

static void session_expired(struct job *job)
{
	struct setup *setup = job->setup;

	end_session(job);
	port_close_unused(setup, false);
}

static const struct job_ops session_ops = { NULL, session_expired, end_session };

void join_expect(struct party *party, int peer, struct port *port, const struct token *id,
		 unsigned int links)
{
	struct session *session = malloc(sizeof(*session));
	struct setup *setup = party->setup;

	if (!session)
		return;
	*session = (struct session){
		.party = party, .port = port, .id = *id, .peer = peer, .missing = (1U << links) - 2
	};
	port->awaited_joins++;
	list_append(&setup->sessions, &session->node);
	job_start(&session->job, setup, &session_ops, party);
	job_set_deadline(&session->job, clock_now() + setup->settings->engine.peer_timeout);
}

struct report *join_admit(struct setup *setup, const struct token *id, uint64_t index, int fd)
{
	list_for_each(node, &setup->sessions) {
		struct session *session = container_of(node, struct session, node);
		if (!token_equal(&session->id, id) || index >= LINKS_MAX ||
		    !(session->missing & 1U << index))
			continue;
		session->missing &= ~(1U << index);
		/* Not at once, since that could close the port which is calling. */
		if (!session->missing)
			job_set_deadline(&session->job, 0);
		steering_mark_socket(&session->party->steering, fd);
		return report_new(session->party->endpoint, session->peer);
	}
	return NULL;
}

void join_forget_port(struct port *port)
{
	list_for_each(node, &port->setup->sessions) {
		struct session *session = container_of(node, struct session, node);

		if (session->port == port)
			session->port = NULL;
	}
}

static void end_joiner(struct job *job)
{
	struct joiner *joiner = container_of(job, struct joiner, job);

	job_end(job);
	fd_close(&joiner->fd);
	report_free(joiner->report);
	free(joiner);
}

static void give_up(struct joiner *joiner, int error)
{
	char text[NET_TEXT_MAX];
	/* A peer that has closed again by now turns the link away. */
	bool ordinary = error == -EACCES || error == -ECONNRESET || error == -ECONNREFUSED;

	log_write(ordinary ? LOG_INFO : LOG_WARN,
		  "link %u to %s did not come up (%s); check that network, or lower tcp.links",
		  joiner->index, net_format(&joiner->target, text), error_name(error));
	end_joiner(&joiner->job);
}

static int ask(struct joiner *joiner)
{
	struct letter join;
	int rc = route_outcome(joiner->fd);

	letter_start(&join, LETTER_JOIN);
	letter_add(&join, FIELD_SESSION, &joiner->session, TOKEN_BYTES);
	letter_add_number(&join, FIELD_LINK_INDEX, joiner->index);
	joiner->asked = true;
	if (rc == 0)
		rc = letter_send(&join, joiner->fd);
	return rc < 0 ? rc : job_watch(&joiner->job, joiner->fd, EPOLLIN);
}

static void joiner_ready(struct job *job)
{
	struct joiner *joiner = container_of(job, struct joiner, job);
	int rc = joiner->asked ? letter_read(&joiner->in, joiner->fd) : ask(joiner);

	if (rc > 0 && letter_type(&joiner->in) != LETTER_READY)
		rc = -EACCES;
	if (rc < 0) {
		give_up(joiner, rc);
	} else if (rc > 0) {
		job_unwatch(job);
		join_finish(job->setup, joiner->report, joiner->index, &joiner->fd);
		joiner->report = NULL;
		end_joiner(job);
	}
}

static void joiner_expired(struct job *job)
{
	give_up(container_of(job, struct joiner, job), -ETIMEDOUT);
}

static const struct job_ops joiner_ops = { joiner_ready, joiner_expired, end_joiner };

static void dial_link(struct party *party, int peer, const struct token *session,
		      const union net_address *target, unsigned int index)
{
	struct joiner *joiner = calloc(1, sizeof(*joiner));
	struct report *report = report_new(party->endpoint, peer);
	const struct settings *settings = party->setup->settings;
	int rc;

	if (!joiner || !report) {
		free(joiner);
		report_free(report);
		return;
	}
	joiner->index = index;
	joiner->report = report;
	joiner->session = *session;
	joiner->target = *target;
	job_start(&joiner->job, party->setup, &joiner_ops, party);
	job_set_deadline(&joiner->job, clock_now() + settings->engine.peer_timeout);
	joiner->fd = route_connect(settings, &party->steering, NULL, target);
	rc = joiner->fd < 0 ? joiner->fd : job_watch(&joiner->job, joiner->fd, EPOLLOUT);
	if (rc < 0)
		give_up(joiner, rc);
}

void join_dial_all(struct party *party, int peer, const union net_address *first,
		   const struct letter *welcome, unsigned int links)
{
	struct token session = letter_token(welcome, FIELD_SESSION);
	union net_address rails[NET_ADDRESSES_MAX] = { *first };
	unsigned int count = 1;
	struct field_value value;
	char host[NET_TEXT_MAX];

	for (size_t cursor = 0;
	     count < NET_ADDRESSES_MAX && letter_next(welcome, FIELD_HOST, &cursor, &value);) {
		if (net_parse_host(field_text(value, host, sizeof(host)), &rails[count]))
			net_set_port(&rails[count++], net_port(first));
	}
	count = route_keep_rails(party->setup->settings, &party->steering, rails, count);
	for (unsigned int index = 1; index < links; index++)
		dial_link(party, peer, &session, &rails[index % count], index);
}
