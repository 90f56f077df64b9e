/* Questions that an endpoint's lane answers at once. Any thread may ask. */
#ifndef ENGINE_PROTOCOL_QUERY_H
#define ENGINE_PROTOCOL_QUERY_H

#include "engine/protocol/endpoint.h"

struct probe {
	struct envelope envelope; /* what to look for, and then what was found */
	bool claim;
	uint8_t label;
	uint64_t length;
	uint64_t message; /* the claimed message's handle */
};

/* Returns 1 if a message was found, 0 if not, or why none can come. */
int query_probe(struct caller *self, uint64_t handle, enum handle_kind kind, struct probe *probe);

struct peer_snapshot {
	const char *driver;
	char port[PORT_NAME_MAX];
	char address[NET_TEXT_MAX], local_address[NET_TEXT_MAX];
	int error;
	unsigned int lane, links, standby_links;
	struct conn_counters counters;
	struct link_gauges gauges;
};

/* On the lane. */
void query_describe(const struct conn *conn, struct peer_snapshot *snapshot);

int query_peer(struct caller *self, uint64_t handle, enum handle_kind kind, int peer,
	       struct peer_snapshot *snapshot);

/*
 * Lists up to `capacity` ranks, from `first` up, with one-sided operations that are not flushed.
 * Returns how many.
 */
int query_targets(struct caller *self, uint64_t handle, int first, int *ranks, int capacity);

/* What never changes about a communicator, and so needs no lane. */
struct membership {
	int rank, size;
	uint64_t engine;
};

int query_membership(uint64_t handle, struct membership *membership);

#endif
