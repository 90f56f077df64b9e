/* Listening, connecting and closing, and the scattered receive. */
#include "test/facades/hccl/support.h"

enum {
	SCATTER_MAX = 64
};

CASE(a_client_tries_until_its_server_is_there, .ranks = 2)
{
	HcclAddr server = address_at("127.0.0.1", reserved_port(0)), from;
	HcclConn conn, listener;

	if (my_rank == CLIENT) {
		conn = open_bound("127.0.0.1", 0);
		for (int i = 0; i < 3; i++) {
			CHECK_EQ(HcclRawConnect(conn, &server), HCCL_E_AGAIN);
			idle_for(QUIET_MS);
		}
		announce("tried");
		CHECK_OK(await_connected(conn, reserved_port(0)));
		CHECK_OK(HcclRawConnect(conn, &server));
		CHECK_EQ(await_connected(conn, reserved_port(1)), HCCL_E_PARA);
		send_pattern((struct way){ .conn = conn }, SMALL, 1);
	} else {
		await_announcement("tried");
		listener = open_listener(reserved_port(0));
		conn = await_client(listener, &from);
		receive_pattern((struct way){ .conn = conn }, SMALL, 1);
		CHECK_OK(HcclRawClose(listener));
	}
	CHECK_OK(HcclRawClose(conn));
}

CASE(accept_reports_the_address_that_each_client_is_bound_to, .ranks = 2)
{
	static const char *const hosts[] = { "127.0.3.1", "127.0.3.2", "127.0.3.1" };
	HcclConn listener = my_rank == SERVER ? open_listener(reserved_port(0)) : NULL;

	barrier();
	for (size_t i = 0; i < COUNT_OF(hosts); i++) {
		HcclAddr from, expected = address_at(hosts[i], 0);
		struct way way = { 0 };

		if (listener) {
			way.conn = await_client(listener, &from);
			CHECK(from.type == HCCL_ADDR_TYPE_ROCE && from.info.tcp.port == 0);
			CHECK_EQ(from.info.tcp.ipv4Addr, expected.info.tcp.ipv4Addr);
			receive_pattern(way, LARGE, i);
		} else {
			/* The port is the server's own, and must be ignored. */
			way.conn = open_bound(hosts[i], reserved_port(0));
			CHECK_OK(await_connected(way.conn, reserved_port(0)));
			send_pattern(way, LARGE, i);
		}
	}
}

CASE(each_state_refuses_with_hccls_code, .ranks = 1)
{
	HcclAddr address = address_at("127.0.0.1", reserved_port(0)), untouched = address;
	HcclConn conn, accepted = &accepted, other;
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;
	int flag;

	CHECK_EQ(HcclRawOpen(NULL), HCCL_E_PTR);
	CHECK_OK(HcclRawOpen(&conn));
	CHECK_EQ(HcclRawListen(conn, 1), HCCL_E_PTR);
	CHECK_EQ(HcclRawAccept(conn, &untouched, &accepted), HCCL_E_PARA);
	CHECK_EQ(HcclRawIsend(NULL, 0, INT8, conn, &request), HCCL_E_PARA);
	CHECK_EQ(HcclRawImprobe(conn, &flag, &message, &status), HCCL_E_PARA);
	CHECK_EQ(HcclRawBind(conn, NULL), HCCL_E_PTR);
	CHECK_EQ(HcclRawBind(conn, &(HcclAddr){ .type = HCCL_ADDR_TYPE_NUM }), HCCL_E_PARA);
	CHECK_OK(HcclRawBind(conn, &address));
	CHECK_EQ(HcclRawBind(conn, &address), HCCL_E_PARA);
	CHECK_OK(HcclRawListen(conn, 1));
	CHECK_EQ(HcclRawListen(conn, 1), HCCL_E_PARA);
	CHECK_EQ(HcclRawConnect(conn, &address), HCCL_E_INTERNAL);
	CHECK_EQ(HcclRawAccept(conn, &untouched, &accepted), HCCL_E_AGAIN);
	CHECK(accepted == &accepted && untouched.info.tcp.port == reserved_port(0));

	other = open_bound("127.0.0.1", reserved_port(0));
	CHECK_EQ(HcclRawListen(other, 1), HCCL_E_UNAVAIL);
	address = address_at("127.0.0.1", reserved_port(1));
	CHECK_EQ(HcclRawConnect(other, &address), HCCL_E_AGAIN);
	CHECK_EQ(HcclRawListen(other, 1), HCCL_E_INTERNAL);
	CHECK_EQ(HcclRawIsend(NULL, 0, INT8, other, &request), HCCL_E_PARA);
	CHECK_OK(HcclRawForceClose(other));

	other = open_bound("203.0.113.9", reserved_port(1));
	CHECK_EQ(HcclRawListen(other, 1), HCCL_E_PARA);
	CHECK_EQ(await_connected(other, reserved_port(0)), HCCL_E_TCP_CONNECT);
	CHECK(has_logged("203.0.113.9"));
	CHECK_OK(HcclRawClose(other));
	CHECK_OK(HcclRawClose(conn));
}

CASE(a_listener_can_be_rebound_at_once_and_its_connections_live_on, .ranks = 2)
{
	struct way ways[3] = { 0 };
	HcclAddr from;

	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		HcclConn listener = my_rank == SERVER ? open_listener(reserved_port(0)) : NULL;

		barrier();
		ways[i].conn =
			listener ? await_client(listener, &from) : open_bound("127.0.0.1", 0);
		CHECK_OK(listener ? HcclRawForceClose(listener)
				  : await_connected(ways[i].conn, reserved_port(0)));
	}
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		if (my_rank == SERVER)
			send_pattern(ways[i], LARGE, i);
		else
			receive_pattern(ways[i], LARGE, i);
		CHECK_OK(HcclRawClose(ways[i].conn));
	}
}

CASE(a_farewell_arrives_although_both_sides_force_the_close, .ranks = 2)
{
	for (uint64_t round = 0; round < workload(20, 3); round++) {
		struct way way = { .conn = connect_raw() };

		if (my_rank == CLIENT)
			send_pattern(way, round % 2 ? SMALL : LARGE, round);
		else
			receive_pattern(way, round % 2 ? SMALL : LARGE, round);
		CHECK_OK(HcclRawForceClose(way.conn));
	}
}

CASE(more_than_512_connections_reach_one_address, .ranks = 2, .driver = "tcp")
{
	static HcclConn conns[520];
	HcclConn listener = my_rank == SERVER ? open_listener(reserved_port(0)) : NULL;
	HcclAddr from;

	barrier();
	for (size_t i = 0; i < COUNT_OF(conns); i++) {
		conns[i] = listener ? await_client(listener, &from) : open_bound("127.0.0.1", 0);
		CHECK(listener || await_connected(conns[i], reserved_port(0)) == HCCL_SUCCESS);
	}
	for (size_t i = 0; i < COUNT_OF(conns); i++) {
		if (listener)
			receive_pattern((struct way){ .conn = conns[i] }, 8, i);
		else
			send_pattern((struct way){ .conn = conns[i] }, 8, i);
		CHECK_OK(HcclRawClose(conns[i]));
	}
}

/* Buffers of 4-byte elements, some empty, with room for more than the message. */
static void scatter_and_check(struct way way, size_t length, uint64_t seed)
{
	uint8_t *joined = buffer_new(4 * length + 8 * KIB), *pieces[SCATTER_MAX];
	size_t sizes[SCATTER_MAX], room = 0;
	void *buffers[SCATTER_MAX];
	int counts[SCATTER_MAX];
	uint64_t state = seed;
	HcclRequest request;
	HcclStatus status;
	HcclMessage message = await_probe(way, &status);

	for (int i = 0; i < SCATTER_MAX; i++) {
		counts[i] = (int)(i % 9 ? random_below(&state, length / 100 + 2) : 0);
		if (i == SCATTER_MAX - 2)
			counts[i] = (int)length / 4;
		sizes[i] = 4 * (size_t)counts[i];
		buffers[i] = pieces[i] = buffer_new(sizes[i]);
	}
	CHECK_OK(HcclRawImrecvScatter(buffers, counts, SCATTER_MAX, HCCL_DATA_TYPE_FP32, &message,
				      &request));
	CHECK(!message);
	memset(buffers, 0, sizeof(buffers));
	memset(counts, 0xff, sizeof(counts));
	CHECK_OK(await_request(way, &request, &status));
	CHECK_EQ(status.count, length / 4);
	for (int i = 0; i < SCATTER_MAX; i++) {
		memcpy(joined + room, pieces[i], sizes[i]);
		room += sizes[i];
		buffer_free(pieces[i], sizes[i]);
	}
	CHECK(holds_pattern(joined, length, seed));
	CHECK(is_blank(joined + length, room - length));
	buffer_free(joined, 4 * length + 8 * KIB);
}

CASE(a_scatter_fills_its_buffers_in_order_and_no_further, .ranks = 2)
{
	static const size_t lengths[] = { 0, 4, 4 * KIB, 300 * KIB, 2 * MIB };
	struct way way = { .conn = connect_raw() };

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		uint8_t *bytes;
		HcclRequest request;

		note("length %zu", lengths[i]);
		if (my_rank == SERVER) {
			scatter_and_check(way, lengths[i], i + 1);
			continue;
		}
		bytes = buffer_new(lengths[i]);
		fill_pattern(bytes, lengths[i], i + 1);
		CHECK_OK(way_isend(way, bytes, (int)lengths[i] / 4, HCCL_DATA_TYPE_FP32, &request));
		CHECK_OK(await_request(way, &request, NULL));
		buffer_free(bytes, lengths[i]);
	}
}

CASE(a_scatter_that_is_refused_keeps_its_message, .ranks = 2)
{
	struct way way = { .conn = connect_raw() };
	uint8_t bytes[SCATTER_MAX + 1];
	void *buffers[SCATTER_MAX + 1];
	int counts[SCATTER_MAX + 1];
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;

	if (my_rank == CLIENT) {
		send_pattern(way, 3, 1);
		return;
	}
	for (int i = 0; i <= SCATTER_MAX; i++) {
		buffers[i] = &bytes[i];
		counts[i] = 1;
	}
	message = await_probe(way, &status);
#define SCATTER(count, type) HcclRawImrecvScatter(buffers, counts, count, type, &message, &request)
	CHECK_EQ(SCATTER(SCATTER_MAX + 1, INT8), HCCL_E_PARA);
	CHECK_EQ(SCATTER(-1, INT8), HCCL_E_PARA);
	CHECK_EQ(SCATTER(2, INT8), HCCL_E_PARA);
	CHECK_EQ(SCATTER(3, HCCL_DATA_TYPE_INT16), HCCL_E_PARA);
	counts[5] = -1;
	CHECK_EQ(SCATTER(6, INT8), HCCL_E_PARA);
	buffers[4] = NULL;
	CHECK_EQ(SCATTER(5, INT8), HCCL_E_PARA);
	CHECK_EQ(HcclRawImrecvScatter(NULL, counts, 3, INT8, &message, &request), HCCL_E_PTR);

	/* In 32 bits these would add up to nothing. */
	counts[0] = 2;
	counts[1] = counts[2] = INT32_MAX;
	buffers[1] = &bytes[2];
	CHECK_OK(SCATTER(3, INT8));
	CHECK_OK(await_request(way, &request, NULL));
	CHECK(holds_pattern(bytes, 3, 1));
}
