/*
 * gds_comms_init(), for whichever MPI the process has loaded. A handle is a pointer in Open MPI and
 * an int in MPICH. On every 64-bit ABI of Linux either travels in one integer register, so both are
 * passed here as intptr_t.
 */
#include "api/stream/gds/errors.h"
#include "api/stream/gds/lifetime.h"
#include "api/stream/gds/mpich_abi.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define ADVICE "; use gds_comms_init_allgather()"

WEFT_API int gds_comms_init(intptr_t comm, int *peers, int count);

struct mpi {
	void *library; /* RTLD_DEFAULT, or a handle to close */
	intptr_t comm;
	intptr_t byte;

	int (*get_library_version)(char *text, int *length);
	int (*initialized)(int *flag);
	int (*finalized)(int *flag);
	int (*comm_test_inter)(intptr_t comm, int *flag);
	int (*comm_rank)(intptr_t comm, int *rank);
	int (*comm_size)(intptr_t comm, int *size);
	int (*allgather)(const void *own, int own_count, intptr_t own_type, void *all, int count,
			 intptr_t type, intptr_t comm);
};

/* An interpreter may have loaded its MPI outside the global scope. */
static bool find_library(struct mpi *mpi)
{
	static const char *const names[] = {
		"libmpi.so.40",	     "libmpich.so.12",	"libmpi.so.12",
		"libmpi_cray.so.12", "libmpi_abi.so.0", "libmpi_abi.so.1",
	};

	mpi->library = RTLD_DEFAULT;
	if (dlsym(RTLD_DEFAULT, "MPI_Initialized"))
		return true;
	for (size_t i = 0; i < LENGTH(names); i++) {
		void *library = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);

		if (library) {
			mpi->library = library;
			return true;
		}
	}
	return false;
}

static int find_functions(struct mpi *mpi)
{
	const struct {
		const char *name;
		void *pointer;
	} functions[] = {
		{ "MPI_Get_library_version", &mpi->get_library_version },
		{ "MPI_Initialized", &mpi->initialized },
		{ "MPI_Finalized", &mpi->finalized },
		{ "MPI_Comm_test_inter", &mpi->comm_test_inter },
		{ "MPI_Comm_rank", &mpi->comm_rank },
		{ "MPI_Comm_size", &mpi->comm_size },
		{ "MPI_Allgather", &mpi->allgather },
	};

	if (!find_library(mpi))
		return report(-EOPNOTSUPP, NO_PEER, "the process has no shared MPI library" ADVICE);
	for (size_t i = 0; i < LENGTH(functions); i++) {
		void *address = dlsym(mpi->library, functions[i].name);

		if (!address)
			return report(-EOPNOTSUPP, NO_PEER, "the process's MPI lacks %s" ADVICE,
				      functions[i].name);
		memcpy(functions[i].pointer, &address, sizeof(address));
	}
	return 0;
}

/* Such a library gives its maker's usual version text, but has other handles. */
static bool has_standard_abi(const struct mpi *mpi)
{
	int (*get_version)(int *major, int *minor);
	int major = -1, minor;
	Dl_info origin;

	*(void **)&get_version = dlsym(mpi->library, "MPI_Abi_get_version");
	if (get_version)
		return get_version(&major, &minor) == 0 && major >= 0;
	/* Those from before MPI 5 was final lack that function. */
	return dladdr(dlsym(mpi->library, "MPI_Initialized"), &origin) &&
	       strstr(origin.dli_fname, "libmpi_abi.");
}

static bool has_mpich_abi(const char *version)
{
	return strstr(version, "MPICH") || strstr(version, "MVAPICH") ||
	       strstr(version, "Intel(R) MPI");
}

/* MPI's default error handler would end the process over a bad communicator. */
static int learn_handles(struct mpi *mpi)
{
	char version[MPICH_ABI_VERSION_MAX + 1] = "";
	bool is_comm;
	int length;

	if (has_standard_abi(mpi))
		return report(-EOPNOTSUPP, NO_PEER, "MPI 5's standard ABI is not supported" ADVICE);
	mpi->get_library_version(version, &length);
	mpi->byte = (intptr_t)dlsym(mpi->library, "ompi_mpi_byte");
	if (strstr(version, "Open MPI") && mpi->byte) {
		is_comm = mpi->comm &&
			  mpi->comm != (intptr_t)dlsym(mpi->library, "ompi_mpi_comm_null");
	} else if (has_mpich_abi(version)) {
		/* The caller may have left anything in the register's upper half. */
		mpi->comm = (int32_t)mpi->comm;
		mpi->byte = MPICH_ABI_BYTE;
		is_comm = (mpi->comm & MPICH_ABI_KIND_MASK) == MPICH_ABI_COMM_NULL &&
			  mpi->comm != MPICH_ABI_COMM_NULL;
	} else {
		version[strcspn(version, "\n")] = '\0';
		return report(-EOPNOTSUPP, NO_PEER,
			      "\"%.80s\" is neither Open MPI nor of MPICH's family" ADVICE,
			      version);
	}
	return is_comm ? 0 : report(-EINVAL, NO_PEER, "comm is MPI_COMM_NULL or no communicator");
}

static int find_meeting(struct meeting *meeting)
{
	struct mpi *mpi = meeting->arg;
	int has_begun = 0, has_ended = 0, is_inter = 0;
	int rc = find_functions(mpi);

	if (rc == 0)
		rc = learn_handles(mpi);
	if (rc < 0)
		return rc;
	if (mpi->initialized(&has_begun) || mpi->finalized(&has_ended) || !has_begun || has_ended)
		return report(-EINVAL, NO_PEER, "call it between MPI_Init() and MPI_Finalize()");
	if (mpi->comm_test_inter(mpi->comm, &is_inter) || is_inter ||
	    mpi->comm_rank(mpi->comm, &meeting->rank) || mpi->comm_size(mpi->comm, &meeting->size))
		return report(-EINVAL, NO_PEER, "comm is no intracommunicator");
	return 0;
}

static int gather_by_mpi(const void *own, void *all, size_t length, void *arg)
{
	const struct mpi *mpi = arg;

	return mpi->allgather(own, (int)length, mpi->byte, all, (int)length, mpi->byte, mpi->comm);
}

int gds_comms_init(intptr_t comm, int *peers, int count)
{
	struct mpi mpi = { .library = RTLD_DEFAULT, .comm = comm };
	struct meeting meeting = { .allgather = gather_by_mpi, .arg = &mpi };
	int rc;

	current_call = __func__;
	rc = join_job(find_meeting, &meeting, peers, count);
	if (mpi.library != RTLD_DEFAULT)
		dlclose(mpi.library);
	return rc;
}
