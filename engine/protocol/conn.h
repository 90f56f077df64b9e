/*
 * A connection to one peer: its links, its share of the protocol's state, and its life from
 * dialling to closing. Only its lane touches it. It stays, dead, until its endpoint is freed.
 */
#ifndef ENGINE_PROTOCOL_CONN_H
#define ENGINE_PROTOCOL_CONN_H

#include "engine/base/fifo.h"
#include "engine/base/net.h"
#include "engine/base/token.h"
#include "engine/driver_rdma.h"
#include "engine/progress/request.h"
#include "engine/progress/source.h"
#include "engine/protocol/frame.h"
#include "engine/protocol/transfers.h"

/* A range of one transfer. */
struct chunk {
	uint64_t id, offset, length;
};

enum {
	PATHS_MAX = LINKS_MAX + 1, /* and a standby */
	FIRST_EPOCH = 1,
	PROBLEM_TEXT_MAX = 256,
};

/* The chunks that a link has taken: what to send again if it fails. */
struct chunk_log {
	struct fifo fifo;
	uint64_t dropped; /* from the front */
};

enum redial {
	REDIAL_SOON,
	REDIAL_AT_ONCE,	  /* no link is left, or none that is sure to work */
	REDIAL_ELSEWHERE, /* it has not failed, but none answers */
};

enum path_state {
	PATH_ABSENT, /* its link has not joined yet */
	PATH_UP,
	PATH_BROKEN, /* its link has failed, and the connection's task has yet to act on that */
	PATH_DOWN,
};

/* One link's place in its connection. */
struct path {
	struct source source;
	struct conn *conn;
	enum path_state state;
	int error;
	uint64_t epoch, barred_epoch; /* its link's; and one that the peer has already given up */
	bool is_reported_down;
	bool awaits_peer;    /* it has joined, and the peer's lane may not be able to shut it yet */
	uint64_t next_frame; /* the number of the next numbered frame to arrive here */
	uint64_t missed;     /* how long it has been silent while another link was not */
	bool has_news;	     /* since the last probe */
	uint8_t missed_alarms;
	uint32_t errands;

	struct chunk landing; /* the chunk that is arriving */
	uint64_t landed;
	uint64_t chunks_received;

	struct chunk_log chunks_sent; /* if the connection replays */

	struct fifo loans; /* not yet returned */
	uint64_t lent;	   /* their cost */
	struct {
		struct fifo queue;
		uint64_t first, checked, started; /* places in it, counted from its very start */
		uint64_t cost;
	} borrowed;
};

enum conn_state {
	CONN_CONNECTING,
	CONN_OPEN,
	CONN_PARTING, /* the peer has closed; only the farewell is left */
	CONN_DEAD,
};

/* What the handshake settled. */
struct terms {
	unsigned int links; /* with the standby, which is the last */
	bool may_stand_by, has_standby;
	uint64_t peer_timeout; /* the peer's: it must hear from us well within this */
	uint64_t credit;       /* eager bytes that the peer will buffer */
	char address[NET_TEXT_MAX];
	struct token incarnation; /* the peer's, which its keys name */
	bool peer_is_ordered;	  /* it watches its receives while they fill */
	char local_address[NET_TEXT_MAX];
};

/* Transfers of one kind wait for those before them, and the kinds take turns. */
enum streaming {
	STREAMING_SHORT,
	STREAMING_LONG,
	STREAMING_STAGED, /* on either side, so a GPU that is held up holds no other kind */
	STREAMING_KINDS,
};

struct conn_counters {
	uint64_t messages_sent, bytes_sent, messages_received, bytes_received;
	uint64_t rendezvous_sent, single_copy_bytes, direct_copy_bytes, replayed_frames;
	uint64_t one_sided_started, one_sided_served, one_sided_refused;
	uint64_t one_sided_native, rdma_read_bytes, staged_bytes;
	uint32_t failovers, recoveries;
};

struct probing {
	uint64_t next;
	uint64_t frames_awaited;     /* those sent by the last probe */
	uint32_t stalls, unanswered; /* probes in a row, and alarms */
	bool is_alarmed, has_answer; /* since the last probe */
	bool is_doubted;
	uint8_t silences, answers; /* since then */
};

struct conn {
	/* What an eager message touches. */
	struct path *direct; /* set while frames may be written straight into this link */
	struct lane *lane;
	struct endpoint *endpoint;
	struct list queue; /* sends that have not been written or announced yet */
	uint64_t send_credit;
	uint64_t peer_credit; /* what the peer has left, as far as it knows */
	uint64_t credit_owed; /* freed here, and not yet given back */
	uint64_t credit_batch;
	uint64_t frames_received;
	uint32_t eager_max;
	int32_t peer;
	enum conn_state state;
	bool discarding; /* messages are no longer taken in */
	bool replays;	 /* it has a second link, so numbered frames are kept until acknowledged */
	bool is_ordered; /* as its endpoint */
	struct conn_counters counters;

	/* Rendezvous. */
	uint32_t pending_sends;
	struct transfers outbound, inbound;
	struct list streaming[STREAMING_KINDS]; /* with bytes still to go */
	uint8_t next_streaming;
	bool queue_goes_first;
	struct fifo resend; /* of struct chunk */
	unsigned int next_stripe;

	/* Offers. */
	uint8_t offers;		/* enum link_offer: the ways that the peer has not refused */
	uint8_t offers_refused; /* by this side */
	uint64_t offered_unread, offer_credit_owed;
	uint64_t *shared; /* names of the allocations that the peer has, modulo SHARES_MAX */
	size_t shared_count;
	uint64_t shared_epoch; /* when none of them had been freed */

	/* Staging. */
	uint64_t unlanded;			 /* the sum of its transfers' */
	uint64_t fetched_ahead, staging_backlog; /* the cost of the sources' and sinks' blocks */
	uint64_t fetch_awaited_since;		 /* by the queue, or 0 */

	/* One-sided operations. */
	struct list one_sided;		   /* posted here and pending, oldest first */
	uint32_t pages_open, pages_served; /* listed by this side, and by the peer */
	bool cancels_unconfirmed; /* the peer may still be acting on one that was cancelled */
	uint32_t stray_errands;	  /* of cancelled ones, that the devices are still doing */
	uint32_t draining_puts;	  /* the peer's, which have ended and may still land */
	uint64_t held_flush;	  /* the id of the peer's that waits for them, or 0 */
	bool lost_unreported;	  /* one without a request ended with the connection */

	/* Numbered frames that are not in a link yet or, when it replays, not acknowledged. */
	struct fifo backlog;
	size_t backlog_written; /* bytes of it that the primary link has taken */
	uint64_t frames_dropped, frames_written, frames_logged, frames_acknowledged;
	uint64_t unacknowledged_bytes; /* received since our last acknowledgement */
	struct path *primary;
	bool switch_owed, ack_owed;
	void *reserved; /* the frame that is being built in `direct` */

	/* Failover. */
	struct probing probe;
	struct list unsettled;
	unsigned int unsettled_count;
	char last_problem[PROBLEM_TEXT_MAX]; /* of the last link to fail */

	/* Life cycle. */
	struct task task;
	struct ticker ticker;
	struct list watchers; /* requests that wait for the handshake */
	uint64_t silence, next_ping;
	uint64_t close_deadline; /* 0 unless this side is closing or parting */
	bool closed_here, close_sent, closed_first, greeted, doomed;
	bool is_halted; /* its links do no more RDMA */
	struct lifeline *lifeline;
	int error;	       /* why it has ended, or is about to */
	struct reason *reason; /* the same, in words */
	struct request *opened_event, *lost_event;
	struct terms terms;
	const struct driver *driver; /* of all its links but a standby */
	struct path paths[PATHS_MAX];
};

enum close_mode {
	CLOSE_GRACEFUL,
	CLOSE_NOWAIT,
	CLOSE_FORCE,
};

/* Any thread. Returns NULL without memory. */
struct conn *conn_new(struct endpoint *endpoint, int peer);
/* It is dead, or was never used. */
void conn_free(struct conn *conn);

/* Both take the links, even to close them. The first needs link 0, and skips NULL ones. */
void conn_open(struct conn *conn, struct link *const *links, const struct terms *terms);
void conn_join(struct conn *conn, unsigned int index, uint64_t epoch, struct link *link);

static inline uint64_t conn_payload_max(const struct conn *conn, enum frame_type type)
{
	return conn->eager_max + frame_header_size(FRAME_EAGER_SYNC) - frame_header_size(type);
}

static inline void conn_schedule(struct conn *conn)
{
	lane_schedule(conn->lane, &conn->task);
}

/*
 * Has the connection ended later in this poll, when nothing is using its links. The text follows
 * the peer's name. The first cause wins. Returns `error`.
 */
int conn_doom(struct conn *conn, int error, const char *format, ...) PRINTF_LIKE(3, 4);
int conn_doom_protocol(struct conn *conn, const char *violation);
int conn_doom_memory(struct conn *conn);

/* The text follows the peer's name. */
struct reason *conn_reason(const struct conn *conn, const char *format, ...) PRINTF_LIKE(2, 3);
/* Completes a request with an error of its own, and takes the reason. */
void conn_fail_request(struct conn *conn, struct request *request, int error,
		       struct reason *reason);

/* Ends it now. Never call this from a link's poll. */
void conn_end(struct conn *conn, int error, const char *text);

/* Sends no further frame, so that the peer learns of a forced close only from its links. */
static inline void conn_fall_silent(struct conn *conn)
{
	conn->close_sent = true;
}

/* Call before giving up all its requests. The peer's devices then reach no memory of this side's.
 */
void conn_halt(struct conn *conn);
/* The endpoint has cancelled its receives. It hears through endpoint_conn_ended(). */
void conn_close(struct conn *conn, enum close_mode mode);
void conn_on_close_frame(struct conn *conn);

/* Writes "rank 3 (10.0.0.3:4000)" or "peer 10.0.0.3:4000". */
enum {
	CONN_NAME_MAX = 128
};
const char *conn_name(const struct conn *conn, char name[CONN_NAME_MAX]);

#endif
