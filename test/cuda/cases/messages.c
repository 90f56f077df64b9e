/* Sends and receives on GPU memory. */
#include "test/cuda/support/buffers.h"

enum {
	SPARE = 9,
};

/* The sender's memory, then the receiver's. */
static const enum place pairings[][2] = { { DEVICE, DEVICE }, { DEVICE, HOST }, { HOST, DEVICE } };

static void await_arrival(const struct route *route, uint64_t tag)
{
	if (route->conn)
		await_message(route->conn, tag, NULL);
	else
		AWAIT(weft_iprobe(route->comm, route->peer, tag, NULL) == 1);
}

/* An odd tag makes the message come before its receive. */
static void pass_message(const struct route *route, struct buffer room, size_t length, uint64_t tag)
{
	struct weft_request *request;

	note("%zu bytes with tag %" PRIu64 " in memory %d", length, tag, room.place);
	room = part_of(room, 0, length + SPARE);
	if (my_rank == SENDER) {
		fill(room, tag);
		barrier();
		CHECK_OK(result_of(start_send(route, part_of(room, 0, length), tag)));
		return;
	}
	wipe(room);
	if (tag % 2) {
		barrier();
		await_arrival(route, tag);
		request = start_receive(route, room, tag);
	} else {
		request = start_receive(route, room, tag);
		barrier();
	}
	CHECK(took(request, length, tag));
	CHECK(holds_only(room, length, tag));
}

static void pass_every_length(const struct route *route, enum place place, bool is_registered)
{
	const size_t edges[] = { 1, eager_limit(), 16 * KIB, 256 * KIB };
	struct buffer room = buffer_in(place, MIB + SPARE);
	uint64_t tag = 0;

	if (is_registered)
		enrol(route->engine, &room, 0);
	for (size_t i = 0; i < COUNT_OF(edges); i++) {
		for (size_t length = edges[i] - 1; length <= edges[i] + 1; length++) {
			pass_message(route, room, length, tag++);
			pass_message(route, room, length, tag++);
		}
	}
	pass_message(route, room, MIB, tag);
	discard(room);
}

CASE(messages_of_any_length_pass_between_any_memories, .ranks = 2)
{
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	for (size_t i = 0; i < COUNT_OF(pairings); i++)
		pass_every_length(&route, pairings[i][my_rank], false);
}

CASE(messages_of_any_length_pass_between_the_regions_of_ranks, .ranks = 2)
{
	struct route route;

	start_gpu();
	route = open_comm_route(NULL);
	for (size_t i = 0; i < COUNT_OF(pairings); i++)
		pass_every_length(&route, pairings[i][my_rank], true);
}

CASE(messages_pass_between_managed_memories, .ranks = 2)
{
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	pass_every_length(&route, MANAGED, false);
}

CASE(a_message_may_be_longer_than_the_staging_pool, .ranks = 2)
{
	struct buffer room;
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	room = buffer_in(DEVICE, 40 * MIB + SPARE);
	pass_message(&route, room, 40 * MIB - 1, 0);
	CHECK(conn_info(route.conn).staged_bytes >= 40 * MIB - 1);
	discard(room);
}

static size_t length_in_crowd(size_t index)
{
	return index % 8 == 3 ? MIB + index : mixed_length(5, index) % LARGE;
}

/* All have one tag, so a host message that overtook a staged one would land in its buffer. */
static void trade_a_crowd(const char *settings)
{
	enum {
		COUNT = 32
	};
	struct buffer sent[COUNT], received[COUNT];
	struct weft_request *sends[COUNT], *receives[COUNT];
	struct route route;

	start_gpu();
	route = open_raw_route(settings);
	for (size_t i = 0; i < COUNT; i++) {
		sent[i] =
			pattern_in(i % 3 == 1 ? HOST : DEVICE, length_in_crowd(i), 2 * i + my_rank);
		received[i] = buffer_in(i % 5 == 2 ? HOST : DEVICE, length_in_crowd(i));
	}
	barrier();
	for (size_t i = 0; i < COUNT; i++) {
		sends[i] = start_send(&route, sent[i], 0);
		receives[i] = start_receive(&route, received[i], 0);
	}
	CHECK_OK(weft_waitall(COUNT, sends, PATIENCE_MS, NULL));
	for (size_t i = 0; i < COUNT; i++) {
		note("message %zu", i);
		CHECK(took(receives[i], received[i].size, 0));
		CHECK(holds(received[i], 2 * i + !my_rank));
		discard(sent[i]);
		discard(received[i]);
	}
}

CASE(messages_of_mixed_memories_keep_their_order, .ranks = 2)
{
	trade_a_crowd(NULL);
}

CASE(messages_outgrow_a_small_staging_pool_and_little_credit, .ranks = 2)
{
	trade_a_crowd("cuda.staging=1M " LITTLE_CREDIT);
}

/* The pieces are allocations of their own, and the two ranks cut the message differently. */
static void pass_segments(struct weft_conn *conn, size_t length)
{
	const size_t cuts[2][6] = { { 0, 1, 1, length / 3, length - 7, length },
				    { 0, 0, 13, length / 2, length / 2 + 1, length } };
	const size_t *cut = cuts[my_rank];
	uint8_t *whole = buffer_new(length);
	struct weft_request *request;
	struct buffer pieces[5];
	struct iovec segments[5];

	if (my_rank == SENDER)
		fill_pattern(whole, length, 1);
	for (size_t i = 0; i < COUNT_OF(pieces); i++) {
		pieces[i] = buffer_in(DEVICE, cut[i + 1] - cut[i]);
		segments[i] = (struct iovec){ pieces[i].bytes, pieces[i].size };
		CHECK_OK(
			cuMemcpy(pieces[i].for_kernels, (uintptr_t)whole + cut[i], pieces[i].size));
	}
	CHECK_OK(cuStreamSynchronize(CU_STREAM_LEGACY));
	CHECK_OK((my_rank == SENDER ? weft_conn_isendv : weft_conn_irecvv)(
		conn, segments, COUNT_OF(segments), 0, options_for(pieces[0]), &request));
	CHECK_OK(result_of(request));
	for (size_t i = 0; i < COUNT_OF(pieces); i++) {
		read_back(pieces[i], whole + cut[i]);
		discard(pieces[i]);
	}
	CHECK(holds_pattern(whole, length, 1));
	buffer_free(whole, length);
}

CASE(segments_gather_and_scatter_across_allocations, .ranks = 2)
{
	struct weft_conn *conn;

	start_gpu();
	conn = open_pair(NULL);
	pass_segments(conn, SMALL);
	pass_segments(conn, 3 * LARGE);
}

static void claim_into_gpu(struct weft_conn *conn, size_t length)
{
	struct buffer room = buffer_in(DEVICE, length + SPARE);
	struct weft_request *request;
	struct weft_message *message;

	CHECK_EQ(await_message(conn, length, &message).length, length);
	CHECK_OK(weft_imrecv(&message, room.bytes, room.size, options_for(room), &request));
	CHECK(took(request, length, length));
	CHECK(holds_only(room, length, length));
	discard(room);
}

CASE(a_claimed_message_lands_on_a_gpu, .ranks = 2)
{
	const size_t lengths[] = { 0, SMALL, LARGE };
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		struct buffer sent = pattern_in(DEVICE, lengths[i], lengths[i]);

		if (my_rank == SENDER)
			CHECK_OK(result_of(start_send(&route, sent, lengths[i])));
		else
			claim_into_gpu(route.conn, lengths[i]);
		discard(sent);
	}
}

static void truncate_message(const struct route *route, enum place place, size_t length,
			     size_t capacity)
{
	struct buffer buffer = buffer_in(place, my_rank == SENDER ? length : capacity);
	struct weft_request *request;
	struct weft_status status;

	note("%zu bytes into %zu", length, capacity);
	if (my_rank == SENDER) {
		fill(buffer, length);
		CHECK_OK(result_of(start_send(route, buffer, 0)));
	} else {
		request = start_receive(route, buffer, 0);
		CHECK_EQ(weft_wait(&request, PATIENCE_MS, &status), -EMSGSIZE);
		CHECK_EQ(status.length, capacity);
		CHECK_EQ(status.message_length, length);
		CHECK(holds(buffer, length));
	}
	discard(buffer);
}

CASE(a_short_gpu_buffer_holds_the_start_of_its_message, .ranks = 2)
{
	const size_t trials[][2] = { { SMALL, 0 },
				     { SMALL, SMALL - 1 },
				     { LARGE, 0 },
				     { LARGE, 1 },
				     { 2 * LARGE, 256 * KIB + 1 } };
	struct route route;

	start_gpu();
	route = open_raw_route(NULL);
	for (size_t i = 0; i < COUNT_OF(pairings); i++) {
		for (size_t j = 0; j < COUNT_OF(trials); j++)
			truncate_message(&route, pairings[i][my_rank], trials[j][0], trials[j][1]);
	}
}

static void send_to_self(const struct route *route, struct buffer from, struct buffer to)
{
	struct weft_request *send;

	fill(from, from.size);
	send = start_send(route, from, 1);
	CHECK(took(start_receive(route, to, 1), from.size, 1));
	CHECK_OK(result_of(send));
	CHECK(holds_only(to, from.size, from.size));
}

CASE(a_rank_sends_to_itself_between_any_memories, .ranks = 1)
{
	const size_t lengths[] = { 0, SMALL, 5 * MIB + 1 };
	struct route route;

	start_gpu();
	route = open_comm_route(NULL);
	for (size_t i = 0; i < COUNT_OF(pairings); i++) {
		for (size_t j = 0; j < COUNT_OF(lengths); j++) {
			struct buffer from = buffer_in(pairings[i][0], lengths[j]);
			struct buffer to = buffer_in(pairings[i][1], lengths[j] + SPARE);

			send_to_self(&route, from, to);
			discard(from);
			discard(to);
		}
	}
}

CASE(a_message_passes_between_two_gpus_and_leaves_the_context_alone, .ranks = 1)
{
	struct buffer first, second;
	CUcontext before, after;
	struct route route;

	start_gpu();
	route = open_comm_route(NULL);
	first = buffer_in(DEVICE, LARGE);
	use_gpu(1);
	second = buffer_in(DEVICE, LARGE);
	CHECK_OK(cuCtxGetCurrent(&before));
	enrol(route.engine, &first, WEFT_REGION_STREAMED);
	send_to_self(&route, first, second);
	wipe(first);
	send_to_self(&route, part_of(second, 1, SMALL), first);
	CHECK_OK(cuCtxGetCurrent(&after));
	CHECK(after == before);
}

CASE(a_recycled_address_is_not_taken_for_its_old_buffer, .ranks = 1)
{
	struct route route;

	start_gpu();
	route = open_comm_route(NULL);
	for (size_t round = 0; round < 8; round++) {
		size_t length = round % 2 ? SMALL + round : LARGE + round * KIB;
		struct buffer from = buffer_in(DEVICE, length), to = buffer_in(DEVICE, length);

		if (round % 4 >= 2)
			enrol(route.engine, &from, WEFT_REGION_STREAMED);
		send_to_self(&route, from, to);
		discard(from);
		discard(to);
	}
}

static struct route common_route;

static void trade_on_own_tag(int index)
{
	struct buffer sent, received;

	start_gpu();
	sent = buffer_in(DEVICE, LARGE);
	received = buffer_in(DEVICE, LARGE);
	for (uint64_t round = 0; round < 12; round++) {
		size_t length = round % 3 ? SMALL : LARGE;
		struct weft_request *receive = start_receive(&common_route, received, index);

		fill(sent, 100 * round + 2 * index + my_rank);
		CHECK_OK(result_of(start_send(&common_route, part_of(sent, 0, length), index)));
		CHECK(took(receive, length, index));
		CHECK(holds(part_of(received, 0, length), 100 * round + 2 * index + !my_rank));
	}
}

CASE(threads_share_the_staging_of_a_connection, .ranks = 2, .threaded = true)
{
	start_gpu();
	common_route = open_raw_route(NULL);
	run_threads(3, trade_on_own_tag);
}
