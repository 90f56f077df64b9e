#include "test/harness/traffic.h"

#include "test/harness/check.h"
#include "test/harness/fixture.h"
#include "test/harness/process.h"
#include "test/harness/transfer.h"

#define WINDOW 64
#define TRADE_TAG 0x7eade

size_t mixed_length(uint64_t seed, uint64_t index)
{
	uint64_t state = next_random(&seed) + index;
	size_t kind = random_below(&state, 20);

	if (kind == 0)
		return random_below(&state, 300 * KIB);
	return random_below(&state, kind < 5 ? 40 * KIB : 256);
}

void exchange(struct traffic traffic)
{
	struct transfer incoming[WINDOW], outgoing[WINDOW];

	for (size_t i = 0; i < traffic.messages + WINDOW; i++) {
		size_t slot = i % WINDOW;

		if (i >= WINDOW) {
			size_t oldest = i - WINDOW;

			note("message %zu with seed %" PRIu64, oldest, traffic.seed);
			CHECK(was_received(&incoming[slot], mixed_length(traffic.seed, oldest),
					   oldest));
			CHECK(was_sent(&outgoing[slot]));
		}
		if (i < traffic.messages) {
			size_t length = mixed_length(traffic.seed, i);

			if (traffic.interfere)
				traffic.interfere(i);
			/* With a wildcard, a message out of turn shows as a wrong tag. */
			incoming[slot] = post_receive(traffic.conn, length, WEFT_ANY_TAG);
			outgoing[slot] = post_send(traffic.conn, length, i);
		}
	}
}

static bool traded(struct transfer outgoing[2], struct transfer incoming[2])
{
	return was_received(&incoming[0], SMALL, TRADE_TAG) &&
	       was_received(&incoming[1], LARGE, TRADE_TAG) && was_sent(&outgoing[0]) &&
	       was_sent(&outgoing[1]);
}

bool still_works(struct weft_conn *conn)
{
	struct transfer outgoing[2], incoming[2];

	for (int i = 0; i < 2; i++) {
		incoming[i] = post_receive(conn, LARGE, TRADE_TAG);
		outgoing[i] = post_send(conn, i ? LARGE : SMALL, TRADE_TAG);
	}
	return traded(outgoing, incoming);
}

bool trades_with(struct weft_comm *comm, int rank)
{
	struct transfer outgoing[2], incoming[2];

	for (int i = 0; i < 2; i++) {
		incoming[i] = post_receive_from(comm, rank, LARGE, TRADE_TAG);
		outgoing[i] = post_send_to(comm, rank, i ? LARGE : SMALL, TRADE_TAG);
	}
	return traded(outgoing, incoming);
}

bool passes_trial(struct weft_comm *comm, enum trial_kind kind, size_t bytes, uint64_t seed)
{
	struct side side = side_open(trial_draw(kind, weft_comm_size(comm), bytes, seed),
				     weft_comm_rank(comm));
	int rc = side_run(&side, comm);
	bool passed = rc == 0 ? side_is_right(&side)
			      : complain("%s: %s", trial_describe(&side.trial), weft_last_error());

	side_close(&side);
	return passed;
}

struct weft_engine *open_single_copy_engine(const char *settings)
{
	pin_to_cpu(allowed_cpu(my_rank));
	return open_engine(settings);
}

void transfer_while_away(struct weft_conn *conn, int sender, size_t length, size_t capacity)
{
	struct transfer transfer;

	if (my_rank == sender) {
		transfer = post_send(conn, length, TRADE_TAG);
		barrier();
		CHECK_OK(outcome(&transfer));
		return;
	}
	transfer = post_receive(conn, capacity, TRADE_TAG);
	CHECK(capacity < length ? was_truncated(&transfer, length, TRADE_TAG)
				: was_received(&transfer, length, TRADE_TAG));
	barrier();
}

void await_single_copy(struct weft_conn *conn, int sender)
{
	static int verdicts;

	for (int attempt = 0;; attempt++) {
		CHECK_RANGE(attempt, 0, 20);
		transfer_while_away(conn, sender, 4 * MIB, 4 * MIB);
		if (my_rank != sender)
			publish_number(text("single copy %d", verdicts),
				       conn_info(conn).single_copy_bytes > 0);
		if (look_up_number(text("single copy %d", verdicts++)))
			return;
	}
}
