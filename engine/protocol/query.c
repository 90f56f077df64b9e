#include "engine/protocol/query.h"

#include "engine/progress/wait.h"
#include "engine/protocol/paths.h"
#include "engine/protocol/receive.h"

#include <errno.h>
#include <stdio.h>

/* It may be answered on another thread, whose failure text is no use to the asker. */
struct question {
	uint64_t handle;
	enum handle_kind kind;
	int peer;
	bool may_be_wild;
	int (*answer)(struct endpoint *endpoint, struct question *question);
	void *result;
	struct reason *reason;
};

static int answer_on_lane(struct lane *lane, void *arg)
{
	struct question *question = arg;
	struct endpoint *endpoint = handle_on_lane(question->handle, question->kind, lane);

	if (!endpoint)
		return -EBADF;
	if ((uint32_t)question->peer >= (uint32_t)endpoint->size &&
	    !(question->may_be_wild && question->peer == ANY_PEER))
		return -EINVAL;
	return question->answer(endpoint, question);
}

static int ask(struct caller *self, struct lane *lane, struct question *question)
{
	int rc = lane ? lane_call(self, lane, answer_on_lane, question) : -EBADF;

	if (question->reason)
		failure_set("%s", question->reason->text);
	else if (rc == -EBADF)
		handle_refuse(question->kind);
	else if (rc == -EINVAL)
		failure_set("there is no rank %d in this communicator", question->peer);
	else if (rc < 0 && rc != -EDEADLK)
		failure_set("asking about peer %d: %s", question->peer, error_name(rc));
	reason_put(question->reason);
	return rc;
}

static int look(struct endpoint *endpoint, struct question *question)
{
	struct probe *probe = question->result;
	struct arrival *arrival = matcher_find_arrival(&endpoint->matcher, probe->envelope);
	struct message *message;

	if (!arrival) {
		int error = endpoint_watch(endpoint, question->peer, &question->reason);

		reason_hold(question->reason);
		return error;
	}
	message = container_of(arrival, struct message, arrival);
	probe->envelope = arrival_envelope(arrival);
	probe->length = message->length;
	probe->label = message->label;
	if (probe->claim)
		probe->message = receive_claim(endpoint, message);
	return probe->claim && !probe->message ? -ENOMEM : 1;
}

int query_probe(struct caller *self, uint64_t handle, enum handle_kind kind, struct probe *probe)
{
	struct question question = { handle, kind, probe->envelope.peer, true, look, probe, NULL };
	struct lane *lane = handle_lane(handle, kind);

	if (lane)
		wait_help(self, lane);
	return ask(self, lane, &question);
}

void query_describe(const struct conn *conn, struct peer_snapshot *snapshot)
{
	struct link *link;

	*snapshot = (struct peer_snapshot){ .driver = "", .lane = conn->lane->index };
	if (conn->driver)
		snapshot->driver = conn->driver->name;
	memcpy(snapshot->address, conn->terms.address, sizeof(snapshot->address));
	memcpy(snapshot->local_address, conn->terms.local_address, sizeof(snapshot->local_address));
	snapshot->error = conn->state == CONN_CONNECTING ? -EINPROGRESS : conn->error;
	snapshot->links = conn->error ? 0 : paths_up(conn);
	link = conn->primary ? conn->primary->source.link : NULL;
	if (link)
		snapshot->driver = link->driver->name;
	if (snapshot->links && conn->terms.has_standby) {
		const struct path *standby = &conn->paths[conn->terms.links - 1];

		snapshot->standby_links = standby->state == PATH_UP && standby != conn->primary;
		snapshot->links -= snapshot->standby_links;
	}
	if (link && link->port)
		snprintf(snapshot->port, sizeof(snapshot->port), "%s", link->port);
	if (link && link->driver->gauge)
		link->driver->gauge(link, &snapshot->gauges);
	snapshot->counters = conn->counters;
}

static int describe(struct endpoint *endpoint, struct question *question)
{
	struct conn *conn = endpoint->peers[question->peer].conn;
	struct peer_snapshot *snapshot = question->result;

	if (conn)
		query_describe(conn, snapshot);
	else
		*snapshot = (struct peer_snapshot){
			.driver = "",
			.lane = endpoint->lane->index,
			.error = endpoint_has_ranks(endpoint) ? -ENOTCONN : -EINPROGRESS,
		};
	return 0;
}

int query_peer(struct caller *self, uint64_t handle, enum handle_kind kind, int peer,
	       struct peer_snapshot *snapshot)
{
	struct question question = { handle, kind, peer, false, describe, snapshot, NULL };
	struct lane *lane = handle_lane(handle, kind);

	if (lane)
		wait_help(self, lane);
	return ask(self, lane, &question);
}

struct targets {
	int first, *ranks, capacity;
};

static int list_targets(struct endpoint *endpoint, struct question *question)
{
	const struct targets *targets = question->result;
	int count = 0;

	for (int rank = targets->first; rank < endpoint->size && count < targets->capacity;
	     rank++) {
		if (endpoint->peers[rank].was_targeted)
			targets->ranks[count++] = rank;
	}
	return count;
}

int query_targets(struct caller *self, uint64_t handle, int first, int *ranks, int capacity)
{
	struct targets targets = { first, ranks, capacity };
	struct question question = { handle, HANDLE_COMM, 0, false, list_targets, &targets, NULL };

	return ask(self, handle_lane(handle, HANDLE_COMM), &question);
}

int query_membership(uint64_t handle, struct membership *membership)
{
	struct handle_slot *slot;
	struct endpoint *endpoint;

	rcu_enter();
	slot = handle_find(handle, HANDLE_COMM);
	endpoint = slot ? handle_peek(slot, handle) : NULL;
	*membership =
		endpoint ? (struct membership){ endpoint->rank, endpoint->size, endpoint->engine }
			 : (struct membership){ 0 };
	rcu_leave();
	return endpoint ? 0 : handle_refuse(HANDLE_COMM);
}
