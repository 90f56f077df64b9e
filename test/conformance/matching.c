/* Which message goes to which receive, and what probes see. */
#include "test/harness/harness.h"

enum {
	TAG = 5,
	MARKER = 1000000,
};

static size_t alternating_length(size_t index)
{
	return (index % 3 == 1 ? LARGE : SMALL) + index;
}

CASE(small_messages_do_not_overtake_large_ones, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct transfer transfers[30];

	for (int receiver_is_late = 0; receiver_is_late < 2; receiver_is_late++) {
		if (my_rank == receiver_is_late)
			CHECK(receives(conn, 0, MARKER));
		for (size_t i = 0; i < COUNT_OF(transfers); i++)
			transfers[i] = my_rank == 0 ? post_send(conn, alternating_length(i), TAG)
						    : post_receive(conn, LARGE + 30, TAG);
		if (my_rank != receiver_is_late)
			CHECK(sends(conn, 0, MARKER));
		for (size_t i = 0; i < COUNT_OF(transfers); i++)
			CHECK(my_rank == 0
				      ? was_sent(&transfers[i])
				      : was_received(&transfers[i], alternating_length(i), TAG));
	}
}

CASE(all_64_bits_of_a_tag_select, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	uint64_t tags[66] = { [64] = 0, [65] = WEFT_ANY_TAG - 1 };
	struct transfer transfers[COUNT_OF(tags)];

	for (int bit = 0; bit < 64; bit++)
		tags[bit] = UINT64_C(1) << bit;
	for (size_t i = 0; i < COUNT_OF(tags); i++)
		transfers[i] = post_send(conn, SMALL, tags[i]);
	for (size_t i = COUNT_OF(tags); i-- > 0;) {
		CHECK(receives(conn, SMALL, tags[i]));
		CHECK(was_sent(&transfers[i]));
	}
}

CASE(thousands_of_tags_match_in_any_order, .ranks = 2)
{
	static struct transfer transfers[5000];
	const size_t count = COUNT_OF(transfers), coprime_stride = 2029;
	struct weft_conn *conn = open_pair(NULL);

	/* The first half of the receives waits for its messages, and the second half finds them. */
	for (size_t i = 0; i < count / 2 && my_rank == 1; i++)
		transfers[i] = post_receive(conn, 16, i);
	barrier();
	if (my_rank == 0) {
		for (size_t i = 0; i < count; i++)
			transfers[i] = post_send(conn, 16, i * coprime_stride % count);
		CHECK(sends(conn, 0, MARKER));
	} else {
		CHECK(receives(conn, 0, MARKER));
		for (size_t i = count / 2; i < count; i++)
			transfers[i] = post_receive(conn, 16, i);
	}
	for (size_t i = 0; i < count; i++)
		CHECK(my_rank == 0 ? was_sent(&transfers[i]) : was_received(&transfers[i], 16, i));
}

CASE(a_message_goes_to_the_oldest_receive_that_fits, .ranks = 2)
{
	static const struct {
		int source;
		uint64_t tag;
	} receives_posted[] = {
		{ WEFT_ANY_SOURCE, TAG },	   { 0, WEFT_ANY_TAG }, { 0, TAG },
		{ WEFT_ANY_SOURCE, WEFT_ANY_TAG }, { 0, TAG },		{ WEFT_ANY_SOURCE, TAG },
	};
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct transfer transfers[COUNT_OF(receives_posted)], other_tag, other_source;

	if (my_rank == 0) {
		barrier();
		for (size_t i = 0; i < COUNT_OF(transfers); i++)
			CHECK(sends_to(comm, 1, alternating_length(i), TAG));
		CHECK(sends_to(comm, 1, SMALL, TAG + 1));
		return;
	}
	other_tag = post_receive_from(comm, 0, SMALL, TAG + 1);
	other_source = post_receive_from(comm, 1, SMALL, TAG);
	for (size_t i = 0; i < COUNT_OF(transfers); i++)
		transfers[i] = post_receive_from(comm, receives_posted[i].source, 2 * LARGE,
						 receives_posted[i].tag);
	barrier();
	for (size_t i = 0; i < COUNT_OF(transfers); i++)
		CHECK(was_received(&transfers[i], alternating_length(i), TAG));
	CHECK(was_received(&other_tag, SMALL, TAG + 1));
	CHECK(is_pending(&other_source));
	CHECK(sends_to(comm, 1, SMALL, TAG));
	CHECK(was_received(&other_source, SMALL, TAG));
}

CASE(a_receive_takes_the_oldest_message_that_fits, .ranks = 4)
{
	static const struct {
		int source, from;
		uint64_t tag, with_tag;
	} steps[] = {
		{ 2, 2, 11, 11 },
		{ WEFT_ANY_SOURCE, 1, 11, 11 },
		{ 3, 3, WEFT_ANY_TAG, 10 },
		{ WEFT_ANY_SOURCE, 1, WEFT_ANY_TAG, 10 },
		{ WEFT_ANY_SOURCE, 2, WEFT_ANY_TAG, 10 },
		{ WEFT_ANY_SOURCE, 3, WEFT_ANY_TAG, 11 },
	};
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);

	if (my_rank != 0) {
		CHECK(receives_from(comm, 0, 0, MARKER));
		CHECK(sends_to(comm, 0, SMALL + my_rank, 10));
		CHECK(sends_to(comm, 0, SMALL + my_rank, 11));
		CHECK(sends_to(comm, 0, 0, MARKER));
		return;
	}
	for (int rank = 1; rank < rank_count; rank++) {
		CHECK(sends_to(comm, rank, 0, MARKER));
		CHECK(receives_from(comm, rank, 0, MARKER));
	}
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		struct transfer receive =
			post_receive_from(comm, steps[i].source, KIB, steps[i].tag);

		note("step %zu", i);
		CHECK(was_received(&receive, SMALL + steps[i].from, steps[i].with_tag));
		CHECK_EQ(receive.status.peer, steps[i].from);
	}
	CHECK_EQ(weft_iprobe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, NULL), 0);
}

CASE(wildcards_keep_each_ranks_order, .ranks = 4)
{
	enum {
		EACH = 40
	};
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct transfer transfers[3 * EACH];
	size_t next[RANKS_MAX] = { 0 };
	size_t count = my_rank == 0 ? 3 * EACH : EACH;

	for (size_t i = 0; i < count; i++)
		transfers[i] =
			my_rank == 0 ? post_receive_from(comm, WEFT_ANY_SOURCE, LARGE, WEFT_ANY_TAG)
				     : post_send_to(comm, 0, mixed_length(my_rank, i), i);
	for (size_t i = 0; i < count; i++) {
		int source;

		if (my_rank != 0) {
			CHECK(was_sent(&transfers[i]));
			continue;
		}
		CHECK_OK(settle(&transfers[i]));
		source = transfers[i].status.peer;
		CHECK_RANGE(source, 1, rank_count - 1);
		CHECK(was_received(&transfers[i], mixed_length(source, next[source]),
				   next[source]));
		next[source]++;
	}
}

CASE(connections_and_communicators_match_apart, .ranks = 2)
{
	struct weft_engine *engine = open_engine(NULL);
	struct weft_conn *first = connect_pair(engine), *second = connect_pair(engine);
	struct weft_comm *comm = open_comm(engine, NULL);
	struct transfer on_first = post_receive(first, KIB, WEFT_ANY_TAG);
	struct transfer on_comm = post_receive_from(comm, WEFT_ANY_SOURCE, KIB, WEFT_ANY_TAG);

	CHECK(still_works(second));
	CHECK(is_pending(&on_first));
	CHECK(is_pending(&on_comm));
	barrier();
	CHECK(sends_to(comm, !my_rank, 2, TAG));
	CHECK(sends(first, 1, TAG));
	CHECK(was_received(&on_first, 1, TAG));
	CHECK(was_received(&on_comm, 2, TAG));
}

CASE(a_probe_describes_a_message_and_leaves_it, .ranks = 2)
{
	struct weft_conn *conn = open_pair(NULL);
	struct transfer large, small;
	struct weft_status status;

	CHECK_EQ(weft_conn_iprobe(conn, WEFT_ANY_TAG, NULL, &status), 0);
	barrier();
	large = post_send(conn, LARGE, 1);
	small = post_send(conn, SMALL, 2);

	CHECK_EQ(await_message(conn, 2, NULL).length, SMALL);
	for (int repeat = 0; repeat < 2; repeat++) {
		CHECK_EQ(weft_conn_iprobe(conn, WEFT_ANY_TAG, NULL, &status), 1);
		CHECK_EQ(status.tag, 1);
		CHECK_EQ(status.length, LARGE);
		CHECK_EQ(status.error, 0);
	}
	CHECK_EQ(weft_conn_iprobe(conn, 3, NULL, NULL), 0);
	CHECK(receives(conn, LARGE, 1));
	CHECK(receives(conn, SMALL, 2));
	CHECK_EQ(weft_conn_iprobe(conn, WEFT_ANY_TAG, NULL, NULL), 0);
	CHECK(was_sent(&large));
	CHECK(was_sent(&small));
}

CASE(a_probe_names_the_source_rank, .ranks = 2)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct weft_status status;
	int found;

	if (my_rank == 0) {
		CHECK(sends_to(comm, 1, LARGE, TAG));
		return;
	}
	AWAIT((found = weft_iprobe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, &status)) != 0);
	CHECK_EQ(found, 1);
	CHECK_EQ(status.peer, 0);
	CHECK_EQ(status.tag, TAG);
	CHECK_EQ(status.length, LARGE);
	CHECK_EQ(weft_iprobe(comm, 1, TAG, NULL), 0);
	CHECK(receives_from(comm, 0, LARGE, TAG));
}

CASE(a_claimed_message_matches_nothing_else, .ranks = 2)
{
	static const size_t lengths[] = { SMALL, LARGE, SMALL + 1, LARGE + 1 };
	struct weft_conn *conn = open_pair(NULL);
	struct transfer outgoing[COUNT_OF(lengths)], receive;
	struct weft_message *claimed[3];

	for (size_t i = 0; i < COUNT_OF(lengths); i++)
		outgoing[i] = post_send(conn, lengths[i], TAG);
	for (size_t i = 0; i < COUNT_OF(claimed); i++)
		CHECK_EQ(await_message(conn, TAG, &claimed[i]).length, lengths[i]);
	CHECK(receives(conn, lengths[3], TAG));
	CHECK_EQ(weft_conn_iprobe(conn, WEFT_ANY_TAG, NULL, NULL), 0);

	receive = post_claimed_receive(&claimed[2], 10);
	CHECK(was_truncated(&receive, lengths[2], TAG));
	for (int i = 1; i >= 0; i--) {
		receive = post_claimed_receive(&claimed[i], lengths[i]);
		CHECK(was_received(&receive, lengths[i], TAG));
	}
	for (size_t i = 0; i < COUNT_OF(lengths); i++)
		CHECK(was_sent(&outgoing[i]));
}

CASE(ranks_receive_messages_of_unknown_length, .ranks = 3)
{
	struct weft_comm *comm = open_comm(open_engine(NULL), NULL);
	struct weft_message *message;
	struct weft_status status;

	if (my_rank == 0)
		CHECK_EQ(weft_improbe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, &message, &status), 0);
	barrier();
	if (my_rank != 0) {
		CHECK(sends_to(comm, 0, LARGE + my_rank, my_rank));
		CHECK(sends_to(comm, 0, SMALL + my_rank, my_rank));
		return;
	}
	for (int i = 0; i < 4; i++) {
		struct transfer receive;

		if (i % 2)
			AWAIT(weft_improbe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, &message,
					   &status) == 1);
		else
			CHECK_OK(weft_mprobe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, &message,
					     &status));
		CHECK_EQ(status.tag, status.peer);
		receive = prepare_receive(status.length);
		CHECK_OK(weft_mrecv(&message, receive.bytes, receive.size, &receive.status));
		CHECK(message == NULL);
		CHECK_EQ(receive.status.peer, status.peer);
		CHECK(was_received(&receive, status.length, status.tag));
	}
}
