/* Opening, describing and closing communicators. */
#include "api/comm/comm.h"

#include "api/comm/job/card.h"
#include "engine/progress/wait.h"
#include "engine/progress/watch.h"
#include "engine/protocol/query.h"

#include <stdlib.h>

int comm_begin_open(const struct weft_comm_options *theirs, struct party_options *ours,
		    struct weft_comm **comm)
{
	struct weft_comm_options options;
	int rc = options_read(&options, sizeof(options), theirs);

	*ours = party_options(options.token ? options.token : secure_getenv("WEFT_TOKEN"),
			      options.cq, options.user_data, options.lane);
	if (!comm)
		return refuse_null("comm");
	*comm = NULL;
	if (rc == 0 && options.reserved)
		rc = fail(-EOPNOTSUPP, "an option is newer than weft %s", weft_version());
	return rc;
}

int comm_end_open(int rc, uint64_t handle, struct weft_comm **comm)
{
	char text[LOG_LINE_MAX];

	if (rc == 0)
		*comm = to_opaque(handle);
	if (rc == 0 || !handle)
		return rc;
	/* By force, which frees the port at once. */
	failure_save(text);
	weft_comm_close(to_opaque(handle), WEFT_CLOSE_FORCE);
	return fail(rc, "%s", text);
}

static int check_rank(int rank, int size)
{
	if (size >= 1 && size <= WEFT_RANKS_MAX && rank >= 0 && rank < size)
		return 0;
	return fail(-EINVAL, "rank %d of %d is impossible: a job has 1 to %d ranks, from 0", rank,
		    size, WEFT_RANKS_MAX);
}

static int open_from_list(struct engine *engine, const struct party_options *options, int rank,
			  int size, const char *const *addresses, uint64_t *handle)
{
	int rc = check_rank(rank, size);

	if (rc < 0)
		return rc;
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

int comm_open_list(struct weft_engine *engine, int rank, int size, const char *const *addresses,
		   const struct party_options *options, struct weft_comm **comm)
{
	struct engine *found = engine_get(to_handle(engine));
	uint64_t handle = 0;
	int rc;

	if (!found)
		return -EBADF;
	rc = open_from_list(found, options, rank, size, addresses, &handle);
	engine_put(found);
	return comm_end_open(rc, handle, comm);
}

int weft_comm_open_list(struct weft_engine *engine, int rank, int size,
			const char *const *addresses, const struct weft_comm_options *options,
			struct weft_comm **comm)
{
	struct party_options ours;
	int rc = comm_begin_open(options, &ours, comm);

	return rc < 0 ? rc : comm_open_list(engine, rank, size, addresses, &ours, comm);
}

/* Returns `rc`, with its explanation kept. */
static int tell_of_failure(const struct job_spec *job, struct address_table *table, int rc)
{
	char text[LOG_LINE_MAX];

	failure_save(text);
	job_trade_cards(job, NULL, table);
	return fail(rc, "%s", text);
}

static int join_job(const struct job_spec *job, const struct party_options *options,
		    uint64_t *handle)
{
	struct address_table table = { .addresses = calloc((size_t)job->size, sizeof(char *)) };
	char own[WEFT_ADDRESS_MAX];
	struct rank_spec spec = { job->rank, job->size, job->listen_at, true, own };
	int rc;

	if (!table.addresses)
		return fail(-ENOMEM, "no memory for the addresses of %d ranks", job->size);
	rc = party_open_ranks(&job->engine->setup, &spec, options, handle);
	if (job->size > 1 && rc == 0)
		rc = (job->trade ? job_trade_cards : job_meet_at_root)(job, own, &table);
	else if (job->size > 1 && job->trade)
		rc = tell_of_failure(job, &table, rc);
	/* Every rank has been heard from, so one that is not there any more has ended. */
	if (rc == 0)
		rc = party_locate_ranks(&job->engine->setup, *handle, table.addresses, 0);
	free(table.text);
	free(table.addresses);
	return rc;
}

static int open_job(struct weft_engine *engine, struct job_spec *job,
		    const struct weft_comm_options *theirs, struct weft_comm **comm)
{
	struct party_options options;
	uint64_t handle = 0;
	int rc = comm_begin_open(theirs, &options, comm);

	if (rc == 0)
		rc = transfer_may_block();
	if (rc < 0)
		return rc;
	job->engine = engine_get(to_handle(engine));
	if (!job->engine)
		return -EBADF;
	job->timeout = job->engine->settings.engine.start_timeout;
	job->token = options.secret;
	if (!job->trade)
		rc = job_detect(job);
	else
		rc = job->allgather ? check_rank(job->rank, job->size) : refuse_null("allgather");
	if (rc == 0)
		rc = join_job(job, &options, &handle);
	engine_put(job->engine);
	return comm_end_open(rc, handle, comm);
}

int weft_comm_open(struct weft_engine *engine, const struct weft_comm_options *options,
		   struct weft_comm **comm)
{
	return open_job(engine, &(struct job_spec){ 0 }, options, comm);
}

static int trade_through_program(const struct job_spec *job, const struct card *own,
				 struct card *all)
{
	int rc = job->allgather(own, all, sizeof(*own), job->allgather_arg);

	return rc ? fail(-ECONNABORTED, "the program's all-gather returned %d", rc) : 0;
}

int weft_comm_open_allgather(struct weft_engine *engine, int rank, int size,
			     weft_allgather_function allgather, void *arg,
			     const struct weft_comm_options *options, struct weft_comm **comm)
{
	struct job_spec job = { .rank = rank,
				.size = size,
				.trade = trade_through_program,
				.allgather = allgather,
				.allgather_arg = arg };

	return open_job(engine, &job, options, comm);
}

static int look_at_streams(struct lane *lane, void *arg)
{
	watches_look(lane);
	return 0;
}

int weft_comm_close(struct weft_comm *comm, enum weft_close_mode mode)
{
	struct lane *lane = handle_lane(to_handle(comm), HANDLE_COMM);
	struct caller *self = caller_self();

	/* Transfers that have been started or triggered count as posted, and need the handle. */
	if (mode == WEFT_CLOSE_GRACEFUL && lane && self && !caller_lane(self))
		lane_call(self, lane, look_at_streams, NULL);
	return peers_close(comm, HANDLE_COMM, mode);
}

int weft_comm_rank(struct weft_comm *comm)
{
	struct membership member;
	int rc = query_membership(to_handle(comm), &member);

	return rc < 0 ? rc : member.rank;
}

int weft_comm_size(struct weft_comm *comm)
{
	struct membership member;
	int rc = query_membership(to_handle(comm), &member);

	return rc < 0 ? rc : member.size;
}

int weft_comm_info(struct weft_comm *comm, int rank, struct weft_peer_info *info)
{
	return peer_describe(comm, HANDLE_COMM, rank, info);
}
