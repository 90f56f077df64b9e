#include "engine/setup/greeter.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/progress/event_queue.h"
#include "engine/setup/join.h"
#include "engine/setup/listener.h"
#include "engine/setup/terms.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

/* An honest peer sends its hello at once, and tries again if it is dropped before that. */
enum {
	STRANGERS_MAX = 128
};

struct greeter {
	struct job job; /* owned by the port, and by the listener once the hello has named one */
	struct list stranger_node;
	struct port *port;
	struct listener *listener;
	struct contact *contact; /* if the listener is a communicator's */
	int rank;
	int fd;
	struct token incarnation, session;
	struct terms terms;
	struct steering steering; /* the listener's, with the caller's traffic class */
	bool offered[DRIVERS_MAX];
	void *offers[DRIVERS_MAX];
	struct lane *lane;     /* counted in its load from the hello on */
	struct parley *parley; /* of the driver last chosen, if that has ports */
	struct letter in;
};

static void stop_being_strange(struct greeter *greeter)
{
	greeter->job.setup->stranger_count -= list_is_linked(&greeter->stranger_node);
	list_remove(&greeter->stranger_node);
}

static void end_parley(struct greeter *greeter)
{
	if (greeter->parley)
		greeter->parley->driver->devices->end(greeter->parley);
	greeter->parley = NULL;
}

static void destroy(struct job *job)
{
	struct greeter *greeter = container_of(job, struct greeter, job);

	for (unsigned int i = 0; i < DRIVERS_MAX; i++) {
		if (greeter->offers[i])
			job->setup->drivers[i]->discard(greeter->offers[i]);
	}
	end_parley(greeter);
	if (greeter->lane)
		job->setup->lane_load[greeter->lane->index]--;
	if (greeter->contact)
		greeter->contact->accepting = false;
	stop_being_strange(greeter);
	job_end(job);
	fd_close(&greeter->fd);
	free(greeter);
}

/* Every step returns whether the handshake goes on. This one returns false. */
PRINTF_LIKE(3, 4)
static bool reject(struct greeter *greeter, enum rejection code, const char *format, ...)
{
	char text[LOG_LINE_MAX];
	struct letter letter;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log_write(code == REJECT_CROSSED ? LOG_DEBUG : LOG_INFO, "refused %s: %s",
		  greeter->terms.address, text);

	letter_start(&letter, LETTER_REJECT);
	letter_add_number(&letter, FIELD_CODE, code);
	letter_add_text(&letter, FIELD_TEXT, text);
	letter_send(&letter, greeter->fd);
	return false;
}

static bool check_version(struct greeter *greeter, uint64_t *chosen)
{
	uint64_t oldest = letter_number(&greeter->in, FIELD_VERSION_OLDEST, 0);
	uint64_t newest = letter_number(&greeter->in, FIELD_VERSION, 0);

	*chosen = min_u64(newest, WIRE_VERSION_NEWEST);
	if (*chosen >= max_u64(oldest, WIRE_VERSION_OLDEST))
		return true;
	return reject(greeter, REJECT_INCOMPATIBLE,
		      "the listener speaks wire versions %d to %d and the caller %" PRIu64
		      " to %" PRIu64 "; upgrade weft on the older side",
		      WIRE_VERSION_OLDEST, WIRE_VERSION_NEWEST, oldest, newest);
}

static bool find_listener(struct greeter *greeter)
{
	struct token expected = letter_token(&greeter->in, FIELD_EXPECTED_INCARNATION);
	struct token token = letter_token(&greeter->in, FIELD_TOKEN);

	if (token_is_set(&expected) && !token_equal(&expected, &greeter->job.setup->incarnation))
		return reject(greeter, REJECT_STALE,
			      "the address was given out by another process, which has probably "
			      "restarted; get its new address");
	/* The port is open only for links that have yet to join. */
	if (list_is_empty(&greeter->port->listeners) &&
	    greeter->port != greeter->job.setup->shared_port)
		return reject(greeter, REJECT_OTHER, "nothing listens there any more");
	list_for_each(node, &greeter->port->listeners) {
		struct listener *listener = container_of(node, struct listener, node);

		if (token_equal(&listener->token, &token)) {
			greeter->listener = listener;
			return true;
		}
	}
	return reject(greeter, REJECT_TOKEN,
		      "no listener on that port has the token; give both sides the same one, "
		      "and the same rank table if they use one");
}

static bool check_backlog(struct greeter *greeter)
{
	const struct listener *listener = greeter->listener;

	if (atomic_load(&listener->waiting) < listener->backlog)
		return true;
	return reject(greeter, REJECT_OTHER,
		      "%u connections are waiting for weft_accept(); raise the listener's backlog",
		      listener->backlog);
}

static bool claim_contact(struct greeter *greeter, struct party *party, int rank)
{
	struct contact *contact = &party->contacts[rank];

	if (contact->settled && !token_is_set(&contact->incarnation))
		return reject(greeter, REJECT_OTHER, "rank %d had already given up on rank %d",
			      party->endpoint->rank, rank);
	if (contact->settled && !token_equal(&contact->incarnation, &greeter->incarnation))
		return reject(greeter, REJECT_STALE,
			      "another process has been rank %d in this job; restart all its ranks",
			      rank);
	if (contact->settled || contact->accepting ||
	    (contact->greeting && party->endpoint->rank < rank))
		return reject(greeter, REJECT_CROSSED, "the two ranks have a connection already");
	contact->accepting = true;
	greeter->contact = contact;
	greeter->rank = rank;
	return true;
}

static bool check_ranks(struct greeter *greeter)
{
	struct party *party = greeter->listener->party;
	uint64_t size = letter_number(&greeter->in, FIELD_SIZE, 0);
	uint64_t rank = letter_number(&greeter->in, FIELD_RANK, 0);
	uint64_t expected = letter_number(&greeter->in, FIELD_EXPECTED_RANK, 0);

	if (!party != !size)
		return reject(greeter, REJECT_MISMATCH,
			      "one side is a communicator and the other a raw connection");
	if (!party)
		return check_backlog(greeter);
	if (size != (uint64_t)party->endpoint->size ||
	    expected != (uint64_t)party->endpoint->rank || rank >= size || rank == expected)
		return reject(greeter, REJECT_MISMATCH,
			      "rank %" PRIu64 " of %" PRIu64 " looked for rank %" PRIu64
			      " and found rank %d of %d; give every rank the same list",
			      rank, size, expected, party->endpoint->rank, party->endpoint->size);
	return claim_contact(greeter, party, (int)rank);
}

static struct site site_on(const struct greeter *greeter, const struct fabric *fabric)
{
	return steering_site(&greeter->steering, greeter->job.setup, fabric, greeter->lane);
}

static void add_hosts(const struct greeter *greeter, struct letter *welcome)
{
	const struct port *port = greeter->port;
	char host[NET_TEXT_MAX];

	for (unsigned int i = 0; !*port->setup->settings->tcp.advertise && i < port->host_count;
	     i++) {
		if (greeter->listener->hosts >> i & 1)
			letter_add_text(welcome, FIELD_HOST,
					net_format_host(&port->hosts[i], host));
	}
}

static void add_offers(struct greeter *greeter, struct letter *welcome)
{
	const struct setup *setup = greeter->job.setup;

	for (unsigned int i = 0; setup->drivers[i]; i++) {
		const struct driver *driver = setup->drivers[i];
		struct site site = site_on(greeter, setup->fabrics[i]);
		struct driver_blob offer = { 0 };

		if (!terms_find_driver(&greeter->in, driver, NULL))
			continue;
		if (driver->devices)
			driver->devices->offer(setup->fabrics[i], &site, &offer);
		if (driver->offer &&
		    driver->offer(setup->settings, &greeter->offers[i], &offer) < 0) {
			log_write(LOG_WARN, "cannot offer %s to %s: %s", driver->name,
				  greeter->terms.address, failure_text());
			continue;
		}
		greeter->offered[i] = true;
		terms_add_driver(welcome, driver, &offer);
	}
}

/* A driver with ports builds its links on the lane's queues, so the lane is chosen before it is. */
static void choose_lane(struct greeter *greeter)
{
	const struct listener *listener = greeter->listener;
	struct setup *setup = greeter->job.setup;

	greeter->lane = listener->party
				? listener->party->endpoint->lane
				: setup->lanes[party_choose_lane(setup, &listener->options)];
	setup->lane_load[greeter->lane->index]++;
}

static void choose_steering(struct greeter *greeter)
{
	uint64_t traffic_class = letter_number(&greeter->in, FIELD_TRAFFIC_CLASS, UINT64_MAX);

	greeter->steering = greeter->listener->options.steering;
	greeter->steering.has_traffic_class = traffic_class <= UINT8_MAX;
	greeter->steering.traffic_class = (uint8_t)traffic_class;
	steering_mark_socket(&greeter->steering, greeter->fd);
}

static bool on_hello(struct greeter *greeter)
{
	const struct setup *setup = greeter->job.setup;
	struct letter welcome;
	uint64_t version;

	greeter->incarnation = letter_token(&greeter->in, FIELD_INCARNATION);
	if (!check_version(greeter, &version) || !find_listener(greeter) || !check_ranks(greeter))
		return false;
	choose_steering(greeter);
	if (!terms_read(&greeter->terms, &greeter->in, setup, &greeter->steering) ||
	    !token_is_set(&greeter->incarnation))
		return reject(greeter, REJECT_INCOMPATIBLE, "the hello's terms are out of range");
	if (token_random(&greeter->session) < 0)
		return reject(greeter, REJECT_OTHER, "%s", failure_text());
	stop_being_strange(greeter);
	greeter->job.owner = greeter->listener;
	choose_lane(greeter);

	letter_start(&welcome, LETTER_WELCOME);
	letter_add_number(&welcome, FIELD_VERSION, version);
	terms_write(&welcome, setup, &greeter->steering);
	letter_add(&welcome, FIELD_SESSION, &greeter->session, TOKEN_BYTES);
	add_offers(greeter, &welcome);
	add_hosts(greeter, &welcome);
	return letter_send(&welcome, greeter->fd) == 0;
}

static bool send_ready(int fd)
{
	struct letter ready;

	letter_start(&ready, LETTER_READY);
	return letter_send(&ready, fd) == 0;
}

/* A raw listener gets a new endpoint, which stays out of sight until its event is delivered. */
static struct report *prepare_report(struct greeter *greeter, struct party **party)
{
	struct listener *listener = greeter->listener;
	struct party_options options = listener->options;
	struct report *report;

	*party = listener->party;
	if (*party)
		return report_new((*party)->endpoint, greeter->rank);
	options.lane = (int)greeter->lane->index;
	options.steering = greeter->steering;
	if (party_create(greeter->job.setup, -1, 1, &options, false, party) < 0)
		return NULL;
	report = report_new((*party)->endpoint, 0);
	if (report)
		report->event = listener_accept_event(listener, (*party)->endpoint->handle);
	if (report && report->event)
		return report;
	report_free(report);
	endpoint_abandon((*party)->endpoint->handle, CLOSE_FORCE);
	return NULL;
}

/* Returns false if it has left the links to the caller. */
static bool establish(struct greeter *greeter, struct link *const *links, unsigned int count)
{
	const struct driver *driver = links[0]->driver;
	struct report *report;
	struct party *party;

	if (greeter->contact && greeter->contact->settled)
		return reject(greeter, REJECT_CROSSED, "the two ranks have a connection already");
	if (!greeter->contact && !check_backlog(greeter))
		return false;
	report = prepare_report(greeter, &party);
	if (!report)
		return reject(greeter, REJECT_OTHER,
			      "the listener has no memory, or no queue left");

	if (!driver->adopt)
		greeter->terms.links = count;
	if (greeter->terms.links > count)
		join_expect(party, greeter->rank, greeter->port, &greeter->session,
			    greeter->terms.links);
	party->contacts[greeter->rank].settled = true;
	party->contacts[greeter->rank].incarnation = greeter->incarnation;
	/* Before the lane writes to the socket. If this fails, the lane will find the link dead. */
	send_ready(greeter->fd);
	memcpy(report->links, links, count * sizeof(*links));
	if (driver->devices)
		report->lifeline = greeter->fd;
	report->terms = greeter->terms;
	report_send(report);
	return true;
}

static bool decline(struct greeter *greeter)
{
	struct letter letter;

	letter_start(&letter, LETTER_DECLINE);
	letter_add_text(&letter, FIELD_TEXT, failure_text());
	return letter_send(&letter, greeter->fd) == 0;
}

static bool try_driver(struct greeter *greeter, unsigned int index,
		       const struct driver_blob *answer)
{
	const struct setup *setup = greeter->job.setup;
	const struct driver *driver = setup->drivers[index];
	struct link *link;

	greeter->offered[index] = false;
	if ((driver->adopt
		     ? driver->adopt(setup->settings, greeter->fd, &link)
		     : driver->accept(setup->settings, greeter->offers[index], answer, &link)) < 0)
		return decline(greeter);

	job_unwatch(&greeter->job);
	if (!establish(greeter, &link, 1))
		driver->close(link);
	if (driver->adopt)
		greeter->fd = -1;
	return false;
}

static bool step_parley(struct greeter *greeter, unsigned int index,
			const struct driver_blob *heard)
{
	struct fabric *fabric = greeter->job.setup->fabrics[index];
	const struct device_ops *ops = fabric->driver->devices;
	struct site site = site_on(greeter, fabric);
	struct driver_blob said;
	struct letter more;
	int rc = greeter->parley ? 0 : ops->begin(fabric, &site, false, &greeter->parley);

	if (rc == 0)
		rc = ops->step(greeter->parley, heard, &said);
	if (rc < 0) {
		greeter->offered[index] = false;
		return decline(greeter);
	}
	if (rc == PARLEY_SAY) {
		letter_start(&more, LETTER_MORE);
		terms_add_driver(&more, fabric->driver, &said);
		return letter_send(&more, greeter->fd) == 0;
	}
	job_unwatch(&greeter->job);
	if (establish(greeter, greeter->parley->links, greeter->parley->link_count)) {
		greeter->parley->link_count = 0;
		greeter->fd = -1;
	}
	return false;
}

static bool on_choice(struct greeter *greeter)
{
	const struct setup *setup = greeter->job.setup;
	struct driver_blob answer = { 0 };

	for (unsigned int i = 0; setup->drivers[i]; i++) {
		const struct driver *driver = setup->drivers[i];

		if (!greeter->offered[i] || !terms_find_driver(&greeter->in, driver, &answer))
			continue;
		if (greeter->parley && greeter->parley->driver != driver)
			end_parley(greeter);
		return (driver->devices ? step_parley : try_driver)(greeter, i, &answer);
	}
	return reject(greeter, REJECT_INCOMPATIBLE, "the chosen driver was not on offer");
}

static bool on_join(struct greeter *greeter)
{
	struct token session = letter_token(&greeter->in, FIELD_SESSION);
	uint64_t index = letter_number(&greeter->in, FIELD_LINK_INDEX, 0);
	struct report *report = join_admit(greeter->job.setup, &session, index, greeter->fd);

	if (!report)
		return reject(greeter, REJECT_TOKEN, "no connection is waiting for that link");
	job_unwatch(&greeter->job);
	send_ready(greeter->fd);
	join_finish(greeter->job.setup, report, (unsigned int)index, &greeter->fd);
	return false;
}

static bool on_letter(struct greeter *greeter)
{
	enum letter_type type = letter_type(&greeter->in);

	if (greeter->listener)
		return type == LETTER_CHOICE && on_choice(greeter);
	if (type == LETTER_JOIN)
		return on_join(greeter);
	return type == LETTER_HELLO && on_hello(greeter);
}

static void ready(struct job *job)
{
	struct greeter *greeter = container_of(job, struct greeter, job);
	int rc = letter_read(&greeter->in, greeter->fd);

	if (rc == 0)
		return;
	if (rc < 0)
		log_write(LOG_DEBUG, "dropped %s: %s", greeter->terms.address, error_name(rc));
	if (rc > 0 && on_letter(greeter))
		greeter->in.length = 0;
	else
		destroy(job);
}

static const struct job_ops greeter_ops = { ready, destroy, destroy };

bool greeter_evict(struct setup *setup)
{
	if (!setup->stranger_count)
		return false;
	destroy(&container_of(setup->strangers.next, struct greeter, stranger_node)->job);
	return true;
}

void greeter_start(struct port *port, int fd, const struct sockaddr_storage *peer)
{
	struct greeter *greeter = calloc(1, sizeof(*greeter));
	struct setup *setup = port->setup;
	union net_address address;

	if (!greeter) {
		fd_close(&fd);
		return;
	}
	if (setup->stranger_count == STRANGERS_MAX)
		greeter_evict(setup);
	greeter->port = port;
	greeter->fd = fd;
	net_from_socket(&address, peer);
	terms_set_addresses(&greeter->terms, fd, &address);
	list_append(&setup->strangers, &greeter->stranger_node);
	setup->stranger_count++;
	socket_send_at_once(fd);

	job_start(&greeter->job, setup, &greeter_ops, port);
	job_set_deadline(&greeter->job, clock_now() + setup->settings->engine.peer_timeout);
	if (job_watch(&greeter->job, fd, EPOLLIN) < 0)
		destroy(&greeter->job);
	else
		ready(&greeter->job);
}
