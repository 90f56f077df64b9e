/* The listening side's part in choosing a driver, and handing its links to the lane. */
#include "engine/setup/greeter_parts.h"
#include "engine/setup/terms.h"

void greeter_end_parley(struct greeter *greeter)
{
	if (greeter->parley)
		greeter->parley->driver->devices->end(greeter->parley);
	greeter->parley = NULL;
}

static struct site site_on(const struct greeter *greeter, const struct fabric *fabric)
{
	if (greeter->session)
		return session_site(greeter->session, greeter->index);
	return steering_site(&greeter->steering, greeter->job.setup, fabric, greeter->lane);
}

void greeter_offer(struct greeter *greeter, unsigned int index, struct letter *welcome)
{
	const struct setup *setup = greeter->job.setup;
	const struct driver *driver = setup->drivers[index];
	struct site site = site_on(greeter, setup->fabrics[index]);
	struct driver_blob offer = { 0 };

	if (driver->devices)
		driver->devices->offer(setup->fabrics[index], &site, &offer);
	if (driver->offer && driver->offer(setup->settings, &greeter->offers[index], &offer) < 0) {
		log_write(LOG_WARN, "cannot offer %s to %s: %s", driver->name,
			  greeter->terms.address, failure_text());
		return;
	}
	greeter->offered[index] = true;
	terms_add_driver(welcome, driver, &offer);
}

/* Before the lane writes to the socket. If this fails, the lane will find the link dead. */
static void send_ready(const struct greeter *greeter)
{
	struct letter ready;

	letter_start(&ready, LETTER_READY);
	letter_add_number(&ready, FIELD_STANDBY, greeter->terms.has_standby);
	letter_send(&ready, greeter->fd);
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

/* A driver with ports leaves the socket free, to stand by or to be the lifeline. */
static void settle_links(struct greeter *greeter, struct report *report, unsigned int count)
{
	const struct setup *setup = greeter->job.setup;
	const struct driver *driver = report->links[0]->driver;
	struct terms *terms = &greeter->terms;

	if (!driver->adopt)
		terms->links = count;
	terms->has_standby = terms->may_stand_by && (driver->adopt || driver->devices) &&
			     letter_number(&greeter->in, FIELD_STANDBY, 0);
	if (terms->has_standby && driver->devices)
		terms->has_standby = terms_socket_driver(setup)->adopt(setup->settings, greeter->fd,
								       &report->links[count]) == 0;
	if (!terms->has_standby && driver->devices)
		report->lifeline = greeter->fd;
	terms->links += terms->has_standby;
	report->terms = *terms;
}

/* Both return false if they have left the links to the caller. */

static bool open_connection(struct greeter *greeter, struct link *const *links, unsigned int count)
{
	struct report *report;
	struct party *party;

	if (greeter->contact && greeter->contact->settled)
		return greeter_reject(greeter, REJECT_CROSSED,
				      "the two ranks have a connection already");
	if (!greeter->contact && !greeter_check_backlog(greeter))
		return false;
	report = prepare_report(greeter, &party);
	if (!report)
		return greeter_reject(greeter, REJECT_OTHER,
				      "the listener has no memory, or no queue left");

	memcpy(report->links, links, count * sizeof(*links));
	settle_links(greeter, report, count);
	session_open(party, greeter->rank, report, &greeter->session_id, &greeter->bound,
		     greeter->port);
	party->contacts[greeter->rank].settled = true;
	party->contacts[greeter->rank].incarnation = greeter->incarnation;
	send_ready(greeter);
	if (links[0]->driver->devices)
		greeter->fd = -1;
	/* Last: from here on the lane may close the links. */
	report_send(report);
	return true;
}

static bool establish(struct greeter *greeter, struct link *const *links, unsigned int count)
{
	job_unwatch(&greeter->job);
	if (!greeter->session)
		return open_connection(greeter, links, count);
	if (count != 1)
		return greeter_reject(greeter, REJECT_INCOMPATIBLE, "links join one at a time");
	send_ready(greeter);
	return session_report(greeter->session, greeter->index, greeter->epoch, links[0]);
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
	if (establish(greeter, greeter->parley->links, greeter->parley->link_count))
		greeter->parley->link_count = 0;
	return false;
}

bool greeter_on_choice(struct greeter *greeter)
{
	const struct setup *setup = greeter->job.setup;
	struct driver_blob answer = { 0 };

	for (unsigned int i = 0; setup->drivers[i]; i++) {
		const struct driver *driver = setup->drivers[i];

		if (!greeter->offered[i] || !terms_find_driver(&greeter->in, driver, &answer))
			continue;
		if (greeter->parley && greeter->parley->driver != driver)
			greeter_end_parley(greeter);
		return (driver->devices ? step_parley : try_driver)(greeter, i, &answer);
	}
	return greeter_reject(greeter, REJECT_INCOMPATIBLE, "the chosen driver was not on offer");
}
