/* A connection's links: which of them carries what, and listening for signs of life. */
#ifndef ENGINE_PROTOCOL_PATHS_H
#define ENGINE_PROTOCOL_PATHS_H

#include "engine/protocol/conn.h"

/* Takes the link. Returns false if it could not be watched, which counts as its failure. */
bool path_attach(struct conn *conn, unsigned int index, uint64_t epoch, struct link *link);
/* The connection's task acts on it. */
void path_break(struct path *path, int error);
void paths_leave_stopped_ports(struct conn *conn);
/* For silence. The last link is kept: the peer may know of no other way to be heard again. */
void path_give_up(struct path *path);
/* Why it broke, in words. */
const char *path_problem(const struct path *path);
void path_close(struct path *path);

/* A standby carries only keepalives while any other link works. */
static inline bool path_is_standby(const struct path *path)
{
	const struct conn *conn = path->conn;

	return conn->terms.has_standby && path == &conn->paths[conn->terms.links - 1];
}

/* NULL unless it has a link, and that does RDMA. */
static inline const struct rdma_ops *path_rdma(const struct path *path)
{
	return path->source.link ? path->source.link->driver->rdma : NULL;
}

/* Dooms the connection, since the peer has gone without a word. */
void paths_lose_peer(struct conn *conn);
/* The first that works, of those on the lane's own NUMA node if any is; else the standby, or NULL.
 */
struct path *paths_best(struct conn *conn);
/* Moves the frames to that one. */
void paths_prefer_best(struct conn *conn);
/* Has a link dialled again, if this is the side that dials. */
void paths_redial(struct conn *conn, unsigned int index, enum redial why);

/*
 * Links take turns at a transfer's stripes, and a full one loses its turn, so each carries what it
 * can. Returns the one that comes `turn` places after the next, or NULL if it takes no part.
 */
struct path *paths_stripe(struct conn *conn, unsigned int turn, uint64_t transfer_length);

static inline void paths_took_stripe(struct path *path)
{
	path->conn->next_stripe = (unsigned int)(path - path->conn->paths) + 1;
}

/* For RDMA: as long as still gives every link a part. */
uint64_t paths_stripe_length(const struct conn *conn, uint64_t transfer_length);

void paths_ping(struct conn *conn);
/*
 * Once per tick. Returns whether any link has been heard, after `silence` in which none was.
 * Fails a link that stays silent while another does not.
 */
bool paths_listen(struct conn *conn, uint64_t silence);
void paths_trim(struct conn *conn);
unsigned int paths_up(const struct conn *conn);
void paths_close(struct conn *conn);

#endif
