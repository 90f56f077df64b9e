#include "engine/setup/suitor.h"

#include "engine/base/fd.h"
#include "engine/setup/terms.h"

#include <errno.h>
#include <stdio.h>

void suitor_init(struct suitor *suitor, struct party *party, int fd)
{
	*suitor = (struct suitor){ .party = party, .fd = fd };
}

static void drop_link(struct suitor *suitor)
{
	if (suitor->link)
		suitor->link->driver->close(suitor->link);
	if (suitor->parley)
		suitor->parley->driver->devices->end(suitor->parley);
	suitor->link = NULL;
	suitor->parley = NULL;
}

void suitor_clear(struct suitor *suitor)
{
	drop_link(suitor);
	fd_close(&suitor->fd);
}

static int explain_socket(int error)
{
	if (error == -EPROTO)
		return fail(error, "what answered there is not weft; check the address");
	if (error == -ECONNRESET)
		return fail(error, "the other side hung up during the handshake");
	return error < 0 ? fail(error, "%s", error_name(error)) : error;
}

int suitor_greet(struct suitor *suitor, const struct address *address, int peer)
{
	const struct party *party = suitor->party;
	const struct endpoint *endpoint = party->endpoint;
	struct letter hello;

	letter_start(&hello, LETTER_HELLO);
	letter_add_number(&hello, FIELD_VERSION_OLDEST, WIRE_VERSION_OLDEST);
	letter_add_number(&hello, FIELD_VERSION, WIRE_VERSION_NEWEST);
	letter_add(&hello, FIELD_TOKEN,
		   token_is_set(&address->token) ? &address->token : &party->token, TOKEN_BYTES);
	letter_add(&hello, FIELD_EXPECTED_INCARNATION, &address->incarnation, TOKEN_BYTES);
	terms_write(&hello, party->setup, &party->steering);
	if (party->steering.has_traffic_class)
		letter_add_number(&hello, FIELD_TRAFFIC_CLASS, party->steering.traffic_class);
	for (const struct driver *const *driver = party->setup->drivers; *driver; driver++)
		terms_add_driver(&hello, *driver, NULL);
	if (endpoint_has_ranks(endpoint)) {
		letter_add_number(&hello, FIELD_RANK, (uint64_t)endpoint->rank);
		letter_add_number(&hello, FIELD_EXPECTED_RANK, (uint64_t)peer);
		letter_add_number(&hello, FIELD_SIZE, (uint64_t)endpoint->size);
	}
	return explain_socket(letter_send(&hello, suitor->fd));
}

static void note_obstacle(struct suitor *suitor, const char *text)
{
	size_t used = strlen(suitor->obstacles);

	log_write(LOG_INFO, "not using %s: %s", suitor->driver->name, text);
	if (snprintf(suitor->obstacles + used, sizeof(suitor->obstacles) - used, "%s%s: %s",
		     used ? "; " : "", suitor->driver->name, text) < 0)
		suitor->obstacles[used] = '\0';
}

static void abandon_driver(struct suitor *suitor, const char *text)
{
	note_obstacle(suitor, text);
	drop_link(suitor);
}

static int send_choice(struct suitor *suitor, const struct driver_blob *answer)
{
	struct letter choice;

	letter_start(&choice, LETTER_CHOICE);
	terms_add_driver(&choice, suitor->driver, answer);
	return explain_socket(letter_send(&choice, suitor->fd));
}

static int answer_offer(struct suitor *suitor, struct fabric *fabric,
			const struct driver_blob *offer, struct driver_blob *answer)
{
	const struct driver *driver = suitor->driver;
	const struct party *party = suitor->party;
	struct site site =
		steering_site(&party->steering, party->setup, fabric, party->endpoint->lane);
	int rc;

	if (driver->answer)
		return driver->answer(party->setup->settings, offer, answer, &suitor->link);
	if (!driver->devices)
		return 0;
	rc = driver->devices->begin(fabric, &site, true, &suitor->parley);
	return rc < 0 ? rc : driver->devices->step(suitor->parley, offer, answer);
}

static int choose_next(struct suitor *suitor)
{
	const struct setup *setup = suitor->party->setup;

	while ((suitor->driver = setup->drivers[suitor->next_driver])) {
		struct fabric *fabric = setup->fabrics[suitor->next_driver++];
		struct driver_blob offer = { 0 }, answer = { 0 };

		if (!terms_find_driver(&suitor->welcome, suitor->driver, &offer))
			abandon_driver(suitor, "the peer does not offer it");
		else if (answer_offer(suitor, fabric, &offer, &answer) < 0)
			abandon_driver(suitor, failure_text());
		else
			return send_choice(suitor, &answer);
	}
	return fail(-EPROTONOSUPPORT,
		    "no driver works for this pair (%s); check engine.drivers on both sides",
		    suitor->obstacles);
}

static int step_parley(struct suitor *suitor, const struct driver_blob *heard)
{
	struct driver_blob said;
	int rc = suitor->driver->devices->step(suitor->parley, heard, &said);

	if (rc < 0) {
		abandon_driver(suitor, failure_text());
		return choose_next(suitor);
	}
	return rc == PARLEY_WAIT ? SUITOR_TESTS : send_choice(suitor, &said);
}

int suitor_resume(struct suitor *suitor)
{
	return step_parley(suitor, NULL);
}

static int on_welcome(struct suitor *suitor)
{
	uint64_t version = letter_number(&suitor->in, FIELD_VERSION, 0);

	if (version < WIRE_VERSION_OLDEST || version > WIRE_VERSION_NEWEST ||
	    !terms_read(&suitor->terms, &suitor->in, suitor->party->setup,
			&suitor->party->steering))
		return fail(-EPROTO,
			    "the listener chose a wire version or terms that are out of range");
	suitor->welcome = suitor->in;
	suitor->welcomed = true;
	return choose_next(suitor);
}

static int rejection_error(uint64_t code)
{
	switch (code) {
	case REJECT_INCOMPATIBLE:
		return -EPROTONOSUPPORT;
	case REJECT_TOKEN:
		return -EACCES;
	case REJECT_STALE:
		return -ESTALE;
	case REJECT_MISMATCH:
		return -EINVAL;
	case REJECT_CROSSED:
		return -EALREADY;
	default:
		return -ECONNREFUSED;
	}
}

static int on_letter(struct suitor *suitor)
{
	enum letter_type type = letter_type(&suitor->in);
	struct driver_blob heard = { 0 };
	char text[LOG_LINE_MAX / 2];

	letter_text(&suitor->in, FIELD_TEXT, text, sizeof(text));
	if (type == LETTER_REJECT)
		return fail(rejection_error(letter_number(&suitor->in, FIELD_CODE, REJECT_OTHER)),
			    "refused: %s", text);
	if (type == LETTER_WELCOME && !suitor->welcomed)
		return on_welcome(suitor);
	if (type == LETTER_READY && suitor->welcomed &&
	    (!suitor->parley || suitor->parley->link_count))
		return SUITOR_IS_DONE;
	if (type == LETTER_MORE && suitor->parley &&
	    terms_find_driver(&suitor->in, suitor->driver, &heard))
		return step_parley(suitor, &heard);
	if (type != LETTER_DECLINE || !suitor->welcomed)
		return explain_socket(-EPROTO);
	abandon_driver(suitor, text);
	return choose_next(suitor);
}

int suitor_advance(struct suitor *suitor)
{
	int rc = letter_read(&suitor->in, suitor->fd);

	if (rc <= 0)
		return explain_socket(rc);
	rc = on_letter(suitor);
	suitor->in.length = 0;
	return rc;
}

int suitor_take_links(struct suitor *suitor, struct report *report)
{
	struct parley *parley = suitor->parley;
	int rc = 0;

	if (suitor->link) {
		suitor->terms.links = 1;
		report->links[0] = suitor->link;
		suitor->link = NULL;
		return 0;
	}
	if (parley) {
		suitor->terms.links = parley->link_count;
		memcpy(report->links, parley->links, parley->link_count * sizeof(*parley->links));
		parley->link_count = 0;
		report->lifeline = suitor->fd;
	} else {
		rc = suitor->driver->adopt(suitor->party->setup->settings, suitor->fd,
					   &report->links[0]);
	}
	if (rc == 0)
		suitor->fd = -1;
	return rc;
}
