/* weft's MPI-like interface as the peer, with default settings. Forks its second rank. */
#include "peer_weft.h"

#include <stdio.h>
#include <stdlib.h>

struct weft_comm *comm;
int other;

static void set_number(const char *variable, const char *prefix, int number)
{
	char text[32];

	snprintf(text, sizeof(text), "%s%d", prefix, number);
	setenv(variable, text, 1);
}

static int join(int rank, int size, int root_port)
{
	set_number("WEFT_RANK", "", rank);
	set_number("WEFT_SIZE", "", size);
	set_number("WEFT_ROOT", "127.0.0.1:", root_port);
	check(weft_engine_open(NULL, &engine));
	check(weft_comm_open(engine, NULL, &comm));
	return rank;
}

int peer_open(void)
{
	const int root_port = pair_free_port();
	const int rank = pair_fork("WEFT_VERBS_DEVICES");

	other = !rank;
	return join(rank, 2, root_port);
}

int peer_open_crowd(int size)
{
	const int root_port = pair_free_port();

	return join(fork_ranks(size), size, root_port);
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
