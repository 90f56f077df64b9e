#include "engine/setup/suitor.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/setup/session.h"
#include "engine/setup/terms.h"

#include <errno.h>
#include <stdio.h>

#define SHORTEST_TEST_PAUSE (50 * MICROSECOND)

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

static int send_opening(struct suitor *suitor)
{
	struct token nonce;
	int rc = token_random(&nonce);

	if (rc < 0)
		return rc;
	letter_add(&suitor->opening, FIELD_NONCE, &nonce, TOKEN_BYTES);
	return explain_socket(letter_send(&suitor->opening, suitor->fd));
}

int suitor_join(struct suitor *suitor, const struct session *session, unsigned int index)
{
	suitor->session = session;
	suitor->index = index;
	suitor->secret = session->secret;
	suitor->next_driver = session->slots[index].driver;
	letter_start(&suitor->opening, LETTER_JOIN);
	letter_add(&suitor->opening, FIELD_SESSION, &session->id, TOKEN_BYTES);
	letter_add_number(&suitor->opening, FIELD_LINK_INDEX, index);
	letter_add_number(&suitor->opening, FIELD_EPOCH, session->slots[index].epoch);
	return send_opening(suitor);
}

int suitor_greet(struct suitor *suitor, const struct address *address,
		 const union net_address *target, int peer)
{
	const struct party *party = suitor->party;
	const struct endpoint *endpoint = party->endpoint;
	const struct token *token = token_is_set(&address->token) ? &address->token : &party->token;
	struct token name = token_name(token);
	struct letter *hello = &suitor->opening;

	suitor->target = *target;
	suitor->secret = secret_with_token(&party->setup->key, token);
	letter_start(hello, LETTER_HELLO);
	letter_add_number(hello, FIELD_VERSION_OLDEST, WIRE_VERSION_OLDEST);
	letter_add_number(hello, FIELD_VERSION, WIRE_VERSION_NEWEST);
	letter_add(hello, FIELD_TOKEN_NAME, &name, TOKEN_BYTES);
	letter_add_number(hello, FIELD_HAS_KEY, secret_is_set(&party->setup->key));
	letter_add(hello, FIELD_EXPECTED_INCARNATION, &address->incarnation, TOKEN_BYTES);
	terms_write(hello, party->setup, &party->steering);
	if (party->steering.has_traffic_class)
		letter_add_number(hello, FIELD_TRAFFIC_CLASS, party->steering.traffic_class);
	for (const struct driver *const *driver = party->setup->drivers; *driver; driver++)
		terms_add_driver(hello, *driver, NULL);
	if (endpoint_has_ranks(endpoint)) {
		letter_add_number(hello, FIELD_RANK, (uint64_t)endpoint->rank);
		letter_add_number(hello, FIELD_EXPECTED_RANK, (uint64_t)peer);
		letter_add_number(hello, FIELD_SIZE, (uint64_t)endpoint->size);
	}
	return send_opening(suitor);
}

static void note_obstacle(struct suitor *suitor, const char *text)
{
	size_t used = strlen(suitor->obstacles);

	log_write(suitor->session ? LOG_DEBUG : LOG_INFO, "not using %s: %s", suitor->driver->name,
		  text);
	if (snprintf(suitor->obstacles + used, sizeof(suitor->obstacles) - used, "%s%s: %s",
		     used ? "; " : "", suitor->driver->name, text) < 0)
		suitor->obstacles[used] = '\0';
}

static void abandon_driver(struct suitor *suitor, const char *text)
{
	note_obstacle(suitor, text);
	drop_link(suitor);
}

static const struct rails *find_rails(struct suitor *suitor)
{
	const struct party *party = suitor->party;

	if (!suitor->rails.count)
		route_find_rails(party->setup->settings, &party->steering, &suitor->target,
				 &suitor->welcome, &suitor->rails);
	return &suitor->rails;
}

/* Beside other sockets, one is of use only on an interface of its own. */
static bool wants_standby(struct suitor *suitor)
{
	const struct rails *rails;

	if (!suitor->terms.may_stand_by || !suitor->driver->adopt)
		return suitor->terms.may_stand_by && suitor->driver->devices;
	rails = find_rails(suitor);
	return rails_first_idle(rails, suitor->terms.links) < rails->count;
}

static int send_choice(struct suitor *suitor, const struct driver_blob *answer)
{
	struct letter choice;

	letter_start(&choice, LETTER_CHOICE);
	terms_add_driver(&choice, suitor->driver, answer);
	letter_add_number(&choice, FIELD_STANDBY, wants_standby(suitor));
	suitor->testing_since = 0;
	return explain_socket(letter_send(&choice, suitor->fd));
}

static int answer_offer(struct suitor *suitor, struct fabric *fabric,
			const struct driver_blob *offer, struct driver_blob *answer)
{
	const struct driver *driver = suitor->driver;
	const struct party *party = suitor->party;
	struct site site = suitor->session ? session_site(suitor->session, suitor->index)
					   : steering_site(&party->steering, party->setup, fabric,
							   party->endpoint->lane);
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
		if (suitor->session)
			break;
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
		return suitor->session ? rc : choose_next(suitor);
	}
	return rc == PARLEY_WAIT ? SUITOR_TESTS : send_choice(suitor, &said);
}

int suitor_resume(struct suitor *suitor)
{
	return step_parley(suitor, NULL);
}

uint64_t suitor_next_test(struct suitor *suitor)
{
	uint64_t now = clock_now();

	if (!suitor->testing_since)
		suitor->testing_since = now;
	return now + SHORTEST_TEST_PAUSE + (now - suitor->testing_since) / 4;
}

static int on_challenge(struct suitor *suitor)
{
	struct token nonce = letter_token(&suitor->in, FIELD_NONCE);
	struct letter proof;

	suitor->is_challenged = true;
	suitor->secret = proof_bind(&suitor->secret, &suitor->opening, &nonce);
	letter_start(&proof, LETTER_PROOF);
	proof_add(&proof, &suitor->secret, PROVER_CALLER);
	return explain_socket(letter_send(&proof, suitor->fd));
}

/* With neither a token nor a key there is no challenge, and nothing to prove. */
static bool listener_is_genuine(struct suitor *suitor)
{
	if (suitor->is_challenged)
		return proof_holds(&suitor->in, &suitor->secret, PROVER_LISTENER);
	if (secret_is_set(&suitor->secret))
		return false;
	suitor->secret = proof_bind(&suitor->secret, &suitor->opening, &(struct token){ 0 });
	return true;
}

static int on_welcome(struct suitor *suitor)
{
	uint64_t version = letter_number(&suitor->in, FIELD_VERSION, 0);

	if (!listener_is_genuine(suitor))
		return fail(-EKEYREJECTED,
			    "what answered there did not prove that it has the token "
			    "and security.key_file; check the address");
	if (!suitor->session && (version < WIRE_VERSION_OLDEST || version > WIRE_VERSION_NEWEST ||
				 !terms_read(&suitor->terms, &suitor->in, suitor->party->setup,
					     &suitor->party->steering)))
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
	case REJECT_KEY:
		return -EKEYREJECTED;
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
	if (type == LETTER_CHALLENGE && !suitor->is_challenged && !suitor->welcomed)
		return on_challenge(suitor);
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
	return suitor->session ? fail(-ECONNREFUSED, "%s", text) : choose_next(suitor);
}

int suitor_advance(struct suitor *suitor)
{
	int rc = letter_read(&suitor->in, suitor->fd);

	if (rc <= 0)
		return explain_socket(rc);
	rc = on_letter(suitor);
	if (rc != SUITOR_IS_DONE)
		suitor->in.length = 0;
	return rc;
}

static int adopt_socket(struct suitor *suitor, struct link **link)
{
	const struct setup *setup = suitor->party->setup;
	int rc = terms_socket_driver(setup)->adopt(setup->settings, suitor->fd, link);

	if (rc == 0)
		suitor->fd = -1;
	return rc;
}

/* The socket stands by, or else is the lifeline. */
static int take_parleyed(struct suitor *suitor, struct report *report)
{
	struct parley *parley = suitor->parley;
	int rc = suitor->terms.has_standby
			 ? adopt_socket(suitor, &report->links[parley->link_count])
			 : 0;

	if (rc < 0)
		return rc;
	suitor->terms.links = parley->link_count;
	memcpy(report->links, parley->links, parley->link_count * sizeof(*parley->links));
	parley->link_count = 0;
	report->lifeline = suitor->fd;
	suitor->fd = -1;
	return 0;
}

int suitor_take_links(struct suitor *suitor, struct report *report)
{
	struct terms *terms = &suitor->terms;
	int rc = 0;

	terms->has_standby = wants_standby(suitor) && letter_number(&suitor->in, FIELD_STANDBY, 0);
	if (suitor->link) {
		terms->links = 1;
		report->links[0] = suitor->link;
		suitor->link = NULL;
	} else {
		rc = suitor->parley ? take_parleyed(suitor, report)
				    : adopt_socket(suitor, &report->links[0]);
	}
	terms->links += terms->has_standby;
	if (terms->links > 1)
		find_rails(suitor);
	return rc;
}

int suitor_take_link(struct suitor *suitor, struct link **link)
{
	if (!suitor->parley)
		return adopt_socket(suitor, link);
	*link = suitor->parley->links[--suitor->parley->link_count];
	return 0;
}
