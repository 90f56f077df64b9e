/* Whether a hello or a join is let in, and its welcome. */
#include "engine/setup/greeter_parts.h"
#include "engine/setup/terms.h"

#include <inttypes.h>

static bool check_version(struct greeter *greeter, uint64_t *chosen)
{
	uint64_t oldest = letter_number(&greeter->opening, FIELD_VERSION_OLDEST, 0);
	uint64_t newest = letter_number(&greeter->opening, FIELD_VERSION, 0);

	*chosen = min_u64(newest, WIRE_VERSION_NEWEST);
	if (*chosen >= max_u64(oldest, WIRE_VERSION_OLDEST))
		return true;
	return greeter_reject(greeter, REJECT_INCOMPATIBLE,
			      "the listener speaks wire versions %d to %d and the caller %" PRIu64
			      " to %" PRIu64 "; upgrade weft on the older side",
			      WIRE_VERSION_OLDEST, WIRE_VERSION_NEWEST, oldest, newest);
}

/* Returns NULL after rejecting. It is found afresh after the proof, since it may have closed. */
static struct listener *find_listener(struct greeter *greeter)
{
	struct token expected = letter_token(&greeter->opening, FIELD_EXPECTED_INCARNATION);
	struct token name = letter_token(&greeter->opening, FIELD_TOKEN_NAME);

	if (token_is_set(&expected) && !token_equal(&expected, &greeter->job.setup->incarnation)) {
		greeter_reject(greeter, REJECT_STALE,
			       "the address was given out by another process, which has probably "
			       "restarted; get its new address");
		return NULL;
	}
	list_for_each(node, &greeter->port->listeners) {
		struct listener *listener = container_of(node, struct listener, node);

		if (token_equal(&listener->token_name, &name))
			return listener;
	}
	/* The port is then open only for links that join. */
	if (list_is_empty(&greeter->port->listeners) &&
	    greeter->port != greeter->job.setup->shared_port)
		greeter_reject(greeter, REJECT_OTHER, "nothing listens there any more");
	else
		greeter_reject(
			greeter, REJECT_TOKEN,
			"no listener on that port has the token; give both sides the same one, "
			"and the same rank table if they use one");
	return NULL;
}

/* The same. */
static struct session *find_session(struct greeter *greeter)
{
	struct token id = letter_token(&greeter->opening, FIELD_SESSION);
	struct session *session = session_find(greeter->job.setup, &id);

	if (!session)
		greeter_reject(greeter, REJECT_TOKEN, "no connection is waiting for that link");
	return session;
}

/* The proof would fail too, and could not say why. */
static bool check_keys(struct greeter *greeter)
{
	bool has_key = secret_is_set(&greeter->job.setup->key);

	if (has_key == (letter_number(&greeter->opening, FIELD_HAS_KEY, 0) != 0))
		return true;
	return greeter_reject(greeter, REJECT_KEY,
			      "only the %s has security.key_file; give both sides the same one",
			      has_key ? "listener" : "caller");
}

bool greeter_find_secret(struct greeter *greeter, struct secret *secret)
{
	const struct listener *listener;
	const struct session *session;
	uint64_t version;

	if (letter_type(&greeter->opening) == LETTER_JOIN) {
		session = find_session(greeter);
		if (session)
			*secret = session->secret;
		return session;
	}
	listener = check_version(greeter, &version) ? find_listener(greeter) : NULL;
	if (listener)
		*secret = secret_with_token(&greeter->job.setup->key, &listener->token);
	return listener && check_keys(greeter);
}

bool greeter_check_backlog(struct greeter *greeter)
{
	const struct listener *listener = greeter->listener;

	if (atomic_load(&listener->waiting) < listener->backlog)
		return true;
	return greeter_reject(
		greeter, REJECT_OTHER,
		"%u connections are waiting for weft_accept(); raise the listener's backlog",
		listener->backlog);
}

static bool claim_contact(struct greeter *greeter, struct party *party, int rank)
{
	struct contact *contact = &party->contacts[rank];

	if (contact->settled && !token_is_set(&contact->incarnation))
		return greeter_reject(greeter, REJECT_OTHER,
				      "rank %d had already given up on rank %d",
				      party->endpoint->rank, rank);
	if (contact->settled && !token_equal(&contact->incarnation, &greeter->incarnation))
		return greeter_reject(
			greeter, REJECT_STALE,
			"another process has been rank %d in this job; restart all its ranks",
			rank);
	if (contact->settled || contact->accepting ||
	    (contact->greeting && party->endpoint->rank < rank))
		return greeter_reject(greeter, REJECT_CROSSED,
				      "the two ranks have a connection already");
	contact->accepting = true;
	greeter->contact = contact;
	greeter->rank = rank;
	return true;
}

static bool check_ranks(struct greeter *greeter)
{
	struct party *party = greeter->listener->party;
	uint64_t size = letter_number(&greeter->opening, FIELD_SIZE, 0);
	uint64_t rank = letter_number(&greeter->opening, FIELD_RANK, 0);
	uint64_t expected = letter_number(&greeter->opening, FIELD_EXPECTED_RANK, 0);

	if (!party != !size)
		return greeter_reject(greeter, REJECT_MISMATCH,
				      "one side is a communicator and the other a raw connection");
	if (!party)
		return greeter_check_backlog(greeter);
	if (size != (uint64_t)party->endpoint->size ||
	    expected != (uint64_t)party->endpoint->rank || rank >= size || rank == expected)
		return greeter_reject(greeter, REJECT_MISMATCH,
				      "rank %" PRIu64 " of %" PRIu64 " looked for rank %" PRIu64
				      " and found rank %d of %d; give every rank the same list",
				      rank, size, expected, party->endpoint->rank,
				      party->endpoint->size);
	return claim_contact(greeter, party, (int)rank);
}

static void add_hosts(const struct greeter *greeter, struct letter *welcome)
{
	const struct port *port = greeter->port;
	char host[NET_TEXT_MAX];

	for (unsigned int i = 0; !*port->setup->settings->tcp.advertise && i < port->host_count;
	     i++)
		letter_add_text(welcome,
				greeter->listener->hosts >> i & 1 ? FIELD_HOST : FIELD_SPARE_HOST,
				net_format_host(&port->hosts[i], host));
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
	uint64_t traffic_class = letter_number(&greeter->opening, FIELD_TRAFFIC_CLASS, UINT64_MAX);

	greeter->steering = greeter->listener->options.steering;
	greeter->steering.has_traffic_class = traffic_class <= UINT8_MAX;
	greeter->steering.traffic_class = (uint8_t)traffic_class;
	steering_mark_socket(&greeter->steering, greeter->fd);
}

static bool admit_hello(struct greeter *greeter)
{
	const struct setup *setup = greeter->job.setup;
	struct letter welcome;
	uint64_t version;

	greeter->incarnation = letter_token(&greeter->opening, FIELD_INCARNATION);
	greeter->listener = check_version(greeter, &version) ? find_listener(greeter) : NULL;
	if (!greeter->listener || !check_ranks(greeter))
		return false;
	choose_steering(greeter);
	if (!terms_read(&greeter->terms, &greeter->opening, setup, &greeter->steering) ||
	    !token_is_set(&greeter->incarnation))
		return greeter_reject(greeter, REJECT_INCOMPATIBLE,
				      "the hello's terms are out of range");
	if (token_random(&greeter->session_id) < 0)
		return greeter_reject(greeter, REJECT_OTHER, "%s", failure_text());
	choose_lane(greeter);

	greeter_let_in(greeter, greeter->listener, &welcome);
	letter_add_number(&welcome, FIELD_VERSION, version);
	terms_write(&welcome, setup, &greeter->steering);
	letter_add(&welcome, FIELD_SESSION, &greeter->session_id, TOKEN_BYTES);
	for (unsigned int i = 0; setup->drivers[i]; i++) {
		if (terms_find_driver(&greeter->opening, setup->drivers[i], NULL))
			greeter_offer(greeter, i, &welcome);
	}
	add_hosts(greeter, &welcome);
	return letter_send(&welcome, greeter->fd) == 0;
}

/* A try that the caller has given up may turn up after a later one. */
static bool admit_join(struct greeter *greeter)
{
	uint64_t index = letter_number(&greeter->opening, FIELD_LINK_INDEX, UINT64_MAX);
	uint64_t epoch = letter_number(&greeter->opening, FIELD_EPOCH, 0);
	struct session *session = find_session(greeter);
	struct letter welcome;

	if (!session)
		return false;
	if (index >= session->links || epoch <= session->slots[index].epoch)
		return greeter_reject(greeter, REJECT_OTHER,
				      "the connection has no place for that link");
	session->slots[index].epoch = greeter->epoch = epoch;
	greeter->session = session;
	greeter->index = (unsigned int)index;
	steering_mark_socket(&session->party->steering, greeter->fd);

	greeter_let_in(greeter, session, &welcome);
	greeter_offer(greeter, session->slots[index].driver, &welcome);
	return letter_send(&welcome, greeter->fd) == 0;
}

bool greeter_admit(struct greeter *greeter)
{
	return letter_type(&greeter->opening) == LETTER_JOIN ? admit_join(greeter)
							     : admit_hello(greeter);
}
