/* How gds_comms_init() treats MPIs that the build machine does not have. */
#include "test/facades/gds/joining.h"

#include <dlfcn.h>

/* MPICH's, with junk in the half of the register that an int leaves undefined. */
#define COMM_WORLD INT64_C(0x1234567844000000)

int gds_comms_init(int64_t comm, int *peers, int count);

static int init_under(const char *version)
{
	CHECK_OK(setenv("OTHER_MPI_VERSION", version, true));
	return gds_comms_init(COMM_WORLD, NULL, 0);
}

static void expect_refusal(const char *version, const char *words)
{
	CHECK_EQ(init_under(version), -EOPNOTSUPP);
	CHECK_CONTAINS(gds_comms_error_text(), words);
	CHECK_CONTAINS(gds_comms_error_text(), "gds_comms_init_allgather()");
}

CASE(a_process_without_mpi_is_told_what_to_call, .ranks = 1, .driver = "shm")
{
	expect_refusal("", "no shared MPI library");
}

CASE(an_mpi_with_other_handles_is_refused, .ranks = 1, .driver = "shm")
{
	CHECK(dlopen(OTHER_MPI, RTLD_NOW | RTLD_GLOBAL) != NULL);
	expect_refusal("HPE MPT 2.25\nand more", "\"HPE MPT 2.25\" is neither");
	expect_refusal("Open MPI, without its symbols", "is neither");
	CHECK_OK(setenv("OTHER_MPI_HAS_STANDARD_ABI", "", true));
	expect_refusal("MPICH Version: 5.0.0", "standard ABI");
}

CASE(mpichs_relatives_are_found_outside_the_global_scope, .ranks = 1, .driver = "shm")
{
	static const char *const versions[] = { "Intel(R) MPI Library 2021.9 for Linux* OS",
						"MVAPICH2 Version      :\t2.3.7",
						"MPI VERSION    : CRAY MPICH version 8.1.25" };

	CHECK(dlopen(OTHER_MPI, RTLD_NOW | RTLD_LOCAL) != NULL);
	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		CHECK_OK(init_under(versions[i]));
		CHECK_OK(gds_comms_finalize());
	}
}
