#include "bout.h"

#include "histogram.h"
#include "pattern.h"
#include "tool.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* After the first failure its steps do nothing, and words arrive as 0, which ends every loop. */
struct bout {
	struct contestant *self;
	int peer;
	struct cell *cell;
	bool has_failed;
};

static void check(struct bout *bout, int rc)
{
	if (rc >= 0 || bout->has_failed)
		return;
	complain("rank %d: %s", bout->self->rank, weft_last_error());
	bout->has_failed = true;
	bout->cell->errors++;
}

static void say(struct bout *bout, uint64_t word)
{
	word = htobe64(word);
	if (!bout->has_failed)
		check(bout,
		      weft_send(bout->self->comm, &word, sizeof(word), bout->peer, BOUT_WORD));
}

static uint64_t hear(struct bout *bout)
{
	uint64_t word = 0;

	if (!bout->has_failed)
		check(bout, weft_recv(bout->self->comm, &word, sizeof(word), bout->peer, BOUT_WORD,
				      NULL));
	return bout->has_failed ? 0 : be64toh(word);
}

static uint64_t trade(struct bout *bout, uint64_t word)
{
	say(bout, word);
	return hear(bout);
}

static bool agree(struct bout *bout)
{
	struct contestant *self = bout->self;
	const struct workload *workload = &self->workload;
	uint64_t terms = workload->size << 32 | workload->burst << 1 | workload->verify;

	self->is_interrupted |= trade(bout, self->is_interrupted);
	if (trade(bout, terms) == terms || bout->has_failed)
		return !bout->has_failed && !self->is_interrupted;
	complain("ranks %d and %d differ in --txpkts, --burst or --verify", self->rank, bout->peer);
	bout->cell->errors++;
	return false;
}

static void lead_round_trips(struct bout *bout)
{
	static struct histogram round_trips;
	uint64_t now = now_ns(), deadline = now + bout->self->duration;

	memset(&round_trips, 0, sizeof(round_trips));
	do {
		uint64_t before = now;

		trade(bout, true);
		now = now_ns();
		histogram_add(&round_trips, now - before);
	} while (now < deadline && !bout->has_failed);
	say(bout, false);
	bout->cell->latency_ns = bout->has_failed ? 0 : histogram_quantile(&round_trips, 500) / 2;
	say(bout, bout->cell->latency_ns);
}

static void follow_round_trips(struct bout *bout)
{
	while (hear(bout))
		say(bout, true);
	bout->cell->latency_ns = hear(bout);
}

/* Returns how many arrived wrong. `first` numbers the patterns. */
static uint64_t move_burst(struct bout *bout, bool sends, uint64_t first)
{
	struct contestant *self = bout->self;
	uint64_t size = self->workload.size, posted = 0, bad = 0;

	while (posted < self->workload.burst && !bout->has_failed) {
		char *buffer = self->buffers + posted * size;
		struct weft_request **request = &self->requests[posted];

		if (sends && self->workload.verify)
			pattern_fill(buffer, size, first + posted);
		check(bout, sends ? weft_isend(self->comm, buffer, size, bout->peer, BOUT_DATA,
					       NULL, request)
				  : weft_irecv(self->comm, buffer, size, bout->peer, BOUT_DATA,
					       NULL, request));
		posted += !bout->has_failed;
	}
	check(bout, weft_waitall(posted, self->requests, WEFT_FOREVER, self->statuses));
	for (uint64_t i = 0; !sends && !bout->has_failed && i < posted; i++)
		bad += self->statuses[i].length != size ||
		       (self->workload.verify &&
			!pattern_matches(self->buffers + i * size, size, first + i));
	return bad;
}

/* The first burst touches the buffers and opens the path, so it is left out. */
static void send_bursts(struct bout *bout)
{
	const struct workload *workload = &bout->self->workload;
	uint64_t sent = 0, bad = 0, start = 0;

	do {
		say(bout, true);
		move_burst(bout, true, sent);
		bad += smaller(hear(bout), workload->burst);
		if (!sent)
			start = now_ns();
		sent += workload->burst;
	} while (!bout->has_failed &&
		 (sent == workload->burst || now_ns() - start < bout->self->duration));
	if (!bout->has_failed) {
		bout->cell->nanoseconds = now_ns() - start;
		bout->cell->messages = sent - workload->burst;
		bout->cell->bytes = bout->cell->messages * workload->size;
	}
	say(bout, false);
	if (bad)
		complain("%" PRIu64 " messages from rank %d to rank %d arrived wrong", bad,
			 bout->self->rank, bout->peer);
	bout->cell->errors += bad;
}

static void receive_bursts(struct bout *bout)
{
	for (uint64_t received = 0; hear(bout); received += bout->self->workload.burst)
		say(bout, move_burst(bout, false, received));
}

void bout_run(struct contestant *self, int peer, struct cell *cell)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;
	struct bout bout = { self, peer, cell, false };

	if (!agree(&bout))
		return;
	if (weft_comm_info(self->comm, peer, &info) == 0)
		memcpy(cell->driver, info.driver, sizeof(cell->driver));
	if (self->rank < peer) {
		lead_round_trips(&bout);
		send_bursts(&bout);
		receive_bursts(&bout);
	} else {
		follow_round_trips(&bout);
		receive_bursts(&bout);
		send_bursts(&bout);
	}
}
