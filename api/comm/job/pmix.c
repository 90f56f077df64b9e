/*
 * PMIx, which Open MPI's mpirun and srun --mpi=pmix serve. Its library is loaded at run time. A
 * launcher takes a process that has finalized for one that is done, so the session lasts until
 * exit.
 *
 * PMIx's macros call into the library in some versions, so its structs are filled by hand.
 */
#include "api/comm/job/card.h"
#include "api/comm/job/variables.h"
#include "api/comm/job/waiting.h"
#include "engine/base/clock.h"
#include "engine/base/fd.h"

#include <dlfcn.h>
#include <errno.h>
#include <pmix.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* How long a rank that has started may take to show that, through the launcher's daemons. */
#define ROLL_CALL_TIME SECOND

enum {
	ROLL_CALL_RANKS = 64,
	UNANSWERED = 1, /* no status is above 0 */
};

static struct {
	__typeof__(PMIx_Init) *init;
	__typeof__(PMIx_Finalize) *finalize;
	__typeof__(PMIx_Put) *put;
	__typeof__(PMIx_Commit) *commit;
	__typeof__(PMIx_Fence_nb) *fence_nb;
	__typeof__(PMIx_Get) *get;
	__typeof__(PMIx_Get_nb) *get_nb;
	__typeof__(PMIx_Error_string) *error_string;
} library;

static struct {
	pthread_mutex_t lock;
	pid_t pid;	 /* 0 until the session begins */
	bool is_in_step; /* nothing is outstanding */
	pmix_proc_t self;
	int size;
	unsigned int trades;

	/* Shared with PMIx's thread, which may answer long after the wait has ended. */
	pmix_key_t key;
	pmix_info_t collect;
	pmix_proc_t called[ROLL_CALL_RANKS];
	atomic_int answers[ROLL_CALL_RANKS], fence;
	int doorbell;
} session = { .lock = PTHREAD_MUTEX_INITIALIZER, .doorbell = -1 };

static int refuse(const char *what, pmix_status_t status)
{
	return fail(-ECONNABORTED, "PMIx could not %s: %s", what, library.error_string(status));
}

static void on_done(pmix_status_t status, void *answer)
{
	atomic_store((atomic_int *)answer, status);
	fd_signal(session.doorbell);
}

static void on_value(pmix_status_t status, pmix_value_t *value, void *answer)
{
	on_done(status, answer);
}

/* `started` is what the call that is to answer has returned. */
static void expect(atomic_int *answer, pmix_status_t started)
{
	if (started != PMIX_SUCCESS)
		atomic_store(answer, started == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : started);
}

static int await(const struct job_spec *job, atomic_int *answer, uint64_t deadline)
{
	while (atomic_load(answer) == UNANSWERED && job_wait(job, session.doorbell, deadline))
		fd_drain(session.doorbell);
	return atomic_load(answer);
}

static pmix_proc_t process(pmix_rank_t rank)
{
	pmix_proc_t other = session.self;

	other.rank = rank;
	return other;
}

/* Stops at the first group with an absentee, since every rank is doing the same. */
static int explain_absence(const struct job_spec *job)
{
	struct absentees absentees = { 0 };

	for (int first = 0; first < job->size && !absentees.count; first += ROLL_CALL_RANKS) {
		int count = (int)min_u64(ROLL_CALL_RANKS, (uint64_t)(job->size - first));
		uint64_t deadline = clock_now() + ROLL_CALL_TIME;

		for (int i = 0; i < count; i++) {
			session.called[i] = process((pmix_rank_t)(first + i));
			atomic_store(&session.answers[i], UNANSWERED);
			expect(&session.answers[i],
			       library.get_nb(&session.called[i], session.key, NULL, 0, on_value,
					      &session.answers[i]));
		}
		for (int i = 0; i < count; i++) {
			if (await(job, &session.answers[i], deadline) != PMIX_SUCCESS)
				absentees_add(&absentees, first + i);
		}
		absentees.has_more |= absentees.count && first + count < job->size;
	}
	return absentees_explain(&absentees, job, "call weft_comm_open()");
}

static int put_and_fence(const struct job_spec *job, const struct card *own)
{
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT,
			       .data.bo = { (char *)own->bytes, card_length(own) } };
	pmix_status_t status = library.put(PMIX_GLOBAL, session.key, &value);

	if (status == PMIX_SUCCESS)
		status = library.commit();
	if (status != PMIX_SUCCESS)
		return refuse("store this rank's address", status);
	session.collect = (pmix_info_t){ .key = PMIX_COLLECT_DATA,
					 .value = { .type = PMIX_BOOL, .data.flag = true } };
	atomic_store(&session.fence, UNANSWERED);
	expect(&session.fence,
	       library.fence_nb(NULL, 0, &session.collect, 1, on_done, &session.fence));
	status = await(job, &session.fence, clock_now() + job->timeout);
	if (status == UNANSWERED || status == PMIX_ERR_TIMEOUT)
		return explain_absence(job);
	return status == PMIX_SUCCESS ? 0 : refuse("bring the ranks together", status);
}

static int get_card(const struct job_spec *job, int rank, struct card *card)
{
	pmix_info_t limit = { .key = PMIX_TIMEOUT,
			      .value = { .type = PMIX_INT,
					 .data.integer = (int)(job->timeout / SECOND) + 1 } };
	pmix_proc_t other = process((pmix_rank_t)rank);
	pmix_value_t *value = NULL;
	pmix_status_t status = library.get(&other, session.key, &limit, 1, &value);

	if (status != PMIX_SUCCESS)
		return fail(-ECONNABORTED, "PMIx has no address for rank %d: %s", rank,
			    library.error_string(status));
	if (value->type == PMIX_BYTE_OBJECT && value->data.bo.bytes) {
		memcpy(card, value->data.bo.bytes, min_u64(value->data.bo.size, CARD_BYTES));
		free(value->data.bo.bytes);
	}
	free(value);
	return 0;
}

static int check_session(void)
{
	if (session.pid != getpid())
		return fail(-EBADF, "the session belongs to this process's parent");
	return session.is_in_step ? 0
				  : fail(-EPROTO, "an earlier start in this process has failed");
}

static int trade(const struct job_spec *job, const struct card *own, struct card *all)
{
	int rc;

	pthread_mutex_lock(&session.lock);
	rc = check_session();
	if (rc == 0) {
		snprintf(session.key, sizeof(session.key), "weft.%u", ++session.trades);
		rc = put_and_fence(job, own);
	}
	for (int rank = 0; rc == 0 && rank < job->size; rank++)
		rc = get_card(job, rank, &all[rank]);
	session.is_in_step = rc == 0;
	pthread_mutex_unlock(&session.lock);
	return rc;
}

/* Without this, mpirun takes the exit for a crash. */
static void end_session(void)
{
	if (session.pid != getpid() || pthread_mutex_trylock(&session.lock) != 0)
		return;
	if (session.is_in_step)
		library.finalize(NULL, 0);
	session.is_in_step = false;
	pthread_mutex_unlock(&session.lock);
}

static int load_library(void)
{
	static const struct {
		const char *name;
		void *function;
	} symbols[] = {
		{ "PMIx_Init", &library.init },
		{ "PMIx_Finalize", &library.finalize },
		{ "PMIx_Put", &library.put },
		{ "PMIx_Commit", &library.commit },
		{ "PMIx_Fence_nb", &library.fence_nb },
		{ "PMIx_Get", &library.get },
		{ "PMIx_Get_nb", &library.get_nb },
		{ "PMIx_Error_string", &library.error_string },
	};
	void *handle = dlopen("libpmix.so.2", RTLD_NOW | RTLD_LOCAL);

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		void *function = handle ? dlsym(handle, symbols[i].name) : NULL;

		if (!function)
			return fail(-ENOENT,
				    "%s; install libpmix, or put the launcher's in "
				    "LD_LIBRARY_PATH",
				    dlerror());
		memcpy(symbols[i].function, &function, sizeof(function));
	}
	return 0;
}

/* PMIx's thread inherits the mask, and so takes none of the program's signals. */
static pmix_status_t init_quietly(void)
{
	pmix_status_t status;
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	status = library.init(&session.self, NULL, 0);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return status;
}

static int read_size(void)
{
	pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
	pmix_value_t *value = NULL;
	pmix_status_t status = library.get(&everyone, PMIX_JOB_SIZE, NULL, 0, &value);
	uint32_t size;

	if (status != PMIX_SUCCESS)
		return refuse("tell the job's size", status);
	size = value->type == PMIX_UINT32 ? value->data.uint32 : 0;
	free(value);
	if (session.self.rank >= size || size > WEFT_RANKS_MAX)
		return fail(-EINVAL, "rank %u of %u is impossible: a job has 1 to %d ranks",
			    session.self.rank, size, WEFT_RANKS_MAX);
	session.size = (int)size;
	return 0;
}

static int begin_session(void)
{
	pmix_status_t status;
	const char *unused;
	int rc = variable_text("PMIX_NAMESPACE", &unused);

	if (rc == 0)
		rc = load_library();
	if (rc < 0)
		return rc;
	session.doorbell = fd_event();
	if (session.doorbell < 0)
		return fail_errno("opening a descriptor");
	session.pid = getpid();
	status = init_quietly();
	rc = status == PMIX_SUCCESS ? read_size() : refuse("reach the launcher", status);
	session.is_in_step = rc == 0;
	atexit(end_session);
	return rc;
}

int pmix_join(struct job_spec *job)
{
	int rc;

	pthread_mutex_lock(&session.lock);
	rc = session.pid ? check_session() : begin_session();
	job->rank = (int)session.self.rank;
	job->size = session.size;
	pthread_mutex_unlock(&session.lock);
	job->trade = trade;
	return rc;
}
