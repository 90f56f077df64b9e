#include "engine/protocol/paths.h"

#include "engine/protocol/bulk.h"
#include "engine/protocol/endpoint.h"
#include "engine/protocol/transmit.h"

#include <errno.h>

/* Until a SWITCH says where it stands, no numbered frame on a further link can be in turn. */
#define UNNUMBERED UINT64_MAX

static void path_break(struct path *path, int error)
{
	struct conn *conn = path->conn;

	source_remove(conn->lane, &path->source);
	path->state = PATH_BROKEN;
	path->error = error;
	if (conn->direct == path)
		conn->direct = NULL;
	conn_schedule(conn);
}

static void on_source_failed(struct source *source, int error)
{
	path_break(container_of(source, struct path, source), error);
}

bool path_attach(struct conn *conn, unsigned int index, struct link *link)
{
	struct path *path = &conn->paths[index];
	int rc;

	*path = (struct path){ .source = { .link = link, .failed = on_source_failed },
			       .conn = conn,
			       .state = PATH_UP,
			       .next_frame = index ? UNNUMBERED : 0 };
	link->path = path;
	rc = source_add(conn->lane, &path->source);
	if (rc < 0)
		path_break(path, rc);
	return rc == 0;
}

static void close_link(struct conn *conn, struct path *path)
{
	struct link *link = path->source.link;

	source_remove(conn->lane, &path->source);
	if (link)
		link->driver->close(link);
	path->source.link = NULL;
	path->reading_from = 0;
	path->state = PATH_DOWN;
}

static struct path *first_up(struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		if (conn->paths[i].state == PATH_UP)
			return &conn->paths[i];
	}
	return NULL;
}

static void lose_connection(struct conn *conn, int error)
{
	if (error == -EPROTO)
		conn_doom_protocol(conn, "its link carried a malformed record");
	else if (error == -ECONNRESET)
		conn_doom(conn, error,
			  "died or dropped the connection without closing it; see that process's "
			  "log");
	else
		conn_doom(conn, error == -ENOMEM ? error : -ECONNRESET,
			  "was lost when its %s link failed: %s", conn->driver->name,
			  error_name(error));
}

static void fail_over(struct conn *conn, unsigned int index)
{
	struct path *path = &conn->paths[index], *survivor = first_up(conn);
	char name[CONN_NAME_MAX];

	if (!survivor || path->error == -EPROTO) {
		lose_connection(conn, path->error);
		return;
	}
	/* Closed first, so the count that we report is final. */
	close_link(conn, path);
	if (path == conn->primary)
		transmit_switch(conn, survivor);
	transmit_control(conn,
			 &(struct frame){ FRAME_LINK_DOWN, index, { path->chunks_received } });

	if (conn->state != CONN_OPEN || conn->close_sent)
		return;
	conn->counters.failovers++;
	log_write(LOG_WARN, "link %u to %s failed (%s); carrying on over %u of %u", index,
		  conn_name(conn, name), error_name(path->error), paths_up(conn),
		  conn->terms.links);
}

int paths_settle(struct conn *conn)
{
	int work = 0;

	for (unsigned int i = 0; i < conn->terms.links && !conn->doomed; i++) {
		if (conn->paths[i].state == PATH_BROKEN) {
			fail_over(conn, i);
			work++;
		}
	}
	return work;
}

int paths_on_link_down(struct conn *conn, uint32_t index, uint64_t chunks_received)
{
	struct path *path;

	if (index >= conn->terms.links)
		return conn_doom_protocol(conn, "it named a link that does not exist");
	path = &conn->paths[index];
	/* Only marked: the lane may be about to poll that link, and the task will close it. */
	if (path->state == PATH_UP || path->state == PATH_ABSENT) {
		path->state = PATH_BROKEN;
		path->error = -ECONNRESET;
	}
	conn_schedule(conn);
	return bulk_resend_lost(conn, path, chunks_received);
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
			path_break(path, -ETIMEDOUT);
	}
	return any_heard;
}

void paths_trim(struct conn *conn)
{
	for (unsigned int i = 0; i < conn->terms.links; i++) {
		struct path *path = &conn->paths[i];

		bulk_forget_finished(conn, path);
		fifo_trim(&path->chunks_sent);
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
		close_link(conn, &conn->paths[i]);
		fifo_free(&conn->paths[i].chunks_sent);
	}
}
