/* An endpoint's connections: making them on first use, and what their loss means for receives. */
#include "engine/base/fd.h"
#include "engine/memory/region.h"
#include "engine/progress/event_queue.h"
#include "engine/protocol/endpoint.h"
#include "engine/protocol/lifeline.h"
#include "engine/protocol/receive.h"

#include <errno.h>
#include <stdlib.h>

static void enrol(struct endpoint *endpoint, struct conn *conn)
{
	endpoint->peers[conn->peer].conn = conn;
	endpoint->lingering++;
	endpoint->reachable += conn->peer != endpoint->rank;
}

static void connect_to_self(struct endpoint *endpoint, struct conn *conn)
{
	struct terms terms = { .links = 1,
			       .peer_timeout = endpoint->peer_timeout,
			       .credit = endpoint->receive_credit,
			       .address = "self",
			       .incarnation = endpoint->registry->incarnation,
			       .local_address = "self" };
	struct link *link = self_link_open();

	if (link)
		conn_open(conn, &link, &terms);
	else
		conn_doom_memory(conn);
}

/* Returns NULL without memory. */
static struct conn *conn_to(struct endpoint *endpoint, int peer)
{
	struct conn *conn = endpoint->peers[peer].conn;

	if (conn)
		return conn;
	conn = conn_new(endpoint, peer);
	if (!conn)
		return NULL;
	enrol(endpoint, conn);
	if (peer == endpoint->rank)
		connect_to_self(endpoint, conn);
	else if (endpoint->keeper->dial(endpoint->keeper, peer) < 0)
		conn_doom_memory(conn);
	return conn;
}

/* One connection is enough: when it goes, the next rank is tried, until none is left. */
static int watch_any(struct endpoint *endpoint, struct reason **reason)
{
	for (; !endpoint->reachable && endpoint->next_witness < endpoint->size;
	     endpoint->next_witness++) {
		if (endpoint->next_witness != endpoint->rank &&
		    !conn_to(endpoint, endpoint->next_witness))
			return -ENOMEM;
	}
	if (endpoint->reachable || !endpoint->last_lost)
		return 0;
	*reason = endpoint->last_lost->reason;
	return endpoint->last_lost->error;
}

int endpoint_watch(struct endpoint *endpoint, int peer, struct reason **reason)
{
	struct conn *conn;

	*reason = NULL;
	if (peer == ANY_PEER)
		return watch_any(endpoint, reason);
	conn = conn_to(endpoint, peer);
	if (!conn)
		return -ENOMEM;
	if (!conn->discarding)
		return 0;
	*reason = conn->reason;
	return conn->error;
}

bool endpoint_expect(struct endpoint *endpoint, struct request *request)
{
	struct reason *reason;
	int error = endpoint_watch(endpoint, request->peer, &reason);

	if (error)
		request_fail(endpoint->lane, request, error, reason);
	return !error;
}

struct conn *endpoint_reach(struct endpoint *endpoint, struct request *request)
{
	return endpoint_expect(endpoint, request) ? endpoint->peers[request->peer].conn : NULL;
}

static void raise_event(struct conn *conn, enum event_type type, struct request **reserved)
{
	struct endpoint *endpoint = conn->endpoint;
	struct request *event;

	if (!endpoint->queue || endpoint->closing)
		return;
	event = event_bind(*reserved, endpoint->queue, type, endpoint->handle, endpoint->user_data);
	*reserved = NULL;
	if (!event)
		return;
	event->peer = conn->peer;
	request_publish(event, endpoint->lane);
	request_fail(endpoint->lane, event, conn->error, conn->reason);
}

void endpoint_conn_opened(struct conn *conn)
{
	breakdown_tell(conn);
	if (conn->endpoint->reports_connect)
		raise_event(conn, EVENT_CONNECT, &conn->opened_event);
}

/* A rank that never answered may simply have finished, as one that said goodbye has. */
static bool has_died(const struct conn *lost)
{
	return lost->greeted && lost->error != -EPIPE;
}

static void review_wildcards(struct conn *lost)
{
	struct endpoint *endpoint = lost->endpoint;
	struct reason *unused;

	if (!endpoint->matcher.receives[SHAPE_ANY_PEER] &&
	    !endpoint->matcher.receives[SHAPE_ANY_PEER | SHAPE_ANY_TAG])
		return;
	if (has_died(lost) || watch_any(endpoint, &unused) < 0)
		receive_fail_posted(endpoint, ANY_PEER, lost);
}

void endpoint_conn_lost(struct conn *conn)
{
	struct endpoint *endpoint = conn->endpoint;

	if (endpoint->closing)
		return;
	receive_fail_posted(endpoint, conn->peer, conn);
	if (conn->peer != endpoint->rank) {
		endpoint->reachable--;
		endpoint->last_lost = conn;
		review_wildcards(conn);
	}
	if (has_died(conn) && !endpoint->collectives.inquiry.casualty)
		endpoint->collectives.inquiry.casualty = conn;
	raise_event(conn, EVENT_DISCONNECT, &conn->lost_event);
}

/* `conn` may be NULL. */
static void hand_over_links(struct conn *conn, const struct report *report)
{
	if (conn && !report->is_join && report->links[0]) {
		conn_open(conn, report->links, &report->terms);
		return;
	}
	for (unsigned int i = 0; i < PATHS_MAX; i++) {
		struct link *link = report->links[i];

		if (conn && link)
			conn_join(conn, i, report->epoch, link);
		else if (link)
			link->driver->close(link);
	}
}

static void apply_report(struct lane *lane, struct work *work)
{
	struct report *report = container_of(work, struct report, work);
	struct endpoint *endpoint = report->endpoint;
	struct conn *conn = endpoint->peers[report->spare->peer].conn;

	if (!conn && !endpoint->closing) {
		conn = report->spare;
		report->spare = NULL;
		enrol(endpoint, conn);
	}
	/* Queued first, so that it comes before any event of the connection's own. */
	if (report->event) {
		request_publish(report->event, lane);
		request_complete(lane, report->event, 0);
	}
	hand_over_links(conn, report);
	if (conn && report->lifeline >= 0) {
		lifeline_attach(conn, report->lifeline);
		report->lifeline = -1;
	}
	if (conn && report->error && conn->state == CONN_CONNECTING)
		conn_end(conn, report->error, report->text);
	report_free(report);
}

struct report *report_new(struct endpoint *endpoint, int peer)
{
	struct report *report = calloc(1, sizeof(*report));
	struct conn *spare = conn_new(endpoint, peer);

	if (!report || !spare) {
		free(report);
		conn_free(spare);
		return NULL;
	}
	report->work.run = apply_report;
	report->endpoint = endpoint;
	report->spare = spare;
	report->lifeline = -1;
	return report;
}

void report_send(struct report *report)
{
	lane_post(report->endpoint->lane, &report->work);
}

void report_free(struct report *report)
{
	if (!report)
		return;
	conn_free(report->spare);
	fd_close(&report->lifeline);
	free(report);
}
