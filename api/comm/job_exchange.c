/*
 * Over raw connections to rank 0. A rank sends TAG_ROLL: its rank and the job's size as 32 bits
 * each, and its address. It gets TAG_TABLE, every address with its terminator in rank order, or a
 * refusal in words.
 */
#include "api/comm/job.h"

#include "engine/base/bytes.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	TAG_ROLL = 1,
	TAG_TABLE,
	TAG_CONFLICT,
	TAG_INCOMPLETE
};
enum {
	SIZE_AT = 4,
	ADDRESS_AT = 8,
	MISSING_NAMED = 16,
	LOOK_UP_MS = 100
};

/* Rank 0 has the same deadline, and its refusal names the missing ranks, so wait a little for it.
 */
#define VERDICT_GRACE SECOND

struct member {
	struct member *next;
	struct weft_conn *conn;
	struct weft_request *reply;
	int rank; /* -1 until its roll is in */
	bool gone;
	char roll[ADDRESS_AT + WEFT_ADDRESS_MAX];
};

struct assembly {
	const struct job_spec *job;
	struct weft_cq *cq;
	struct member *members;
	const char **addresses;
	int present;
};

static int milliseconds_until(uint64_t deadline)
{
	uint64_t now = clock_now();

	return now < deadline ? (int)min_u64((deadline - now) / MILLISECOND + 1, INT_MAX) : 0;
}

void address_table_free(struct address_table *table)
{
	free(table->text);
	free(table->addresses);
}

/* Rank 0 */

static int admit(struct assembly *assembly, struct weft_conn *conn)
{
	struct weft_op_options options = WEFT_OP_OPTIONS_INIT;
	struct member *member = calloc(1, sizeof(*member));

	if (!member) {
		weft_conn_close(conn, WEFT_CLOSE_FORCE);
		return fail(-ENOMEM, "no memory for a rank");
	}
	*member = (struct member){ .next = assembly->members, .conn = conn, .rank = -1 };
	assembly->members = member;
	options.cq = assembly->cq;
	options.user_data = member;
	return weft_conn_irecv(conn, member->roll, sizeof(member->roll) - 1, TAG_ROLL, &options,
			       NULL);
}

static int take_roll(struct assembly *assembly, const struct weft_status *status)
{
	struct member *member = status->user_data;
	uint32_t rank = load32(member->roll), size = load32(member->roll + SIZE_AT);

	if (member->gone || status->error || status->length <= ADDRESS_AT)
		return 0; /* not a rank, or one that has gone again */
	if (size != (uint32_t)assembly->job->size || rank >= size)
		return fail(-EINVAL, "rank %u has WEFT_SIZE=%u, and rank 0 has %d", rank, size,
			    assembly->job->size);
	if (assembly->addresses[rank])
		return fail(-EINVAL,
			    "two processes have WEFT_RANK=%u; if they belong to different "
			    "jobs, give each job its own WEFT_ROOT or WEFT_TOKEN",
			    rank);
	member->rank = (int)rank;
	assembly->addresses[rank] = member->roll + ADDRESS_AT;
	assembly->present++;
	return 0;
}

/* Its place is free again, for when it is restarted. */
static void take_departure(struct assembly *assembly, const struct weft_conn *conn)
{
	for (struct member *member = assembly->members; member; member = member->next) {
		member->gone |= member->conn == conn;
		if (member->gone && member->rank >= 0) {
			assembly->addresses[member->rank] = NULL;
			assembly->present--;
			member->rank = -1;
		}
	}
}

static int explain_missing(const struct assembly *assembly)
{
	int missing = assembly->job->size - assembly->present, named = 0;
	char list[MISSING_NAMED * 12] = "";

	for (int rank = 0; named < missing && named < MISSING_NAMED; rank++) {
		if (!assembly->addresses[rank])
			snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s%d",
				 named++ ? ", " : "", rank);
	}
	return fail(-ETIMEDOUT,
		    "%s %s%s of %d did not reach %s within %g s; start them, or raise "
		    "engine.start_timeout",
		    missing > 1 ? "ranks" : "rank", list, named < missing ? " and more" : "",
		    assembly->job->size, assembly->job->root,
		    clock_seconds(assembly->job->timeout));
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

/* Moves the addresses out of the members' rolls. */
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

	for (struct member *member = assembly->members; member; member = member->next) {
		if (member->rank >= 0 || tag != TAG_TABLE)
			weft_conn_isend(member->conn, text, length, tag, NULL, &member->reply);
	}
	while (assembly->members) {
		struct member *member = assembly->members;

		assembly->members = member->next;
		weft_wait(&member->reply, milliseconds_until(deadline), NULL);
		weft_conn_close(member->conn, WEFT_CLOSE_NOWAIT);
		weft_wait(&member->reply, 0, NULL);
		free(member);
	}
}

static int serve(struct weft_engine *engine, struct assembly *assembly, struct address_table *table)
{
	struct weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	struct weft_listener *listener;
	char problem[LOG_LINE_MAX];
	size_t length = 0;
	int rc;

	options.token = assembly->job->token;
	options.cq = assembly->cq;
	rc = weft_listen(engine, assembly->job->root, &options, &listener);
	if (rc < 0)
		return fail(rc, "rank 0 cannot listen at WEFT_ROOT: %s", failure_text());
	rc = gather(assembly, listener);
	if (rc == 0)
		rc = build_table(table, assembly->job->size, &length);
	failure_save(problem);
	/* First, so that a rank which starts another job at once does not find this one. */
	weft_listener_close(listener);

	if (rc == 0)
		reply_and_dismiss(assembly, TAG_TABLE, table->text, length);
	else
		reply_and_dismiss(assembly, rc == -ETIMEDOUT ? TAG_INCOMPLETE : TAG_CONFLICT,
				  problem, strlen(problem));
	return rc < 0 ? fail(rc, "%s", problem) : 0;
}

static int exchange_as_root(struct weft_engine *engine, const struct job_spec *job,
			    const char *own_address, struct address_table *table)
{
	struct assembly assembly = { .job = job, .addresses = table->addresses, .present = 1 };
	int rc = weft_cq_create(engine, &assembly.cq);

	if (rc < 0)
		return rc;
	table->addresses[0] = own_address;
	rc = serve(engine, &assembly, table);
	weft_cq_destroy(assembly.cq);
	return rc;
}

/* The other ranks */

static int read_reply(const struct job_spec *job, const struct weft_status *status,
		      struct address_table *table)
{
	const char *at = table->text, *end = at + status->length;
	int rank = 0;

	table->text[status->length] = '\0';
	if (status->tag != TAG_TABLE)
		return fail(status->tag == TAG_INCOMPLETE ? -ETIMEDOUT : -EINVAL,
			    "rank 0 reports: %s", at);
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
	return fail(rc, "joining rank 0 at WEFT_ROOT: %s", failure_text());
}

int job_exchange_addresses(struct weft_engine *engine, const struct job_spec *job,
			   const char *own_address, struct address_table *table)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	struct weft_conn *conn;
	int rc;

	*table = (struct address_table){ .addresses = calloc((size_t)job->size, sizeof(char *)) };
	if (!table->addresses)
		return fail(-ENOMEM, "no memory for the addresses of %d ranks", job->size);
	if (job->rank == 0)
		return exchange_as_root(engine, job, own_address, table);

	options.token = job->token;
	options.retry_ms = (uint32_t)(job->timeout / MILLISECOND);
	rc = weft_connect(engine, job->root, &options, &conn);
	if (rc < 0)
		return rc;
	rc = ask_root(conn, job, own_address, table);
	weft_conn_close(conn, WEFT_CLOSE_NOWAIT);
	return rc;
}
