#include "engine/protocol/conn.h"

#include "engine/base/clock.h"
#include "engine/protocol/bulk.h"
#include "engine/protocol/endpoint.h"
#include "engine/protocol/errands.h"
#include "engine/protocol/failover.h"
#include "engine/protocol/lifeline.h"
#include "engine/protocol/loan.h"
#include "engine/protocol/offer.h"
#include "engine/protocol/one_sided.h"
#include "engine/protocol/paths.h"
#include "engine/protocol/probe.h"
#include "engine/protocol/receive.h"
#include "engine/protocol/send.h"
#include "engine/protocol/transmit.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	TICKS_PER_TIMEOUT = 16,
	PINGS_PER_TIMEOUT = 4
};

static int run_task(struct task *task);
static void tick(struct ticker *ticker, uint64_t now, uint64_t elapsed);

/* An event loop has no other way to hear of the connection, so a shortage must not lose these. */
static bool reserve_events(struct conn *conn, const struct endpoint *endpoint)
{
	if (!endpoint->queue)
		return true;
	conn->opened_event = request_reserve(OP_EVENT);
	conn->lost_event = request_reserve(OP_EVENT);
	return conn->opened_event && conn->lost_event;
}

struct conn *conn_new(struct endpoint *endpoint, int peer)
{
	struct conn *conn = calloc(1, sizeof(*conn));

	if (!conn || !reserve_events(conn, endpoint)) {
		conn_free(conn);
		return NULL;
	}
	conn->lane = endpoint->lane;
	conn->endpoint = endpoint;
	conn->peer = peer;
	conn->is_ordered = endpoint->is_ordered;
	conn->peer_credit = endpoint->receive_credit;
	conn->credit_batch = endpoint->receive_credit / 4;
	conn->task.run = run_task;
	conn->ticker.run = tick;
	list_init(&conn->queue);
	for (unsigned int kind = 0; kind < STREAMING_KINDS; kind++)
		list_init(&conn->streaming[kind]);
	list_init(&conn->one_sided);
	list_init(&conn->watchers);
	list_init(&conn->unsettled);
	list_init(&conn->task.node);
	list_init(&conn->ticker.node);
	return conn;
}

void conn_free(struct conn *conn)
{
	if (!conn)
		return;
	request_unreserve(conn->opened_event);
	request_unreserve(conn->lost_event);
	reason_put(conn->reason);
	free(conn);
}

const char *conn_name(const struct conn *conn, char name[CONN_NAME_MAX])
{
	const char *address = conn->terms.address;

	if (!endpoint_has_ranks(conn->endpoint))
		snprintf(name, CONN_NAME_MAX, "peer %s", *address ? address : "(not yet reached)");
	else if (*address)
		snprintf(name, CONN_NAME_MAX, "rank %d (%s)", conn->peer, address);
	else
		snprintf(name, CONN_NAME_MAX, "rank %d", conn->peer);
	return name;
}

/* Counted in ticks, a limit is noticed up to two of them late. */
static uint64_t tolerance(const struct conn *conn)
{
	return conn->endpoint->peer_timeout / TICKS_PER_TIMEOUT * (TICKS_PER_TIMEOUT - 2);
}

static void start_ticking(struct conn *conn)
{
	uint64_t period = conn->endpoint->peer_timeout / TICKS_PER_TIMEOUT;

	if (conn->terms.peer_timeout)
		period = min_u64(period, conn->terms.peer_timeout / TICKS_PER_TIMEOUT);
	if (conn->replays)
		period = min_u64(period, probe_period(conn));
	lane_add_ticker(conn->lane, &conn->ticker, period);
}

static void complete_watchers(struct conn *conn, int error)
{
	struct list *node;

	while ((node = list_pop(&conn->watchers)))
		request_fail(conn->lane, container_of(node, struct request, node), error,
			     conn->reason);
}

static void take_terms(struct conn *conn, const struct link *first, const struct terms *terms)
{
	conn->terms = *terms;
	conn->driver = first->driver;
	conn->replays = terms->links > 1;
	conn->offers = first->offers;
	conn->send_credit = terms->credit;
	/* A standby's frames are at least as long as any other driver's. */
	conn->eager_max = first->frame_max - (uint32_t)frame_header_size(FRAME_EAGER_SYNC);
	conn->primary = &conn->paths[0];
	conn->state = CONN_OPEN;
	start_ticking(conn);
}

void conn_open(struct conn *conn, struct link *const *links, const struct terms *terms)
{
	bool is_wanted = conn->state == CONN_CONNECTING;
	char name[CONN_NAME_MAX];

	if (is_wanted)
		take_terms(conn, links[0], terms);
	for (unsigned int i = 0; i < terms->links; i++) {
		if (links[i] && is_wanted)
			path_attach(conn, i, FIRST_EPOCH, links[i]);
		else if (links[i])
			links[i]->driver->close(links[i]);
	}
	if (!is_wanted)
		return;
	conn_schedule(conn);
	if (!conn->replays && conn->primary->state != PATH_UP)
		return;

	log_write(LOG_INFO, "connected to %s over %s", conn_name(conn, name), conn->driver->name);
	/* The greeting tells the peer that this side took the connection up. */
	paths_ping(conn);
	paths_prefer_best(conn);
	transmit_backlog(conn);
	complete_watchers(conn, 0);
	endpoint_conn_opened(conn);
}

void conn_join(struct conn *conn, unsigned int index, uint64_t epoch, struct link *link)
{
	if (conn->state != CONN_OPEN || conn->doomed) {
		link->driver->close(link);
		return;
	}
	failover_join(conn, index, epoch, link);
	if (conn->is_halted && path_rdma(&conn->paths[index]))
		path_rdma(&conn->paths[index])->halt(conn->paths[index].source.link);
	paths_prefer_best(conn);
	conn_schedule(conn);
}

PRINTF_LIKE(3, 0)
static void tell_of_peer(const struct conn *conn, char text[LOG_LINE_MAX], const char *format,
			 va_list args)
{
	size_t used = strlen(conn_name(conn, text));

	text[used++] = ' ';
	vsnprintf(text + used, LOG_LINE_MAX - used, format, args);
}

COLD struct reason *conn_reason(const struct conn *conn, const char *format, ...)
{
	char text[LOG_LINE_MAX];
	va_list args;

	va_start(args, format);
	tell_of_peer(conn, text, format, args);
	va_end(args);
	return reason_new(text);
}

COLD void conn_fail_request(struct conn *conn, struct request *request, int error,
			    struct reason *reason)
{
	if (error != -EMSGSIZE)
		request->length = request->message_length = 0;
	request->reason = reason;
	request->has_extras = true;
	request_complete(conn->lane, request, error);
}

static void set_cause(struct conn *conn, int error, const char *text)
{
	if (conn->error)
		return;
	conn->error = error;
	conn->reason = reason_new(text);
}

COLD int conn_doom(struct conn *conn, int error, const char *format, ...)
{
	char text[LOG_LINE_MAX];
	va_list args;

	va_start(args, format);
	tell_of_peer(conn, text, format, args);
	va_end(args);

	set_cause(conn, error, text);
	conn->doomed = true;
	conn->direct = NULL;
	if (conn->state != CONN_DEAD)
		conn_schedule(conn);
	return error;
}

COLD int conn_doom_protocol(struct conn *conn, const char *violation)
{
	return conn_doom(conn, -EPROTO, "broke the protocol: %s; its memory may be corrupt",
			 violation);
}

COLD int conn_doom_memory(struct conn *conn)
{
	return conn_doom(conn, -ENOMEM, "was dropped because this process is out of memory");
}

/* Everything that depends on the peer fails with the connection's cause. */
static void fail_requests(struct conn *conn)
{
	conn->discarding = true;
	errands_halt(conn);
	complete_watchers(conn, conn->error);
	send_fail_all(conn, conn->error, conn->reason);
	receive_fail_inbound(conn);
	endpoint_conn_lost(conn);
}

void conn_end(struct conn *conn, int error, const char *text)
{
	enum conn_state state = conn->state;

	if (state == CONN_DEAD)
		return;
	set_cause(conn, error, text);
	conn->state = CONN_DEAD;
	conn->direct = NULL;
	if (state != CONN_PARTING) {
		if (conn->reason && conn->error != -ECANCELED)
			log_write(conn->greeted ? LOG_WARN : LOG_INFO, "%s", conn->reason->text);
		fail_requests(conn);
	}

	paths_close(conn);
	failover_close(conn);
	lifeline_close(conn);
	list_remove(&conn->task.node);
	list_remove(&conn->ticker.node);
	fifo_free(&conn->backlog);
	fifo_free(&conn->resend);
	transfers_free(&conn->outbound);
	transfers_free(&conn->inbound);
	free(conn->shared);
	endpoint_conn_ended(conn);
}

static void send_close(struct conn *conn)
{
	transmit_control(conn, &(struct frame){ .type = FRAME_CLOSE });
	conn->close_sent = true;
	conn->closed_first = conn->state == CONN_OPEN;
}

static void set_close_deadline(struct conn *conn)
{
	if (!conn->close_deadline)
		conn->close_deadline = clock_now() + conn->endpoint->peer_timeout -
				       conn->endpoint->peer_timeout / TICKS_PER_TIMEOUT;
}

/* The peer's CLOSE follows all that it will send, and acknowledges ours if that came first. */
void conn_on_close_frame(struct conn *conn)
{
	char name[CONN_NAME_MAX], text[LOG_LINE_MAX];

	if (conn->state != CONN_OPEN || conn->doomed)
		return;
	errands_drain(conn);
	snprintf(text, sizeof(text), "%s has closed the connection", conn_name(conn, name));
	set_cause(conn, -EPIPE, text);
	conn->state = CONN_PARTING;
	conn->direct = NULL;
	fail_requests(conn);
	if (!conn->close_sent)
		send_close(conn);
	set_close_deadline(conn);
	conn_schedule(conn);
}

static void end_here(struct conn *conn)
{
	conn_end(conn, -ECANCELED, "the connection was closed on this side");
}

void conn_halt(struct conn *conn)
{
	/* Ahead of the cancels, or the peer would wait for reads that nobody answers. */
	if (conn->state == CONN_OPEN && conn->driver->rdma && !conn->is_halted) {
		transmit_control(conn, &(struct frame){ .type = FRAME_HALT });
		errands_halt(conn);
	}
}

void conn_close(struct conn *conn, enum close_mode mode)
{
	if (conn->state == CONN_DEAD)
		return;
	conn->closed_here = true;
	conn->discarding = true;
	complete_watchers(conn, -ECANCELED);
	if (mode != CLOSE_GRACEFUL)
		send_fail_all(conn, -ECANCELED, NULL);
	if (mode == CLOSE_FORCE || (conn->state == CONN_CONNECTING && !conn->pending_sends)) {
		end_here(conn);
		return;
	}
	set_close_deadline(conn);
	start_ticking(conn);
	conn_schedule(conn);
}

/*
 * The side that closed first hangs up once it has the answer. The other waits for that, since
 * closing a socket can discard the answer that is still in it.
 */
static int advance_close(struct conn *conn)
{
	if (conn->state == CONN_OPEN && conn->closed_here && !conn->close_sent &&
	    !conn->pending_sends) {
		send_close(conn);
		return 1;
	}
	if (conn->state != CONN_PARTING || !conn->closed_first)
		return 0;
	if (!transmit_is_flushed(conn)) {
		conn_schedule(conn);
		return 0;
	}
	end_here(conn);
	return 1;
}

/* Either could take all the room that there is, so the one that did last goes second. */
static int share_room(struct conn *conn)
{
	bool queue_first = conn->queue_goes_first;
	int work = queue_first ? send_queued(conn) : bulk_send(conn);
	int more = queue_first ? bulk_send(conn) : send_queued(conn);

	if (work && !more)
		conn->queue_goes_first = !queue_first;
	return work + more;
}

static int run_task(struct task *task)
{
	struct conn *conn = container_of(task, struct conn, task);
	int work = lifeline_settle(conn);

	work += failover_settle(conn);
	if (conn->doomed) {
		conn_end(conn, conn->error, "");
		return 1;
	}
	if (conn->state == CONN_CONNECTING) {
		if (!conn->closed_here || conn->pending_sends)
			return one_sided_take_turns(conn);
		/* The sends that a graceful close was waiting for have been cancelled. */
		end_here(conn);
		return 1;
	}
	work += transmit_backlog(conn);
	work += one_sided_take_turns(conn);
	if (conn->driver->rdma)
		work += borrow_advance(conn);
	work += share_room(conn);
	return work + advance_close(conn);
}

static void give_up_closing(struct conn *conn)
{
	uint32_t unfinished = conn->pending_sends;

	conn_halt(conn);
	send_fail_all(conn, -ECANCELED, NULL);
	if (conn->state == CONN_OPEN && !conn->close_sent)
		send_close(conn);
	conn_doom(conn, -ETIMEDOUT,
		  "did not acknowledge the close within %g s (engine.peer_timeout), and %u sends "
		  "were still waiting for it",
		  clock_seconds(conn->endpoint->peer_timeout), unfinished);
}

/* After our CLOSE the peer needs keepalives only to tell a silent link from the others. */
static void keep_alive(struct conn *conn, uint64_t now)
{
	if (now < conn->next_ping || (conn->close_sent && !conn->replays))
		return;
	conn->next_ping = now + conn->terms.peer_timeout / PINGS_PER_TIMEOUT;
	paths_ping(conn);
	paths_trim(conn);
	fifo_trim(&conn->backlog);
	transfers_trim(&conn->outbound);
	transfers_trim(&conn->inbound);
}

static void tick(struct ticker *ticker, uint64_t now, uint64_t elapsed)
{
	struct conn *conn = container_of(ticker, struct conn, ticker);

	if (conn->doomed)
		return;
	if (conn->state != CONN_CONNECTING) {
		conn->silence += elapsed;
		paths_leave_stopped_ports(conn);
		if (conn->replays || conn->probe.is_doubted)
			probe_tick(conn, now);
		if (paths_listen(conn, conn->silence))
			conn->silence = 0;
		keep_alive(conn, now);
		offer_forget_freed(conn);
		inquiry_tick(conn, now);
	}
	if (conn->silence >= tolerance(conn) && conn->replays && !paths_best(conn))
		conn_doom(conn, -EHOSTDOWN,
			  "has had no working link for %g s (engine.peer_timeout); the last one "
			  "failed so: %s",
			  clock_seconds(conn->endpoint->peer_timeout), conn->last_problem);
	else if (conn->silence >= tolerance(conn))
		conn_doom(conn, -EHOSTDOWN,
			  "has been silent for %g s: it is stopped or cut off; raise "
			  "engine.peer_timeout if such pauses are normal",
			  clock_seconds(conn->endpoint->peer_timeout));
	else if (conn->close_deadline && now >= conn->close_deadline)
		give_up_closing(conn);
}
