#include "drivers/dpdk/parley.h"

#include "drivers/dpdk/keeper.h"
#include "drivers/dpdk/link.h"
#include "drivers/dpdk/queue.h"
#include "engine/base/clock.h"
#include "engine/base/net.h"

#include <errno.h>
#include <stdlib.h>

/* Every message begins with the version, and may be longer than its known fields. */
enum {
	DPDK_WIRE_VERSION = 1,
	VERSION_AT = 0,

	/* Each side's account of its end. */
	END_QUEUE_AT = 1,
	END_QUEUES_AT = 2,
	END_MTU_AT = 4,
	END_PORT_AT = 6,
	END_ID_AT = 8,
	END_IP_AT = 16,
	END_MAC_AT = 20,
	END_IDENTITY_AT = 28,
	END_BYTES = END_IDENTITY_AT + TOKEN_BYTES,

	/* The caller's last word. */
	LAST_SOURCE_AT = 2,
	LAST_BYTES = 4,
};

enum {
	FIRST_SOURCE = 49152,
	SOURCE_COUNT = 16384,
	TRIALS_PER_ROUND = 16,
	/* A fair hash misses one queue in this many tries for each about once in three thousand. */
	TRIALS_PER_QUEUE = 8,
	ROUNDS_WITHOUT_MTU_MAX = 24,
};

enum stage {
	STAGE_NEW,
	STAGE_SPOKEN, /* the caller has described its end */
	STAGE_TRYING,
	STAGE_SETTLED, /* the link has the id */
};

struct dpdk_parley {
	struct parley parley;
	struct dpdk_port *port;
	struct dpdk_hub *hub;
	bool is_caller, is_local;
	enum stage stage;
	uint64_t deadline;
	uint32_t next_source;
	struct dpdk_trial trial;
};

static void say_version(struct driver_blob *said, size_t length)
{
	memset(said->bytes, 0, length);
	said->bytes[VERSION_AT] = DPDK_WIRE_VERSION;
	said->length = length;
}

static int check(const struct driver_blob *heard, size_t length)
{
	if (!heard->length || heard->bytes[VERSION_AT] != DPDK_WIRE_VERSION)
		return fail(-EPROTONOSUPPORT, "the peer's dpdk driver is of another version");
	return heard->length < length ? fail(-EPROTO, "the peer's dpdk handshake is cut short") : 0;
}

void dpdk_offer(struct fabric *fabric, const struct site *site, struct driver_blob *offer)
{
	say_version(offer, 1);
}

static int say_end(const struct dpdk_parley *parley, struct driver_blob *said)
{
	const struct dpdk_end *own = &parley->trial.own;

	say_version(said, END_BYTES);
	said->bytes[END_QUEUE_AT] = own->queue;
	said->bytes[END_QUEUES_AT] = own->queues;
	store16(said->bytes + END_MTU_AT, (uint16_t)own->mtu);
	store16(said->bytes + END_PORT_AT, own->station.port);
	store64(said->bytes + END_ID_AT, own->id);
	store32(said->bytes + END_IP_AT, own->station.ip);
	memcpy(said->bytes + END_MAC_AT, own->station.mac, MAC_BYTES);
	memcpy(said->bytes + END_IDENTITY_AT, &parley->port->identity, TOKEN_BYTES);
	return PARLEY_SAY;
}

static int check_route(const struct dpdk_parley *parley)
{
	const struct dpdk_port *port = parley->port;
	uint32_t ip = parley->trial.peer.station.ip;
	char own[NET_TEXT_MAX], peer[NET_TEXT_MAX];

	net_format_ip(port->self.ip, own);
	if (parley->is_local != (ip == port->self.ip))
		return fail(-EADDRINUSE,
			    "both sides have %s; give each process its own dpdk.address", own);
	if (!dpdk_port_is_neighbour(port, ip) && !port->gateway)
		return fail(-ENETUNREACH, "%s is outside %s/%u, which has no dpdk.gateway",
			    net_format_ip(ip, peer), own, port->prefix_bits);
	return 0;
}

static int hear_end(struct dpdk_parley *parley, const struct driver_blob *heard)
{
	struct dpdk_end *peer = &parley->trial.peer;
	const uint8_t *bytes = heard->bytes;
	int rc = check(heard, END_BYTES);

	if (rc < 0)
		return rc;
	*peer = (struct dpdk_end){ .station = { .port = load16(bytes + END_PORT_AT),
						.ip = load32(bytes + END_IP_AT) },
				   .id = load64(bytes + END_ID_AT),
				   .mtu = load16(bytes + END_MTU_AT),
				   .queue = bytes[END_QUEUE_AT],
				   .queues = bytes[END_QUEUES_AT] };
	memcpy(peer->station.mac, bytes + END_MAC_AT, MAC_BYTES);
	if (peer->mtu < MTU_MIN || peer->queue >= peer->queues || peer->station.mac[0] & 1)
		return fail(-EPROTO, "the peer's dpdk handshake is out of range");
	parley->is_local = !memcmp(bytes + END_IDENTITY_AT, &parley->port->identity, TOKEN_BYTES);
	rc = check_route(parley);
	if (rc < 0)
		return rc;
	dpdk_trial_open(parley->port, &parley->trial);
	parley->stage = STAGE_TRYING;
	return 0;
}

static int make_link(struct dpdk_parley *parley, uint16_t source)
{
	dpdk_trial_close(parley->port, &parley->trial);
	parley->parley.links[0] = dpdk_link_create(parley->hub, &parley->trial, source);
	if (!parley->parley.links[0])
		return fail(-ENOMEM, "no memory for a link");
	parley->parley.link_count = 1;
	parley->stage = STAGE_SETTLED;
	return 0;
}

static int listen_step(struct dpdk_parley *parley, const struct driver_blob *heard,
		       struct driver_blob *said)
{
	int rc;

	if (parley->stage == STAGE_NEW) {
		rc = hear_end(parley, heard);
		return rc < 0 ? rc : say_end(parley, said);
	}
	rc = check(heard, LAST_BYTES);
	if (rc == 0)
		rc = make_link(parley, load16(heard->bytes + LAST_SOURCE_AT));
	return rc < 0 ? rc : PARLEY_DONE;
}

static uint16_t next_source(struct dpdk_parley *parley)
{
	return (uint16_t)(FIRST_SOURCE + parley->next_source++ % SOURCE_COUNT);
}

static int explain_silence(struct dpdk_parley *parley, const struct dpdk_findings *findings)
{
	struct station peer = parley->trial.peer.station;
	struct dpdk_port *port = parley->port;
	const char *name = port->facts.name;
	char text[NET_TEXT_MAX];

	if (findings->verdicts)
		return fail(
			-EMSGSIZE,
			"short packets reach %s, and those of %u bytes do not; lower dpdk.mtu, or "
			"raise the network's",
			net_format_ip(peer.ip, text), dpdk_trial_mtu(&parley->trial));
	if (!atomic_load(&port->is_up))
		return fail(-ENETDOWN, "%s has no link; check %s", name,
			    port->facts.is_fragile ? "the role and socket at both ends"
						   : "its cable");
	if (!dpdk_port_route(port, &peer))
		return fail(-EHOSTUNREACH, "dpdk.gateway, %s, does not answer ARP on %s",
			    net_format_ip(port->gateway, text), name);
	return fail(
		-EHOSTUNREACH,
		"%s does not answer through %s; check its link and gateway, and that UDP port %u "
		"is open both ways",
		net_format_ip(peer.ip, text), name, peer.port);
}

static bool is_steered(const struct dpdk_trial *trial, const struct dpdk_findings *findings)
{
	return (findings->own_source && findings->peer_source) ||
	       findings->verdicts >=
		       TRIALS_PER_QUEUE * max_u64(trial->own.queues, trial->peer.queues);
}

static int conclude(struct dpdk_parley *parley, const struct dpdk_findings *findings,
		    struct driver_blob *said)
{
	int rc = make_link(parley,
			   findings->own_source ? findings->own_source : next_source(parley));

	say_version(said, LAST_BYTES);
	store16(said->bytes + LAST_SOURCE_AT,
		findings->peer_source ? findings->peer_source : next_source(parley));
	return rc < 0 ? rc : PARLEY_SAY;
}

static int try_path(struct dpdk_parley *parley, struct driver_blob *said)
{
	struct dpdk_trial *trial = &parley->trial;
	struct dpdk_port *port = parley->port;
	bool is_late = clock_now() > parley->deadline;
	struct dpdk_findings findings;

	for (unsigned int queue = 0; queue < port->layout.queues; queue++)
		dpdk_queue_serve(port, queue);
	findings = dpdk_trial_findings(port, trial);
	if (parley->is_local || (findings.carries_mtu && (is_late || is_steered(trial, &findings))))
		return conclude(parley, &findings, said);
	if (is_late || (!findings.carries_mtu && findings.verdicts >= ROUNDS_WITHOUT_MTU_MAX))
		return explain_silence(parley, &findings);

	if (findings.carries_mtu) {
		for (int i = 0; i < TRIALS_PER_ROUND; i++)
			dpdk_trial_send(port, trial, next_source(parley), false);
	} else if (atomic_load(&port->is_up)) {
		dpdk_trial_send(port, trial, next_source(parley), true);
		dpdk_trial_send(port, trial, next_source(parley), false);
	}
	return PARLEY_WAIT;
}

static int call_step(struct dpdk_parley *parley, const struct driver_blob *heard,
		     struct driver_blob *said)
{
	int rc;

	if (!heard)
		return try_path(parley, said);
	if (parley->stage == STAGE_NEW) {
		parley->stage = STAGE_SPOKEN;
		rc = check(heard, 1);
		return rc < 0 ? rc : say_end(parley, said);
	}
	if (parley->stage != STAGE_SPOKEN)
		return fail(-EPROTO, "the peer's dpdk handshake is out of turn");
	rc = hear_end(parley, heard);
	return rc < 0 ? rc : try_path(parley, said);
}

int dpdk_parley_step(struct parley *base, const struct driver_blob *heard, struct driver_blob *said)
{
	struct dpdk_parley *parley = container_of(base, struct dpdk_parley, parley);

	return (parley->is_caller ? call_step : listen_step)(parley, heard, said);
}

static int prepare(struct dpdk_parley *parley, struct dpdk_fabric *fabric, const struct site *site)
{
	struct dpdk_port *port = fabric->port;
	struct dpdk_end *own = &parley->trial.own;
	int rc;

	if (!(site->ports & 1))
		return fail(-ENODEV, "%s is stopped, or the connection is kept to other ports",
			    port->facts.name);
	rc = dpdk_hub_get(fabric, site, &parley->hub);
	if (rc < 0)
		return rc;
	*own = (struct dpdk_end){ .station = port->self,
				  .mtu = (uint32_t)fabric->settings->dpdk.mtu,
				  .queue = (uint8_t)parley->hub->home,
				  .queues = (uint8_t)port->layout.queues };
	parley->parley.driver = fabric->fabric.driver;
	parley->port = port;
	parley->trial.traffic_class = site->has_traffic_class ? site->traffic_class : 0;
	/* The rest of the handshake's time is for the next driver. */
	parley->deadline = clock_now() + fabric->settings->engine.peer_timeout / 2;
	rc = dpdk_port_take_id(port, parley->hub->mailbox, &own->id);
	parley->next_source = (uint32_t)(own->id >> 32);
	return rc;
}

int dpdk_parley_begin(struct fabric *fabric, const struct site *site, bool is_caller,
		      struct parley **begun)
{
	struct dpdk_parley *parley = calloc(1, sizeof(*parley));
	int rc = parley ? prepare(parley, dpdk_fabric(fabric), site)
			: fail(-ENOMEM, "no memory for a handshake");

	if (rc < 0) {
		free(parley);
		return rc;
	}
	parley->is_caller = is_caller;
	dpdk_keeper_begin_handshake(parley->port);
	*begun = &parley->parley;
	return 0;
}

void dpdk_parley_end(struct parley *base)
{
	struct dpdk_parley *parley = container_of(base, struct dpdk_parley, parley);

	if (parley->stage != STAGE_SETTLED) {
		dpdk_trial_close(parley->port, &parley->trial);
		dpdk_port_return_id(parley->port, parley->trial.own.id);
	} else if (base->link_count) {
		dpdk_link_close(base->links[0]);
	}
	dpdk_keeper_end_handshake(parley->port);
	free(parley);
}
