#include "engine/protocol/paths.h"

#include "engine/protocol/bulk.h"
#include "engine/protocol/endpoint.h"
#include "engine/protocol/loan.h"
#include "engine/protocol/transmit.h"

#include <errno.h>

/* Until a SWITCH says where it stands, no numbered frame on a further link can be in turn. */
#define UNNUMBERED UINT64_MAX

enum {
	STRIPE_BYTES_MIN = 64 << 10,
	/* A shorter transfer gains less from a further link than it loses to the trip there. */
	FAR_TRANSFER_BYTES_MIN = 1 << 20,
};

void path_break(struct path *path, int error)
{
	struct conn *conn = path->conn;

	source_remove(conn->lane, &path->source);
	path->state = PATH_BROKEN;
	path->error = error;
	if (conn->direct == path)
		conn->direct = NULL;
	conn_schedule(conn);
}

void path_give_up(struct path *path)
{
	if (paths_up(path->conn) > 1)
		path_break(path, -ETIMEDOUT);
}

static bool is_on_stopped_port(const struct path *path)
{
	const struct link *link = path->source.link;

	return link && link->is_port_stopped && atomic_load(link->is_port_stopped);
}

void paths_leave_stopped_ports(struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		if (conn->paths[i].state == PATH_UP && is_on_stopped_port(&conn->paths[i]))
			path_break(&conn->paths[i], -ENETDOWN);
	}
}

static void on_source_failed(struct source *source, int error)
{
	path_break(container_of(source, struct path, source), error);
}

void link_heard(struct link *link)
{
	link->path->source.heard = true;
}

void link_failed(struct link *link, int error)
{
	if (link->path->source.watched)
		path_break(link->path, error);
}

/* Loans stay: the peer returns each, whichever link it was made on. */
bool path_attach(struct conn *conn, unsigned int index, uint64_t epoch, struct link *link)
{
	struct path *path = &conn->paths[index];
	int rc;

	fifo_free(&path->chunks_sent.fifo);
	*path = (struct path){ .source = { .link = link, .failed = on_source_failed },
			       .conn = conn,
			       .state = PATH_UP,
			       .epoch = epoch,
			       .next_frame = index || epoch > FIRST_EPOCH ? UNNUMBERED : 0,
			       .loans = path->loans,
			       .lent = path->lent,
			       .borrowed = path->borrowed };
	link->path = path;
	link->has_siblings = conn->replays;
	if (link->driver->attach)
		link->driver->attach(link);
	rc = source_add(conn->lane, &path->source);
	if (rc < 0)
		path_break(path, rc);
	return rc == 0;
}

void path_close(struct path *path)
{
	struct link *link = path->source.link;

	if (!link)
		return;
	source_remove(path->conn->lane, &path->source);
	path->state = PATH_DOWN;
	link->driver->close(link);
	path->source.link = NULL;
}

static unsigned int drawbacks_of(const struct path *path)
{
	return 2 * path_is_standby(path) + path->source.link->is_far;
}

struct path *paths_best(struct conn *conn)
{
	struct path *best = NULL;

	for (unsigned int i = 0; i < conn->terms.links; i++) {
		struct path *path = &conn->paths[i];

		if (path->state == PATH_UP && (!best || drawbacks_of(path) < drawbacks_of(best)))
			best = path;
	}
	return best;
}

void paths_prefer_best(struct conn *conn)
{
	struct path *best = conn->state == CONN_OPEN ? paths_best(conn) : NULL;

	if (best && best != conn->primary)
		transmit_switch(conn, best);
}

struct path *paths_stripe(struct conn *conn, unsigned int turn, uint64_t transfer_length)
{
	struct path *path = &conn->paths[(conn->next_stripe + turn) % conn->terms.links];

	if (path->state != PATH_UP || (path_is_standby(path) && path != conn->primary))
		return NULL;
	if (path->source.link->is_far && transfer_length < FAR_TRANSFER_BYTES_MIN &&
	    conn->primary->state == PATH_UP && !conn->primary->source.link->is_far)
		return NULL;
	return path;
}

uint64_t paths_stripe_length(const struct conn *conn, uint64_t transfer_length)
{
	uint64_t share = (transfer_length - 1) / (conn->terms.links - conn->terms.has_standby) + 1;

	return min_u64(round_up(share, STRIPE_BYTES_MIN), LOAN_BYTES_MAX);
}

static bool has_problem(const struct path *path)
{
	const struct link *link = path->source.link;

	return link && link->problem && *link->problem;
}

const char *path_problem(const struct path *path)
{
	if (is_on_stopped_port(path))
		return "the program has stopped its port";
	if (!has_problem(path) && path->error == -ETIMEDOUT)
		return "it fell silent";
	if (!has_problem(path) && (path->is_reported_down || path->error == -ESTALE))
		return "the peer found it broken";
	return has_problem(path) ? path->source.link->problem : error_name(path->error);
}

/* A peer that finds their path broken hangs up too, so this side adds what it has seen. */
void paths_lose_peer(struct conn *conn)
{
	const char *problem = "";

	for (unsigned int i = 0; i < conn->terms.links; i++) {
		if (has_problem(&conn->paths[i]))
			problem = path_problem(&conn->paths[i]);
	}
	conn_doom(conn, -ECONNRESET,
		  "died or dropped the connection without closing it; see that process's log%s%s",
		  *problem ? ". On this side, " : "", problem);
}

void paths_redial(struct conn *conn, unsigned int index, enum redial why)
{
	struct keeper *keeper = conn->endpoint->keeper;

	if (conn->state == CONN_OPEN && !conn->doomed)
		keeper->redial(keeper, conn->peer, index, why);
}

void paths_ping(struct conn *conn)
{
	/* A link that is full gives the peer plenty to hear already. */
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		if (conn->paths[i].state == PATH_UP)
			path_send(&conn->paths[i],
				  &(struct frame){ FRAME_ACK, 0, { conn->frames_received } });
	}
}

bool paths_listen(struct conn *conn, uint64_t silence)
{
	uint64_t timeout = conn->endpoint->peer_timeout;
	bool any_heard = false;

	for (unsigned int i = 0; i < conn->terms.links; i++)
		any_heard |= conn->paths[i].source.heard;
	for (unsigned int i = 0; i < conn->terms.links && any_heard; i++) {
		struct path *path = &conn->paths[i];

		/* A pause of the whole peer counts for no more than one lost keepalive. */
		path->missed =
			path->source.heard ? 0 : path->missed + min_u64(silence, timeout / 4);
		path->source.heard = false;
		if (path->state == PATH_UP && path->missed >= timeout / 2)
			path_give_up(path);
	}
	return any_heard;
}

void paths_trim(struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		struct path *path = &conn->paths[i];

		bulk_forget_finished(conn, path);
		fifo_trim(&path->chunks_sent.fifo);
		fifo_trim(&path->loans);
		fifo_trim(&path->borrowed.queue);
		if (path->state == PATH_UP && path->source.link->driver->trim)
			path->source.link->driver->trim(path->source.link);
	}
}

unsigned int paths_up(const struct conn *conn)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < conn->terms.links; i++)
		count += conn->paths[i].state == PATH_UP;
	return count;
}

void paths_close(struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		path_close(&conn->paths[i]);
		fifo_free(&conn->paths[i].chunks_sent.fifo);
		loans_forget(&conn->paths[i]);
		fifo_free(&conn->paths[i].borrowed.queue);
	}
}
