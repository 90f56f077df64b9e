#include "drivers/dpdk/transport/congestion.h"

#include "drivers/dpdk/transport/header.h"
#include "engine/base/clock.h"

enum {
	FIRST_WINDOW = 64 << 10,
	/* Below one packet, the stream waits between packets: this many round trips at most. */
	SMALLEST_FRACTION = 8,
	/* Where there is no queue, rarer or fewer losses than these are taken for noise. */
	NOISE_FRACTION = 8,
	NOISE_PACKETS = 3,
	CALM_ROUNDS = 3,
	WARY_ROUNDS = 16,
	FUTILE_ROUNDS = 24,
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

void congestion_sample(struct congestion *congestion, uint64_t round_trip, uint64_t at_hosts,
		       bool is_sure)
{
	/* One that may be too short needs a second to bear it out. */
	uint64_t sure = is_sure ? round_trip : max_u64(round_trip, congestion->last_round_trip);

	congestion->base = min_u64(congestion->base, sure);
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
	uint64_t window = congestion->window, packet = congestion->packet_bytes;
	uint64_t round_trips = max_u64(packet / window, 1); /* that a round lasts, with its pause */

	congestion->calm_rounds = is_calm ? congestion->calm_rounds + 1 : 0;
	if (congestion->calm_rounds >= CALM_ROUNDS)
		resize(congestion, window + max_u64(window / 2, packet / 8));
	else if (congestion->wary_rounds)
		congestion->wary_rounds -= (uint32_t)min_u64(round_trips, congestion->wary_rounds);
	else
		resize(congestion,
		       window + min_u64(round_trips * packet / 8 + window / 32, packet / 2));
}

/* Gives up most of its share of the excess, counting only the window that is in use. */
static void shrink(struct congestion *congestion, uint64_t excess)
{
	uint64_t window = min_u64(congestion->window, 2 * (uint64_t)congestion->delivered_bytes +
							      congestion->packet_bytes);

	congestion->calm_rounds = 0;
	resize(congestion,
	       window - min_u64(window * excess * 4 / 5 / congestion->least_delay, window / 2));
}

/* A delay that the smallest window does not cure is the path's, or traffic that never yields. */
static void doubt_base(struct congestion *congestion, bool is_delayed)
{
	if (!is_delayed || congestion->window > smallest_window(congestion)) {
		congestion->futile_rounds = 0;
	} else if (++congestion->futile_rounds == FUTILE_ROUNDS) {
		congestion->base = congestion->least_delay;
		congestion->futile_rounds = 0;
	}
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

/* A switch with little memory drops packets before the delay reaches its target. */
static void back_off(struct congestion *congestion, unsigned int quarters_kept)
{
	congestion->calm_rounds = 0;
	congestion->wary_rounds = WARY_ROUNDS;
	resize(congestion, (uint64_t)congestion->window * quarters_kept / 4);
}

static void adjust(struct congestion *congestion)
{
	uint64_t delay = congestion->least_delay, wanted = target(congestion);
	uint64_t queueing = delay - min_u64(congestion->base, delay);

	if (drain(congestion))
		return;
	doubt_base(congestion, queueing > wanted);
	if (has_overflowed(congestion))
		back_off(congestion, 2);
	else if (queueing > wanted)
		shrink(congestion, queueing - wanted);
	else if (congestion->lost_bytes && queueing > congestion->allowance / 4)
		back_off(congestion, 3);
	else if (congestion->is_limiting)
		grow(congestion, queueing < congestion->allowance / 8);
}

void congestion_end_round(struct congestion *congestion)
{
	/* A trickle builds no queue, whatever delay it meets. */
	if (congestion->is_limiting || congestion->parked_window ||
	    congestion->delivered_bytes > congestion->packet_bytes)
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
