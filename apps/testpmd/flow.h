/*
 * A flow: one connection's run, as a poller on its lane. The lane owns it from flow_start() to
 * flow_stop(); meanwhile the main thread uses only its atomic fields.
 */
#ifndef TESTPMD_FLOW_H
#define TESTPMD_FLOW_H

#include "control.h"
#include "histogram.h"
#include "host.h"
#include "slots.h"
#include "tool.h"
#include "workload.h"

#include <stdatomic.h>

enum {
	AGREEMENT_SECONDS = 60
};

enum flow_state {
	FLOW_AGREEING,
	FLOW_RUNNING,
	FLOW_DONE,
};

struct flow;

/* Does a bounded amount of work. Returns how much, or weft's error, which ends the flow. */
typedef int (*flow_step)(struct flow *flow);

/* As in weft_peer_info. Both are 0 unless the driver controls congestion itself. */
struct path_gauges {
	uint64_t window_bytes, round_trip_ns;
};

struct flow {
	flow_step phase;
	struct weft_conn *conn;
	struct workload workload;
	struct slots slots;
	uint64_t limit;	   /* messages in the whole run; NEVER while that is open */
	uint64_t posted;   /* data sends, puts or gets */
	uint64_t messages; /* finished: sent, received, or there and back */
	uint64_t bytes;
	uint64_t bad_messages;
	uint64_t checked; /* verified writes that the listener has announced as checked */
	uint64_t last_send_time, last_count_time;
	unsigned int idle_turns;

	_Atomic uint64_t messages_shown, bytes_shown;
	_Atomic enum flow_state state;
	atomic_bool stop_requested;

	struct host *host;
	struct weft_poller *poller;
	struct weft_peer_info peer;
	int peer_cpu;
	struct control control, checks;
	struct weft_key key; /* of the listener's slots */
	uint64_t direct_bytes, peer_direct_bytes;
	struct path_gauges path;
	uint64_t peer_native;			       /* as END_NATIVE */
	uint64_t agreeing_since, started_at, ended_at; /* 0 until then */
	char failure[ERROR_TEXT_MAX];
	struct flow *next;
	uint64_t messages_booked, bytes_booked; /* the main thread's, for the prompt's ports */
	struct histogram round_trips;
	struct ports ports, peer_ports;
};

/* Takes over `conn`, which is established, and closes it on failure. NULL means no memory. */
struct flow *flow_create(struct host *host, struct weft_conn *conn);

/* Runs `phase` on the connection's lane. A failure ends the flow. */
void flow_start(struct flow *flow, flow_step phase);

/* Takes the flow back from its lane, which can then sleep. */
void flow_leave_lane(struct flow *flow);

/* Does the same, and closes its connection. Only its figures remain useful. */
void flow_stop(struct flow *flow);

static inline enum flow_state flow_state(struct flow *flow)
{
	return atomic_load(&flow->state);
}

static inline bool flow_uses_ports(const struct flow *flow)
{
	return flow->peer.port[0] != '\0';
}

/* Ends the measured run, unless it has ended already. */
void flow_mark_end(struct flow *flow);

/* For phases. Each returns 1, as the work of the step that calls it. */
int flow_begin_run(struct flow *flow, flow_step phase);
int flow_finish(struct flow *flow);
__attribute__((format(printf, 2, 3))) int flow_fail(struct flow *flow, const char *format, ...);

/* Updates `path` and `direct_bytes`, and returns the second. */
uint64_t flow_take_readings(struct flow *flow);

/* As control_poll(), but the flow fails, and 0 is returned, if the peer takes too long. */
int flow_poll_agreement(struct flow *flow);

#endif
