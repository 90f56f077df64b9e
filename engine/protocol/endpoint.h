/*
 * An endpoint: one matcher, and connections to numbered peers. A raw connection is an endpoint with
 * one peer, and a communicator is one with a peer for each rank. It lives on one lane.
 *
 * Posting threads find it through its handle, under RCU. Closing revokes the handle and lingers on
 * the lane; its keeper then waits for the readers, and only after that is it freed, on the lane.
 */
#ifndef ENGINE_PROTOCOL_ENDPOINT_H
#define ENGINE_PROTOCOL_ENDPOINT_H

#include "engine/protocol/collective.h"
#include "engine/protocol/conn.h"
#include "engine/protocol/match.h"

/* What an endpoint needs from whoever makes its links. Called on the lane. */
struct keeper {
	/* Starts connecting to a peer, unless that is in hand. A report follows if this returns 0.
	 */
	int (*dial)(struct keeper *keeper, int peer);
	/* For a connection with several links: one is wanted again; and it has ended. */
	void (*redial)(struct keeper *keeper, int peer, unsigned int index, enum redial why);
	void (*forget)(struct keeper *keeper, int peer);
	/* Make no more connections. Links may still join those that linger. May be repeated. */
	void (*stop)(struct keeper *keeper);
	/* Its last connection has ended. Call endpoint_dispose() after a grace period. */
	void (*retire)(struct keeper *keeper);
};

/* Each line has one kind of writer, so a send through the inbox moves neither between CPUs. */
struct peer {
	/* The lane's. Posting threads read the counts only when the limit may be near. */
	_Alignas(CACHE_LINE) struct conn *conn; /* NULL until either side names the other */
	_Atomic uint64_t sends_drained;		/* from the inbox */
	_Atomic uint64_t
		sends_settled; /* those, less the pending; in one word so that none counts twice */
	int unreported_error;  /* for the next flush */
	bool was_targeted;     /* by a one-sided operation that no flush has reported on */
	struct reason *unreported_reason;
	uint64_t collective_steps[STEP_RECEIVE + 1]; /* that have started, of each kind */

	/* The posting threads'. */
	_Alignas(CACHE_LINE) _Atomic uint64_t sends_pushed;
	_Atomic uint64_t sends_seen_drained;
	atomic_bool half_full; /* set by the lane while half the limit is pending */
};

static inline void peer_count_settled(struct peer *peer)
{
	uint64_t drained = atomic_load_explicit(&peer->sends_drained, memory_order_relaxed);

	/* Pairs with the acquire in has_room(). */
	atomic_store_explicit(&peer->sends_settled,
			      drained - (peer->conn ? peer->conn->pending_sends : 0),
			      memory_order_release);
}

struct endpoint_spec {
	struct lane *lane;
	struct keeper *keeper;
	const struct settings *settings;
	struct registry *registry;
	int size;
	int rank;	/* -1 for a raw connection */
	uint64_t queue; /* where its connection events go, or 0 */
	void *user_data;
	bool reports_connect;
	bool is_ordered;
};

struct endpoint {
	/* Fixed, so posting threads may read them. */
	struct lane *lane;
	struct peer *peers;
	int32_t size;
	int32_t rank;
	uint64_t handle;
	uint64_t engine;
	bool is_ordered; /* its receives are watched while they fill */

	/* The lane's. */
	_Alignas(CACHE_LINE) bool closing;
	struct matcher matcher;
	struct list claims;
	void *peer_memory;
	struct keeper *keeper;
	struct registry *registry;
	uint64_t peer_timeout, failover_time, receive_credit;
	bool risks_atomics; /* they go by RDMA even where frames would survive a failover */
	uint64_t queue;
	void *user_data;
	bool reports_connect;
	int32_t reachable;    /* connections to other ranks that may still bring a message */
	int32_t next_witness; /* every lower rank has had a connection */
	struct conn *last_lost;
	int32_t lingering;	     /* connections that are not dead yet */
	int32_t draining;	     /* requests, which count as lingering too */
	int32_t draining_silent;     /* of those, the ones that only a flush reports on */
	struct list held_flushes;    /* until there are none */
	struct conn *unacknowledged; /* the first whose messages may not have arrived */
	struct collectives collectives;

	/* Written by whoever revoked the handle. */
	enum close_mode close_mode;
	struct request *closer;
	bool closer_holds_lane;
	struct request *spare_closer; /* so that closing needs no memory */
	struct work close_work, free_work;
};

static ALWAYS_INLINE bool endpoint_has_ranks(const struct endpoint *endpoint)
{
	return endpoint->rank >= 0;
}

/* Any thread. */

int endpoint_create(const struct endpoint_spec *spec, struct endpoint **created);
/* Returns as weft_conn_close() does. */
int endpoint_close(struct caller *self, uint64_t handle, enum handle_kind kind,
		   enum close_mode mode);
/* Starts closing, if nobody has yet, and waits for nothing. */
void endpoint_abandon(uint64_t handle, enum close_mode mode);
void endpoint_dispose(struct endpoint *endpoint);

/* The outcome of a handshake, on its way from the keeper to the lane. */
struct report {
	struct work work;
	struct endpoint *endpoint;
	struct conn *spare;	       /* in case the endpoint has none for this peer yet */
	struct link *links[PATHS_MAX]; /* by index; none if connecting failed */
	bool is_join;		       /* it has only one link, with this epoch */
	uint64_t epoch;
	int lifeline; /* a socket, or -1 */
	struct terms terms;
	struct request *event; /* optional: completed once the link is attached */
	int error;
	char text[LOG_LINE_MAX];
};

/* Made beforehand, so that reporting cannot fail. Returns NULL without memory. */
struct report *report_new(struct endpoint *endpoint, int peer);
void report_send(struct report *report);
void report_free(struct report *report);

/* On the lane. */

/* The connection that a request names, dialled if need be. Fails the request if it has ended. */
struct conn *endpoint_reach(struct endpoint *endpoint, struct request *request);

/*
 * Makes sure that the loss of `peer`, or of every rank for ANY_PEER, would be noticed. Returns 0 if
 * a message can still come, else why not.
 */
int endpoint_watch(struct endpoint *endpoint, int peer, struct reason **reason);
/* The same for a receive, which it fails if none can. */
bool endpoint_expect(struct endpoint *endpoint, struct request *request);

/* Between these, closing does not return, and the endpoint stays. */
void endpoint_begin_drain(struct endpoint *endpoint);
void endpoint_end_drain(struct endpoint *endpoint);

void endpoint_conn_opened(struct conn *conn);
/* No further message will come over the connection. */
void endpoint_conn_lost(struct conn *conn);
/* It has no links left. */
void endpoint_conn_ended(struct conn *conn);

#endif
