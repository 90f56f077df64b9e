/*
 * Over raw connections to rank 0. A rank sends TAG_ROLL: its rank and the job's size as 32 bits
 * each, and its address. It gets TAG_TABLE, every address with its terminator in rank order, or a
 * refusal in words.
 */
#include "api/comm/job/waiting.h"
#include "api/core/arguments.h"
#include "engine/base/bytes.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
	TAG_ROLL = 1,
	TAG_TABLE,
	TAG_CONFLICT,
	TAG_INCOMPLETE,
	TAG_ABORTED, /* rank 0 itself has failed */
};
enum {
	SIZE_AT = 4,
	ADDRESS_AT = 8,
	LOOK_UP_MS = 100,
	SPARE_DESCRIPTORS = 32,
};

/* Rank 0 has the same deadline, and its refusal names the missing ranks, so wait for that. */
#define VERDICT_GRACE SECOND

struct applicant {
	struct applicant *next;
	struct weft_conn *conn;
	struct weft_request *reply;
	int rank; /* -1 until its roll is in */
	bool gone;
	char roll[ADDRESS_AT + WEFT_ADDRESS_MAX];
};

struct assembly {
	const struct job_spec *job;
	struct weft_cq *cq;
	struct applicant *applicants;
	const char **addresses;
	int present;
};

static int milliseconds_until(uint64_t deadline)
{
	uint64_t now = clock_now();

	return now < deadline ? (int)min_u64((deadline - now) / MILLISECOND + 1, INT_MAX) : 0;
}

/* The user's token and the launcher's name for the job must both match. */
static const char *job_secret(const struct job_spec *job, char secret[2 * TOKEN_TEXT_BYTES])
{
	struct token users;

	if (!token_is_set(&job->launch))
		return job->token;
	token_from_secret(&users, job->token);
	token_format(&users, secret);
	token_format(&job->launch, secret + strlen(secret));
	return secret;
}

/* Rank 0 */

static int admit(struct assembly *assembly, struct weft_conn *conn)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct applicant *applicant = calloc(1, sizeof(*applicant));

	if (!applicant) {
		weft_conn_close(conn, WEFT_CLOSE_FORCE);
		return fail(-ENOMEM, "no memory for a rank");
	}
	*applicant = (struct applicant){ .next = assembly->applicants, .conn = conn, .rank = -1 };
	assembly->applicants = applicant;
	options.cq = assembly->cq;
	options.user_data = applicant;
	return weft_conn_irecv(conn, applicant->roll, sizeof(applicant->roll) - 1, TAG_ROLL,
			       &options, NULL);
}

static int take_roll(struct assembly *assembly, const struct weft_status *status)
{
	struct applicant *applicant = status->user_data;
	uint32_t rank = load32(applicant->roll), size = load32(applicant->roll + SIZE_AT);

	if (applicant->gone || status->error || status->length <= ADDRESS_AT)
		return 0; /* not a rank, or one that has gone again */
	if (size != (uint32_t)assembly->job->size || rank >= size)
		return fail(-EINVAL, "%s is %u on rank %u, and %d on rank 0",
			    assembly->job->size_source, size, rank, assembly->job->size);
	if (assembly->addresses[rank])
		return fail(-EINVAL,
			    "two processes are rank %u, by %s; if they belong to different "
			    "jobs, give each job its own WEFT_ROOT or WEFT_TOKEN",
			    rank, assembly->job->rank_source);
	applicant->rank = (int)rank;
	assembly->addresses[rank] = applicant->roll + ADDRESS_AT;
	assembly->present++;
	return 0;
}

/* Its place is free again, for when it is restarted. */
static void take_departure(struct assembly *assembly, const struct weft_conn *conn)
{
	for (struct applicant *applicant = assembly->applicants; applicant;
	     applicant = applicant->next) {
		applicant->gone |= applicant->conn == conn;
		if (applicant->gone && applicant->rank >= 0) {
			assembly->addresses[applicant->rank] = NULL;
			assembly->present--;
			applicant->rank = -1;
		}
	}
}

static int explain_missing(const struct assembly *assembly)
{
	struct absentees absentees = { 0 };
	char deed[ADDRESS_TEXT_MAX + 8];

	for (int rank = 0; rank < assembly->job->size; rank++) {
		if (!assembly->addresses[rank])
			absentees_add(&absentees, rank);
	}
	snprintf(deed, sizeof(deed), "reach %s", assembly->job->root);
	return absentees_explain(&absentees, assembly->job, deed);
}

static int gather(struct assembly *assembly, struct weft_listener *listener)
{
	uint64_t deadline = clock_now() + assembly->job->timeout;
	int rc = 0;

	while (rc >= 0 && assembly->present < assembly->job->size) {
		struct weft_event event = { 0 };
		int left_ms = milliseconds_until(deadline);

		rc = weft_cq_read(assembly->cq, &event, 1,
				  left_ms < LOOK_UP_MS ? left_ms : LOOK_UP_MS);
		if (rc == 0) /* the listener goes if another thread closes the engine */
			rc = left_ms ? weft_listener_port(listener) : explain_missing(assembly);
		if (event.type == WEFT_EVENT_ACCEPT)
			rc = admit(assembly, event.conn);
		else if (event.type == WEFT_EVENT_COMPLETION)
			rc = take_roll(assembly, &event.status);
		else if (event.type == WEFT_EVENT_DISCONNECT)
			take_departure(assembly, event.conn);
	}
	return rc < 0 ? rc : 0;
}

/* Moves the addresses out of the applicants' rolls. */
static int build_table(struct address_table *table, int size, size_t *length)
{
	char *end;

	*length = 0;
	for (int rank = 0; rank < size; rank++)
		*length += strlen(table->addresses[rank]) + 1;
	end = table->text = malloc(*length + 1);
	if (!end)
		return fail(-ENOMEM, "no memory for the addresses of %d ranks", size);
	for (int rank = 0; rank < size; rank++) {
		const char *address = table->addresses[rank];

		table->addresses[rank] = end;
		end = stpcpy(end, address) + 1;
	}
	return 0;
}

/* A rank that the reply does not reach finds that out for itself. */
static void reply_and_dismiss(struct assembly *assembly, uint64_t tag, const char *text,
			      size_t length)
{
	uint64_t deadline = clock_now() + assembly->job->timeout;

	for (struct applicant *applicant = assembly->applicants; applicant;
	     applicant = applicant->next) {
		if (applicant->rank >= 0 || tag != TAG_TABLE)
			weft_conn_isend(applicant->conn, text, length, tag, NULL,
					&applicant->reply);
	}
	while (assembly->applicants) {
		struct applicant *applicant = assembly->applicants;

		assembly->applicants = applicant->next;
		weft_wait(&applicant->reply, milliseconds_until(deadline), NULL);
		weft_conn_close(applicant->conn, WEFT_CLOSE_NOWAIT);
		weft_wait(&applicant->reply, 0, NULL);
		free(applicant);
	}
}

static uint64_t tag_of(int error)
{
	if (error == -ETIMEDOUT)
		return TAG_INCOMPLETE;
	return error == -EINVAL ? TAG_CONFLICT : TAG_ABORTED;
}

static int serve(struct weft_engine *engine, struct assembly *assembly, struct address_table *table)
{
	struct weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_listener *listener;
	char problem[LOG_LINE_MAX], secret[2 * TOKEN_TEXT_BYTES];
	size_t length = 0;
	int rc;

	options.token = job_secret(assembly->job, secret);
	options.cq = assembly->cq;
	rc = weft_listen(engine, assembly->job->root_binding, &options, &listener);
	if (rc < 0)
		return fail(rc,
			    "rank 0 cannot listen for the others (WEFT_ROOT, or job.root_port): %s",
			    failure_text());
	rc = gather(assembly, listener);
	if (rc == 0)
		rc = build_table(table, assembly->job->size, &length);
	failure_save(problem);
	/* First, so that a rank which starts another job at once does not find this one. */
	weft_listener_close(listener);

	if (rc == 0)
		reply_and_dismiss(assembly, TAG_TABLE, table->text, length);
	else
		reply_and_dismiss(assembly, tag_of(rc), problem, strlen(problem));
	return rc < 0 ? fail(rc, "%s", problem) : 0;
}

static int exchange_as_root(struct weft_engine *engine, const struct job_spec *job,
			    const char *own_address, struct address_table *table)
{
	struct assembly assembly = { .job = job, .addresses = table->addresses, .present = 1 };
	struct rlimit limit;
	int rc;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	    limit.rlim_cur < (rlim_t)job->size + SPARE_DESCRIPTORS)
		return fail(-EMFILE,
			    "rank 0 needs %d descriptors while %d ranks start; raise ulimit -n",
			    job->size + SPARE_DESCRIPTORS, job->size);
	rc = weft_cq_create(engine, &assembly.cq);
	if (rc < 0)
		return rc;
	table->addresses[0] = own_address;
	rc = serve(engine, &assembly, table);
	weft_cq_destroy(assembly.cq);
	return rc;
}

/* The other ranks */

static int error_of(uint64_t tag)
{
	if (tag == TAG_INCOMPLETE)
		return -ETIMEDOUT;
	return tag == TAG_CONFLICT ? -EINVAL : -ECONNABORTED;
}

static int read_reply(const struct job_spec *job, const struct weft_status *status,
		      struct address_table *table)
{
	const char *at = table->text, *end = at + status->length;
	int rank = 0;

	table->text[status->length] = '\0';
	if (status->tag != TAG_TABLE)
		return fail(error_of(status->tag), "rank 0 reports: %s", at);
	for (; rank < job->size && at < end; at += strlen(at) + 1)
		table->addresses[rank++] = at;
	return rank == job->size ? 0 : fail(-EPROTO, "rank 0 sent too few addresses");
}

static int ask_root(struct weft_conn *conn, const struct job_spec *job, const char *own_address,
		    struct address_table *table)
{
	/* Untouched pages cost nothing, and this saves probing for the length. */
	size_t capacity = (size_t)job->size * WEFT_ADDRESS_MAX;
	char roll[ADDRESS_AT + WEFT_ADDRESS_MAX];
	struct weft_request *reply = NULL;
	struct weft_status status;
	int rc;

	table->text = malloc(capacity + 1);
	if (!table->text)
		return fail(-ENOMEM, "no memory for the addresses of %d ranks", job->size);
	store32(roll, (uint32_t)job->rank);
	store32(roll + SIZE_AT, (uint32_t)job->size);
	rc = weft_conn_send(conn, roll, (size_t)(stpcpy(roll + ADDRESS_AT, own_address) - roll),
			    TAG_ROLL);
	if (rc == -ECONNREFUSED || rc == -EHOSTDOWN)
		return fail(-ETIMEDOUT,
			    "rank 0 did not come within %g s (engine.start_timeout): %s",
			    clock_seconds(job->timeout), failure_text());
	/* Rank 0 may have refused the job and closed already, with its reason waiting here. */
	if (rc == 0 || rc == -EPIPE)
		rc = weft_conn_irecv(conn, table->text, capacity, WEFT_ANY_TAG, NULL, &reply);
	if (rc == 0)
		rc = weft_wait(&reply,
			       milliseconds_until(clock_now() + job->timeout + VERDICT_GRACE),
			       &status);
	if (rc == 0)
		return read_reply(job, &status, table);
	if (reply && weft_cancel(reply) == 0)
		weft_wait(&reply, 0, NULL);
	if (rc == -ETIMEDOUT)
		return fail(rc, "rank 0 at %s sent no addresses within engine.start_timeout",
			    job->root);
	return fail(rc, "joining rank 0: %s", failure_text());
}

int job_meet_at_root(const struct job_spec *job, const char *own_address,
		     struct address_table *table)
{
	struct weft_engine *engine = to_opaque(job->engine->handle);
	char secret[2 * TOKEN_TEXT_BYTES];
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_conn *conn;
	int rc;

	if (job->rank == 0)
		return exchange_as_root(engine, job, own_address, table);

	options.token = job_secret(job, secret);
	options.retry_ms = (uint32_t)(job->timeout / MILLISECOND);
	rc = weft_connect(engine, job->root, &options, &conn);
	if (rc < 0)
		return rc;
	rc = ask_root(conn, job, own_address, table);
	weft_conn_close(conn, WEFT_CLOSE_NOWAIT);
	return rc;
}
