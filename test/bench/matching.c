/*
 * usage: matching [posted|unexpected]
 *
 * What a message costs in weft when 10,000 or 100,000 receives are posted, or as many messages are
 * unexpected. The tags are distinct, and match in the reverse of the order in which they queued.
 * The time covers all of a message's life, from posting to completion on both ranks. Prints
 * "name value unit" lines.
 *
 * The default engine.receive_credit holds about 15,900 unexpected messages of 8 bytes. Later ones
 * are only announced, and are fetched once matched. So unexpected_100000 is mostly rendezvous and
 * unexpected_10000 has none. Posted receives meet some too, whenever the sender outruns the return
 * of its credit. The *_rendezvous rows give the share, from one further turn.
 */
#include "messages.h"
#include "peer_weft.h"

#include <stdio.h>

enum {
	BYTES = 8,
	FEW = 10000,
	MANY = 100000,
	FIRST_TAG = TAG_CONTROL + 1,
};

static struct weft_request *pending[MANY];

static void post(int i)
{
	if (rank == 0)
		check(weft_isend(comm, out + i * BYTES, BYTES, other, FIRST_TAG + i, NULL,
				 &pending[i]));
	else
		check(weft_irecv(comm, in + i * BYTES, BYTES, other, FIRST_TAG + i, NULL,
				 &pending[i]));
}

/* Messages never overtake each other, so the sender's signal arrives behind all that it posted. */
static void queue_then_match(int first_rank, int count)
{
	for (int i = 0; rank == first_rank && i < count; i++)
		post(i);
	signal_from(first_rank);
	for (int i = count - 1; rank != first_rank && i >= 0; i--)
		post(i);
	check(weft_waitall(count, pending, WEFT_FOREVER, NULL));
	signal_from(1);
}

static void receives_first(int count)
{
	queue_then_match(1, count);
}

static void sends_first(int count)
{
	queue_then_match(0, count);
}

static double rendezvous_share(void (*step)(int), int count)
{
	struct weft_peer_info before = WEFT_PEER_INFO_INIT, after = WEFT_PEER_INFO_INIT;

	check(weft_comm_info(comm, other, &before));
	step(count);
	check(weft_comm_info(comm, other, &after));
	return (double)(after.rendezvous_sent - before.rendezvous_sent) / count;
}

static double cost_at(const char *kind, void (*step)(int), int count)
{
	double nanoseconds = seconds_per(step, count) / count * 1e9;
	char name[64];

	snprintf(name, sizeof(name), "%s_%d", kind, count);
	report(name, nanoseconds, "ns", count * BYTES);
	snprintf(name, sizeof(name), "%s_%d_rendezvous", kind, count);
	print_row(name, rendezvous_share(step, count), "ratio");
	return nanoseconds;
}

static void growth(const char *kind, void (*step)(int))
{
	char name[64];
	double few;

	if (!is_wanted(kind))
		return;
	few = cost_at(kind, step, FEW);
	snprintf(name, sizeof(name), "%s_%d/%d", kind, MANY, FEW);
	print_row(name, cost_at(kind, step, MANY) / few, "ratio");
}

int main(int argc, char **argv)
{
	select_rows(argv + 1);
	open_messages();
	growth("posted", receives_first);
	growth("unexpected", sends_first);
	close_messages();
	return 0;
}
