/*
 * Packets that arrive once each and in order, both ways, over a network that promises neither.
 *
 * A packet has a sequence number for life, and a new serial each time that it is sent. The peer
 * echoes the highest serial that it has seen. So every round trip can be timed, and a packet is
 * taken for lost only when a later one has arrived: silence brings probes, and never a resend.
 *
 * Sending and receiving read no clock and keep few books. The rest waits for stream_settle(), which
 * runs while the packet is on its way.
 */
#ifndef DRIVERS_DPDK_TRANSPORT_STREAM_H
#define DRIVERS_DPDK_TRANSPORT_STREAM_H

#include "drivers/dpdk/transport/carrier.h"
#include "drivers/dpdk/transport/congestion.h"
#include "drivers/dpdk/transport/header.h"

enum {
	STREAM_RING = 512,
	QUEUED_PACKETS_MAX = 32,
	QUEUED_BYTES_MAX = 64 << 10,
};

_Static_assert(CREDIT_MAX + QUEUED_PACKETS_MAX + SPARES_MAX <= STREAM_RING,
	       "all that a stream can have sent or queued fits its ring");

struct stream;

struct stream_spec {
	/* Each names the stream to its receiver, and its upper half is that end's first number. */
	uint64_t own_id, peer_id;
	struct heading heading;
	uint32_t mtu;
	/* Takes each payload in its turn. A negative errno ends the deliveries. */
	int (*deliver)(struct stream *stream, const uint8_t *payload, size_t length);
};

struct sent_packet {
	struct packet *packet; /* NULL once it is known to have arrived */
	uint64_t sent_at;
	uint32_t serial;
	bool is_lost, was_resent;
};

/* The latest that the peer has said. */
struct stream_news {
	uint32_t ack, echo;
	uint32_t limit;	   /* the first sequence number that it has no room for */
	bool has_gaps;	   /* `ack` came with FLAG_GAPS */
	uint64_t delay;	   /* at most this long, it kept the echoed packet waiting */
	uint64_t heard_by; /* this echo did not arrive before then */
};

struct stream {
	struct carrier *carrier;
	struct packet *open; /* the last one, while it has not been sent and may grow */
	uint32_t frame_bytes_max, queue_max;
	struct list among_unsettled, among_timed;
	uint64_t deadline;
	struct stream_spec spec;

	/* In rising order: acknowledged, given a time, sent once, and written. */
	uint32_t acked, stamped, sent, filled;
	uint32_t serial; /* the last one used */
	uint32_t in_flight, lost_count, kept;
	uint64_t paused_until; /* or 0 */
	struct stream_news news;
	struct congestion congestion;

	uint32_t expected,
		early_end; /* the first that is missing, and the one past all that came */
	uint32_t highest_serial;
	uint32_t unreported; /* packets since the last ACK */
	bool is_ack_due;
	int error;
	uint64_t arrived_by, ack_deadline, epoch;

	uint32_t round_end, resent_end, probe_serial;
	uint32_t probes, reorder_steps;
	bool awaits_probe;
	uint64_t round_trip, latest_round_trip;
	uint64_t echoed_sent_at; /* of a packet that has yet to be timed, or 0 */
	uint64_t quiet_since, probed_at, loss_deadline;
	uint64_t retransmissions;
	uint64_t futile_trips, futile_since; /* answers since `acked` last moved, and the first */

	struct sent_packet ring[STREAM_RING];
	struct packet *early[STREAM_RING];
};

/* Touches nothing of the carrier's. */
void stream_init(struct stream *stream, struct carrier *carrier, const struct stream_spec *spec);
/* It greets its peer at the next settling, and sends nothing else until it has heard that. */
void stream_start(struct stream *stream);
void stream_close(struct stream *stream);

/* Whether stream_extend() will now work `count` times, which is at most SPARES_MAX. */
bool stream_can_extend(struct stream *stream, unsigned int count);
/* Opens a new packet. Add to it by writing at its length, and raising that. */
struct packet *stream_extend(struct stream *stream);
/* Posts what the window allows, the open packet included. */
void stream_transmit(struct stream *stream);

/* Takes an intact datagram of PAYLOAD_AT bytes or more. Returns false if it makes no sense. */
bool stream_receive(struct stream *stream, struct packet *packet);

static ALWAYS_INLINE bool stream_is_delivered(const struct stream *stream)
{
	return stream->news.ack == stream->filled;
}

/* Whether the peer has answered for that long, and the oldest packet has still not arrived. */
bool stream_is_stuck(const struct stream *stream, uint64_t patience);

static ALWAYS_INLINE void stream_unsettle(struct stream *stream)
{
	if (!list_is_linked(&stream->among_unsettled))
		list_append(&stream->carrier->unsettled, &stream->among_unsettled);
}

/* The carrier's call. Returns when it is due again. */
uint64_t stream_settle(struct stream *stream);

#endif
