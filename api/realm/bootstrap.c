/*
 * Realm's bootstrap over a world communicator. Realm calls through copies of the handle, so the
 * state is all here. It often only logs an error code and goes on, so the cause is printed here.
 */
#include "api/realm/bootstrap.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

_Static_assert(sizeof(unsigned long long) == sizeof(uint64_t), "allreduce_ull's elements");

static struct {
	struct weft_engine *engine;
	struct weft_comm *comm; /* NULL outside init and finalize, which weft then refuses */
	int rank, size;
	int *shared_ranks;
} world;

static int complain(const char *function, const char *problem)
{
	weft_log(WEFT_LOG_ERROR, "Realm's bootstrap failed in %s: %s", function, problem);
	return BOOTSTRAP_ERROR_INTERNAL;
}

static int check(const char *function, int rc)
{
	return rc < 0 ? complain(function, weft_last_error()) : 0;
}

/* Realm's buffers may overlap in any way, so the input is set aside first. Free `*copy`. */
static int set_aside(const char *function, const void *input, int count, size_t unit, void **copy)
{
	size_t length = (size_t)count * unit;

	*copy = NULL;
	if (count < 0 || (length && !input))
		return complain(function, "a length is negative, or the input is NULL");
	if (!length)
		return 0;
	*copy = malloc(length);
	if (!*copy)
		return complain(function, "no memory");
	memcpy(*copy, input, length);
	return 0;
}

static int barrier(struct bootstrap_handle *handle)
{
	return check(__func__, weft_barrier(world.comm));
}

static int bcast(void *buffer, int bytes, int root, struct bootstrap_handle *handle)
{
	if (bytes < 0)
		return complain(__func__, "the length is negative");
	return check(__func__, weft_broadcast(world.comm, buffer, (size_t)bytes, root));
}

static int gather(const void *input, void *output, int bytes, int root,
		  struct bootstrap_handle *handle)
{
	void *copy;
	int rc = set_aside(__func__, input, bytes, 1, &copy);

	if (rc == 0)
		rc = check(__func__, weft_gather(world.comm, copy, output, (size_t)bytes, root));
	free(copy);
	return rc;
}

static int allgather(const void *input, void *output, int bytes, struct bootstrap_handle *handle)
{
	void *copy;
	int rc = set_aside(__func__, input, bytes, 1, &copy);

	if (rc == 0)
		rc = check(__func__, weft_allgather(world.comm, copy, output, (size_t)bytes));
	free(copy);
	return rc;
}

static int alltoall(const void *input, void *output, int bytes, struct bootstrap_handle *handle)
{
	void *copy;
	int rc = set_aside(__func__, input, bytes, (size_t)world.size, &copy);

	if (rc == 0)
		rc = check(__func__, weft_alltoall(world.comm, copy, output, (size_t)bytes));
	free(copy);
	return rc;
}

static int allreduce_ull(const void *input, void *output, int count, unsigned int operation,
			 struct bootstrap_handle *handle)
{
	void *copy;
	int rc;

	if (operation != REDUCTION_SUM)
		return complain(__func__, "the only operation is REDUCTION_SUM");
	rc = set_aside(__func__, input, count, sizeof(uint64_t), &copy);
	if (rc == 0)
		rc = check(__func__, weft_allreduce(world.comm, copy, output, (size_t)count,
						    WEFT_UINT64, WEFT_SUM));
	free(copy);
	return rc;
}

/* Returns false if one is negative. */
static bool widen(size_t *wide, const int *narrow)
{
	for (int rank = 0; rank < world.size; rank++) {
		if (narrow[rank] < 0)
			return false;
		wide[rank] = (size_t)narrow[rank];
	}
	return true;
}

static int allgatherv(const void *input, void *output, int *sizes, int *offsets,
		      struct bootstrap_handle *handle)
{
	size_t *lengths = calloc(2 * (size_t)world.size, sizeof(*lengths));
	void *copy = NULL;
	int rc;

	if (!lengths)
		return complain(__func__, "no memory");
	if (sizes && offsets && widen(lengths, sizes) && widen(lengths + world.size, offsets))
		rc = set_aside(__func__, input, sizes[world.rank], 1, &copy);
	else
		rc = complain(__func__, "the sizes or offsets are NULL, or one is negative");
	if (rc == 0)
		rc = check(__func__, weft_allgatherv(world.comm, copy, output, lengths,
						     lengths + world.size));
	free(copy);
	free(lengths);
	return rc;
}

/* Closing the engine joins its threads, unless the program has opened it too. */
static void release_world(void)
{
	if (world.comm)
		weft_comm_close(world.comm, WEFT_CLOSE_NOWAIT);
	if (world.engine)
		weft_engine_close(world.engine);
	free(world.shared_ranks);
	world.comm = NULL;
	world.engine = NULL;
	world.shared_ranks = NULL;
}

static int finalize(struct bootstrap_handle *handle)
{
	int rc = check(__func__, weft_comm_close(world.comm, WEFT_CLOSE_GRACEFUL));

	world.comm = NULL;
	release_world();
	if (handle) {
		handle->shared_ranks = NULL;
		handle->num_shared_ranks = 0;
	}
	return rc;
}

/* Returns the number of shared ranks. */
static int open_world(void)
{
	int rc = weft_engine_open(NULL, &world.engine);

	if (rc == 0)
		rc = weft_comm_open(world.engine, NULL, &world.comm);
	if (rc < 0)
		return check("init", rc);
	world.rank = weft_comm_rank(world.comm);
	world.size = weft_comm_size(world.comm);
	world.shared_ranks = calloc((size_t)world.size, sizeof(*world.shared_ranks));
	if (!world.shared_ranks)
		return complain("init", "no memory");
	rc = weft_comm_local_ranks(world.comm, world.shared_ranks, (size_t)world.size);
	return rc < 0 ? check("init", rc) : rc;
}

int realm_ucp_bootstrap_plugin_init(void *arg, struct bootstrap_handle *handle)
{
	int shared_count;

	if (!handle || world.engine)
		return complain("init",
				handle ? "it is initialized already" : "the handle is NULL");
	shared_count = open_world();
	if (shared_count < 0) {
		release_world();
		return BOOTSTRAP_ERROR_INTERNAL;
	}
	*handle = (struct bootstrap_handle){ .pg_rank = world.rank,
					     .pg_size = world.size,
					     .shared_ranks = world.shared_ranks,
					     .num_shared_ranks = shared_count,
					     .barrier = barrier,
					     .bcast = bcast,
					     .gather = gather,
					     .allgather = allgather,
					     .alltoall = alltoall,
					     .allreduce_ull = allreduce_ull,
					     .allgatherv = allgatherv,
					     .finalize = finalize };
	return 0;
}
