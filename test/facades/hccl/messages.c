/* Sends, probes, receives and tests, which communicators and raw connections share. */
#include "test/facades/hccl/support.h"

static int expected_source(struct way way)
{
	return way.conn ? 0 : CLIENT;
}

static int expected_tag(struct way way)
{
	return way.conn ? 0 : TAG;
}

WAY_CASE(messages_of_any_length_cross_both_ways)
{
	const size_t lengths[] = { 0, 1, eager_limit(), eager_limit() + 1, LARGE, 4 * MIB + 1 };

	for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
		note("length %zu", lengths[i / 2]);
		if ((int)i % 2 == my_rank)
			send_pattern(way, lengths[i / 2], i);
		else
			receive_pattern(way, lengths[i / 2], i);
	}
	CHECK_OK(way_close(way));
}

WAY_CASE(every_data_type_has_its_number_and_size)
{
	static const struct {
		HcclDataType type;
		int number;
		size_t size;
	} types[] = {
		{ HCCL_DATA_TYPE_INT8, 0, 1 },	   { HCCL_DATA_TYPE_INT16, 1, 2 },
		{ HCCL_DATA_TYPE_INT32, 2, 4 },	   { HCCL_DATA_TYPE_FP16, 3, 2 },
		{ HCCL_DATA_TYPE_FP32, 4, 4 },	   { HCCL_DATA_TYPE_INT64, 5, 8 },
		{ HCCL_DATA_TYPE_UINT64, 6, 8 },   { HCCL_DATA_TYPE_UINT8, 7, 1 },
		{ HCCL_DATA_TYPE_UINT16, 8, 2 },   { HCCL_DATA_TYPE_UINT32, 9, 4 },
		{ HCCL_DATA_TYPE_FP64, 10, 8 },	   { HCCL_DATA_TYPE_BFP16, 11, 2 },
		{ HCCL_DATA_TYPE_INT128, 12, 16 }, { HCCL_DATA_TYPE_HIF8, 14, 1 },
		{ HCCL_DATA_TYPE_FP8E4M3, 15, 1 }, { HCCL_DATA_TYPE_FP8E5M2, 16, 1 },
		{ HCCL_DATA_TYPE_FP8E8M0, 17, 1 },
	};

	for (size_t i = 0; i < COUNT_OF(types); i++) {
		size_t length = 3 * types[i].size;
		HcclStatus probed, status;
		HcclMessage message;
		HcclRequest request;
		uint8_t bytes[100];
		int count;

		CHECK_EQ(types[i].type, types[i].number);
		if (my_rank == CLIENT) {
			fill_pattern(bytes, sizeof(bytes), i);
			CHECK_OK(way_isend(way, bytes, 3, types[i].type, &request));
		} else {
			fill_blank(bytes, sizeof(bytes));
			message = await_probe(way, &probed);
			CHECK_OK(way_get_count(way, &probed, &count));
			CHECK_EQ(count, 3);
			CHECK_OK(way_imrecv(way, bytes, 5, types[i].type, &message, &request));
			CHECK(!message);
		}
		CHECK_OK(await_request(way, &request, &status));
		CHECK(!request);
		CHECK_EQ(status.srcRank, expected_source(way));
		CHECK_EQ(status.tag, expected_tag(way));
		CHECK_EQ(status.error, 0);
		CHECK_EQ(status.count, 3);
		CHECK(holds_pattern(bytes, length, i));
		CHECK(my_rank == CLIENT || is_blank(bytes + length, sizeof(bytes) - length));
	}
}

WAY_CASE(a_probe_that_misses_says_so)
{
	HcclMessage message = &message;
	HcclStatus status = { 0 };
	int flag = 7, count = 7;

	CHECK_OK(way_improbe(way, &flag, &message, &status));
	CHECK(!flag && !message);
	CHECK(status.srcRank == -1 && status.tag == -1 && status.error == -1 && status.count == -1);
	CHECK_EQ(way_get_count(way, &status, &count), HCCL_E_PARA);
	CHECK_EQ(count, 7);
	barrier();
}

WAY_CASE(a_send_completes_only_once_it_is_received)
{
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;
	char byte = 'x';

	if (my_rank == CLIENT) {
		CHECK_OK(way_isend(way, &byte, 1, INT8, &request));
		await_announcement("probed");
		idle_for(QUIET_MS);
		CHECK(is_unfinished(way, request));
		announce("still pending");
	} else {
		message = await_probe(way, &status);
		announce("probed");
		await_announcement("still pending");
		CHECK_OK(way_imrecv(way, &byte, 1, INT8, &message, &request));
	}
	CHECK_OK(await_request(way, &request, NULL));
}

WAY_CASE(a_receive_that_does_not_fit_keeps_its_message)
{
	static uint8_t bytes[LARGE];
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;

	if (my_rank == CLIENT) {
		send_pattern(way, LARGE, 1);
		return;
	}
	fill_blank(bytes, LARGE);
	message = await_probe(way, &status);
	CHECK_EQ(way_imrecv(way, bytes, LARGE - 1, INT8, &message, &request), HCCL_E_PARA);
	CHECK(has_logged(text("has %zu bytes", LARGE)));
	CHECK_EQ(way_imrecv(way, bytes, LARGE, HCCL_DATA_TYPE_UINT8, &message, &request),
		 HCCL_E_PARA);
	CHECK_EQ(way_imrecv(way, NULL, LARGE, INT8, &message, &request), HCCL_E_PARA);
	CHECK_EQ(way_imrecv(way, bytes, -1, INT8, &message, &request), HCCL_E_PARA);
	CHECK_EQ(way_imrecv(way, bytes, LARGE, INT8, &message, NULL), HCCL_E_PTR);
	CHECK(is_blank(bytes, LARGE));
	CHECK_OK(way_imrecv(way, bytes, LARGE, INT8, &message, &request));
	CHECK_OK(await_request(way, &request, NULL));
	CHECK(holds_pattern(bytes, LARGE, 1));
}

WAY_CASE(bad_arguments_have_hccls_codes)
{
	HcclRequest request = NULL;
	HcclMessage message;
	HcclStatus status;
	int number;

	CHECK_EQ(way_isend(way, &number, -1, INT8, &request), HCCL_E_PARA);
	CHECK_EQ(way_isend(way, NULL, 1, INT8, &request), HCCL_E_PARA);
	CHECK_EQ(way_isend(way, &number, 1, INT8, NULL), HCCL_E_PTR);
	CHECK_EQ(way_isend(way, &number, 1, (HcclDataType)13, &request), HCCL_E_NOT_SUPPORT);
	CHECK_EQ(way_isend(way, &number, 1, HCCL_DATA_TYPE_RESERVED, &request), HCCL_E_NOT_SUPPORT);
	CHECK_EQ(way_improbe(way, NULL, &message, &status), HCCL_E_PTR);
	CHECK_EQ(way_improbe(way, &number, NULL, &status), HCCL_E_PTR);
	CHECK_EQ(way_improbe(way, &number, &message, NULL), HCCL_E_PTR);
	CHECK_EQ(way_imrecv(way, &number, 1, INT8, NULL, &request), HCCL_E_PTR);
	CHECK_EQ(way_get_count(way, NULL, &number), HCCL_E_PTR);
	CHECK_EQ(way_get_count(way, &status, NULL), HCCL_E_PTR);
	CHECK_EQ(way_test_some(way, 1, NULL, &number, &number, &status), HCCL_E_PTR);
	CHECK_EQ(way_test_some(way, -1, &request, &number, &number, &status), HCCL_E_PARA);
	CHECK(!request);
}

/* The receiver holds all five, and takes the fourth and the second first. */
WAY_CASE(test_some_packs_what_has_finished_in_order)
{
	HcclRequest requests[6] = { 0 };
	HcclMessage messages[5];
	HcclStatus statuses[6] = { 0 };
	int indices[6], listed;
	char bytes[5] = "abcd";

	for (int i = 0; i < 5; i++) {
		if (my_rank == CLIENT)
			CHECK_OK(way_isend(way, bytes, i, INT8, &requests[i + 1]));
		else
			messages[i] = await_probe(way, &statuses[i]);
		CHECK(my_rank == CLIENT || statuses[i].count == i);
	}
	if (my_rank == SERVER) {
		for (int i = 3; i > 0; i -= 2) {
			CHECK_OK(way_imrecv(way, bytes, 5, INT8, &messages[i], &requests[i]));
			CHECK_OK(await_request(way, &requests[i], NULL));
		}
		/* It follows the two receipts. */
		send_pattern(way, 0, 0);
		return;
	}
	receive_pattern(way, 0, 0);
	CHECK_OK(way_test_some(way, 6, requests, &listed, indices, statuses));
	CHECK_EQ(listed, 2);
	CHECK(indices[0] == 2 && statuses[0].count == 1 && !requests[2]);
	CHECK(indices[1] == 4 && statuses[1].count == 3 && !requests[4]);
	CHECK(requests[1] && requests[3] && requests[5]);
	CHECK_OK(way_test_some(way, 6, requests, &listed, indices, statuses));
	CHECK_EQ(listed, 0);
	CHECK_OK(way_close(way));
}

WAY_CASE(too_many_sends_give_again_and_lose_nothing)
{
	static HcclRequest requests[WEFT_PENDING_SENDS_MAX + 1];
	static int numbers[WEFT_PENDING_SENDS_MAX + 1];
	int sent = 0, result;

	if (my_rank == CLIENT) {
		do {
			numbers[sent] = sent;
			result = way_isend(way, &numbers[sent], 1, HCCL_DATA_TYPE_INT32,
					   &requests[sent]);
		} while (result == HCCL_SUCCESS && ++sent <= WEFT_PENDING_SENDS_MAX);
		CHECK_EQ(result, HCCL_E_AGAIN);
		publish_number("sent", sent);
	}
	sent = (int)look_up_number("sent");
	for (int i = 0; i < sent && my_rank == SERVER; i++) {
		HcclStatus status;
		HcclMessage message = await_probe(way, &status);

		CHECK_OK(way_imrecv(way, &numbers[i], 1, HCCL_DATA_TYPE_INT32, &message,
				    &requests[i]));
	}
	for (int i = 0; i < sent; i++) {
		CHECK_OK(await_request(way, &requests[i], NULL));
		CHECK_EQ(numbers[i], i);
	}
}

WAY_CASE(a_dead_peer_fails_requests_which_keep_their_place)
{
	HcclRequest request, kept;
	HcclMessage message;
	HcclStatus status;
	int flag;

	if (my_rank == CLIENT) {
		send_pattern(way, SMALL, 1);
		announce("ready");
		await_death();
	}
	receive_pattern(way, SMALL, 1);
	CHECK_OK(way_isend(way, &flag, 1, INT8, &request));
	kept = request;
	await_announcement("ready");
	kill_rank(CLIENT);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(await_request(way, &request, &status),
			 way.conn ? HCCL_E_INTERNAL : HCCL_E_IN_STATUS);
		CHECK_EQ(status.error, way.conn ? HCCL_E_ROCE_TRANSFER : HCCL_E_TCP_TRANSFER);
		CHECK(request == kept);
	}
	CHECK(has_logged("TestSome: "));
	CHECK_EQ(way_improbe(way, &flag, &message, &status), HCCL_E_TCP_TRANSFER);
	CHECK_OK(way_close(way));
	CHECK_EQ(await_request(way, &request, &status), HCCL_E_NOT_FOUND);
}

WAY_CASE(closing_straight_after_a_receive_still_completes_its_send)
{
	if (my_rank == CLIENT) {
		send_pattern(way, LARGE, 1);
		return;
	}
	receive_pattern(way, LARGE, 1);
	CHECK_OK(way_close(way));
	kill_rank(SERVER);
}

WAY_CASE(closing_waits_for_no_request_and_gives_buffers_back)
{
	static uint8_t bytes[LARGE];
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;

	if (my_rank == CLIENT) {
		CHECK_OK(way_isend(way, bytes, LARGE, INT8, &request));
		await_announcement("probed");
		CHECK_OK(way_close(way));
		seal_memory(bytes, LARGE);
		announce("closed");
		await_announcement("failed");
		CHECK(seal_held(bytes, LARGE));
		return;
	}
	message = await_probe(way, &status);
	announce("probed");
	await_announcement("closed");
	CHECK_OK(way_imrecv(way, bytes, LARGE, INT8, &message, &request));
	CHECK(await_request(way, &request, &status) != HCCL_SUCCESS && status.error != 0);
	announce("failed");
}

static struct way shared;
static atomic_size_t total;

/* Any thread may take any message, so only the sum is known. */
static void send_or_receive(int index)
{
	for (size_t i = 1; i <= workload(300, 20); i++) {
		size_t value = i;
		HcclMessage message;
		HcclRequest request;
		HcclStatus status;

		if (index % 2) {
			CHECK_OK(way_isend(shared, &value, sizeof(value), INT8, &request));
		} else {
			message = await_probe(shared, &status);
			value = 0;
			CHECK_OK(way_imrecv(shared, &value, sizeof(value), INT8, &message,
					    &request));
		}
		CHECK_OK(await_request(shared, &request, NULL));
		total += index % 2 ? 0 : value;
	}
}

WAY_CASE(threads_share_a_peer, .threaded = true)
{
	size_t each = workload(300, 20);

	shared = way;
	run_threads(4, send_or_receive);
	CHECK_EQ(total, each * (each + 1));
}

static void use_or_close(int index)
{
	static const char byte;
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;
	int result, flag, listed;

	if (index == 0) {
		idle_for(5);
		CHECK_OK(way_close(shared));
		return;
	}
	do {
		result = way_isend(shared, (void *)&byte, 1, INT8, &request);
		if (result == HCCL_SUCCESS)
			result = way_test_some(shared, 1, &request, &listed, &flag, &status);
		if (result == HCCL_SUCCESS)
			result = way_improbe(shared, &flag, &message, &status);
	} while (result == HCCL_SUCCESS || result == HCCL_E_AGAIN);
	CHECK_EQ(result, HCCL_E_NOT_FOUND);
}

WAY_CASE(closing_under_other_threads_gives_them_an_error, .threaded = true)
{
	shared = way;
	if (my_rank == CLIENT)
		run_threads(4, use_or_close);
	barrier();
}
