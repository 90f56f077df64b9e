#include "listener.h"

#include "follower.h"
#include "ticker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	CONNECTIONS_MAX = 1024
};

struct listener {
	struct report *report;
	struct host host;
	struct weft_cq *cq;
	struct weft_listener *handle;
	struct flow *flows;
	unsigned int flow_count;
	bool has_had_peer;
};

/* Returns an exit status. */
static int open_port(struct listener *listener, const char *address)
{
	struct weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	int rc = weft_cq_create(listener->host.engine, &listener->cq);

	options.cq = listener->cq;
	if (rc == 0)
		rc = weft_listen(listener->host.engine, address, &options, &listener->handle);
	if (rc == -EINVAL)
		return usage_error("--listen: %s", weft_last_error());
	if (rc < 0)
		report_failure(listener->report, "%s", weft_last_error());
	return report_status(listener->report);
}

static int announce_port(struct listener *listener, const char *address, int parent_fd)
{
	int port = weft_listener_port(listener->handle);
	const char *colon = strrchr(address, ':');

	if (parent_fd < 0)
		complain("listening on %.*s:%d", colon ? (int)(colon - address) : 0, address, port);
	else if (write(parent_fd, &port, sizeof(port)) < 0)
		report_failure(listener->report, "cannot reach the parent: %s", strerror(errno));
	return report_status(listener->report);
}

static void admit(struct listener *listener, struct weft_conn *conn)
{
	struct flow *flow;

	if (listener->flow_count == CONNECTIONS_MAX) {
		complain("dropped a connection: %d are open already", CONNECTIONS_MAX);
		weft_conn_close(conn, WEFT_CLOSE_FORCE);
		return;
	}
	flow = flow_create(&listener->host, conn);
	if (!flow) {
		report_failure(listener->report, "out of memory");
		return;
	}
	flow->next = listener->flows;
	listener->flows = flow;
	listener->flow_count++;
	follower_start(flow);
}

static void admit_newcomers(struct listener *listener)
{
	struct weft_event event;

	while (weft_cq_read(listener->cq, &event, 1, 0) > 0) {
		if (event.type == WEFT_EVENT_ACCEPT)
			admit(listener, event.conn);
	}
}

static bool is_anchor(struct flow *flow)
{
	return flow_state(flow) == FLOW_DONE && flow->workload.is_anchor && !flow->failure[0];
}

/* An anchor stays until its peer leaves, of which the completion queue tells. */
static bool is_finished(struct flow *flow)
{
	if (flow_state(flow) != FLOW_DONE)
		return false;
	if (!is_anchor(flow))
		return true;
	flow_leave_lane(flow);
	return weft_conn_wait(flow->conn, 0) < 0;
}

static bool has_work(const struct listener *listener)
{
	for (struct flow *flow = listener->flows; flow; flow = flow->next) {
		if (flow_state(flow) != FLOW_DONE)
			return true;
	}
	return false;
}

/* A visitor that agreed on no workload was never a peer: it neither fails nor ends the listener. */
static void retire(struct listener *listener, struct flow **link)
{
	struct flow *flow = *link;

	*link = flow->next;
	listener->flow_count--;
	flow_stop(flow);
	listener->has_had_peer |= flow->started_at || is_anchor(flow);
	if (flow->started_at)
		report_add_flow(listener->report, flow);
	else if (flow->failure[0])
		complain("%s", flow->failure);
	free(flow);
}

static void retire_finished(struct listener *listener)
{
	struct flow **link = &listener->flows;

	while (*link) {
		if (is_finished(*link))
			retire(listener, link);
		else
			link = &(*link)->next;
	}
}

static void serve(struct listener *listener, const struct options *options)
{
	struct report *report = listener->report;
	int cq_fd = weft_cq_fd(listener->cq);
	struct ticker ticker;

	ticker_start(&ticker, options);
	while (!report->interrupted && (listener->flows || !listener->has_had_peer)) {
		report->interrupted =
			host_wait(&listener->host, cq_fd, ticker.due, has_work(listener));
		/* The events are read first, so that no anchor's end is read and then missed. */
		admit_newcomers(listener);
		retire_finished(listener);
		ticker_poll(&ticker, listener->flows, report);
	}
	ticker_end(&ticker);
	while (listener->flows)
		retire(listener, &listener->flows);
}

int listener_run(const struct options *options, struct weft_config *config, int parent_fd,
		 struct report *report)
{
	struct listener listener = { .report = report };
	int status = report_open_host(report, &listener.host, config, parent_fd < 0);

	if (status != STATUS_OK)
		return status;
	status = open_port(&listener, options->address);
	if (status == STATUS_OK)
		status = announce_port(&listener, options->address, parent_fd);
	if (status == STATUS_OK)
		serve(&listener, options);
	host_close(&listener.host);
	if (listener.cq)
		weft_cq_destroy(listener.cq);
	return status == STATUS_OK ? report_status(report) : status;
}
