#include "api/nccl/listener.h"

#include "api/nccl/handle.h"
#include "api/nccl/log.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

struct listener {
	struct member member;
	struct weft_listener *listener;
	const struct device *device;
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

enum nccl_result listener_close(void *object)
{
	struct listener *listener = object;

	if (!listener || atomic_fetch_sub(&listener->references, 1) > 1)
		return NCCL_SUCCESS;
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

/* Leaves `*conn` NULL if none has come. */
static enum nccl_result take_connection(struct listener *listener, struct weft_conn **conn)
{
	int rc = weft_accept(listener->listener, 0, conn);

	if (rc == -EAGAIN)
		return check_deadline(listener);
	if (rc < 0)
		return log_failure(rc, "accepting");
	atomic_store(&listener->deadline, NEVER);
	return NCCL_SUCCESS;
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
	enum nccl_result result = take_connection(listener, &conn);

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
	enum nccl_result result = take_connection((struct listener *)comm->listener, &comm->conn);

	if (comm->conn) {
		listener_close(comm->listener);
		comm->listener = NULL;
		comm_describe(comm, "receiving");
	}
	return result;
}
