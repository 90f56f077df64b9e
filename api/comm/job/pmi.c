/*
 * A client of PMI-1, which MPICH's hydra and srun --mpi=pmi2 serve: lines of key=value words on an
 * inherited socket. A launcher accepts one session from a process, so it lasts until exit.
 */
#include "api/comm/job/card.h"
#include "api/comm/job/variables.h"
#include "api/comm/job/waiting.h"
#include "engine/base/clock.h"
#include "engine/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* For what the launcher can answer without hearing from other ranks, once time has run out. */
#define LAST_WORDS_TIME (2 * SECOND)

enum {
	LINE_BYTES = 2048,
	WORD_BYTES = 2 * CARD_BYTES + 1,
};

static struct {
	pthread_mutex_t lock;
	pid_t pid; /* 0 until the session begins */
	int fd;
	bool is_in_step; /* every request has had its answer */
	bool barrier_is_over;
	unsigned int trades;
	size_t part_bytes; /* of a card, in one value */
	char store[WORD_BYTES];

	char received[LINE_BYTES];
	size_t received_length;
	char answer[LINE_BYTES]; /* with a space in front */
} session = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* How long a request waits. */
struct deadline {
	const struct job_spec *job; /* NULL at exit */
	uint64_t time;
};

static bool await_socket(struct deadline until)
{
	if (until.job)
		return job_wait(until.job, session.fd, until.time);
	fd_sleep(session.fd, -1, until.time);
	return clock_now() < until.time;
}

static int read_line(struct deadline until)
{
	char *end;

	while (!(end = memchr(session.received, '\n', session.received_length))) {
		size_t room = sizeof(session.received) - 1 - session.received_length;
		ssize_t got = room ? recv(session.fd, session.received + session.received_length,
					  room, MSG_DONTWAIT)
				   : 0;

		if (got > 0)
			session.received_length += (size_t)got;
		else if (!room)
			return fail(-EPROTO, "the launcher sent a line of over %d bytes",
				    LINE_BYTES - 2);
		else if (got == 0 || (errno != EAGAIN && errno != EINTR))
			return fail(-ECONNRESET, "the launcher has closed PMI_FD");
		else if (!await_socket(until))
			return fail(-ETIMEDOUT, "the launcher does not answer on PMI_FD");
	}
	snprintf(session.answer, sizeof(session.answer), " %.*s", (int)(end - session.received),
		 session.received);
	session.received_length -= (size_t)(end + 1 - session.received);
	memmove(session.received, end + 1, session.received_length);
	return 0;
}

/* Copies the value of the answer's word that starts with `key`, such as " rc=". Empty if none. */
static const char *answered(const char *key, char value[WORD_BYTES])
{
	const char *word = strstr(session.answer, key);

	word = word ? word + strlen(key) : "";
	snprintf(value, WORD_BYTES, "%.*s", (int)strcspn(word, " \r"), word);
	return value;
}

static bool answer_has(const char *key, const char *expected)
{
	char value[WORD_BYTES];

	return !strcmp(answered(key, value), expected);
}

/* The end of a barrier that is overdue may come before any answer. */
static int await_answer(struct deadline until, const char *command)
{
	int rc;

	while ((rc = read_line(until)) == 0 && answer_has(" cmd=", "barrier_out")) {
		session.barrier_is_over = true;
		if (!strcmp(command, "barrier_out"))
			break;
	}
	if (rc == 0 &&
	    !(answer_has(" cmd=", command) && (answer_has(" rc=", "0") || answer_has(" rc=", ""))))
		return fail(-EPROTO, "the launcher answered \"%.200s\" in place of a good %s",
			    session.answer + 1, command);
	return rc;
}

PRINTF_LIKE(3, 4)
static int ask(struct deadline until, const char *answer, const char *format, ...)
{
	char line[LINE_BYTES];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	/* With at most two lines unanswered, the socket always has room. */
	if (send(session.fd, line, (size_t)length, MSG_NOSIGNAL | MSG_DONTWAIT) != length)
		return fail(-ECONNRESET, "the launcher has closed PMI_FD");
	return await_answer(until, answer);
}

static int put_card(struct deadline until, const struct card *card)
{
	char hex[WORD_BYTES];
	int rc = 0;

	for (size_t at = 0; rc == 0 && at < card_length(card); at += session.part_bytes)
		rc = ask(until, "put_result", "cmd=put kvsname=%s key=weft-%u-%d-%zu value=%s\n",
			 session.store, session.trades, until.job->rank, at,
			 sodium_bin2hex(hex, sizeof(hex), card->bytes + at,
					min_u64(session.part_bytes, card_length(card) - at)));
	return rc;
}

static int get_card(struct deadline until, int rank, struct card *card)
{
	for (size_t at = 0, got = 0; at < card_length(card); at += got) {
		char hex[WORD_BYTES];
		int rc = ask(until, "get_result", "cmd=get kvsname=%s key=weft-%u-%d-%zu\n",
			     session.store, session.trades, rank, at);

		if (rc < 0)
			return fail(rc, "getting the address of rank %d: %s", rank, failure_text());
		answered(" value=", hex);
		if (sodium_hex2bin(card->bytes + at, CARD_BYTES - at, hex, strlen(hex), NULL, &got,
				   NULL) < 0 ||
		    !got)
			return fail(-EPROTO, "the launcher damaged the address of rank %d", rank);
	}
	return 0;
}

/* Values show only after the barrier, but published names at once, where a launcher has those. */
static bool has_signed_in(struct deadline until, int rank)
{
	return ask(until, "lookup_result", "cmd=lookup_name service=weft-%s-%u-%d\n", session.store,
		   session.trades, rank) == 0 &&
	       answer_has(" port=", "here");
}

static int explain_absence(const struct job_spec *job)
{
	struct deadline until = { job, clock_now() + LAST_WORDS_TIME };
	struct absentees absentees = { 0 };
	bool has_names = has_signed_in(until, job->rank);

	for (int rank = 0; has_names && rank < job->size && !absentees.has_more; rank++) {
		if (has_signed_in(until, rank))
			continue;
		if (clock_now() < until.time)
			absentees_add(&absentees, rank);
		else
			absentees.has_more = true;
	}
	return absentees_explain(&absentees, job, "call weft_comm_open()");
}

/* Only a job that is slow to start signs in, since few programs ask a launcher for names. */
static int pass_barrier(struct deadline until)
{
	const struct job_spec *job = until.job;
	int rc;

	session.barrier_is_over = false;
	rc = ask((struct deadline){ job, clock_now() + job->timeout / 8 }, "barrier_out",
		 "cmd=barrier_in\n");
	if (rc != -ETIMEDOUT)
		return rc;
	rc = ask(until, "publish_result", "cmd=publish_name service=weft-%s-%u-%d port=here\n",
		 session.store, session.trades, job->rank);
	if (rc == 0 || rc == -EPROTO)
		rc = session.barrier_is_over ? 0 : await_answer(until, "barrier_out");
	return rc == -ETIMEDOUT ? explain_absence(job) : rc;
}

static int check_session(void)
{
	if (session.pid != getpid())
		return fail(-EBADF, "the launcher's socket belongs to this process's parent");
	return session.is_in_step ? 0
				  : fail(-EPROTO, "an earlier start in this process has failed");
}

static int trade(const struct job_spec *job, const struct card *own, struct card *all)
{
	struct deadline until = { job, clock_now() + job->timeout };
	int rc;

	pthread_mutex_lock(&session.lock);
	rc = check_session();
	session.trades++;
	if (rc == 0)
		rc = put_card(until, own);
	if (rc == 0)
		rc = pass_barrier(until);
	until.time = clock_now() + job->timeout;
	for (int rank = 0; rc == 0 && rank < job->size; rank++)
		rc = get_card(until, rank, &all[rank]);
	session.is_in_step = rc == 0;
	pthread_mutex_unlock(&session.lock);
	return rc;
}

/* Without this, the launcher takes the exit for a crash, and ends the other ranks. */
static void end_session(int exit_status, void *unused)
{
	if (exit_status != 0 || session.pid != getpid() ||
	    pthread_mutex_trylock(&session.lock) != 0)
		return;
	if (session.is_in_step)
		ask((struct deadline){ NULL, clock_now() + LAST_WORDS_TIME }, "finalize_ack",
		    "cmd=finalize\n");
	session.is_in_step = false;
	pthread_mutex_unlock(&session.lock);
}

/* A copy, since the program may close the original and reuse its number. */
static int take_socket(void)
{
	struct stat status;
	int inherited, rc = variable_number("PMI_FD", 0, INT_MAX, &inherited);

	if (rc < 0)
		return variable("PMI_PORT") ? fail(rc, "weft needs PMI_FD; leave out -pmi-port")
					    : rc;
	if (fstat(inherited, &status) < 0 || !S_ISSOCK(status.st_mode))
		return fail(-EINVAL,
			    "descriptor %d (PMI_FD) is no socket: a wrapper or an MPI library has "
			    "closed it; keep it open, or use weft_comm_open_allgather()",
			    inherited);
	session.fd = fcntl(inherited, F_DUPFD_CLOEXEC, 0);
	if (session.fd >= 0 && fd_adopt(session.fd) == 0)
		return 0;
	rc = fail_errno("copying PMI_FD");
	fd_close(&session.fd);
	return rc;
}

static int begin_session(const struct job_spec *job)
{
	struct deadline until = { job, clock_now() + job->timeout };
	char value[WORD_BYTES];
	int rc = take_socket();

	if (rc < 0)
		return rc;
	session.pid = getpid();
	rc = ask(until, "response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n");
	if (rc == 0)
		rc = ask(until, "maxes", "cmd=get_maxes\n");
	if (rc < 0)
		return rc;
	/* The limit counts a terminator. */
	session.part_bytes = strtoul(answered(" vallen_max=", value), NULL, 10) / 2;
	if (session.part_bytes-- <= CARD_HEAD_BYTES)
		return fail(-EPROTO, "the launcher's values are too short: \"%.200s\"",
			    session.answer + 1);
	session.part_bytes = min_u64(session.part_bytes, CARD_BYTES);
	rc = ask(until, "my_kvsname", "cmd=get_my_kvsname\n");
	answered(" kvsname=", session.store);
	session.is_in_step = rc == 0;
	on_exit(end_session, NULL);
	return rc;
}

int pmi_join(struct job_spec *job)
{
	int rc;

	pthread_mutex_lock(&session.lock);
	rc = session.pid ? check_session() : begin_session(job);
	pthread_mutex_unlock(&session.lock);
	job->trade = trade;
	return rc < 0 ? rc : variables_rank_and_size(job, "PMI_RANK", "PMI_SIZE");
}
