#include "test/gpu/gds/world.h"

#include "test/gpu/gds/device.h"

int rank, size, previous, next;

const char *world_open(void)
{
	const char *lack;

	EXPECT_OK(MPI_Init(NULL, NULL));
	EXPECT_OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
	EXPECT_OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
	previous = (rank + size - 1) % size;
	next = (rank + 1) % size;
	lack = device_open(rank, size);
	return greatest_of_all(lack != NULL) > 0 && !lack ? "another rank has no GPU" : lack;
}

void world_close(void)
{
	barrier();
	EXPECT_OK(MPI_Finalize());
}

int join_with(int *peers, int count)
{
	return gds_comms_init(MPI_COMM_WORLD, peers, count);
}

void join(void)
{
	EXPECT_OK(join_with((int[]){ previous, next }, 2));
}

void barrier_polling(void (*poll)(void))
{
	MPI_Request request;
	int has_passed = 0;

	EXPECT_OK(MPI_Ibarrier(MPI_COMM_WORLD, &request));
	while (!has_passed) {
		poll();
		EXPECT_OK(MPI_Test(&request, &has_passed, MPI_STATUS_IGNORE));
	}
}

/* MPI's own waits spin, and would starve the ranks that they wait for. */
static void doze(void)
{
	usleep(100);
}

void barrier(void)
{
	barrier_polling(doze);
}

double greatest_of_all(double own)
{
	barrier();
	EXPECT_OK(MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD));
	return own;
}
