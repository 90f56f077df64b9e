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
	suitor->link = NULL;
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
	terms_write(&hello, party->setup);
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

static int choose_next(struct suitor *suitor)
{
	const struct setup *setup = suitor->party->setup;

	while ((suitor->driver = setup->drivers[suitor->next_driver])) {
		struct driver_blob offer, answer = { 0 };
		struct letter choice;

		suitor->next_driver++;
		if (!terms_find_driver(&suitor->welcome, suitor->driver, &offer)) {
			note_obstacle(suitor, "the peer does not offer it");
		} else if (suitor->driver->answer &&
			   suitor->driver->answer(setup->settings, &offer, &answer, &suitor->link) <
				   0) {
			note_obstacle(suitor, failure_text());
		} else {
			letter_start(&choice, LETTER_CHOICE);
			terms_add_driver(&choice, suitor->driver, &answer);
			return explain_socket(letter_send(&choice, suitor->fd));
		}
	}
	return fail(-EPROTONOSUPPORT,
		    "no driver works for this pair (%s); check engine.drivers on both sides",
		    suitor->obstacles);
}

static int on_welcome(struct suitor *suitor)
{
	uint64_t version = letter_number(&suitor->in, FIELD_VERSION, 0);

	if (version < WIRE_VERSION_OLDEST || version > WIRE_VERSION_NEWEST ||
	    !terms_read(&suitor->terms, &suitor->in, suitor->party->setup))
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
	char text[LOG_LINE_MAX / 2];

	letter_text(&suitor->in, FIELD_TEXT, text, sizeof(text));
	if (type == LETTER_REJECT)
		return fail(rejection_error(letter_number(&suitor->in, FIELD_CODE, REJECT_OTHER)),
			    "refused: %s", text);
	if (type == LETTER_WELCOME && !suitor->welcomed)
		return on_welcome(suitor);
	if (type == LETTER_READY && suitor->welcomed)
		return 1;
	if (type != LETTER_DECLINE || !suitor->welcomed)
		return explain_socket(-EPROTO);
	drop_link(suitor);
	note_obstacle(suitor, text);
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

int suitor_take_link(struct suitor *suitor, struct link **link)
{
	int rc;

	if (!suitor->driver->adopt) {
		suitor->terms.links = 1;
		*link = suitor->link;
		suitor->link = NULL;
		return 0;
	}
	rc = suitor->driver->adopt(suitor->party->setup->settings, suitor->fd, link);
	if (rc == 0)
		suitor->fd = -1;
	return rc;
}
