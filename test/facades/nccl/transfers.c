/* Single messages: their sizes, the optional arguments, and what a finished send promises. */
#include "test/facades/nccl/host/net_case.h"

#include <sys/mman.h>

enum {
	IN_FLIGHT_MAX = 1024,
	DELIVERED = 24,
};

static void transfer(void *comm, size_t size, size_t capacity)
{
	struct posting posting;

	note("%zu bytes into %zu", size, capacity);
	if (my_rank == SENDER) {
		posting = start_send(comm, size, 0, size);
		CHECK(ends_sent(&posting));
	} else {
		posting = start_receive(comm, capacity, 0);
		CHECK(ends_received(&posting, size < capacity ? size : capacity, size));
	}
}

NET_CASE(messages_of_any_size_arrive_in_buffers_of_that_size_or_more, EVERY_TABLE, .ranks = 2)
{
	const size_t sizes[] = { 0, 1, 8, 127, 4 * KIB, 64 * KIB + 1, LARGE };
	struct net net = open_net();
	void *comm = pair_up(&net);

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		transfer(comm, sizes[i], sizes[i]);
		transfer(comm, sizes[i], LARGE + 1);
	}
	CHECK_EQ(count_warnings(), 0);
	part(comm, &net);
}

NET_CASE(messages_around_the_eager_limit_and_of_megabytes_arrive, V4 | V12, .ranks = 2)
{
	struct net net = open_net();
	void *comm = pair_up(&net);

	for (size_t size = eager_limit() - 16; size <= eager_limit() + 16; size++)
		transfer(comm, size, size + size % 2);
	for (size_t size = MIB; size <= workload(8, 2) * MIB; size *= 2)
		transfer(comm, size + 3, size + 3);
	part(comm, &net);
}

NET_CASE(a_long_message_is_cut_to_its_buffer_after_a_warning, EVERY_TABLE, .ranks = 2)
{
	const size_t cuts[][2] = {
		{ 1, 0 }, { SMALL, SMALL - 1 }, { LARGE, 0 }, { LARGE, SMALL }, { LARGE, LARGE - 1 }
	};
	struct net net = open_net();
	void *comm = pair_up(&net);

	for (size_t i = 0; i < COUNT_OF(cuts); i++) {
		transfer(comm, cuts[i][0], cuts[i][1]);
		CHECK(my_rank == SENDER || count_warnings() > 0);
		transfer(comm, SMALL, SMALL);
	}
	part(comm, &net);
}

/* As NCCL's bootstrap calls, and with no buffer at all for no bytes. */
NET_CASE(mhandles_and_sizes_may_be_null, EVERY_TABLE, .ranks = 1)
{
	const size_t sizes[] = { 0, SMALL, LARGE };
	struct net net = open_net();
	struct loop loop = open_loop(&net);

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct slot from = { i ? buffer_new(sizes[i]) : NULL, sizes[i], 0, NULL };
		struct slot to = { i ? buffer_new(sizes[i]) : NULL, sizes[i], 0, NULL };
		void *receive = await_irecv(loop.receiving, &to, 1, false);

		fill_pattern(from.bytes, from.size, i);
		CHECK_OK(await_request(await_isend(loop.sending, &from), NULL, 0));
		CHECK_OK(await_request(receive, NULL, 0));
		CHECK(holds_pattern(to.bytes, to.size, i));
		if (i) {
			buffer_free(from.bytes, from.size);
			buffer_free(to.bytes, to.size);
		}
	}
	CHECK_OK(net_dereg_mr(loop.sending, NULL));
	close_loop(loop);
}

NET_CASE(a_receive_whose_completion_is_optional_gets_a_real_request, SINCE_V9, .ranks = 1)
{
	struct net net = open_net();
	struct loop loop = open_loop(&net);
	struct posting receive = { .comm = loop.receiving, .count = 1 }, send;

	receive.slots[0] = register_slot(loop.receiving, buffer_new(LARGE), LARGE, 0);
	receive.request = await_irecv(loop.receiving, receive.slots, 1, true);
	CHECK(stays_pending(receive.request));
	send = start_send(loop.sending, SMALL, 0, 1);
	CHECK(ends_received(&receive, SMALL, 1));
	CHECK(ends_sent(&send));
	close_loop(loop);
}

NET_CASE(a_flush_is_done_at_once_and_only_host_memory_registers, EVERY_TABLE, .ranks = 1)
{
	const int refused[] = { CUDA_MEMORY, DMA_BUF_MEMORY, 0, 8, -1 };
	struct net net = open_net();
	struct loop loop = open_loop(&net);
	struct posting receive = start_receive(loop.receiving, SMALL, 0);
	struct posting send = start_send(loop.sending, SMALL, 0, 1);
	void *request, *mhandle;

	CHECK_OK(await_request(receive.request, receive.sizes, 1));
	CHECK_OK(net_iflush(loop.receiving, receive.slots, 1, &request));
	CHECK(request == NULL);
	CHECK(slot_holds(&receive, 0, SMALL, 1));
	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		forget_lines();
		CHECK(net_reg_mr(loop.sending, send.slots[0].bytes, SMALL, refused[i], &mhandle) !=
		      SUCCESS);
		CHECK(count_warnings() > 0);
	}
	discard(&receive);
	CHECK(ends_sent(&send));
	CHECK(loop_works(loop));
	close_loop(loop);
}

NET_CASE(sizes_past_32_bits_are_not_cut_short, SINCE_V9, .ranks = 1)
{
	const size_t sizes[] = { 2 * GIB, 4 * GIB + SMALL };
	uint8_t *vast = mmap(NULL, sizes[1], PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct net net = open_net();
	struct loop loop = open_loop(&net);
	void *request;

	CHECK(vast != MAP_FAILED);
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct slot slot = register_slot(loop.sending, vast, sizes[i], 0);

		CHECK_EQ(net_isend(loop.sending, &slot, &request), INVALID_ARGUMENT);
		CHECK_OK(net_dereg_mr(loop.sending, slot.mhandle));
		slot.mhandle = NULL;
		CHECK_EQ(net_irecv(loop.receiving, &slot, 1, false, &request), INVALID_ARGUMENT);
	}
	CHECK(loop_works(loop));
	close_loop(loop);
}

static int post_word(void *comm, const struct slot *words, size_t index, void **request)
{
	struct slot word = { words->bytes + index * 8, 8, 0, words->mhandle };

	if (my_rank == SENDER)
		return net_isend(comm, &word, request);
	return net_irecv(comm, &word, 1, false, request);
}

NET_CASE(a_full_connection_hands_out_no_request_until_one_is_done, EACH_ERA, .ranks = 2)
{
	static void *requests[IN_FLIGHT_MAX + 1];
	const size_t size = COUNT_OF(requests) * 8;
	struct net net = open_net();
	void *comm = pair_up_fully(&net);
	struct slot words = register_slot(comm, buffer_new(size), size, 0);

	if (my_rank == SENDER)
		fill_pattern(words.bytes, size, 1);
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		note("request %zu", i);
		CHECK_OK(post_word(comm, &words, i, &requests[i]));
		CHECK_EQ(requests[i] != NULL, i < IN_FLIGHT_MAX);
	}
	CHECK_OK(await_request(requests[0], NULL, 0));
	CHECK_OK(post_word(comm, &words, IN_FLIGHT_MAX, &requests[IN_FLIGHT_MAX]));
	CHECK(requests[IN_FLIGHT_MAX] != NULL);
	for (size_t i = 1; i < COUNT_OF(requests); i++)
		CHECK_OK(await_request(requests[i], NULL, 0));
	CHECK(holds_pattern(words.bytes, size, 1));
	CHECK_OK(net_dereg_mr(comm, words.mhandle));
	buffer_free(words.bytes, size);
	part(comm, &net);
}

static size_t delivered_size(int index)
{
	return index % 3 == 0 ? LARGE : eager_limit() / (index % 3);
}

/* Leaves the receiver stopped, before it has seen the last two messages. */
static void *send_for_the_last_time(const struct net *net)
{
	void *comm = pair_up_fully(net);
	struct posting receives[DELIVERED];

	if (my_rank == RECEIVER) {
		for (int i = 0; i < DELIVERED; i++)
			receives[i] = start_receive(comm, LARGE, 0);
		for (int i = 0; i < DELIVERED; i++)
			CHECK(ends_received(&receives[i], delivered_size(i), i));
		part(comm, net);
		announce("delivered");
		return NULL;
	}
	for (int i = 0; i < DELIVERED; i++) {
		struct posting send;

		if (i == DELIVERED - 2)
			stop_rank(RECEIVER);
		send = start_send(comm, delivered_size(i), 0, i);
		CHECK_OK(await_request(send.request, NULL, 0));
		fill_blank(send.slots[0].bytes, send.slots[0].size);
		discard(&send);
	}
	return comm;
}

NET_CASE(a_finished_send_needs_no_further_call, EACH_ERA, .ranks = 2)
{
	struct net net = open_net();
	void *comm = send_for_the_last_time(&net);

	if (my_rank == SENDER) {
		resume_rank(RECEIVER);
		await_announcement("delivered");
		part(comm, &net);
	}
}

NET_CASE(a_finished_send_survives_close_finalize_and_exit, EACH_ERA | NEURON_V6, .ranks = 2)
{
	struct net net;
	void *comm;

	set_variables(ENDLESS_TIMEOUT);
	net = open_net();
	comm = send_for_the_last_time(&net);
	if (my_rank == SENDER) {
		part(comm, &net);
		resume_rank(RECEIVER);
		exit(EXIT_SUCCESS);
	}
}
