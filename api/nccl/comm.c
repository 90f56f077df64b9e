#include "api/nccl/comm.h"

#include "api/nccl/directory.h"
#include "api/nccl/handle.h"
#include "api/nccl/lock.h"
#include "api/nccl/log.h"
#include "api/nccl/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static nccl_close_v2 destroy;

struct comm *comm_new(struct context *context, struct members *list, struct runtime *runtime,
		      const struct device *device, struct weft_conn *conn)
{
	struct comm *comm = malloc(sizeof(*comm));

	if (!comm) {
		log_warning("out of memory for a connection");
		if (conn)
			weft_conn_close(conn, WEFT_CLOSE_FORCE);
		runtime_release(runtime);
		return NULL;
	}
	*comm = (struct comm){ .device = device,
			       .pins = device->medium != MEDIUM_KERNEL,
			       .conn = conn };
	member_join(&comm->member, context, list, runtime, destroy);
	return comm;
}

/* Handshakes end roughly in the order begun, so the search is short. */
static struct comm *take_attempt(struct context *context, const struct weft_conn *conn)
{
	struct member *member;

	plugin_lock();
	member = TAILQ_FIRST(&context->connecting);
	while (member && ((struct comm *)member)->conn != conn)
		member = TAILQ_NEXT(member, node);
	if (member)
		member_move(member, &context->open);
	plugin_unlock();
	return (struct comm *)member;
}

static enum nccl_result destroy(void *object)
{
	struct comm *comm = object;

	if (comm->conn)
		weft_conn_close(comm->conn, WEFT_CLOSE_NOWAIT);
	if (comm->listener)
		comm->listener->close(comm->listener);
	memory_deregister_all(comm);
	requests_free(&comm->requests);
	directory_free(comm->directory);
	member_leave(&comm->member);
	free(comm);
	return NCCL_SUCCESS;
}

/* Returns the attempt at that place, or NULL if there is none or the context has anything open. */
static struct weft_conn *leftover_at(struct context *context, size_t place)
{
	struct weft_conn *conn = NULL;
	struct member *member;

	plugin_lock();
	member = TAILQ_EMPTY(&context->open) ? TAILQ_FIRST(&context->connecting) : NULL;
	for (; member && place; place--)
		member = TAILQ_NEXT(member, node);
	if (member)
		conn = ((struct comm *)member)->conn;
	plugin_unlock();
	return conn;
}

/* NCCL drops the attempts that lose to another, and before v11 no finalize comes for them. */
static void sweep_attempts(struct context *context)
{
	struct weft_conn *conn;

	for (size_t kept = 0; (conn = leftover_at(context, kept));) {
		struct weft_peer_info peer = WEFT_PEER_INFO_INIT;
		bool has_ended = weft_conn_info(conn, &peer) == 0 && peer.error &&
				 peer.error != -EINPROGRESS;
		struct comm *loser = has_ended ? take_attempt(context, conn) : NULL;

		if (loser)
			destroy(loser);
		else
			kept++;
	}
}

enum nccl_result comm_close(void *object)
{
	struct comm *comm = object;
	struct context *context = comm ? comm->member.context : NULL;

	if (comm) {
		destroy(comm);
		sweep_attempts(context);
	}
	return NCCL_SUCCESS;
}

bool comm_describe(const struct comm *comm, const char *role)
{
	static atomic_bool has_warned;
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;

	if (weft_conn_info(comm->conn, &peer) < 0)
		return false;
	log_info("%s on %s over %s, between %s here and %s", role, comm->device->name, peer.driver,
		 peer.local_address, peer.address);
	if (comm->device->medium != MEDIUM_KERNEL && strcmp(peer.driver, "tcp") == 0 &&
	    !atomic_exchange(&has_warned, true))
		log_warning("the connection with %s uses tcp and not %s, and so may others; "
			    "NCCL_DEBUG=INFO on both sides says why",
			    peer.address, comm->device->name);
	return *peer.port;
}

enum nccl_result comm_hand_out(struct comm *comm, const char *role, void **out)
{
	enum nccl_result result = NCCL_SUCCESS;

	comm->pins &= comm_describe(comm, role);
	if (comm->member.context->is_one_sided)
		result = directory_open(comm->conn, &comm->directory);
	if (result)
		destroy(comm);
	else
		*out = comm;
	return result;
}

static uint32_t class_option(const struct policy *policy, const struct device *device,
			     int traffic_class)
{
	bool is_fixed = (device->medium == MEDIUM_INFINIBAND && policy->fixes_service_level) ||
			(device->medium == MEDIUM_ETHERNET && policy->fixes_traffic_class);

	return is_fixed || traffic_class == NCCL_UNSET ? 0 : WEFT_TRAFFIC_CLASS(traffic_class);
}

/* Gives a comm on `list` whose handshake has begun. The handle has been checked. */
static enum nccl_result dial(struct context *context, struct members *list, int device,
			     int traffic_class, const void *handle, struct comm **comm)
{
	struct weft_connect_options options = WEFT_CONNECT_OPTIONS_INIT;
	const struct device *found = devices_find(device);
	char address[WEFT_ADDRESS_MAX];
	struct runtime *runtime;
	struct weft_conn *conn;
	enum nccl_result result =
		found ? context_check_class(traffic_class) : NCCL_INVALID_ARGUMENT;
	int rc;

	if (result == NCCL_SUCCESS)
		result = handle_read(handle, context->handle_bytes, address);
	if (result == NCCL_SUCCESS)
		result = runtime_hold(&runtime);
	if (result)
		return result;
	options.ports = found->ports;
	options.traffic_class = class_option(&runtime->policy, found, traffic_class);
	options.retry_ms = runtime->policy.retry_ms;
	rc = weft_connect(runtime->engine, address, &options, &conn);
	if (rc < 0) {
		result = log_failure(rc, "connecting");
		runtime_release(runtime);
		return result;
	}
	*comm = comm_new(context, list, runtime, found, conn);
	return *comm ? NCCL_SUCCESS : NCCL_SYSTEM_ERROR;
}

enum nccl_result comm_connect_at_once(struct context *context, int device, const void *handle,
				      void **comm)
{
	enum nccl_result result = handle_check(handle, context->handle_bytes);
	struct comm *sender = NULL;

	if (result == NCCL_SUCCESS)
		result = dial(context, &context->open, device, NCCL_UNSET, handle, &sender);
	*comm = sender;
	return result;
}

/* The handle's bytes could name anything, so nothing is done to `conn` unless it is one of ours. */
static enum nccl_result follow_attempt(struct context *context, void *handle, void **comm)
{
	struct weft_conn *conn = handle_attempt(handle);
	struct weft_peer_info peer = WEFT_PEER_INFO_INIT;
	enum nccl_result result;
	struct comm *sender;

	if (weft_conn_info(conn, &peer) == 0 && peer.error == -EINPROGRESS)
		return NCCL_SUCCESS;
	sender = take_attempt(context, conn);
	if (!sender)
		return refuse(NCCL_INVALID_ARGUMENT,
			      "the peer's handle was damaged, or its connection has been given up");
	handle_set_attempt(handle, NULL);
	/* One that was made and has ended since is for `test` to report. */
	if (*peer.driver) {
		weft_conn_send(conn, NULL, 0,
			       TAG_CHOSEN); /* a new link has room, so it never waits */
		return comm_hand_out(sender, "sending", comm);
	}
	result = log_failure(weft_conn_wait(conn, 0), "connecting");
	destroy(sender);
	return result;
}

enum nccl_result comm_connect(struct context *context, int device, int traffic_class, void *handle,
			      void **comm)
{
	enum nccl_result result = handle_check(handle, context->handle_bytes);
	struct comm *sender = NULL;

	*comm = NULL;
	if (result)
		return result;
	if (handle_attempt(handle))
		return follow_attempt(context, handle, comm);
	result = dial(context, &context->connecting, device, traffic_class, handle, &sender);
	if (sender)
		handle_set_attempt(handle, sender->conn);
	return result;
}
