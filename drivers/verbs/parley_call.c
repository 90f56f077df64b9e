/* The caller's side of the handshake, which pairs the ports and tests each pair. */
#include "drivers/verbs/parley.h"
#include "engine/base/bytes.h"
#include "engine/base/clock.h"

#include <errno.h>
#include <string.h>

#define LONGEST_TEST SECOND
#define DEAD_END_TIME (30 * SECOND)

static bool is_dead_end(const struct verbs_fabric *fabric, const struct verbs_port *port,
			const struct verbs_address *peer, uint64_t now)
{
	for (unsigned int i = 0; i < VERBS_DEAD_ENDS_MAX && fabric->dead_ends[i].port; i++) {
		const struct verbs_dead_end *known = &fabric->dead_ends[i];

		if (known->port == port && known->until > now &&
		    !memcmp(known->gid, peer->gid, VERBS_GID_BYTES))
			return true;
	}
	return false;
}

static void fail_unreachable(struct verbs_parley *parley, struct verbs_trial *trial)
{
	struct verbs_fabric *fabric = parley->fabric;

	/* An outage says nothing of the cabling. */
	if (!parley->site.is_retry) {
		struct verbs_dead_end *entry =
			&fabric->dead_ends[fabric->next_dead_end++ % VERBS_DEAD_ENDS_MAX];

		entry->port = &fabric->ports[trial->pair.own];
		entry->until = clock_now() + DEAD_END_TIME;
		memcpy(entry->gid, parley->pairing.peer[trial->pair.peer].gid, VERBS_GID_BYTES);
	}
	verbs_trial_fail(parley, trial, -EHOSTUNREACH);
}

static int read_offer(struct verbs_parley *parley, const struct driver_blob *offer)
{
	struct verbs_pairing *pairing = &parley->pairing;
	const struct verbs_fabric *fabric = parley->fabric;
	uint64_t now = clock_now();
	int rc = verbs_parley_check(offer, offer->bytes[COUNT_AT], VERBS_ADDRESS_BYTES);

	if (rc < 0)
		return rc;
	parley->rails = min_u64(parley->rails, offer->bytes[RAILS_AT]);
	parley->pipes = min_u64(max_u64(parley->pipes, offer->bytes[PIPES_AT]), QUEUE_PAIRS_MAX);
	pairing->own_count = fabric->fabric.port_count;
	pairing->peer_count = min_u64(offer->bytes[COUNT_AT], PORTS_MAX);
	for (size_t i = 0; i < pairing->peer_count; i++)
		verbs_address_decode(&pairing->peer[i],
				     offer->bytes + PARLEY_HEADER_BYTES + i * VERBS_ADDRESS_BYTES);
	for (unsigned int i = 0; i < pairing->own_count; i++) {
		pairing->own[i] = verbs_port_address(&fabric->ports[i], &parley->site);
		for (unsigned int peer = 0; peer < pairing->peer_count; peer++)
			pairing->doubted[i] |=
				is_dead_end(fabric, &fabric->ports[i], &pairing->peer[peer], now)
				<< peer;
	}
	return 0;
}

static int explain_no_rail(const struct verbs_parley *parley)
{
	const struct verbs_pairing *pairing = &parley->pairing;
	const struct verbs_port *first;
	bool own_is_active = false, peer_is_active = false;

	if (parley->error)
		return fail(parley->error, "%s", parley->obstacle);
	if (!parley->site.ports)
		return fail(-ENODEV,
			    "its ports are stopped, or the program has named none of its ports");
	first = &parley->fabric->ports[__builtin_ctz(parley->site.ports)];
	for (unsigned int i = 0; i < PORTS_MAX; i++) {
		own_is_active |= pairing->own[i].network != NETWORK_NONE;
		peer_is_active |= pairing->peer[i].network != NETWORK_NONE;
	}
	if (!own_is_active)
		return fail(-ENETDOWN, "no port is usable: %s %s", first->name, first->obstacle);
	if (!peer_is_active)
		return fail(-ENETDOWN, "none of the peer's ports is usable; see its log");
	return fail(-ENETUNREACH, "the two sides' ports differ in link layer, RoCE version or IP "
				  "version; see verbs.gid_index");
}

static void write_trial(struct verbs_parley *parley, struct verbs_trial *trial, uint8_t *bytes)
{
	struct verbs_pair pair = trial->pair;
	int rc = verbs_link_create(&parley->fabric->ports[pair.own], &parley->site,
				   &parley->pairing.peer[pair.peer], parley->pipes, &trial->link);

	if (rc < 0)
		verbs_trial_fail(parley, trial, rc);
	store32(bytes, pair.peer);
	verbs_address_encode(&parley->pairing.own[pair.own], bytes + PROPOSED_ADDRESS_AT);
	verbs_end_encode(trial, bytes + PROPOSED_END_AT);
}

static int propose(struct verbs_parley *parley, struct driver_blob *said)
{
	struct verbs_pair pairs[LINKS_MAX];
	unsigned int kept = 0, wanted;

	for (unsigned int i = 0; i < parley->trial_count; i++) {
		if (parley->trials[i].link) {
			kept |= 1U << i;
			verbs_pairing_keep(&parley->pairing, parley->trials[i].pair);
		}
	}
	verbs_parley_keep(parley, kept);
	wanted = clock_now() < parley->deadline && parley->rounds++ < PORTS_MAX
			 ? parley->rails - parley->parley.link_count
			 : 0;
	parley->trial_count = verbs_pairing_propose(&parley->pairing, wanted, pairs);
	/* Where the listener alone knows what went wrong, it is left to say so. */
	if (!parley->trial_count && !parley->parley.link_count && !parley->was_declined)
		return explain_no_rail(parley);
	for (size_t i = 0; i < parley->trial_count; i++) {
		bool is_doubted = parley->pairing.doubted[pairs[i].own] >> pairs[i].peer & 1;

		parley->trials[i] =
			(struct verbs_trial){ .pair = pairs[i],
					      .should_work = parley->rounds == 1 && !is_doubted };
		write_trial(parley, &parley->trials[i],
			    said->bytes + PARLEY_HEADER_BYTES + i * PROPOSAL_BYTES);
	}
	said->bytes[VERSION_AT] = VERBS_WIRE_VERSION;
	said->bytes[COUNT_AT] = (uint8_t)parley->trial_count;
	said->bytes[KEPT_AT] = (uint8_t)kept;
	said->bytes[PIPES_AT] = (uint8_t)parley->pipes;
	said->length = PARLEY_HEADER_BYTES + parley->trial_count * PROPOSAL_BYTES;
	parley->stage = parley->trial_count ? AWAITING_ANSWER : AWAITING_VERDICT;
	return PARLEY_SAY;
}

static void connect_trial(struct verbs_parley *parley, struct verbs_trial *trial,
			  const uint8_t *bytes)
{
	struct verbs_end end;

	verbs_end_decode(&end, bytes);
	trial->ticket = end.ticket;
	if (!end.qp_number) {
		parley->was_declined |= !parley->error;
		failure_set("the peer cannot pair with %s", trial->link->link.port);
		fail_unreachable(parley, trial);
	} else if (verbs_link_connect(trial->link, &end) < 0) {
		fail_unreachable(parley, trial);
	}
}

static int read_answer(struct verbs_parley *parley, const struct driver_blob *answer)
{
	uint64_t timeout = parley->fabric->settings->engine.peer_timeout;
	int rc = verbs_parley_check(answer, parley->trial_count, END_BYTES);

	for (size_t i = 0; rc == 0 && i < parley->trial_count; i++) {
		if (parley->trials[i].link)
			connect_trial(parley, &parley->trials[i],
				      answer->bytes + PARLEY_HEADER_BYTES + i * END_BYTES);
	}
	parley->stage = TESTING;
	parley->test_deadline = clock_now() + min_u64(LONGEST_TEST, timeout / 4);
	return rc;
}

/* Returns whether every test is over. */
static bool test(struct verbs_parley *parley)
{
	bool is_late = clock_now() > parley->test_deadline, is_over = true;
	char text[VERBS_ADDRESS_TEXT];

	for (unsigned int i = 0; i < parley->trial_count; i++) {
		struct verbs_trial *trial = &parley->trials[i];
		int rc = trial->link ? verbs_link_probe(trial->link, trial->ticket) : 1;

		if (rc < 0 || (rc == 0 && is_late)) {
			failure_set("a test packet from %s to %s got no answer; check that path, "
				    "or leave the port out of verbs.devices",
				    trial->link->link.port,
				    verbs_address_format(&trial->link->route.peer, text));
			fail_unreachable(parley, trial);
		}
		is_over &= rc || is_late;
	}
	return is_over;
}

int verbs_parley_call(struct verbs_parley *parley, const struct driver_blob *heard,
		      struct driver_blob *said)
{
	int rc = 0;

	if (!heard != (parley->stage == TESTING) || parley->stage == AWAITING_VERDICT)
		return fail(-EPROTO, "the peer's verbs handshake is out of turn");
	if (heard)
		rc = (parley->stage == AWAITING_OFFER ? read_offer : read_answer)(parley, heard);
	if (rc < 0)
		return rc;
	return test(parley) ? propose(parley, said) : PARLEY_WAIT;
}
