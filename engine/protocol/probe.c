#include "engine/protocol/probe.h"

#include "engine/base/clock.h"
#include "engine/protocol/bulk.h"
#include "engine/protocol/endpoint.h"
#include "engine/protocol/paths.h"
#include "engine/protocol/transmit.h"

#include <errno.h>

/* In periods. One passes before a stall can show, and the whole fits engine.failover_time. */
enum {
	STALLS_TO_ALARM = 2,
	MISSES_TO_FAIL = 3,
	PERIODS_TO_FAIL = 1 + STALLS_TO_ALARM + MISSES_TO_FAIL,
	UNANSWERED_TO_MOVE = 2,
	/* Once is not enough: that may be what a dead peer had sent before. */
	ANSWERS_TO_TRUST = 2,
};

uint64_t probe_period(const struct conn *conn)
{
	return min_u64(conn->endpoint->failover_time, conn->endpoint->peer_timeout / 2) /
	       PERIODS_TO_FAIL;
}

static void ping(struct path *path, bool is_alarm)
{
	if (path->state == PATH_UP)
		path_send(path, &(struct frame){ FRAME_PING, is_alarm, { 0 } });
}

static void raise_alarm(struct conn *conn)
{
	conn->probe.is_alarmed = true;
	for (unsigned int i = 0; i < conn->terms.links; i++)
		ping(&conn->paths[i], true);
}

void probe_on_ping(struct path *path, bool is_alarm)
{
	struct conn *conn = path->conn;

	conn->probe.has_answer = true;
	conn->probe.is_alarmed |= is_alarm;
	if (is_alarm)
		paths_ping(conn);
	else if (path->state == PATH_UP)
		path_send(path, &(struct frame){ FRAME_ACK, 0, { conn->frames_received } });
}

void probe_doubt_peer(struct conn *conn)
{
	if (conn->state != CONN_OPEN) {
		paths_lose_peer(conn);
		return;
	}
	conn->probe.is_doubted = true;
	conn->probe.silences = conn->probe.answers = 0;
	conn->probe.next = clock_now() + probe_period(conn);
	lane_add_ticker(conn->lane, &conn->ticker, probe_period(conn));
	raise_alarm(conn);
}

/* A process that dies hangs up all its sockets. */
static bool has_open_socket(const struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		if (conn->paths[i].state == PATH_UP && conn->paths[i].source.link->driver->adopt)
			return true;
	}
	return false;
}

static void weigh_doubt(struct conn *conn, bool has_news)
{
	struct probing *probe = &conn->probe;

	probe->silences = has_news || has_open_socket(conn) ? 0 : probe->silences + 1;
	probe->answers += probe->has_answer;
	if (probe->answers >= ANSWERS_TO_TRUST)
		probe->is_doubted = false;
	else if (probe->silences >= PERIODS_TO_FAIL)
		paths_lose_peer(conn);
}

static void judge_links(struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		struct path *path = &conn->paths[i];

		if (path->has_news)
			path->missed_alarms = 0;
		else if (conn->probe.is_alarmed && conn->probe.has_answer &&
			 path->state == PATH_UP && ++path->missed_alarms >= MISSES_TO_FAIL)
			path_give_up(path);
	}
}

static bool is_stalled(struct conn *conn, struct path *path)
{
	if (path == conn->primary && conn->frames_acknowledged < conn->probe.frames_awaited)
		return true;
	if (path->has_news || path->state != PATH_UP)
		return false;
	bulk_forget_finished(conn, path);
	return fifo_length(&path->chunks_sent.fifo) || path->lent || path->errands ||
	       fifo_length(&path->borrowed.queue);
}

/* Acknowledgements are sparse, so the first step only asks for one. */
static void check_progress(struct conn *conn)
{
	bool has_stalled = false;

	for (unsigned int i = 0; i < conn->terms.links; i++) {
		if (!is_stalled(conn, &conn->paths[i]))
			continue;
		has_stalled = true;
		if (!conn->probe.stalls)
			ping(&conn->paths[i], false);
	}
	conn->probe.stalls = has_stalled ? conn->probe.stalls + 1 : 0;
	conn->probe.frames_awaited = conn->frames_logged;
	conn->probe.unanswered =
		conn->probe.is_alarmed && !conn->probe.has_answer ? conn->probe.unanswered + 1 : 0;
	/* The standby may share the cable that has failed. */
	if (conn->probe.unanswered == UNANSWERED_TO_MOVE && conn->terms.has_standby)
		paths_redial(conn, conn->terms.links - 1, REDIAL_ELSEWHERE);
}

void probe_tick(struct conn *conn, uint64_t now)
{
	struct probing *probe = &conn->probe;
	uint64_t period = probe_period(conn);
	bool has_news = false;

	for (unsigned int i = 0; i < conn->terms.links; i++)
		has_news |= conn->paths[i].has_news |= conn->paths[i].source.heard;
	/* Ticks come a little early or late. */
	if (now + period / 4 < probe->next)
		return;
	probe->next = now + period;
	if (probe->is_doubted)
		weigh_doubt(conn, has_news);
	if (conn->replays) {
		judge_links(conn);
		check_progress(conn);
	}
	probe->is_alarmed = probe->has_answer = false;
	if (!conn->doomed && (probe->is_doubted || probe->stalls >= STALLS_TO_ALARM))
		raise_alarm(conn);
	for (unsigned int i = 0; i < conn->terms.links; i++)
		conn->paths[i].has_news = false;
}
