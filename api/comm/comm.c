/* Opening, describing and closing communicators. */
#include "api/comm/job.h"
#include "api/core/transfer.h"
#include "engine/engine.h"
#include "engine/protocol/query.h"

#include <stdlib.h>

static int read_options(const struct weft_comm_options *theirs, struct party_options *ours)
{
	struct weft_comm_options options;
	int rc = options_read(&options, sizeof(options), theirs);

	if (rc == 0 && options.reserved)
		rc = fail(-EOPNOTSUPP, "an option is newer than weft %s", weft_version());
	*ours = party_options(options.token ? options.token : secure_getenv("WEFT_TOKEN"),
			      options.cq, options.user_data, options.lane);
	return rc;
}

static int open_from_list(struct engine *engine, const struct party_options *options, int rank,
			  int size, const char *const *addresses, uint64_t *handle)
{
	int rc;

	if (size < 1 || size > WEFT_RANKS_MAX || rank < 0 || rank >= size)
		return fail(-EINVAL, "rank %d of %d is impossible: a job has 1 to %d ranks, from 0",
			    rank, size, WEFT_RANKS_MAX);
	if (!addresses || !addresses[rank])
		return refuse_null(addresses ? "this rank's address" : "addresses");
	rc = party_open_ranks(
		&engine->setup,
		&(struct rank_spec){ .rank = rank, .size = size, .address = addresses[rank] },
		options, handle);
	if (rc < 0)
		return rc;
	return party_locate_ranks(&engine->setup, *handle, addresses,
				  engine->settings.engine.start_timeout);
}

static int open_from_environment(struct engine *engine, const struct party_options *options,
				 uint64_t *handle)
{
	char own_address[WEFT_ADDRESS_MAX];
	struct address_table table;
	struct job_spec job;
	int rc = job_from_environment(&job);

	if (rc < 0)
		return rc;
	rc = party_open_ranks(
		&engine->setup,
		&(struct rank_spec){ job.rank, job.size, job.listen_at, true, own_address },
		options, handle);
	if (rc < 0 || job.size == 1)
		return rc;

	job.token = options->secret;
	job.timeout = engine->settings.engine.start_timeout;
	rc = job_exchange_addresses(to_opaque(engine->handle), &job, own_address, &table);
	/* Every rank has been heard from, so one that is not there any more has ended. */
	if (rc == 0)
		rc = party_locate_ranks(&engine->setup, *handle, table.addresses, 0);
	address_table_free(&table);
	return rc;
}

/* Frees the port at once, and keeps the explanation of what went wrong. */
static void undo_open(uint64_t handle)
{
	char text[LOG_LINE_MAX];

	failure_save(text);
	weft_comm_close(to_opaque(handle), WEFT_CLOSE_FORCE);
	failure_set("%s", text);
}

static int open_comm(struct weft_engine *opaque, bool from_list, int rank, int size,
		     const char *const *addresses, const struct weft_comm_options *theirs,
		     struct weft_comm **comm)
{
	struct party_options options;
	struct engine *engine;
	uint64_t handle = 0;
	int rc;

	if (!comm)
		return refuse_null("comm");
	*comm = NULL;
	rc = read_options(theirs, &options);
	if (rc < 0)
		return rc;
	engine = engine_get(to_handle(opaque));
	if (!engine)
		return -EBADF;
	rc = from_list ? open_from_list(engine, &options, rank, size, addresses, &handle)
		       : open_from_environment(engine, &options, &handle);
	engine_put(engine);
	if (rc == 0)
		*comm = to_opaque(handle);
	else if (handle)
		undo_open(handle);
	return rc;
}

int weft_comm_open(struct weft_engine *engine, const struct weft_comm_options *options,
		   struct weft_comm **comm)
{
	int rc = transfer_may_block();

	return rc < 0 ? rc : open_comm(engine, false, 0, 0, NULL, options, comm);
}

int weft_comm_open_list(struct weft_engine *engine, int rank, int size,
			const char *const *addresses, const struct weft_comm_options *options,
			struct weft_comm **comm)
{
	return open_comm(engine, true, rank, size, addresses, options, comm);
}

int weft_comm_close(struct weft_comm *comm, enum weft_close_mode mode)
{
	return peers_close(comm, HANDLE_COMM, mode);
}

int weft_comm_rank(struct weft_comm *comm)
{
	int rank = 0, size, rc = query_ranks(to_handle(comm), &rank, &size);

	return rc < 0 ? rc : rank;
}

int weft_comm_size(struct weft_comm *comm)
{
	int rank, size = 0, rc = query_ranks(to_handle(comm), &rank, &size);

	return rc < 0 ? rc : size;
}

int weft_comm_info(struct weft_comm *comm, int rank, struct weft_peer_info *info)
{
	return peer_describe(comm, HANDLE_COMM, rank, info);
}
