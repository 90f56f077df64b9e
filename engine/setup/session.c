#include "engine/setup/session.h"

#include "engine/setup/terms.h"

#include <stdlib.h>

static unsigned int index_of(const struct setup *setup, const struct driver *driver)
{
	unsigned int index = 0;

	while (setup->drivers[index] != driver)
		index++;
	return index;
}

static uint16_t port_of(struct fabric *fabric, const struct link *link)
{
	for (unsigned int i = 0; fabric && link->port && i < fabric->port_count; i++) {
		struct port_facts facts;

		fabric->driver->devices->describe(fabric, i, &facts);
		if (strcmp(facts.name, link->port) == 0)
			return (uint16_t)(1U << i);
	}
	return ALL_PORTS;
}

static struct slot slot_for(const struct setup *setup, const struct link *link)
{
	struct slot slot = { .driver = index_of(setup,
						link ? link->driver : terms_socket_driver(setup)) };

	if (link) {
		slot.ports = port_of(setup->fabrics[slot.driver], link);
		slot.epoch = FIRST_EPOCH;
		slot.joined_at = 1;
	}
	return slot;
}

struct session *session_open(struct party *party, int peer, const struct report *report,
			     const struct token *id, const struct secret *secret, struct port *port)
{
	struct session *session;

	if (report->terms.links == 1)
		return NULL;
	session = malloc(sizeof(*session));
	if (!session) {
		log_write(LOG_WARN, "no memory to let links join the connection with %s",
			  report->terms.address);
		return NULL;
	}
	*session = (struct session){ .party = party,
				     .peer = peer,
				     .id = *id,
				     .secret = *secret,
				     .links = report->terms.links,
				     .port = port,
				     .port_number = port ? port->number : 0 };
	for (unsigned int i = 0; i < session->links; i++)
		session->slots[i] = slot_for(party->setup, report->links[i]);
	if (port)
		port->sessions++;
	list_append(&party->setup->sessions, &session->node);
	party->contacts[peer].session = session;
	return session;
}

void session_close(struct session *session)
{
	if (!session)
		return;
	setup_abort_jobs(session->party->setup, session);
	if (session->port)
		session->port->sessions--;
	session->party->contacts[session->peer].session = NULL;
	list_remove(&session->node);
	free(session);
}

struct session *session_find(struct setup *setup, const struct token *id)
{
	list_for_each(node, &setup->sessions) {
		struct session *session = container_of(node, struct session, node);

		if (!session->rail_count && token_equal(&session->id, id))
			return session;
	}
	return NULL;
}

void sessions_forget_port(struct port *port)
{
	list_for_each(node, &port->setup->sessions) {
		struct session *session = container_of(node, struct session, node);

		if (session->port == port)
			session->port = NULL;
	}
}

void sessions_adopt(struct port *port)
{
	list_for_each(node, &port->setup->sessions) {
		struct session *session = container_of(node, struct session, node);

		if (!session->port && session->port_number == port->number) {
			session->port = port;
			port->sessions++;
		}
	}
}

struct site session_site(const struct session *session, unsigned int index)
{
	const struct party *party = session->party;
	const struct slot *slot = &session->slots[index];
	struct site site =
		steering_site(&party->steering, party->setup, party->setup->fabrics[slot->driver],
			      party->endpoint->lane);

	site.ports &= slot->ports;
	site.is_retry = true;
	return site;
}

bool session_report(struct session *session, unsigned int index, uint64_t epoch, struct link *link)
{
	struct report *report = report_new(session->party->endpoint, session->peer);

	if (!report)
		return false;
	report->links[index] = link;
	report->epoch = epoch;
	report->is_join = true;
	report_send(report);
	return true;
}
