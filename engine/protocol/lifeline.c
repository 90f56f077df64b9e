#include "engine/protocol/lifeline.h"

#include "engine/base/fd.h"
#include "engine/protocol/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

struct lifeline {
	struct source source;
	struct link link;
	struct conn *conn;
	int error;
};

static int poll_socket(struct link *link)
{
	char unused[64];
	ssize_t got = recv(link->fd, unused, sizeof(unused), 0);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	return -ECONNRESET;
}

static int arm_socket(struct link *link)
{
	return EPOLLIN;
}

static const struct driver socket_watcher = { .name = "tcp",
					      .poll = poll_socket,
					      .arm = arm_socket };

static void on_ended(struct source *source, int error)
{
	struct lifeline *lifeline = container_of(source, struct lifeline, source);

	lifeline->error = error;
	conn_schedule(lifeline->conn);
}

void lifeline_attach(struct conn *conn, int socket)
{
	struct lifeline *lifeline = conn->state == CONN_OPEN ? malloc(sizeof(*lifeline)) : NULL;

	if (!lifeline) {
		fd_close(&socket);
		return;
	}
	*lifeline = (struct lifeline){
		.source = { .link = &lifeline->link, .failed = on_ended },
		.link = { .driver = &socket_watcher, .fd = socket, .poll_cost = LINK_COST_SYSCALL },
		.conn = conn,
	};
	conn->lifeline = lifeline;
	if (source_add(conn->lane, &lifeline->source) == 0)
		source_cool(conn->lane, &lifeline->source);
}

int lifeline_settle(struct conn *conn)
{
	if (!conn->lifeline || !conn->lifeline->error)
		return 0;
	lifeline_close(conn);
	probe_doubt_peer(conn);
	return 1;
}

void lifeline_close(struct conn *conn)
{
	struct lifeline *lifeline = conn->lifeline;

	if (!lifeline)
		return;
	source_remove(conn->lane, &lifeline->source);
	shutdown(lifeline->link.fd, SHUT_RDWR);
	fd_close(&lifeline->link.fd);
	free(lifeline);
	conn->lifeline = NULL;
}
