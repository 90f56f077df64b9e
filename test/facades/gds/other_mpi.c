/* An MPI of one rank, with MPICH's handles, that says it is what the environment tells it to. */
#include <stdio.h>
#include <stdlib.h>

enum {
	COMM_WORLD = 0x44000000,
};

int MPI_Get_library_version(char *text, int *length)
{
	*length = sprintf(text, "%s", getenv("OTHER_MPI_VERSION"));
	return 0;
}

int MPI_Abi_get_version(int *major, int *minor)
{
	*major = *minor = getenv("OTHER_MPI_HAS_STANDARD_ABI") ? 1 : -1;
	return 0;
}

int MPI_Initialized(int *flag)
{
	*flag = 1;
	return 0;
}

int MPI_Finalized(int *flag)
{
	*flag = 0;
	return 0;
}

int MPI_Comm_test_inter(int comm, int *flag)
{
	*flag = 0;
	return comm != COMM_WORLD;
}

int MPI_Comm_rank(int comm, int *rank)
{
	*rank = 0;
	return comm != COMM_WORLD;
}

int MPI_Comm_size(int comm, int *size)
{
	*size = 1;
	return comm != COMM_WORLD;
}

int MPI_Allgather(void)
{
	abort();
}
