/* Every length arrives intact, whichever protocol carries it. */
#include "test/harness/harness.h"

#include <sys/mman.h>

enum {
	TAG = 7,
	/* Wider than any header, since limits may count one. */
	SWEEP_BELOW = 72,
	SWEEP_ABOVE = 8,
};

enum arrival {
	POSTED_FIRST,
	UNEXPECTED,
};

static void transfer_lengths(struct weft_conn *conn, size_t first, size_t last,
			     enum arrival arrival)
{
	struct transfer transfers[SWEEP_BELOW + SWEEP_ABOVE + 1];
	size_t count = last - first + 1;

	if (my_rank == 0) {
		if (arrival == POSTED_FIRST)
			CHECK(receives(conn, 0, 0));
		for (size_t i = 0; i < count; i++)
			transfers[i] = post_send(conn, first + i, TAG);
		if (arrival == UNEXPECTED)
			CHECK(sends(conn, 0, 0));
	} else {
		if (arrival == UNEXPECTED)
			CHECK(receives(conn, 0, 0));
		/* Every other buffer is longer than its message, and the rest must stay blank. */
		for (size_t i = 0; i < count; i++)
			transfers[i] = post_receive(conn, first + i + i % 2 * 99, TAG);
		if (arrival == POSTED_FIRST)
			CHECK(sends(conn, 0, 0));
	}
	for (size_t i = 0; i < count; i++) {
		note("length %zu", first + i);
		CHECK(my_rank == 0 ? was_sent(&transfers[i])
				   : was_received(&transfers[i], first + i, TAG));
	}
}

static void sweep_lengths(enum arrival arrival)
{
	struct weft_conn *conn = open_pair(NULL);
	size_t power = 128;

	transfer_lengths(conn, 0, power - SWEEP_BELOW, arrival);
	for (; power <= 64 * KIB; power *= 2)
		transfer_lengths(conn, power - SWEEP_BELOW, power + SWEEP_ABOVE, arrival);
	/* The other drivers' limits are among those. */
	if (is_testing("verbs") || is_testing("dpdk"))
		transfer_lengths(conn, eager_limit() - SWEEP_ABOVE, eager_limit() + SWEEP_ABOVE,
				 arrival);
	for (; power <= 4 * MIB; power *= 2)
		transfer_lengths(conn, power - 1, power + 1, arrival);
	transfer_lengths(conn, 7 * MIB + 12345, 7 * MIB + 12345, arrival);
	CHECK(uses_expected_driver(conn_info(conn)));
}

CASE(every_length_reaches_a_posted_receive, .ranks = 2)
{
	sweep_lengths(POSTED_FIRST);
}

CASE(every_length_waits_for_a_late_receive, .ranks = 2)
{
	sweep_lengths(UNEXPECTED);
}

CASE(an_empty_message_needs_no_buffer, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct weft_status status;

	CHECK_OK(weft_conn_send(conn, NULL, 0, TAG));
	CHECK_OK(weft_conn_recv(conn, NULL, 0, WEFT_ANY_TAG, &status));
	CHECK_EQ(status.length, 0);
	CHECK_EQ(status.message_length, 0);
	CHECK_EQ(status.tag, TAG);
	CHECK_EQ(status.peer, 0);
}

CASE(a_completed_send_frees_its_buffer_for_reuse, .ranks = 2)
{
	static const size_t lengths[] = { 1, SMALL, 4 * KIB, 20 * KIB, LARGE, 3 * MIB };
	struct weft_conn *conn = open_pair(NULL);

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		size_t length = lengths[i];
		struct transfer transfer =
			my_rank == 0 ? prepare_send(length, TAG) : prepare_receive(length);

		if (my_rank == 0) {
			CHECK_OK(weft_conn_send(conn, transfer.bytes, length, TAG));
			poison(&transfer);
			release(&transfer);
		} else {
			CHECK_OK(weft_conn_recv(conn, transfer.bytes, length, TAG,
						&transfer.status));
			CHECK(was_received(&transfer, length, TAG));
		}
	}
}

CASE(mixed_traffic_flows_both_ways_and_is_counted, .ranks = 2)
{
	struct traffic traffic = { .conn = open_pair(NULL),
				   .seed = 1,
				   .messages = workload(1500, 400) };
	struct weft_peer_info info;
	size_t bytes = 0, large = 0;

	exchange(traffic);
	for (size_t i = 0; i < traffic.messages; i++) {
		bytes += mixed_length(traffic.seed, i);
		large += mixed_length(traffic.seed, i) > 64 * KIB;
	}
	info = conn_info(traffic.conn);
	CHECK(uses_expected_driver(info));
	CHECK_EQ(info.error, 0);
	CHECK_EQ(info.messages_sent, traffic.messages);
	CHECK_EQ(info.messages_received, traffic.messages);
	CHECK_EQ(info.bytes_sent, bytes);
	CHECK_EQ(info.bytes_received, bytes);
	CHECK_RANGE(info.rendezvous_sent, large, traffic.messages / 2);
	CHECK_EQ(info.failovers, 0);
	CHECK_EQ(info.replayed_frames, 0);
}

/* A patterned head and tail around zeros. An offset cut to 32 bits would land in the head. */
#define EDGE (4 * MIB)
#define MIDDLE (4 * GIB)
#define GIANT (EDGE + MIDDLE + EDGE)

/* The message's length stays when trimmed, but the receive has room only for its start. */
#define GIANT_CAPACITY workload(GIANT, EDGE + 16 * MIB)

static void send_giant(struct weft_conn *conn)
{
	/* Pages that are only read cost no memory. */
	uint8_t *bytes = mmap(NULL, GIANT, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(bytes != MAP_FAILED);
	madvise(bytes, GIANT, MADV_HUGEPAGE);
	buffer_protect(bytes, EDGE, PROT_READ | PROT_WRITE);
	buffer_protect(bytes + EDGE + MIDDLE, EDGE, PROT_READ | PROT_WRITE);
	fill_pattern(bytes, EDGE, 1);
	fill_pattern(bytes + EDGE + MIDDLE, EDGE, 2);
	CHECK_OK(weft_conn_send(conn, bytes, GIANT, TAG));
	CHECK_EQ(conn_info(conn).bytes_sent, GIANT);
}

static void receive_giant(struct weft_conn *conn)
{
	static struct iovec segments[1 + MIDDLE / MIB + 1];
	uint8_t *head = buffer_new(EDGE), *middle = buffer_new(MIB), *tail = buffer_new(EDGE);
	bool whole = GIANT_CAPACITY == GIANT;
	struct weft_request *request;
	struct weft_status status;

	for (size_t i = 0; i < COUNT_OF(segments); i++)
		segments[i] = (struct iovec){ middle, MIB };
	segments[0] = (struct iovec){ head, EDGE };
	segments[COUNT_OF(segments) - 1] = (struct iovec){ tail, EDGE };

	CHECK_EQ(await_message(conn, TAG, NULL).length, GIANT);
	CHECK_OK(weft_conn_irecvv(conn, segments,
				  whole ? COUNT_OF(segments) : 1 + (GIANT_CAPACITY - EDGE) / MIB,
				  TAG, NULL, &request));
	CHECK_EQ(weft_wait(&request, WEFT_FOREVER, &status), whole ? 0 : -EMSGSIZE);
	CHECK_EQ(status.length, GIANT_CAPACITY);
	CHECK_EQ(status.message_length, GIANT);
	CHECK_EQ(conn_info(conn).bytes_received, GIANT_CAPACITY);
	CHECK(holds_pattern(head, EDGE, 1));
	CHECK(middle[0] == 0 && memcmp(middle, middle + 1, MIB - 1) == 0);
	CHECK(whole ? holds_pattern(tail, EDGE, 2) : is_blank(tail, EDGE));
	buffer_free(head, EDGE);
	buffer_free(middle, MIB);
	buffer_free(tail, EDGE);
}

CASE(a_message_may_exceed_4_gib, .ranks = 2, .polls = ADAPTIVE, .unsanitized = true)
{
	struct weft_conn *conn = open_pair(NULL);

	if (my_rank == 0)
		send_giant(conn);
	else
		receive_giant(conn);
}

static void truncate_messages(enum arrival arrival)
{
	static const struct {
		size_t length, capacity;
	} pairs[] = {
		{ 1, 0 },	  { SMALL, 0 },		{ SMALL, 1 },	      { SMALL, SMALL - 1 },
		{ 7000, 4097 },	  { 30000, 29999 },	{ LARGE, 0 },	      { LARGE, 1 },
		{ LARGE, SMALL }, { LARGE, LARGE - 1 }, { 3 * MIB, MIB + 1 },
	};
	struct weft_conn *conn = open_pair(NULL);
	struct transfer transfers[COUNT_OF(pairs)];

	if (my_rank == (arrival == POSTED_FIRST ? 0 : 1))
		CHECK(receives(conn, 0, 0));
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		transfers[i] = my_rank == 0 ? post_send(conn, pairs[i].length, TAG)
					    : post_receive(conn, pairs[i].capacity, TAG);
	if (my_rank == (arrival == POSTED_FIRST ? 1 : 0))
		CHECK(sends(conn, 0, 0));

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		note("%zu bytes into %zu", pairs[i].length, pairs[i].capacity);
		if (my_rank == 0)
			CHECK_OK(outcome(&transfers[i]));
		else
			CHECK(was_truncated(&transfers[i], pairs[i].length, TAG));
	}
	CHECK(still_works(conn));
}

CASE(a_short_posted_receive_reports_truncation, .ranks = 2)
{
	truncate_messages(POSTED_FIRST);
}

CASE(a_short_late_receive_reports_truncation, .ranks = 2)
{
	truncate_messages(UNEXPECTED);
}
