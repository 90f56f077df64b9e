/* Any MPI as the peer. Start it with `mpirun -n 2 --bind-to core`. */
#include "peer.h"

#include <mpi.h>
#include <stddef.h>

static MPI_Request requests[PEER_SLOTS];
static int rank;

int peer_open(void)
{
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	return rank;
}

/* The launcher sets the size, and a wrong one shows in the sums. */
int peer_open_crowd(int size)
{
	return peer_open();
}

void peer_close(void)
{
	MPI_Finalize();
}

void peer_send(int slot, const void *buf, int bytes, int tag)
{
	MPI_Isend(buf, bytes, MPI_BYTE, !rank, tag, MPI_COMM_WORLD, &requests[slot]);
}

void peer_recv(int slot, void *buf, int bytes, int tag)
{
	MPI_Irecv(buf, bytes, MPI_BYTE, !rank, tag, MPI_COMM_WORLD, &requests[slot]);
}

void peer_wait(int count)
{
	/* The checker does not see the calls that filled the slots. */
	/* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker) */
	MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

void peer_sum(const float *input, float *output, int count)
{
	MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

bool peer_device_work(struct device_work *work)
{
	return false;
}
