/*
 * The MPI-like interface. A sum travels once round a ring of ranks, and each adds to it. Run it
 * alone, under a launcher such as mpirun, or as a job without one:
 *
 *   for rank in 0 1 2; do WEFT_RANK=$rank WEFT_SIZE=3 WEFT_ROOT=127.0.0.1:7000 ./comm & done; wait
 */
#include <weft/weft.h>

#include <stdio.h>
#include <stdlib.h>

enum {
	TAG_SUM = 1
};

static int check(int rc, const char *what)
{
	if (rc < 0) {
		fprintf(stderr, "%s: %s\n", what, weft_last_error());
		exit(1);
	}
	return rc;
}

/* Neither call blocks, so this works even when rank 0 is its own neighbour. */
static void start_and_end_ring(struct weft_comm *comm, int next, int previous)
{
	struct weft_request *requests[2];
	struct weft_status statuses[2];
	int first = 1, sum = 0;

	check(weft_irecv(comm, &sum, sizeof(sum), previous, TAG_SUM, NULL, &requests[0]),
	      "receive");
	check(weft_isend(comm, &first, sizeof(first), next, TAG_SUM, NULL, &requests[1]), "send");
	check(weft_waitall(2, requests, WEFT_FOREVER, statuses), "wait");
	printf("sum %d came back from rank %d\n", sum, statuses[0].peer);
}

static void add_and_pass_on(struct weft_comm *comm, int rank, int next, int previous)
{
	int sum;

	check(weft_recv(comm, &sum, sizeof(sum), previous, TAG_SUM, NULL), "receive");
	sum += rank + 1;
	check(weft_send(comm, &sum, sizeof(sum), next, TAG_SUM), "send");
}

int main(void)
{
	struct weft_engine *engine;
	struct weft_comm *comm;
	int rank, size;

	check(weft_engine_open(NULL, &engine), "open");
	check(weft_comm_open(engine, NULL, &comm), "join the job");
	rank = weft_comm_rank(comm);
	size = weft_comm_size(comm);
	if (rank == 0)
		start_and_end_ring(comm, 1 % size, size - 1);
	else
		add_and_pass_on(comm, rank, (rank + 1) % size, rank - 1);
	check(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL), "close");
	check(weft_engine_close(engine), "close the engine");
	return 0;
}
