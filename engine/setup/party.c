#include "engine/setup/party.h"

#include "engine/base/clock.h"
#include "engine/setup/dial.h"
#include "engine/setup/join.h"
#include "engine/setup/listener.h"

#include <errno.h>
#include <stdlib.h>

/* Endpoints that close within this time share one grace period. */
#define RECLAIM_DELAY (50 * MILLISECOND)

static struct party *party_of(struct keeper *keeper)
{
	return container_of(keeper, struct party, keeper);
}

static int dial_on_demand(struct keeper *keeper, int peer)
{
	struct party *party = party_of(keeper);
	int rc = 0;

	/* A raw connection's handshake began before anyone had its handle. */
	if (!endpoint_has_ranks(party->endpoint))
		return 0;
	pthread_mutex_lock(&party->setup->lock);
	if (!party->contacts[peer].settled)
		rc = dial_start(party, peer);
	pthread_mutex_unlock(&party->setup->lock);
	return rc;
}

static void redial(struct keeper *keeper, int peer, unsigned int index, enum redial why)
{
	struct party *party = party_of(keeper);

	pthread_mutex_lock(&party->setup->lock);
	if (party->contacts[peer].session)
		join_again(party->contacts[peer].session, index, why);
	pthread_mutex_unlock(&party->setup->lock);
}

static void forget(struct keeper *keeper, int peer)
{
	struct party *party = party_of(keeper);

	pthread_mutex_lock(&party->setup->lock);
	session_close(party->contacts[peer].session);
	port_close_unused(party->setup);
	pthread_mutex_unlock(&party->setup->lock);
}

static void stop(struct keeper *keeper)
{
	struct party *party = party_of(keeper);

	pthread_mutex_lock(&party->setup->lock);
	if (!party->stopped) {
		party->stopped = true;
		if (party->listener)
			listener_destroy(party->listener);
		party->listener = NULL;
		setup_abort_jobs(party->setup, party);
		port_close_unused(party->setup);
	}
	pthread_mutex_unlock(&party->setup->lock);
}

static void retire(struct keeper *keeper)
{
	struct party *party = party_of(keeper);
	struct setup *setup = party->setup;

	pthread_mutex_lock(&setup->lock);
	for (int peer = 0; peer < party->endpoint->size; peer++)
		session_close(party->contacts[peer].session);
	port_close_unused(setup);
	setup->lane_load[party->endpoint->lane->index]--;
	list_remove(&party->node);
	list_append(&setup->retired, &party->node);
	setup->reclaim_at = min_u64(setup->reclaim_at, clock_now() + RECLAIM_DELAY);
	setup_wake_by(setup, setup->reclaim_at);
	pthread_mutex_unlock(&setup->lock);
}

void party_dispose_all(struct list *retired)
{
	struct list *node;

	while ((node = list_pop(retired))) {
		struct party *party = container_of(node, struct party, node);

		for (int peer = 0; peer < party->endpoint->size; peer++)
			free(party->contacts[peer].address);
		endpoint_dispose(party->endpoint);
		free(party);
	}
}

void party_abandon_all(struct setup *setup)
{
	list_for_each(node, &setup->parties)
		endpoint_abandon(container_of(node, struct party, node)->endpoint->handle,
				 CLOSE_NOWAIT);
}

int party_check_options(struct setup *setup, const struct party_options *options)
{
	if (options->lane != ANY_LANE && (unsigned int)options->lane >= setup->lane_count)
		return fail(-EINVAL, "there is no lane %u: the engine has %u (engine.threads)",
			    (unsigned int)options->lane, setup->lane_count);
	if (options->queue && !handle_find(options->queue, HANDLE_QUEUE))
		return handle_refuse(HANDLE_QUEUE);
	return 0;
}

unsigned int party_choose_lane(const struct setup *setup, const struct party_options *options)
{
	unsigned int best = 0;

	if (options->lane != ANY_LANE)
		return (unsigned int)options->lane;
	for (unsigned int i = 1; i < setup->lane_count; i++) {
		if (setup->lane_load[i] < setup->lane_load[best])
			best = i;
	}
	return best;
}

int party_create(struct setup *setup, int rank, int size, const struct party_options *options,
		 bool reports_connect, struct party **created)
{
	unsigned int lane = party_choose_lane(setup, options);
	struct party *party = calloc(1, sizeof(*party) + (size_t)size * sizeof(struct contact));
	int rc;

	if (!party)
		return fail(-ENOMEM, "no memory for a table of %d peers", size);
	party->keeper = (struct keeper){ dial_on_demand, redial, forget, stop, retire };
	party->setup = setup;
	party->steering = options->steering;
	party->is_patient = options->is_patient;
	token_from_secret(&party->token, options->secret);
	rc = endpoint_create(&(struct endpoint_spec){ .lane = setup->lanes[lane],
						      .keeper = &party->keeper,
						      .settings = setup->settings,
						      .registry = setup->registry,
						      .size = size,
						      .rank = rank,
						      .queue = options->queue,
						      .user_data = options->user_data,
						      .reports_connect = reports_connect,
						      .is_ordered = options->steering.is_ordered },
			     &party->endpoint);
	if (rc < 0) {
		free(party);
		return rc;
	}
	setup->lane_load[lane]++;
	list_append(&setup->parties, &party->node);
	*created = party;
	return 0;
}

static int set_address(struct party *party, int peer, const char *text)
{
	struct address address;
	int rc = text ? address_parse(&address, text) : fail(-EINVAL, "the address is NULL");

	if (rc < 0)
		return rc;
	if (!address.port || strchr(address.hosts[0], '*'))
		return fail(-EINVAL,
			    "cannot connect to %s:%u: name one host, and a port other than 0",
			    address.hosts[0], address.port);
	party->contacts[peer].address = strdup(text);
	return party->contacts[peer].address ? 0 : fail(-ENOMEM, "no memory for an address");
}

/* Leaves the lock, and closes a party that could not be finished. */
static int hand_out(struct setup *setup, struct party *party, int rc, void *handle_out)
{
	/* Under the lock, so before any event can name it. */
	if (rc == 0)
		handle_store(handle_out, party->endpoint->handle);
	else if (party)
		endpoint_abandon(party->endpoint->handle, CLOSE_FORCE);
	setup_leave(setup);
	return rc;
}

int party_connect(struct setup *setup, const char *address, const struct party_options *options,
		  uint64_t retry_time, void *handle_out)
{
	struct party *party = NULL;
	int rc = setup_enter(setup);

	if (rc < 0)
		return rc;
	rc = party_check_options(setup, options);
	if (rc == 0)
		rc = party_create(setup, -1, 1, options, true, &party);
	if (rc == 0)
		rc = set_address(party, 0, address);
	if (rc == 0) {
		party->retry_until = clock_now() + retry_time;
		rc = dial_start(party, 0);
	}
	return hand_out(setup, party, rc, handle_out);
}

int party_open_ranks(struct setup *setup, const struct rank_spec *spec,
		     const struct party_options *options, uint64_t *handle)
{
	struct party *party = NULL;
	struct binding binding;
	int rc = binding_prepare(&binding, setup->settings, spec->address);

	if (rc == 0)
		rc = setup_enter(setup);
	if (rc < 0)
		return rc;
	rc = party_check_options(setup, options);
	if (rc == 0)
		rc = party_create(setup, spec->rank, spec->size, options, false, &party);
	if (rc == 0 && spec->hands_out)
		rc = token_random(&party->token);
	/* A rank that is alone, and was given no address, has nobody to listen for. */
	if (rc == 0 && (spec->size > 1 || spec->address))
		rc = listener_create(setup, &binding, &party->token, &party->listener);
	if (rc == 0 && party->listener) {
		party->listener->party = party;
		if (spec->own_address)
			listener_format_address(party->listener, spec->own_address);
	}
	return hand_out(setup, party, rc, handle);
}

/* A party retires under the lock, so it lasts while its handle was live under it. */
static struct party *find_ranks(uint64_t handle)
{
	struct endpoint *endpoint =
		handle_on_lane(handle, HANDLE_COMM, handle_lane(handle, HANDLE_COMM));

	return endpoint ? party_of(endpoint->keeper) : NULL;
}

int party_locate_ranks(struct setup *setup, uint64_t handle, const char *const *addresses,
		       uint64_t retry_time)
{
	struct party *party;
	int rc = setup_enter(setup);

	if (rc < 0)
		return rc;
	party = find_ranks(handle);
	if (party)
		party->retry_until = clock_now() + retry_time;
	else
		rc = handle_refuse(HANDLE_COMM);
	for (int peer = 0; party && rc == 0 && peer < party->endpoint->size; peer++) {
		if (peer != party->endpoint->rank)
			rc = set_address(party, peer, addresses[peer]);
		if (rc < 0)
			failure_set("rank %d: %s", peer, failure_text());
	}
	setup_leave(setup);
	return rc;
}

static int inherit(struct party *party, const struct party *parent, const struct member *members)
{
	int rank = party->endpoint->rank, rc = 0;

	for (int peer = 0; rc == 0 && peer < party->endpoint->size; peer++) {
		party->contacts[peer].token = members[peer].token;
		if (peer != rank)
			rc = set_address(party, peer,
					 parent->contacts[members[peer].parent_rank].address);
	}
	if (rc == 0 && party->endpoint->size > 1)
		rc = listener_create_on(parent->listener->port, &members[rank].token,
					&party->listener);
	if (party->listener)
		party->listener->party = party;
	return rc;
}

int party_open_subset(struct setup *setup, uint64_t parent, const struct member *members, int rank,
		      int size, const struct party_options *options, uint64_t *handle)
{
	struct party *party = NULL, *whole;
	int rc = setup_enter(setup);

	if (rc < 0)
		return rc;
	whole = find_ranks(parent);
	if (!whole) {
		setup_leave(setup);
		return handle_refuse(HANDLE_COMM);
	}
	rc = party_check_options(setup, options);
	if (rc == 0)
		rc = party_create(setup, rank, size, options, false, &party);
	if (rc == 0)
		rc = inherit(party, whole, members);
	return hand_out(setup, party, rc, handle);
}
