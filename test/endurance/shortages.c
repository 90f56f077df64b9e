/*
 * Each allocation and each descriptor-creating call of set-up fails in turn, once or from there on.
 * Every trial is a new pair of processes, so that what is done once in a process fails too.
 */
#include "test/endurance/campaign.h"
#include "test/endurance/famine.h"
#include "test/endurance/footprint.h"
#include "test/endurance/interpose.h"

/* How long a side waits for one that can tell it nothing. Any attempt with it may fail. */
#define SHORT_WAIT "100ms"

enum {
	TAG = 1,
	QUICK_TRIALS = 10,
};

/* One pass over a script. A side that fails says so, since the other may have no way to know. */
struct attempt {
	atomic_bool listens, has_failed[2], is_over[2];
	char address[WEFT_ADDRESS_MAX];
};

struct trial_board {
	struct attempt starved, retry;
	struct famine famines[2];
	int starved_rank;
};

struct script {
	int (*run)(struct attempt *attempt);
	bool waits_for_ranks;
	const char *only; /* if set, just the dialler's calls of this fail, each for good */
};

struct tally {
	int trials, struck, failed;
};

static struct trial_board *board;
static struct weft_engine *engine;

static int explained(int rc)
{
	if (rc < 0)
		CHECK(*weft_last_error());
	return rc;
}

static bool peer_has_failed(const struct attempt *attempt)
{
	return attempt->has_failed[!my_rank];
}

static int post(struct weft_conn *conn, struct weft_comm *comm, struct transfer *transfer,
		bool sending)
{
	struct weft_request **request = &transfer->request;
	uint8_t *bytes = transfer->bytes;
	size_t size = transfer->size;

	if (conn)
		return sending ? weft_conn_isend(conn, bytes, size, TAG, NULL, request)
			       : weft_conn_irecv(conn, bytes, size, TAG, NULL, request);
	return sending ? weft_isend(comm, bytes, size, !my_rank, TAG, NULL, request)
		       : weft_irecv(comm, bytes, size, !my_rank, TAG, NULL, request);
}

static int move_message(struct weft_conn *conn, struct weft_comm *comm, size_t length, bool sending)
{
	struct transfer transfer = sending ? prepare_send(length, TAG) : prepare_receive(length);
	int rc = post(conn, comm, &transfer, sending);

	if (rc == 0) {
		rc = settle(&transfer);
		CHECK(rc != -ETIMEDOUT);
	}
	CHECK(rc < 0 || holds_pattern(transfer.bytes, length, message_seed(length, TAG)));
	release(&transfer);
	return explained(rc);
}

static int converse(struct weft_conn *conn, struct weft_comm *comm)
{
	int rc = 0;

	for (int turn = 0; turn < 4 && rc == 0; turn++)
		rc = move_message(conn, comm, turn < 2 ? SMALL : LARGE, turn % 2 != my_rank);
	return rc;
}

static int listen_and_accept(struct attempt *attempt, const char *address, struct weft_conn **conn)
{
	struct weft_listener *listener;
	int rc = explained(weft_listen(engine, address, NULL, &listener));

	if (rc < 0)
		return rc;
	if (address)
		snprintf(attempt->address, sizeof(attempt->address), "localhost:%d",
			 weft_listener_port(listener));
	else
		CHECK(weft_listener_address(listener, attempt->address, WEFT_ADDRESS_MAX) > 0);
	attempt->listens = true;
	AWAIT((rc = weft_accept(listener, 1, conn)) != -EAGAIN || peer_has_failed(attempt));
	if (rc != -EAGAIN)
		explained(rc);
	CHECK_OK(weft_listener_close(listener));
	return rc == -EAGAIN ? -ECANCELED : rc;
}

static int next_result(struct weft_cq *cq)
{
	struct weft_event event;
	int rc = weft_cq_read(cq, &event, 1, PATIENCE_MS);

	CHECK(rc != 0);
	return rc < 0 ? rc : event.status.error;
}

/* With `cq`, it learns the result from there alone, as an event loop does. */
static int dial(struct attempt *attempt, struct weft_cq *cq, struct weft_conn **conn)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	int rc;

	AWAIT(attempt->listens || peer_has_failed(attempt));
	if (!attempt->listens)
		return -ECANCELED;
	options.cq = cq;
	rc = weft_connect(engine, attempt->address, &options, conn);
	if (rc == 0)
		rc = cq ? next_result(cq) : weft_conn_wait(*conn, PATIENCE_MS);
	CHECK(rc != -EINPROGRESS);
	return explained(rc);
}

/* A close frees the handle, whatever its result. */
static int converse_and_close(struct weft_conn *conn, int rc)
{
	if (!conn)
		return rc;
	if (rc == 0)
		rc = converse(conn, NULL);
	if (rc == 0)
		rc = explained(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL));
	else
		weft_conn_close(conn, WEFT_CLOSE_NOWAIT);
	CHECK_EQ(weft_conn_close(conn, WEFT_CLOSE_FORCE), -EBADF);
	return rc;
}

static int use_connection(struct attempt *attempt, const char *address)
{
	struct weft_conn *conn = NULL;
	int rc = my_rank == 0 ? listen_and_accept(attempt, address, &conn)
			      : dial(attempt, NULL, &conn);

	return converse_and_close(conn, rc);
}

static int use_host_name(struct attempt *attempt)
{
	return use_connection(attempt, "localhost:0");
}

static int use_completion_queue(struct attempt *attempt)
{
	struct weft_conn *conn = NULL;
	struct weft_cq *cq;
	int rc;

	if (my_rank == 0)
		return use_connection(attempt, NULL);
	rc = explained(weft_cq_create(engine, &cq));
	if (rc < 0)
		return rc;
	rc = dial(attempt, cq, &conn);
	rc = converse_and_close(conn, rc);
	CHECK_OK(weft_cq_destroy(cq));
	return rc;
}

static int use_communicator(struct attempt *attempt)
{
	struct weft_comm *comm;
	int rc = explained(weft_comm_open(engine, NULL, &comm));

	if (rc < 0)
		return rc;
	rc = converse(NULL, comm);
	if (rc == 0)
		rc = explained(weft_comm_close(comm, WEFT_CLOSE_GRACEFUL));
	else
		weft_comm_close(comm, WEFT_CLOSE_NOWAIT);
	CHECK_EQ(weft_comm_close(comm, WEFT_CLOSE_FORCE), -EBADF);
	return rc;
}

/*
 * Any other would send the user looking for a mistake, or for a peer that is not weft. -EACCES is
 * what a listener that has given up and closed leaves behind.
 */
static bool is_fitting(int error)
{
	static const int fitting[] = { 0,	   ENOMEM,	 EMFILE,    EAGAIN,	    ENXIO,
				       ECONNRESET, ECONNREFUSED, ECANCELED, ECONNABORTED,   EPIPE,
				       EHOSTDOWN,  ETIMEDOUT,	 EACCES,    EPROTONOSUPPORT };

	for (size_t i = 0; i < COUNT_OF(fitting); i++) {
		if (error == -fitting[i])
			return true;
	}
	return complain("a shortage was reported as %d", error);
}

static int make_attempt(const struct script *script, struct attempt *attempt)
{
	int rc = engine ? 0 : explained(weft_engine_open(NULL, &engine));

	if (rc == 0)
		rc = script->run(attempt);
	attempt->has_failed[my_rank] = rc < 0;
	attempt->is_over[my_rank] = true;
	return rc;
}

static void close_shared_engine(void)
{
	if (engine)
		CHECK_OK(weft_engine_close(engine));
	engine = NULL;
}

static void set_timeouts(bool is_short)
{
	CHECK_OK(setenv("WEFT_ENGINE_START_TIMEOUT", is_short ? SHORT_WAIT : "60s", true));
	CHECK_OK(setenv("WEFT_ENGINE_PEER_TIMEOUT",
			is_short && board->famines[board->starved_rank].lasts ? SHORT_WAIT : "10s",
			true));
}

/* The retry is on the same engine, unless that depended on a short timeout. */
static void run_trial(void *arg)
{
	const struct script *script = arg;
	const struct famine *plan = &board->famines[board->starved_rank];
	struct footprint before = footprint_now();

	set_timeouts(plan->target.calls > 0);
	famine_begin(&board->famines[my_rank]);
	CHECK(is_fitting(make_attempt(script, &board->starved)));
	AWAIT(board->starved.is_over[!my_rank]);
	if (script->waits_for_ranks || plan->lasts)
		close_shared_engine();
	famine_end();

	set_timeouts(false);
	barrier();
	CHECK_OK(make_attempt(script, &board->retry));
	close_shared_engine();
	AWAIT(count_threads("weft-") == 0);
	await_footprint(&before, MIB);
}

static void try_pair(const struct script *script, int starved_rank, struct famine_site target,
		     bool lasts)
{
	barrier();
	if (my_rank == 0) {
		memset(board, 0, sizeof(*board));
		board->starved_rank = starved_rank;
		board->famines[starved_rank].target = target;
		board->famines[starved_rank].lasts = lasts;
	}
	barrier();
	CHECK(ends_well(spawn(run_trial, (void *)script)));
	barrier();
	postpone_watchdog();
}

static void starve(const struct script *script, int rank, struct famine_site target, bool lasts,
		   struct tally *tally)
{
	note("rank %d's call %d of %s at libweft.so+%#lx fails%s", rank, target.calls,
	     target.function, offset_in_library(target.address), lasts ? ", and all after" : "");
	try_pair(script, rank, target, lasts);
	tally->trials++;
	tally->struck += board->famines[rank].has_struck;
	tally->failed += board->starved.has_failed[0] || board->starved.has_failed[1];
}

static size_t count_calls(const struct famine *survey)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->site_count; i++)
		count += survey->sites[i].calls;
	return count;
}

static struct famine_site find_call(const struct famine *survey, size_t index)
{
	const struct famine_site *site = survey->sites;

	for (; index >= (size_t)site->calls; site++)
		index -= site->calls;
	return (struct famine_site){ site->address, site->function, (int)index + 1 };
}

/* The quick form takes evenly spaced calls, from a seeded start. */
static void starve_in_turn(const struct script *script, int rank, const struct famine *survey,
			   struct tally *tally)
{
	size_t trials = 2 * count_calls(survey);
	size_t stride = is_long_form() ? 1 : (trials / repeats(QUICK_TRIALS / 2, 0)) | 1;

	for (size_t i = seed_for(0, rank) % stride; i < trials; i += stride)
		starve(script, rank, find_call(survey, i / 2), i % 2, tally);
}

static void starve_of_one_function(const struct script *script, const struct famine *survey,
				   struct tally *tally)
{
	for (size_t i = 0; i < count_calls(survey); i++) {
		struct famine_site call = find_call(survey, i);

		if (strcmp(call.function, script->only) == 0)
			starve(script, 1, call, true, tally);
	}
}

static void sweep(const struct script *script)
{
	static struct famine surveys[2];
	struct tally tally = { 0 };

	leave_the_hosts_ports_alone();
	board = open_board(sizeof(*board));
	describe_job(my_rank, 2);
	try_pair(script, 0, (struct famine_site){ 0 }, false);
	CHECK(!board->starved.has_failed[my_rank]);
	memcpy(surveys, board->famines, sizeof(surveys));
	if (script->only)
		starve_of_one_function(script, &surveys[1], &tally);
	for (int rank = 0; rank < 2 && !script->only; rank++)
		starve_in_turn(script, rank, &surveys[rank], &tally);
	/* A call that only some timings bring about may not come again. */
	CHECK(tally.struck > 0);
	if (my_rank == 0)
		report_totals("%d trials; the call came in %d, and set-up failed in %d",
			      tally.trials, tally.struck, tally.failed);
}

CASE(shortages_in_connecting_through_a_queue_are_survived, .ranks = 2, .not_over = "dpdk",
     .polls = ADAPTIVE)
{
	sweep(&(struct script){ .run = use_completion_queue });
}

CASE(shortages_in_connecting_by_name_are_survived, .ranks = 2, .not_over = "dpdk",
     .polls = ADAPTIVE)
{
	sweep(&(struct script){ .run = use_host_name });
}

CASE(shortages_in_starting_a_job_are_survived, .ranks = 2, .not_over = "dpdk", .polls = ADAPTIVE)
{
	sweep(&(struct script){ .run = use_communicator, .waits_for_ranks = true });
}

/* Threads' states and requests come from aligned_alloc(), and a sample could miss those few. */
CASE(a_queue_hears_of_a_connect_without_memory, .ranks = 2, .driver = "shm", .polls = ADAPTIVE)
{
	sweep(&(struct script){ .run = use_completion_queue, .only = "aligned_alloc" });
}

CASE(a_connection_closes_without_memory, .ranks = 2, .driver = "shm", .polls = ADAPTIVE)
{
	sweep(&(struct script){ .run = use_host_name, .only = "aligned_alloc" });
}
