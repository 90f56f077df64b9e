/* What both sides of the handshake share, and the listener's side. */
#include "drivers/verbs/parley.h"

#include "engine/base/bytes.h"
#include "engine/base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	ROUNDS_MAX = 2 * PORTS_MAX
};

_Static_assert(PARLEY_HEADER_BYTES + LINKS_MAX * PROPOSAL_BYTES <= DRIVER_BLOB_MAX &&
		       PARLEY_HEADER_BYTES + PORTS_MAX * VERBS_ADDRESS_BYTES <= DRIVER_BLOB_MAX,
	       "every message fits a blob");

struct verbs_address verbs_port_address(const struct verbs_port *port, const struct site *site)
{
	struct verbs_address address = port->origin.address;

	if (!(site->ports >> (port - port->fabric->ports) & 1))
		return (struct verbs_address){ .network = NETWORK_NONE };
	address.is_far = verbs_port_is_far(port, site);
	return address;
}

void verbs_end_encode(const struct verbs_trial *trial, uint8_t *bytes)
{
	struct verbs_end end = { 0 };

	if (trial->link)
		verbs_link_describe(trial->link, &end);
	store32(bytes, end.qp_number);
	store32(bytes + 4, end.ticket_key);
	store64(bytes + 8, end.ticket_address);
	store64(bytes + 16, end.ticket);
	for (size_t i = 0; i < QUEUE_PAIRS_MAX; i++) {
		store32(bytes + 24 + 8 * i, end.pipes[i].asking);
		store32(bytes + 28 + 8 * i, end.pipes[i].answering);
	}
}

void verbs_end_decode(struct verbs_end *end, const uint8_t *bytes)
{
	*end = (struct verbs_end){ .qp_number = load32(bytes),
				   .ticket_key = load32(bytes + 4),
				   .ticket_address = load64(bytes + 8),
				   .ticket = load64(bytes + 16) };
	for (size_t i = 0; i < QUEUE_PAIRS_MAX; i++) {
		end->pipes[i].asking = load32(bytes + 24 + 8 * i);
		end->pipes[i].answering = load32(bytes + 28 + 8 * i);
	}
}

int verbs_parley_check(const struct driver_blob *heard, size_t count, size_t entry_bytes)
{
	if (heard->length < PARLEY_HEADER_BYTES || heard->bytes[VERSION_AT] != VERBS_WIRE_VERSION)
		return fail(-EPROTONOSUPPORT, "the peer's verbs driver is of another version");
	if (heard->length < PARLEY_HEADER_BYTES + count * entry_bytes)
		return fail(-EPROTO, "the peer's verbs handshake is cut short");
	return 0;
}

void verbs_trial_fail(struct verbs_parley *parley, struct verbs_trial *trial, int error)
{
	log_write(error == -EHOSTUNREACH && !trial->should_work ? LOG_INFO : LOG_WARN,
		  "leaving out a rail: %s", failure_text());
	if (!parley->error) {
		parley->error = error;
		snprintf(parley->obstacle, sizeof(parley->obstacle), "%.*s",
			 (int)sizeof(parley->obstacle) - 1, failure_text());
	}
	if (trial->link)
		verbs_link_close(&trial->link->link);
	trial->link = NULL;
}

void verbs_parley_keep(struct verbs_parley *parley, unsigned int kept)
{
	struct parley *result = &parley->parley;

	for (unsigned int i = 0; i < parley->trial_count; i++) {
		struct verbs_link *link = parley->trials[i].link;

		if (link && (kept >> i & 1))
			result->links[result->link_count++] = &link->link;
		else if (link)
			verbs_link_close(&link->link);
	}
	parley->trial_count = 0;
}

void verbs_offer(struct fabric *base, const struct site *site, struct driver_blob *offer)
{
	const struct verbs_fabric *fabric = verbs_fabric(base);
	uint8_t *bytes = offer->bytes + PARLEY_HEADER_BYTES;

	offer->bytes[VERSION_AT] = VERBS_WIRE_VERSION;
	offer->bytes[COUNT_AT] = (uint8_t)base->port_count;
	offer->bytes[RAILS_AT] = (uint8_t)fabric->settings->verbs.rails;
	offer->bytes[PIPES_AT] = (uint8_t)fabric->settings->verbs.queue_pairs;
	for (unsigned int i = 0; i < base->port_count; i++, bytes += VERBS_ADDRESS_BYTES) {
		struct verbs_address address = verbs_port_address(&fabric->ports[i], site);

		verbs_address_encode(&address, bytes);
	}
	offer->length = (size_t)(bytes - offer->bytes);
}

static int take_proposal(struct verbs_parley *parley, struct verbs_trial *trial,
			 const uint8_t *bytes)
{
	uint32_t index = load32(bytes);
	struct verbs_address own, peer;
	struct verbs_port *port;
	struct verbs_end end;
	int rc;

	verbs_address_decode(&peer, bytes + PROPOSED_ADDRESS_AT);
	verbs_end_decode(&end, bytes + PROPOSED_END_AT);
	if (index >= parley->fabric->fabric.port_count)
		return fail(-EPROTO, "the peer proposed a port that was not on offer");
	port = &parley->fabric->ports[index];
	own = verbs_port_address(port, &parley->site);
	if (!end.qp_number || !verbs_addresses_fit(&own, &peer) || clock_now() > parley->deadline)
		return fail(-EHOSTUNREACH, "%s cannot be paired now", port->name);
	rc = verbs_link_create(port, &parley->site, &peer, parley->pipes, &trial->link);
	return rc < 0 ? rc : verbs_link_connect(trial->link, &end);
}

static int check_proposal(const struct verbs_parley *parley, const struct driver_blob *heard)
{
	unsigned int count = heard->bytes[COUNT_AT], pipes = heard->bytes[PIPES_AT];
	unsigned int kept = heard->bytes[KEPT_AT], possible = 0;
	int rc = verbs_parley_check(heard, count, PROPOSAL_BYTES);

	for (unsigned int i = 0; i < parley->trial_count; i++)
		possible |= (parley->trials[i].link ? 1U : 0) << i;
	if (rc == 0 && (!pipes || pipes > QUEUE_PAIRS_MAX || (kept & ~possible) ||
			parley->rounds > ROUNDS_MAX ||
			parley->parley.link_count + (unsigned int)__builtin_popcount(kept) + count >
				parley->rails))
		return fail(-EPROTO, "the peer's verbs handshake is out of range");
	return rc;
}

int verbs_parley_listen(struct verbs_parley *parley, const struct driver_blob *heard,
			struct driver_blob *said)
{
	int rc = check_proposal(parley, heard);

	if (rc < 0)
		return rc;
	verbs_parley_keep(parley, heard->bytes[KEPT_AT]);
	parley->rounds++;
	parley->pipes = heard->bytes[PIPES_AT];
	parley->trial_count = heard->bytes[COUNT_AT];
	if (!parley->trial_count && parley->parley.link_count)
		return PARLEY_DONE;
	if (!parley->trial_count)
		return fail(-EHOSTUNREACH, "%s",
			    parley->error ? parley->obstacle : "no rail works");
	for (size_t i = 0; i < parley->trial_count; i++) {
		struct verbs_trial *trial = &parley->trials[i];

		trial->link = NULL;
		rc = take_proposal(parley, trial,
				   heard->bytes + PARLEY_HEADER_BYTES + i * PROPOSAL_BYTES);
		if (rc < 0)
			verbs_trial_fail(parley, trial, rc);
		verbs_end_encode(trial, said->bytes + PARLEY_HEADER_BYTES + i * END_BYTES);
	}
	store32(said->bytes, VERBS_WIRE_VERSION);
	said->length = PARLEY_HEADER_BYTES + parley->trial_count * END_BYTES;
	return PARLEY_SAY;
}

int verbs_parley_begin(struct fabric *fabric, const struct site *site, bool is_caller,
		       struct parley **begun)
{
	const struct settings *settings = verbs_fabric(fabric)->settings;
	struct verbs_parley *parley = calloc(1, sizeof(*parley));

	if (!parley)
		return fail(-ENOMEM, "no memory for a handshake");
	parley->parley.driver = fabric->driver;
	parley->fabric = verbs_fabric(fabric);
	parley->site = *site;
	parley->is_caller = is_caller;
	parley->rails = (unsigned int)settings->verbs.rails;
	parley->pipes = (unsigned int)settings->verbs.queue_pairs;
	/* The rest of the handshake's time is for the last tests, and for the next driver. */
	parley->deadline = clock_now() + settings->engine.peer_timeout / 2;
	*begun = &parley->parley;
	return 0;
}

int verbs_parley_step(struct parley *base, const struct driver_blob *heard,
		      struct driver_blob *said)
{
	struct verbs_parley *parley = container_of(base, struct verbs_parley, parley);

	return (parley->is_caller ? verbs_parley_call : verbs_parley_listen)(parley, heard, said);
}

void verbs_parley_end(struct parley *base)
{
	struct verbs_parley *parley = container_of(base, struct verbs_parley, parley);

	verbs_parley_keep(parley, 0);
	for (unsigned int i = 0; i < base->link_count; i++)
		verbs_link_close(base->links[i]);
	free(parley);
}
