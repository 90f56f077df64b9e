#include "run.h"

#include "leader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	RETRY_MS = 5000,
	SIGNAL_CHECK_MS = 50,
};

static int await_connection(struct host *host, struct weft_conn *conn, struct report *report)
{
	int rc;

	while ((rc = weft_conn_wait(conn, SIGNAL_CHECK_MS)) == -EINPROGRESS) {
		if (host_wait(host, -1, 0, false)) {
			report->interrupted = true;
			report_failure(report, "interrupted while connecting");
			return -EINTR;
		}
	}
	if (rc < 0)
		report_failure(report, "%s", weft_last_error());
	return rc;
}

int run_connect(struct connector *connector, int lane, struct report *report,
		struct weft_conn **conn)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	int rc;

	options.retry_ms = RETRY_MS;
	options.lane = WEFT_ON_LANE(lane);
	rc = weft_connect(connector->host.engine, connector->address, &options, conn);
	if (rc == -EINVAL)
		return usage_error("--connect: %s", weft_last_error());
	if (rc < 0) {
		report_failure(report, "%s", weft_last_error());
		return STATUS_FAILED;
	}
	if (await_connection(&connector->host, *conn, report) == 0)
		return STATUS_OK;
	weft_conn_close(*conn, WEFT_CLOSE_FORCE);
	return STATUS_FAILED;
}

static int add_flow(struct run *run, int lane)
{
	struct weft_conn *conn;
	struct flow *flow;
	int status = run_connect(run->connector, lane, &run->report, &conn);

	if (status != STATUS_OK)
		return status;
	flow = flow_create(&run->connector->host, conn);
	if (!flow) {
		report_failure(&run->report, "out of memory");
		return STATUS_FAILED;
	}
	flow->next = run->flows;
	run->flows = flow;
	return STATUS_OK;
}

static void start_flows(struct run *run, uint64_t count)
{
	uint64_t lanes = (uint64_t)run->connector->host.lanes, lane = 0;

	for (struct flow *flow = run->flows; flow; flow = flow->next, lane++) {
		uint64_t share = count / lanes + (lane < count % lanes);

		leader_start(flow, &run->report.workload, count ? share : NEVER);
	}
}

static bool all_reached(const struct run *run, enum flow_state state)
{
	for (struct flow *flow = run->flows; flow; flow = flow->next) {
		if (flow_state(flow) < state)
			return false;
	}
	return true;
}

static bool any_failed(const struct run *run)
{
	for (struct flow *flow = run->flows; flow; flow = flow->next) {
		if (flow_state(flow) == FLOW_DONE && flow->failure[0])
			return true;
	}
	return false;
}

void run_request_stop(struct run *run)
{
	for (struct flow *flow = run->flows; flow; flow = flow->next)
		atomic_store(&flow->stop_requested, true);
	run->deadline = NEVER;
}

/* The first interrupt winds the run down. A second gives up on the peer. */
static void wait_until(struct run *run, uint64_t deadline)
{
	if (!host_wait(&run->connector->host, -1, deadline, true))
		return;
	run->is_abandoned = run->report.interrupted;
	if (run->is_abandoned)
		report_failure(&run->report,
			       "interrupted again before the peer confirmed the totals");
	run->report.interrupted = true;
	run_request_stop(run);
}

int run_start(struct run *run, struct connector *connector, const struct options *options,
	      const struct workload *workload)
{
	int status = STATUS_OK;

	memset(run, 0, sizeof(*run));
	run->connector = connector;
	run->report.cpus = connector->totals->cpus;
	run->report.workload = *workload;
	run->report.has_workload = true;
	for (int lane = connector->host.lanes - 1; lane >= 0 && status == STATUS_OK; lane--)
		status = add_flow(run, lane);
	run->is_abandoned = status != STATUS_OK;
	if (status == STATUS_OK)
		start_flows(run, options->count);
	while (!run->is_abandoned && !all_reached(run, FLOW_RUNNING))
		wait_until(run, NEVER);
	ticker_start(&run->ticker, options);
	run->deadline = options->duration ? now_ns() + options->duration : NEVER;
	return status == STATUS_OK && any_failed(run) ? STATUS_FAILED : status;
}

bool run_is_over(const struct run *run)
{
	return run->is_abandoned || all_reached(run, FLOW_DONE);
}

bool run_attend(struct run *run)
{
	if (run_is_over(run))
		return false;
	if (now_ns() >= run->deadline || any_failed(run))
		run_request_stop(run);
	ticker_poll(&run->ticker, run->flows, &run->report);
	return true;
}

uint64_t run_next_due(const struct run *run)
{
	return smaller(run->deadline, run->ticker.due);
}

void run_await_end(struct run *run)
{
	while (run_attend(run))
		wait_until(run, run_next_due(run));
	ticker_end(&run->ticker);
}

void run_collect(struct run *run)
{
	struct cpu_list *peer_cpus = &run->report.peer_cpus;

	while (run->flows) {
		struct flow *flow = run->flows;

		run->flows = flow->next;
		flow_stop(flow);
		report_add_flow(&run->report, flow);
		if (flow->started_at)
			peer_cpus->cpus[peer_cpus->count++] = flow->peer_cpu;
		free(flow);
	}
}
