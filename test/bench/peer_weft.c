/* weft's MPI-like interface as the peer, with default settings. Forks its second rank. */
#include "peer_weft.h"

#include <stdio.h>
#include <stdlib.h>

struct weft_comm *comm;
int other;

int peer_open(void)
{
	char root[32];
	int rank;

	snprintf(root, sizeof(root), "127.0.0.1:%d", pair_free_port());
	rank = pair_fork("WEFT_VERBS_DEVICES");
	other = !rank;
	setenv("WEFT_RANK", rank ? "1" : "0", 1);
	setenv("WEFT_SIZE", "2", 1);
	setenv("WEFT_ROOT", root, 1);
	check(weft_engine_open(NULL, &engine));
	check(weft_comm_open(engine, NULL, &comm));
	return rank;
}

void peer_close(void)
{
	check(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
	check(weft_engine_close(engine));
	pair_join();
}

void peer_send(int slot, const void *buf, int bytes, int tag)
{
	check(weft_isend(comm, buf, bytes, other, tag, NULL, &requests[slot]));
}

void peer_recv(int slot, void *buf, int bytes, int tag)
{
	check(weft_irecv(comm, buf, bytes, other, tag, NULL, &requests[slot]));
}

void peer_sum(const float *input, float *output, int count)
{
	check(weft_allreduce(comm, input, output, count, WEFT_FLOAT, WEFT_SUM));
}

bool peer_device_work(struct device_work *work)
{
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;

	check(weft_comm_info(comm, other, &peer));
	return count_device_work(&peer, work);
}
