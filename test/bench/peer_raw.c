/*
 * weft's raw interface as the peer, over one two-way connection. With BENCH_ORDERED set, that is
 * ordered, as the NCCL plugin's are. Forks its second rank.
 */
#include "on_weft.h"

#include <stdlib.h>

static struct weft_conn *conn;

static void accept_other(uint32_t flags)
{
	struct weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	char address[WEFT_ADDRESS_MAX] = "", nothing;
	struct weft_listener *listener;

	options.flags = flags;
	check(weft_listen(engine, NULL, &options, &listener));
	check(weft_listener_address(listener, address, sizeof(address)));
	pair_swap(address, sizeof(address), &nothing, 1);
	check(weft_accept(listener, 60000, &conn));
	check(weft_listener_close(listener));
}

static void connect_to_other(uint32_t flags)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	char address[WEFT_ADDRESS_MAX];

	options.flags = flags;
	pair_swap("", 1, address, sizeof(address));
	check(weft_connect(engine, address, &options, &conn));
	check(weft_conn_wait(conn, WEFT_FOREVER));
}

int peer_open(void)
{
	const uint32_t flags = getenv("BENCH_ORDERED") ? WEFT_CONN_ORDERED : 0;
	const int rank = pair_fork("WEFT_VERBS_DEVICES");

	check(weft_engine_open(NULL, &engine));
	if (rank == 0)
		accept_other(flags);
	else
		connect_to_other(flags);
	return rank;
}

/* Closing the engine frees the regions. */
void peer_register(void *source, void *target, int bytes)
{
	struct weft_region *region;

	check(weft_region_register(engine, source, bytes, 0, NULL, &region));
	check(weft_region_register(engine, target, bytes, 0, NULL, &region));
}

void peer_close(void)
{
	check(weft_engine_close(engine));
	pair_join();
}

void peer_send(int slot, const void *buf, int bytes, int tag)
{
	check(weft_conn_isend(conn, buf, bytes, tag, NULL, &requests[slot]));
}

void peer_recv(int slot, void *buf, int bytes, int tag)
{
	check(weft_conn_irecv(conn, buf, bytes, tag, NULL, &requests[slot]));
}

bool peer_device_work(struct device_work *work)
{
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;

	check(weft_conn_info(conn, &peer));
	return count_device_work(&peer, work);
}

uint64_t peer_failovers(void)
{
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;

	check(weft_conn_info(conn, &peer));
	return peer.failovers;
}
