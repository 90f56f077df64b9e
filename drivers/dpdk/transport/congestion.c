#include "drivers/dpdk/transport/congestion.h"

#include "drivers/dpdk/transport/header.h"
#include "engine/base/clock.h"

enum {
	FIRST_WINDOW = 64 << 10,
	/* Below one packet, the stream waits between packets: this many round trips at most. */
	SMALLEST_FRACTION = 8,
	/* Losses that are rarer than this, or fewer, are taken for noise. */
	NOISE_FRACTION = 8,
	NOISE_PACKETS = 3,
	CALM_ROUNDS = 3,
	DRAIN_ROUNDS = 2,
	FIRST_DRAIN_PERIOD = 32,
	LAST_DRAIN_PERIOD = 2048,
};

void congestion_init(struct congestion *congestion, uint32_t packet_bytes, uint64_t allowance)
{
	*congestion = (struct congestion){ .window = FIRST_WINDOW,
					   .least_delay = NEVER,
					   .packet_bytes = packet_bytes,
					   .calm_rounds = CALM_ROUNDS,
					   .rounds_to_drain = FIRST_DRAIN_PERIOD,
					   .drain_period = FIRST_DRAIN_PERIOD,
					   .allowance = allowance,
					   .base = NEVER,
					   .last_round_trip = NEVER };
}

void congestion_sample(struct congestion *congestion, uint64_t round_trip, uint64_t at_hosts)
{
	/* It takes two in a row: a sender that was interrupted before it read the clock gets one.
	 */
	congestion->base =
		min_u64(congestion->base, max_u64(round_trip, congestion->last_round_trip));
	congestion->last_round_trip = round_trip;
	congestion->least_delay =
		min_u64(congestion->least_delay, round_trip - min_u64(at_hosts, round_trip));
}

static uint32_t smallest_window(const struct congestion *congestion)
{
	return congestion->packet_bytes / SMALLEST_FRACTION;
}

static void resize(struct congestion *congestion, uint64_t window)
{
	congestion->window = (uint32_t)min_u64(max_u64(window, smallest_window(congestion)),
					       (uint64_t)CREDIT_MAX * congestion->packet_bytes);
}

/*
 * A smaller window tolerates a longer queue. Streams that share a queue therefore settle on one
 * window, and a crowd of them gets the room that it needs.
 */
static uint64_t target(const struct congestion *congestion)
{
	uint64_t packet = congestion->packet_bytes;

	return congestion->allowance / 2 +
	       congestion->allowance * 12 * packet / (congestion->window + 7 * packet);
}

static void grow(struct congestion *congestion, bool is_calm)
{
	uint64_t window = congestion->window;

	congestion->calm_rounds = is_calm ? congestion->calm_rounds + 1 : 0;
	if (congestion->calm_rounds >= CALM_ROUNDS)
		resize(congestion, window + window / 2);
	else
		resize(congestion, window + min_u64(congestion->packet_bytes / 2, window / 8));
}

/* Gives up most of its share of the excess. */
static void shrink(struct congestion *congestion, uint64_t excess)
{
	uint64_t window = congestion->window;

	/* A delay that the smallest window does not cure belongs to the path, which has changed. */
	if (window == smallest_window(congestion))
		congestion->base += excess / 4;
	congestion->calm_rounds = 0;
	resize(congestion,
	       window - min_u64(window * excess * 4 / 5 / congestion->least_delay, window / 2));
}

/*
 * A stream that began behind a standing queue takes that for the path, and so crowds out the
 * others. Once they have made way, a short pause of its own shows it the path without the queue.
 */
static bool drain(struct congestion *congestion)
{
	if (--congestion->rounds_to_drain > DRAIN_ROUNDS)
		return false;
	if (congestion->rounds_to_drain == DRAIN_ROUNDS) {
		congestion->parked_window = congestion->window;
		resize(congestion,
		       min_u64(congestion->window, 2 * (uint64_t)congestion->packet_bytes));
	} else if (!congestion->rounds_to_drain) {
		congestion->window = congestion->parked_window;
		congestion->parked_window = 0;
		congestion->drain_period = (uint32_t)min_u64(2 * (uint64_t)congestion->drain_period,
							     LAST_DRAIN_PERIOD);
		congestion->rounds_to_drain = congestion->drain_period;
	}
	return true;
}

static bool has_overflowed(const struct congestion *congestion)
{
	uint64_t lost = congestion->lost_bytes;

	return lost * NOISE_FRACTION > congestion->delivered_bytes &&
	       lost >= min_u64(NOISE_PACKETS * (uint64_t)congestion->packet_bytes,
			       congestion->window);
}

static void adjust(struct congestion *congestion)
{
	uint64_t delay = congestion->least_delay, wanted = target(congestion);
	uint64_t queueing = delay - min_u64(congestion->base, delay);

	if (drain(congestion))
		return;
	if (has_overflowed(congestion)) {
		congestion->calm_rounds = 0;
		resize(congestion, congestion->window / 2);
	} else if (queueing > wanted) {
		shrink(congestion, queueing - wanted);
	} else if (congestion->is_limiting) {
		grow(congestion, queueing < congestion->allowance / 8 && !congestion->lost_bytes);
	}
}

void congestion_end_round(struct congestion *congestion)
{
	/* A trickle builds no queue, whatever delay it meets. */
	if (congestion->is_limiting || congestion->parked_window ||
	    congestion->delivered_bytes >= 4 * congestion->packet_bytes)
		adjust(congestion);
	congestion->is_limiting = false;
	congestion->delivered_bytes = congestion->lost_bytes = 0;
	congestion->least_delay = NEVER;
}

void congestion_restart(struct congestion *congestion)
{
	congestion->window = (uint32_t)min_u64(congestion->window, FIRST_WINDOW);
	congestion->parked_window = (uint32_t)min_u64(congestion->parked_window, FIRST_WINDOW);
	congestion->calm_rounds = CALM_ROUNDS;
}
