#include "flow.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static int rest(struct flow *flow)
{
	return 0;
}

static void announce(struct flow *flow, enum flow_state state)
{
	atomic_store(&flow->state, state);
	host_wake(flow->host);
}

int flow_begin_run(struct flow *flow, flow_step phase)
{
	flow->phase = phase;
	ports_read(&flow->ports, flow->host->engine);
	announce(flow, FLOW_RUNNING);
	flow->started_at = now_ns();
	return 1;
}

void flow_mark_end(struct flow *flow)
{
	if (flow->ended_at)
		return;
	flow->ended_at = now_ns();
	ports_read(&flow->ports, flow->host->engine);
}

int flow_finish(struct flow *flow)
{
	flow->phase = rest;
	flow_mark_end(flow);
	announce(flow, FLOW_DONE);
	return 1;
}

int flow_fail(struct flow *flow, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(flow->failure, sizeof(flow->failure), format, arguments);
	va_end(arguments);
	return flow_finish(flow);
}

int flow_poll_agreement(struct flow *flow)
{
	int rc = control_poll(&flow->control);

	if (rc == 0 && now_ns() - flow->agreeing_since > AGREEMENT_SECONDS * SECOND)
		flow_fail(flow, "%s agreed on no workload in %d s; is it weft-testpmd?",
			  flow->peer.address, AGREEMENT_SECONDS);
	return rc;
}

uint64_t flow_take_readings(struct flow *flow)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;

	if (weft_conn_info(flow->conn, &info) == 0)
		flow->direct_bytes = larger(flow->direct_bytes, info.direct_copy_bytes);
	if (info.window_bytes)
		flow->path = (struct path_gauges){ info.window_bytes, info.round_trip_ns };
	return flow->direct_bytes;
}

static int poll_flow(void *arg)
{
	struct flow *flow = arg;
	int work = flow->phase(flow);

	if (work == 0)
		return 0;
	if (work < 0)
		return flow_fail(flow, "%s", weft_last_error());
	atomic_store_explicit(&flow->messages_shown, flow->messages, memory_order_relaxed);
	atomic_store_explicit(&flow->bytes_shown, flow->bytes, memory_order_relaxed);
	return work;
}

struct flow *flow_create(struct host *host, struct weft_conn *conn)
{
	struct flow *flow = calloc(1, sizeof(*flow));

	if (!flow) {
		weft_conn_close(conn, WEFT_CLOSE_FORCE);
		return NULL;
	}
	flow->host = host;
	flow->conn = conn;
	flow->limit = NEVER;
	flow->peer = (struct weft_peer_info)WEFT_PEER_INFO_INIT;
	flow->peer_cpu = -1;
	return flow;
}

void flow_start(struct flow *flow, flow_step phase)
{
	int rc = weft_conn_info(flow->conn, &flow->peer);

	flow->phase = phase;
	flow->agreeing_since = now_ns();
	if (rc == 0)
		rc = weft_poller_add(flow->host->engine, (int)flow->peer.lane, poll_flow, flow,
				     &flow->poller);
	if (rc < 0)
		flow_fail(flow, "%s", weft_last_error());
}

void flow_leave_lane(struct flow *flow)
{
	if (flow->poller)
		weft_poller_remove(flow->poller);
	flow->poller = NULL;
}

void flow_stop(struct flow *flow)
{
	bool finished_well;

	flow_leave_lane(flow);
	finished_well = flow_state(flow) == FLOW_DONE && !flow->failure[0];
	flow_mark_end(flow);
	flow_take_readings(flow);
	/* Never a graceful close: one slow peer must not hold up the main thread. */
	weft_conn_close(flow->conn, finished_well ? WEFT_CLOSE_NOWAIT : WEFT_CLOSE_FORCE);
	control_release(&flow->control);
	control_release(&flow->checks);
	slots_free(&flow->slots);
}
