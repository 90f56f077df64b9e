#include "api/core/transfer.h"

#include "engine/base/clock.h"
#include "engine/engine.h"

static ALWAYS_INLINE struct transfer_call call(struct weft_conn *conn, enum operation operation,
					       uint64_t tag, const void *base, size_t length)
{
	return (struct transfer_call){ conn, HANDLE_CONN, operation, 0, tag, base, length, false };
}

int weft_connect(struct weft_engine *opaque, const char *address,
		 const struct weft_connect_options *theirs, struct weft_conn **conn)
{
	struct weft_connect_options options;
	struct party_options party;
	struct engine *engine;
	int rc;

	if (!conn)
		return refuse_null("conn");
	*conn = NULL;
	rc = options_read(&options, sizeof(options), theirs);
	if (rc < 0)
		return rc;
	engine = engine_get(to_handle(opaque));
	if (!engine)
		return -EBADF;
	party = party_options(options.token, options.cq, options.user_data, options.lane);
	rc = steering_read(&party.steering, &engine->setup, options.ports, options.flags,
			   options.traffic_class);
	if (rc == 0 && options.source && !net_parse_host(options.source, &party.steering.source))
		rc = fail(-EINVAL, "the source '%s' is not an IP address", options.source);
	if (rc == 0)
		rc = party_connect(&engine->setup, address, &party, options.retry_ms * MILLISECOND,
				   conn);
	engine_put(engine);
	return rc;
}

static int await_handshake(struct weft_conn *conn, int timeout_ms)
{
	struct transfer_call await = call(conn, OP_AWAIT_CONNECTION, 0, NULL, 0);
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = transfer_post_any(&await, NULL, &request);
	return rc < 0 ? rc : transfer_wait_or_cancel(request, timeout_ms);
}

int weft_conn_wait(struct weft_conn *conn, int timeout_ms)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;
	int rc;

	if (timeout_ms || weft_lane_current() < 0)
		rc = await_handshake(conn, timeout_ms);
	else if ((rc = weft_conn_info(conn, &info)) == 0 && info.error)
		rc = fail(info.error, "the connection is not open: %s", error_name(info.error));
	return rc == -ETIMEDOUT ? fail(-EINPROGRESS, "the handshake is still under way") : rc;
}

int weft_conn_info(struct weft_conn *conn, struct weft_peer_info *info)
{
	return peer_describe(conn, HANDLE_CONN, 0, info);
}

int weft_conn_close(struct weft_conn *conn, enum weft_close_mode mode)
{
	return peers_close(conn, HANDLE_CONN, mode);
}

int weft_conn_isend(struct weft_conn *conn, const void *buffer, size_t length, uint64_t tag,
		    const struct weft_op_options *options, struct weft_request **request)
{
	return transfer_post(call(conn, OP_SEND, tag, buffer, length), options, request);
}

int weft_conn_isendv(struct weft_conn *conn, const struct iovec *segments, size_t count,
		     uint64_t tag, const struct weft_op_options *options,
		     struct weft_request **request)
{
	return transfer_post_list(call(conn, OP_SEND, tag, segments, count), options, request);
}

int weft_conn_irecv(struct weft_conn *conn, void *buffer, size_t capacity, uint64_t tag,
		    const struct weft_op_options *options, struct weft_request **request)
{
	return transfer_post(call(conn, OP_RECEIVE, tag, buffer, capacity), options, request);
}

int weft_conn_irecvv(struct weft_conn *conn, const struct iovec *segments, size_t count,
		     uint64_t tag, const struct weft_op_options *options,
		     struct weft_request **request)
{
	return transfer_post_list(call(conn, OP_RECEIVE, tag, segments, count), options, request);
}

int weft_conn_send(struct weft_conn *conn, const void *buffer, size_t length, uint64_t tag)
{
	return transfer_and_wait(call(conn, OP_SEND, tag, buffer, length), NULL);
}

int weft_conn_recv(struct weft_conn *conn, void *buffer, size_t capacity, uint64_t tag,
		   struct weft_status *status)
{
	return transfer_and_wait(call(conn, OP_RECEIVE, tag, buffer, capacity), status);
}

int weft_conn_iprobe(struct weft_conn *conn, uint64_t tag, struct weft_message **message,
		     struct weft_status *status)
{
	return transfer_probe(conn, HANDLE_CONN, 0, tag, message, status);
}
