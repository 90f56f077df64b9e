#include "api/nccl/listener.h"

#include "api/nccl/handle.h"
#include "api/nccl/log.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

/* A connection that its sender has not chosen yet; see comm_connect(). */
struct candidate {
	struct candidate *next;
	struct weft_conn *conn;
	struct weft_request *choice;
};

struct listener {
	struct member member;
	struct weft_listener *listener;
	const struct device *device;
	struct candidate *candidates;
	atomic_uint references;	   /* NCCL's, and those of comms that await their connection */
	_Atomic uint64_t deadline; /* for the first peer; 0 until somebody asks for it */
};

static enum nccl_result start(struct listener *listener, struct runtime *runtime, void *handle,
			      size_t handle_bytes)
{
	struct weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	enum nccl_result result;
	int rc;

	options.ports = listener->device->ports;
	options.flags = WEFT_CONN_ORDERED;
	rc = weft_listen(runtime->engine, NULL, &options, &listener->listener);
	if (rc < 0)
		return log_failure(rc, "listening");
	result = handle_write(handle, handle_bytes, listener->listener);
	if (result)
		weft_listener_close(listener->listener);
	return result;
}

enum nccl_result listener_open(struct context *context, int device, void *handle, void **opened)
{
	const struct device *found = devices_find(device);
	struct listener *listener;
	struct runtime *runtime;
	enum nccl_result result = found ? runtime_hold(&runtime) : NCCL_INVALID_ARGUMENT;

	*opened = NULL;
	if (result)
		return result;
	listener = malloc(sizeof(*listener));
	if (listener)
		*listener = (struct listener){ .device = found, .references = 1 };
	result = listener ? start(listener, runtime, handle, context->handle_bytes)
			  : refuse_memory();
	if (result) {
		free(listener);
		runtime_release(runtime);
		return result;
	}
	member_join(&listener->member, context, &context->open, runtime, listener_close);
	*opened = listener;
	return NCCL_SUCCESS;
}

/* Unlinks a candidate, and closes its connection unless that has been taken. */
static void dismiss(struct candidate **link)
{
	struct candidate *candidate = *link;

	*link = candidate->next;
	if (candidate->conn)
		weft_conn_close(candidate->conn, WEFT_CLOSE_NOWAIT);
	weft_test(&candidate->choice, NULL);
	free(candidate);
}

enum nccl_result listener_close(void *object)
{
	struct listener *listener = object;
	struct weft_conn *conn;

	if (!listener || atomic_fetch_sub(&listener->references, 1) > 1)
		return NCCL_SUCCESS;
	/* In good order, since their senders would take a dropped connection for a failure. */
	while (listener->candidates)
		dismiss(&listener->candidates);
	while (weft_accept(listener->listener, 0, &conn) == 0)
		weft_conn_close(conn, WEFT_CLOSE_NOWAIT);
	weft_listener_close(listener->listener);
	member_leave(&listener->member);
	free(listener);
	return NCCL_SUCCESS;
}

static enum nccl_result check_deadline(struct listener *listener)
{
	uint64_t timeout = listener->member.runtime->policy.accept_timeout, deadline = 0, now;
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	now = (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec;
	if (atomic_compare_exchange_strong(&listener->deadline, &deadline, now + timeout) ||
	    now < deadline)
		return NCCL_SUCCESS;
	return refuse(NCCL_REMOTE_ERROR,
		      "no peer has connected to %s within %g s (nccl.accept_timeout): it has died, "
		      "cannot reach this host, or lacks the plugin; see its log",
		      listener->device->name, (double)timeout / NANOSECONDS_PER_SECOND);
}

static enum nccl_result add_candidate(struct listener *listener, struct weft_conn *conn)
{
	struct candidate *candidate = malloc(sizeof(*candidate));
	int rc = candidate ? weft_conn_irecv(conn, NULL, 0, TAG_CHOSEN, NULL, &candidate->choice)
			   : 0;
	enum nccl_result result;

	if (candidate && rc == 0) {
		candidate->conn = conn;
		candidate->next = listener->candidates;
		listener->candidates = candidate;
		return NCCL_SUCCESS;
	}
	result = candidate ? log_failure(rc, "accepting") : refuse_memory();
	weft_conn_close(conn, WEFT_CLOSE_FORCE);
	free(candidate);
	return result;
}

/* These two leave `*conn` NULL if none has come. */

static enum nccl_result take_any(struct listener *listener, struct weft_conn **conn)
{
	int rc = weft_accept(listener->listener, 0, conn);

	return rc == 0 || rc == -EAGAIN ? NCCL_SUCCESS : log_failure(rc, "accepting");
}

static enum nccl_result take_chosen(struct listener *listener, struct weft_conn **conn)
{
	enum nccl_result result = take_any(listener, conn);

	if (*conn)
		result = add_candidate(listener, *conn);
	*conn = NULL;
	for (struct candidate **link = &listener->candidates; !result && *link;
	     link = &(*link)->next) {
		int rc = weft_test(&(*link)->choice, NULL);

		if (rc == 0)
			continue;
		if (rc < 0) {
			result = log_failure(rc, "accepting");
		} else {
			*conn = (*link)->conn;
			(*link)->conn = NULL;
		}
		dismiss(link);
		break;
	}
	return result;
}

static enum nccl_result take_connection(struct listener *listener, bool must_be_chosen,
					struct weft_conn **conn)
{
	enum nccl_result result = (must_be_chosen ? take_chosen : take_any)(listener, conn);

	if (*conn)
		atomic_store(&listener->deadline, NEVER);
	return *conn || result ? result : check_deadline(listener);
}

static struct comm *receiver_new(struct listener *listener, struct weft_conn *conn)
{
	struct context *context = listener->member.context;

	runtime_hold_again(listener->member.runtime);
	return comm_new(context, &context->open, listener->member.runtime, listener->device, conn);
}

enum nccl_result listener_accept(void *listener, void **comm)
{
	struct weft_conn *conn;
	struct comm *receiver;
	enum nccl_result result = take_connection(listener, true, &conn);

	*comm = NULL;
	if (!conn)
		return result;
	receiver = receiver_new(listener, conn);
	return receiver ? comm_hand_out(receiver, "receiving", comm) : NCCL_SYSTEM_ERROR;
}

enum nccl_result listener_accept_later(void *listener, void **comm)
{
	struct listener *awaited = listener;
	struct comm *receiver = receiver_new(awaited, NULL);

	*comm = receiver;
	if (!receiver)
		return NCCL_SYSTEM_ERROR;
	atomic_fetch_add(&awaited->references, 1);
	receiver->listener = &awaited->member;
	return NCCL_SUCCESS;
}

enum nccl_result listener_catch_up(struct comm *comm)
{
	enum nccl_result result =
		take_connection((struct listener *)comm->listener, false, &comm->conn);

	if (comm->conn) {
		listener_close(comm->listener);
		comm->listener = NULL;
		comm_describe(comm, "receiving");
	}
	return result;
}
