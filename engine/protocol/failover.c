#include "engine/protocol/failover.h"

#include "engine/base/fd.h"
#include "engine/protocol/bulk.h"
#include "engine/protocol/endpoint.h"
#include "engine/protocol/loan.h"
#include "engine/protocol/paths.h"
#include "engine/protocol/probe.h"
#include "engine/protocol/transmit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
	UNSETTLED_MAX = 256
};

/* A link that this side has closed, and the peer has yet to report on. */
struct unsettled {
	struct list node;
	unsigned int index;
	uint64_t epoch;
	struct chunk_log chunks;
	int socket; /* or -1 */
};

static unsigned int index_of(const struct path *path)
{
	return (unsigned int)(path - path->conn->paths);
}

static void lose_connection(struct conn *conn, const struct path *path)
{
	if (path->error == -EPROTO)
		conn_doom_protocol(conn, "its link carried a malformed record");
	else if (path->error == -ECONNRESET)
		paths_lose_peer(conn);
	else
		conn_doom(conn, path->error == -ENOMEM ? -ENOMEM : -ECONNRESET,
			  "was lost when its %s link failed: %s", path->source.link->driver->name,
			  path_problem(path));
}

static void hang_up(int socket)
{
	if (socket >= 0)
		shutdown(socket, SHUT_RDWR);
	fd_close(&socket);
}

/*
 * The peer would take a hang-up for our death if nothing else got through, as when a network fails
 * in one direction. So a socket that we give up stays open, unread, until the peer has reported.
 */
static int spare_socket(struct path *path)
{
	struct link *link = path->source.link;
	int socket = link->fd;

	if (!link->driver->adopt || path->is_reported_down || path->error == -ECONNRESET)
		return -1;
	source_remove(path->conn->lane, &path->source);
	link->fd = -1;
	return socket;
}

static void keep_unsettled(struct conn *conn, struct path *path, int socket)
{
	struct unsettled *unsettled =
		conn->unsettled_count < UNSETTLED_MAX ? malloc(sizeof(*unsettled)) : NULL;

	if (!unsettled) {
		hang_up(socket);
		conn_doom(conn, -ECONNRESET, "was dropped: too many of its links have failed");
		return;
	}
	*unsettled = (struct unsettled){ .index = index_of(path),
					 .epoch = path->epoch,
					 .chunks = path->chunks_sent,
					 .socket = socket };
	path->chunks_sent = (struct chunk_log){ 0 };
	list_append(&conn->unsettled, &unsettled->node);
	conn->unsettled_count++;
}

static void forget_unsettled(struct conn *conn, struct unsettled *unsettled)
{
	hang_up(unsettled->socket);
	fifo_free(&unsettled->chunks.fifo);
	list_remove(&unsettled->node);
	conn->unsettled_count--;
	free(unsettled);
}

static void report_down(struct conn *conn, unsigned int index, uint64_t epoch, uint64_t chunks)
{
	transmit_control(conn, &(struct frame){ FRAME_LINK_DOWN, index, { chunks, epoch } });
}

/* A peer's death shows as a hang-up too, and gets a message of its own. */
static void tell_of_loss(struct conn *conn, const struct path *path, bool was_in_use,
			 bool is_hang_up)
{
	const struct link *primary = conn->primary->source.link;
	char name[CONN_NAME_MAX];

	if (conn->state != CONN_OPEN || conn->close_sent)
		return;
	conn->counters.failovers += was_in_use;
	if (primary)
		log_write(was_in_use || !is_hang_up ? LOG_WARN : LOG_INFO,
			  "%slink %u to %s failed (%s); carrying on over %s, with %u of %u",
			  was_in_use ? "" : "standby ", index_of(path), conn_name(conn, name),
			  conn->last_problem, primary->driver->name, paths_up(conn),
			  conn->terms.links);
	else
		log_write(
			is_hang_up ? LOG_INFO : LOG_WARN,
			"link %u to %s failed (%s), and was the last; waiting for one to come back",
			index_of(path), conn_name(conn, name), conn->last_problem);
}

static void retire_link(struct conn *conn, struct path *path)
{
	bool was_in_use = !path_is_standby(path) || path == conn->primary;
	bool is_hang_up = path->source.link->driver->adopt && path->error == -ECONNRESET &&
			  !path->is_reported_down;
	/* A caller hangs up on a link whose last letter it has missed. */
	bool suggests_death = is_hang_up && !path->awaits_peer;
	int socket = spare_socket(path);
	struct path *survivor;

	snprintf(conn->last_problem, sizeof(conn->last_problem), "%s", path_problem(path));
	/* Closed first, so the count that we report is final. */
	path_close(path);
	survivor = paths_best(conn);
	if (path == conn->primary)
		transmit_switch(conn, survivor ? survivor : path);
	report_down(conn, index_of(path), path->epoch, path->chunks_received);
	if (!path->is_reported_down)
		keep_unsettled(conn, path, socket);
	borrow_give_up(path);
	tell_of_loss(conn, path, was_in_use, is_hang_up);
	if (suggests_death && conn->state == CONN_OPEN)
		probe_doubt_peer(conn);
}

/* Once the peer has closed, only our answer is left to deliver, and a hang-up says that it was. */
static bool is_fatal(struct conn *conn, const struct path *path)
{
	if (!conn->replays || path->error == -EPROTO)
		return true;
	if (conn->state == CONN_OPEN)
		return false;
	return !paths_best(conn) || (path_is_standby(path) && path->error == -ECONNRESET);
}

int failover_settle(struct conn *conn)
{
	int work = 0;

	for (unsigned int i = 0; i < conn->terms.links && !conn->doomed; i++) {
		struct path *path = &conn->paths[i];

		if (path->state != PATH_BROKEN)
			continue;
		work++;
		if (is_fatal(conn, path)) {
			lose_connection(conn, path);
			break;
		}
		retire_link(conn, path);
		paths_redial(conn, i,
			     paths_best(conn) && !conn->probe.is_doubted ? REDIAL_SOON
									 : REDIAL_AT_ONCE);
	}
	return work;
}

int failover_on_link_down(struct conn *conn, const struct frame *frame)
{
	uint64_t received = frame->fields[0], epoch = frame->fields[1];
	struct path *path;

	if (frame->argument >= conn->terms.links)
		return conn_doom_protocol(conn, "it named a link that does not exist");
	path = &conn->paths[frame->argument];
	if (path->source.link && path->epoch == epoch) {
		/* Only marked: the lane may be about to poll that link, and the task will close it.
		 */
		if (path->state == PATH_UP)
			path->error = -ECONNRESET;
		path->state = PATH_BROKEN;
		path->is_reported_down = true;
		/* The very next frame may redo a put whose first try is still on its way. */
		if (path->source.link->driver->rdma)
			path->source.link->driver->rdma->shut_out(path->source.link);
		conn->direct = NULL;
		conn_schedule(conn);
		return bulk_resend_lost(conn, &path->chunks_sent, received);
	}
	list_for_each(node, &conn->unsettled) {
		struct unsettled *unsettled = container_of(node, struct unsettled, node);
		int rc;

		if (unsettled->index != frame->argument || unsettled->epoch != epoch)
			continue;
		rc = bulk_resend_lost(conn, &unsettled->chunks, received);
		forget_unsettled(conn, unsettled);
		return rc;
	}
	/* That link never got this far here, and now it may not. */
	path->barred_epoch = max_u64(path->barred_epoch, epoch);
	report_down(conn, frame->argument, epoch, 0);
	return 0;
}

static void tell_of_return(struct conn *conn, const struct path *path)
{
	char name[CONN_NAME_MAX];

	conn->counters.recoveries += !path_is_standby(path);
	log_write(path_is_standby(path) ? LOG_INFO : LOG_WARN, "link %u to %s is back, over %s",
		  index_of(path), conn_name(conn, name), path->source.link->driver->name);
}

void failover_join(struct conn *conn, unsigned int index, uint64_t epoch, struct link *link)
{
	struct path *path = &conn->paths[index];
	bool returns = path->state != PATH_ABSENT;

	if (epoch <= max_u64(path->epoch, path->barred_epoch)) {
		link->driver->close(link);
		if (!path->source.link)
			paths_redial(conn, index, REDIAL_SOON);
		return;
	}
	/* The caller has seen the old one fail. */
	if (path->state == PATH_UP)
		path_break(path, -ESTALE);
	if (path->source.link)
		retire_link(conn, path);
	if (!path_attach(conn, index, epoch, link))
		return;
	path->awaits_peer = true;
	conn->probe.silences = 0;
	if (returns)
		tell_of_return(conn, path);
	paths_ping(conn);
}

void failover_close(struct conn *conn)
{
	list_for_each(node, &conn->unsettled)
		forget_unsettled(conn, container_of(node, struct unsettled, node));
	if (conn->replays)
		conn->endpoint->keeper->forget(conn->endpoint->keeper, conn->peer);
}
