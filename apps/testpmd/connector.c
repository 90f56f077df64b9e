#include "connector.h"

#include "leader.h"
#include "ticker.h"

#include <errno.h>
#include <stdlib.h>

enum {
	RETRY_MS = 5000,
	SIGNAL_CHECK_MS = 50,
};

struct connector {
	const struct options *options;
	struct report *report;
	struct host host;
	struct flow *flows; /* in the order of their lanes */
};

static int await_connection(struct connector *connector, struct weft_conn *conn)
{
	int rc;

	while ((rc = weft_conn_wait(conn, SIGNAL_CHECK_MS)) == -EINPROGRESS) {
		if (host_wait(&connector->host, -1, 0, false)) {
			connector->report->interrupted = true;
			report_failure(connector->report, "interrupted while connecting");
			return -EINTR;
		}
	}
	if (rc < 0)
		report_failure(connector->report, "%s", weft_last_error());
	return rc;
}

/* Returns an exit status. */
static int connect_lane(struct connector *connector, const char *address, int lane)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_conn *conn;
	struct flow *flow;
	int rc;

	options.retry_ms = RETRY_MS;
	options.lane = WEFT_ON_LANE(lane);
	rc = weft_connect(connector->host.engine, address, &options, &conn);
	if (rc == -EINVAL)
		return usage_error("--connect: %s", weft_last_error());
	if (rc < 0) {
		report_failure(connector->report, "%s", weft_last_error());
		return STATUS_FAILED;
	}
	flow = flow_create(&connector->host, conn);
	if (!flow) {
		report_failure(connector->report, "out of memory");
		return STATUS_FAILED;
	}
	flow->next = connector->flows;
	connector->flows = flow;
	return await_connection(connector, conn) < 0 ? STATUS_FAILED : STATUS_OK;
}

static void start_flows(struct connector *connector)
{
	const struct options *options = connector->options;
	uint64_t lanes = (uint64_t)connector->host.lanes, lane = 0;

	for (struct flow *flow = connector->flows; flow; flow = flow->next, lane++) {
		uint64_t share = options->count / lanes + (lane < options->count % lanes);

		leader_start(flow, &options->workload, options->count ? share : NEVER);
	}
}

static bool all_reached(struct connector *connector, enum flow_state state)
{
	for (struct flow *flow = connector->flows; flow; flow = flow->next) {
		if (flow_state(flow) < state)
			return false;
	}
	return true;
}

static bool any_failed(struct connector *connector)
{
	for (struct flow *flow = connector->flows; flow; flow = flow->next) {
		if (flow_state(flow) == FLOW_DONE && flow->failure[0])
			return true;
	}
	return false;
}

static void request_stop(struct connector *connector)
{
	for (struct flow *flow = connector->flows; flow; flow = flow->next)
		atomic_store(&flow->stop_requested, true);
}

/* The first interrupt winds the run down. A second gives up on the peer, and returns false. */
static bool wait_until(struct connector *connector, uint64_t deadline)
{
	struct report *report = connector->report;

	if (!host_wait(&connector->host, -1, deadline, true))
		return true;
	if (report->interrupted) {
		report_failure(report, "interrupted again before the peer confirmed the totals");
		return false;
	}
	report->interrupted = true;
	request_stop(connector);
	return true;
}

static void supervise(struct connector *connector)
{
	uint64_t duration = connector->options->duration, deadline;
	struct ticker ticker;

	while (!all_reached(connector, FLOW_RUNNING)) {
		if (!wait_until(connector, NEVER))
			return;
	}
	ticker_start(&ticker, connector->options);
	deadline = duration ? now_ns() + duration : NEVER;
	while (!all_reached(connector, FLOW_DONE)) {
		if (now_ns() >= deadline || any_failed(connector)) {
			request_stop(connector);
			deadline = NEVER;
		}
		if (!wait_until(connector, smaller(deadline, ticker.due)))
			return;
		ticker_poll(&ticker, connector->flows, connector->report);
	}
}

static void collect_flows(struct connector *connector)
{
	struct cpu_list *peer_cpus = &connector->report->peer_cpus;

	while (connector->flows) {
		struct flow *flow = connector->flows;

		connector->flows = flow->next;
		flow_stop(flow);
		report_add_flow(connector->report, flow);
		if (flow->started_at)
			peer_cpus->cpus[peer_cpus->count++] = flow->peer_cpu;
		free(flow);
	}
}

int connector_run(const struct options *options, struct weft_config *config, const char *address,
		  struct report *report)
{
	struct connector connector = { .options = options, .report = report };
	int status = report_open_host(report, &connector.host, config, true);

	if (status != STATUS_OK)
		return status;
	for (int lane = connector.host.lanes - 1; lane >= 0 && status == STATUS_OK; lane--)
		status = connect_lane(&connector, address, lane);
	if (status == STATUS_OK) {
		start_flows(&connector);
		supervise(&connector);
	}
	collect_flows(&connector);
	host_close(&connector.host);
	return status == STATUS_OK ? report_status(report) : status;
}
