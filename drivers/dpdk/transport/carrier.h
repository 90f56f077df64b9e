/*
 * What the streams of one lane share: buffers, the outgoing burst, the clock and its timers, and
 * the room in the receive queue. Its owner moves the packets and tells it the time, so a simulated
 * network serves as well as a NIC.
 */
#ifndef DRIVERS_DPDK_TRANSPORT_CARRIER_H
#define DRIVERS_DPDK_TRANSPORT_CARRIER_H

#include "drivers/dpdk/transport/packet.h"
#include "engine/base/counter.h"
#include "engine/base/list.h"
#include "engine/base/pool.h"
#include "engine/driver_device.h"

enum {
	BURST = 32,
	FRAME_BYTES_MAX = (16 << 10) + 64,
	SPARES_MAX = 40, /* the longest frame, at the smallest MTU */
};

struct carrier;

struct carrier_ops {
	/* Gives all of them or none, each with one user. */
	bool (*allocate)(struct carrier *carrier, struct packet **packets, unsigned int count);
	void (*release)(struct carrier *carrier, struct packet **packets, unsigned int count);
	/* Returns how many it took from the front. Each loses a user, and goes with its last. */
	unsigned int (*send)(struct carrier *carrier, struct packet **packets, unsigned int count);
};

struct carrier_spec {
	const struct carrier_ops *ops;
	unsigned int budget;   /* buffers that its streams may keep, for resending or out of turn */
	unsigned int capacity; /* packets that may wait in the receive queue */
	uint64_t allowance;    /* see congestion_init() */
	bool nic_sums;
};

struct carrier {
	struct carrier_spec spec;
	uint64_t now;	     /* as last told */
	uint64_t drained_at; /* whatever arrives now was not in the receive queue then */
	uint64_t next_deadline;
	struct list unsettled, timed;
	bool is_pressed; /* an ACK should not wait for the next poll */
	uint16_t credit; /* each stream's share of the capacity */
	unsigned int out_count, spare_count, spent_count, kept;
	unsigned int frames_delivered; /* since its owner last cleared this */
	_Atomic uint64_t counters[PORT_COUNTERS];

	uint64_t epoch, epoch_end;
	unsigned int senders, earlier_senders; /* that pressed in this epoch, and in the last */
	size_t early_bytes;		       /* of packets that wait for an earlier one */
	struct pool heap;
	struct packet *out[BURST], *spares[SPARES_MAX], *spent[BURST];
	uint8_t long_frame[FRAME_BYTES_MAX]; /* from reserve to commit */
};

void carrier_init(struct carrier *carrier, const struct carrier_spec *spec);
/* Its streams are closed. */
void carrier_close(struct carrier *carrier);

/* Runs the streams that have news or a timer due, and sends what comes of it. */
void carrier_settle(struct carrier *carrier, uint64_t now);
/* Gives the outgoing burst to the NIC. Returns false if some of it is left. */
bool carrier_send(struct carrier *carrier);

/* Call when the receive queue has been found empty, after what it held has gone to the streams. */
static ALWAYS_INLINE void carrier_drained(struct carrier *carrier)
{
	carrier->drained_at = carrier->now;
}

static ALWAYS_INLINE bool carrier_is_settled(const struct carrier *carrier)
{
	return list_is_empty(&carrier->unsettled) && !carrier->out_count;
}

static ALWAYS_INLINE void carrier_count(struct carrier *carrier, enum port_counter counter)
{
	count_up(&carrier->counters[counter], 1);
}

/* The rest is for its streams. */

bool carrier_restock(struct carrier *carrier, unsigned int count);

/* Whether carrier_take() will now work `count` times. */
static ALWAYS_INLINE bool carrier_has_spares(struct carrier *carrier, unsigned int count)
{
	return likely(carrier->spare_count >= count) || carrier_restock(carrier, count);
}

static ALWAYS_INLINE struct packet *carrier_take(struct carrier *carrier)
{
	return carrier->spares[--carrier->spare_count];
}

/* Whether carrier_post() will now work once. */
static ALWAYS_INLINE bool carrier_has_room(struct carrier *carrier)
{
	if (unlikely(carrier->out_count == BURST))
		carrier_send(carrier);
	return carrier->out_count < BURST;
}

/* The burst becomes one of the users that the packet has. */
static ALWAYS_INLINE void carrier_post(struct carrier *carrier, struct packet *packet)
{
	carrier->out[carrier->out_count++] = packet;
}

/* Ends one use of a packet. */
void carrier_put(struct carrier *carrier, struct packet *packet);
/* For a packet that may have to wait long, and so should not hold a buffer. NULL without memory. */
struct packet *carrier_copy_to_heap(struct carrier *carrier, const struct packet *packet);

/* One more stream presses in this epoch. */
void carrier_add_sender(struct carrier *carrier);

#endif
