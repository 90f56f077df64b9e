/* Raw connections: one kind of handle that becomes a listener or a client. */
#include "api/hccl/messages.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* After so long without a server, the log says so, and a new attempt starts. */
	ATTEMPT_MS = 5000,
	ADDRESS_TEXT_MAX = INET_ADDRSTRLEN + sizeof(":65535"),
};

struct conn {
	struct owner owner;
	bool is_bound, is_connected, absence_was_logged;
	HcclAddr local;
	char remote[ADDRESS_TEXT_MAX]; /* what it dials */
	struct weft_listener *listener;
	struct weft_conn *native;
};

static HcclResult check_address(const HcclAddr *address)
{
	if (!address)
		return refuse_null("the address");
	if (address->type != HCCL_ADDR_TYPE_ROCE)
		return refuse(HCCL_E_PARA, "the address has the type %d, not HCCL_ADDR_TYPE_ROCE",
			      (int)address->type);
	return HCCL_SUCCESS;
}

/* Returns NULL for the address that means any. */
static const char *format_host(const HcclAddr *address, char text[INET_ADDRSTRLEN])
{
	if (address->info.tcp.ipv4Addr == INADDR_ANY)
		return NULL;
	return inet_ntop(AF_INET, &address->info.tcp.ipv4Addr, text, INET_ADDRSTRLEN);
}

static void format_address(const HcclAddr *address, char text[ADDRESS_TEXT_MAX])
{
	char host[INET_ADDRSTRLEN];

	snprintf(text, ADDRESS_TEXT_MAX, "%s:%u", format_host(address, host) ? host : "*",
		 address->info.tcp.port);
}

/* On success the new connection has been entered. */
static HcclResult open_conn(struct conn **conn)
{
	HcclResult result;

	*conn = calloc(1, sizeof(**conn));
	if (!*conn)
		return refuse_memory();
	result = owner_open(&(*conn)->owner, KIND_CONN, 1, NULL);
	if (result != HCCL_SUCCESS)
		free(*conn);
	return result;
}

HcclResult HcclRawOpen(HcclConn *conn)
{
	struct conn *opened;
	HcclResult result;

	BEGIN_CALL();
	if (!conn)
		return refuse_null("conn");
	result = open_conn(&opened);
	if (result != HCCL_SUCCESS)
		return result;
	*conn = opened->owner.object.handle;
	owner_leave(&opened->owner);
	return HCCL_SUCCESS;
}

HcclResult HcclRawBind(HcclConn conn, HcclAddr *bindAddr)
{
	struct conn *found;
	HcclResult result;

	BEGIN_CALL();
	result = check_address(bindAddr);
	if (result == HCCL_SUCCESS)
		result = object_enter(conn, KIND_CONN, &found);
	if (result != HCCL_SUCCESS)
		return result;
	if (found->is_bound || found->native) {
		result = refuse(HCCL_E_PARA, "the connection is bound already");
	} else {
		found->local = *bindAddr;
		found->is_bound = true;
	}
	owner_leave(&found->owner);
	return result;
}

static HcclResult start_listening(struct conn *conn)
{
	char address[ADDRESS_TEXT_MAX];
	struct weft_engine *engine;
	HcclResult result;

	if (conn->native)
		return refuse(HCCL_E_INTERNAL, "a client cannot listen");
	if (!conn->is_bound)
		return refuse(HCCL_E_PTR, "the connection has no address; call HcclRawBind first");
	if (conn->listener)
		return refuse(HCCL_E_PARA, "the connection listens already");
	result = runtime_engine(&engine);
	if (result != HCCL_SUCCESS)
		return result;
	format_address(&conn->local, address);
	return translate(weft_listen(engine, address, NULL, &conn->listener));
}

HcclResult HcclRawListen(HcclConn conn, int backLog)
{
	struct conn *found;
	HcclResult result;

	BEGIN_CALL();
	result = object_enter(conn, KIND_CONN, &found);
	if (result != HCCL_SUCCESS)
		return result;
	result = start_listening(found);
	owner_leave(&found->owner);
	return result;
}

static void end_attempt(struct conn *conn)
{
	weft_conn_close(conn->native, WEFT_CLOSE_FORCE);
	conn->native = NULL;
}

static HcclResult start_attempt(struct conn *conn)
{
	char source[INET_ADDRSTRLEN];
	const struct weft_connect_options options = { .size = sizeof(options),
						      .retry_ms = ATTEMPT_MS,
						      .source = format_host(&conn->local, source) };
	struct weft_engine *engine;
	HcclResult result = runtime_engine(&engine);

	if (result != HCCL_SUCCESS)
		return result;
	return translate(weft_connect(engine, conn->remote, &options, &conn->native));
}

/* A server may accept, send and close before its client asks. Its messages are still there. */
static bool has_been_connected(struct weft_conn *native)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;

	return weft_conn_info(native, &info) == 0 && info.driver[0];
}

static HcclResult check_attempt(struct conn *conn)
{
	int rc = weft_conn_wait(conn->native, 0);

	if (rc == -EINPROGRESS)
		return HCCL_E_AGAIN;
	conn->is_connected = rc == 0 || has_been_connected(conn->native);
	if (conn->is_connected)
		return HCCL_SUCCESS;
	if (!is_absence(rc) && rc != -ECONNRESET) {
		log_call(WEFT_LOG_ERROR, "%s", weft_last_error());
		end_attempt(conn);
		return HCCL_E_TCP_CONNECT;
	}
	if (!conn->absence_was_logged)
		log_call(WEFT_LOG_WARN, "still trying: %s", weft_last_error());
	conn->absence_was_logged = true;
	end_attempt(conn);
	return start_attempt(conn) == HCCL_SUCCESS ? HCCL_E_AGAIN : HCCL_E_TCP_CONNECT;
}

static HcclResult advance_connecting(struct conn *conn, const HcclAddr *server)
{
	char remote[ADDRESS_TEXT_MAX];
	HcclResult result = HCCL_SUCCESS;
	bool is_same;

	format_address(server, remote);
	is_same = strcmp(remote, conn->remote) == 0;
	if (conn->listener)
		return refuse(HCCL_E_INTERNAL, "a listener cannot connect");
	if (conn->is_connected)
		return is_same ? HCCL_SUCCESS
			       : refuse(HCCL_E_PARA, "it is connected already, and not to %s",
					remote);
	if (conn->native && !is_same)
		end_attempt(conn);
	memcpy(conn->remote, remote, sizeof(remote));
	if (!conn->native)
		result = start_attempt(conn);
	return result == HCCL_SUCCESS ? check_attempt(conn) : result;
}

HcclResult HcclRawConnect(HcclConn conn, HcclAddr *connectAddr)
{
	struct conn *found;
	HcclResult result;

	BEGIN_CALL();
	result = check_address(connectAddr);
	if (result == HCCL_SUCCESS)
		result = object_enter(conn, KIND_CONN, &found);
	if (result != HCCL_SUCCESS)
		return result;
	result = advance_connecting(found, connectAddr);
	owner_leave(&found->owner);
	return result;
}

/* A client that came over IPv6, to a listener at any address, reads as 0.0.0.0. */
static HcclAddr address_of_peer(struct weft_conn *native)
{
	struct weft_peer_info info = WEFT_PEER_INFO_INIT;
	HcclAddr address = { .type = HCCL_ADDR_TYPE_ROCE };

	weft_conn_info(native, &info);
	info.address[strcspn(info.address, ":")] = '\0';
	inet_pton(AF_INET, info.address, &address.info.tcp.ipv4Addr);
	return address;
}

static HcclResult adopt(struct weft_conn *native, HcclAddr *address, HcclConn *handle)
{
	struct conn *conn;
	HcclResult result = open_conn(&conn);

	if (result != HCCL_SUCCESS) {
		weft_conn_close(native, WEFT_CLOSE_FORCE);
		return result;
	}
	conn->native = native;
	conn->is_connected = true;
	*address = address_of_peer(native);
	*handle = conn->owner.object.handle;
	owner_leave(&conn->owner);
	return HCCL_SUCCESS;
}

HcclResult HcclRawAccept(HcclConn listenConn, HcclAddr *acceptAddr, HcclConn *acceptConn)
{
	struct weft_conn *native = NULL;
	struct conn *found;
	HcclResult result;

	BEGIN_CALL();
	if (!acceptAddr || !acceptConn)
		return refuse_null("acceptAddr or acceptConn");
	result = object_enter(listenConn, KIND_CONN, &found);
	if (result != HCCL_SUCCESS)
		return result;
	if (found->listener)
		result = translate(weft_accept(found->listener, 0, &native));
	else
		result = refuse(HCCL_E_PARA, "the connection does not listen");
	owner_leave(&found->owner);
	return result == HCCL_SUCCESS ? adopt(native, acceptAddr, acceptConn) : result;
}

static HcclResult close_conn(HcclConn handle, enum weft_close_mode mode)
{
	struct weft_listener *listener;
	struct weft_conn *native;
	struct conn *conn;
	HcclResult result = object_enter(handle, KIND_CONN, &conn);

	if (result != HCCL_SUCCESS)
		return result;
	listener = conn->listener;
	native = conn->native;
	owner_close(&conn->owner);
	owner_leave(&conn->owner);
	if (listener)
		weft_listener_close(listener);
	/* It is closed whatever the result, and a peer that has died is owed nothing. */
	if (native)
		weft_conn_close(native, mode);
	return HCCL_SUCCESS;
}

HcclResult HcclRawClose(HcclConn conn)
{
	BEGIN_CALL();
	return close_conn(conn, WEFT_CLOSE_GRACEFUL);
}

HcclResult HcclRawForceClose(HcclConn conn)
{
	BEGIN_CALL();
	return close_conn(conn, WEFT_CLOSE_NOWAIT);
}

static HcclResult enter_peer(HcclConn handle, struct peer *peer)
{
	struct conn *conn;
	HcclResult result = object_enter(handle, KIND_CONN, &conn);

	if (result != HCCL_SUCCESS)
		return result;
	*peer = (struct peer){ .owner = &conn->owner, .conn = conn->native };
	if (conn->is_connected)
		return HCCL_SUCCESS;
	owner_leave(&conn->owner);
	return refuse(HCCL_E_PARA, "the connection is not connected");
}

HcclResult HcclRawIsend(const void *buf, int count, HcclDataType dataType, HcclConn conn,
			HcclRequest *request)
{
	const struct outgoing outgoing = { buf, count, dataType, request };
	struct peer peer;
	HcclResult result;

	BEGIN_CALL();
	result = outgoing_check(&outgoing);
	if (result == HCCL_SUCCESS)
		result = enter_peer(conn, &peer);
	if (result != HCCL_SUCCESS)
		return result;
	result = message_send(&peer, &outgoing);
	owner_leave(peer.owner);
	return result;
}

HcclResult HcclRawImprobe(HcclConn conn, int *flag, HcclMessage *msg, HcclStatus *status)
{
	const struct findings findings = { flag, msg, status };
	struct peer peer;
	HcclResult result;

	BEGIN_CALL();
	result = findings_clear(&findings);
	if (result == HCCL_SUCCESS)
		result = enter_peer(conn, &peer);
	if (result != HCCL_SUCCESS)
		return result;
	result = message_probe(&peer, &findings);
	owner_leave(peer.owner);
	return result;
}
