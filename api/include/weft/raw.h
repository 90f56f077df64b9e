/**
 * The raw interface: listeners, and reliable two-way connections that carry tagged messages.
 *
 * Messages match receives in the order that both were posted. A program with no use for tags sends
 * 0 and receives 0 or WEFT_ANY_TAG. Lengths run from 0 bytes up; a buffer of 0 bytes may be NULL.
 *
 * An address is "host:port", where host is a name, an IPv4 address or "[IPv6 address]", or the
 * opaque text from weft_listener_address().
 */
#ifndef WEFT_RAW_H
#define WEFT_RAW_H

#include <weft/region.h>
#include <weft/request.h>

#ifdef __cplusplus
extern "C" {
#endif

enum weft_conn_flags {
	/**
	 * For receive buffers that a device or another thread watches while they fill, as a GPU
	 * does under NCCL's LL protocols. A message that this side receives into one span, which
	 * starts at a multiple of WEFT_ORDERED_UNIT, lands so that:
	 *   - the last 8 bytes of each such unit never show before the rest of the unit, and
	 *   - the upper half of each aligned 64-bit word never shows before its lower half.
	 * The second holds from any multiple of 8. Units land in any order, and may land twice.
	 * Where neither the kernel nor the NIC keeps that order, it costs a copy.
	 */
	WEFT_CONN_ORDERED = 1 << 0,
};
#define WEFT_ORDERED_UNIT 128

/** The `traffic_class` option for class n, from 0 to 255. The default, 0, follows the settings. */
#define WEFT_TRAFFIC_CLASS(n) ((n) + 1)

struct weft_listen_options {
	size_t size;
	/** A secret that connecting peers must give too. */
	const char *token;
	/** Report new connections here, in place of weft_accept(), and later their ends. */
	struct weft_cq *cq;
	void *user_data;
	/** Most connections that may wait for weft_accept(); 0 means 4096. */
	uint32_t backlog;
	/** WEFT_ON_LANE(n) places accepted connections on lane n. */
	uint32_t lane;
	/**
	 * Up to 8 names from port.h, separated by commas. If it names ports, this side of a
	 * connection uses no other port. If it names interfaces, the listener's address holds only
	 * theirs, and a connection over tcp has a link for each. NULL leaves it to the engine.
	 */
	const char *ports;
	uint32_t flags; /**< enum weft_conn_flags, for the accepted connections */
	uint32_t reserved;
};
#define WEFT_LISTEN_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_listen_options)

/**
 * Listen for connections.
 *
 * @param address "host:port". The host "*" means every interface that `tcp.interfaces` allows, and
 * port 0 any port that `tcp.port_range` allows. With NULL the listener shares the engine's port,
 * and admits only peers that hold its address, which carries a random token.
 *
 * @retval -EADDRINUSE    The port, or every port of the range, is taken.
 * @retval -EADDRNOTAVAIL The host is not this machine's, or no interface fits `tcp.interfaces`.
 * @retval -ENXIO         The host name does not resolve.
 * @retval -ENODEV        The engine has no port or interface of a name in `ports`.
 */
WEFT_API int weft_listen(struct weft_engine *engine, const char *address,
			 const struct weft_listen_options *options,
			 struct weft_listener **listener);

/**
 * Write the text that peers pass to weft_connect(). It holds the token, so treat it as a secret,
 * and it names this engine, so a restarted process does not answer to it.
 *
 * @return The text's length, or -ERANGE if it does not fit; WEFT_ADDRESS_MAX always does.
 */
WEFT_API int weft_listener_address(struct weft_listener *listener, char *address, size_t size);

/** Room for a packed address whose first host is an IP address. */
#define WEFT_PACKED_ADDRESS_MIN 56

/**
 * Pack an address into few bytes, for interfaces that carry handles of a fixed size. They are the
 * same on every architecture. The first host is always kept, and further ones while they fit.
 *
 * @return How many bytes it used; -ERANGE if the first host does not fit; -EINVAL for bad text.
 */
WEFT_API int weft_address_pack(const char *address, void *packed, size_t size);

/**
 * Turn a packed address into text for weft_connect(). Bytes after its end are ignored.
 *
 * @return The text's length; -EINVAL if the bytes are no packed address, or a later release's;
 *         -ERANGE if the text does not fit, which it always does in WEFT_ADDRESS_MAX.
 */
WEFT_API int weft_address_unpack(const void *packed, size_t packed_size, char *address,
				 size_t size);

/** Returns the TCP port that the listener is bound to. */
WEFT_API int weft_listener_port(struct weft_listener *listener);

/**
 * Stop listening. Accepted connections live on; those still waiting are dropped. While some have
 * several links or a standby, the port stays bound for their links to come back, and refuses
 * others.
 */
WEFT_API int weft_listener_close(struct weft_listener *listener);

/**
 * Take the oldest new connection. The engine completes handshakes by itself, so a peer's connect
 * never waits for this call.
 *
 * @retval -EAGAIN None came within `timeout_ms`.
 */
WEFT_API int weft_accept(struct weft_listener *listener, int timeout_ms, struct weft_conn **conn);

struct weft_connect_options {
	size_t size;
	/** The listener's token, for a plain "host:port". */
	const char *token;
	/** Report here when the connection is established and when it ends. */
	struct weft_cq *cq;
	void *user_data;
	/** Keep trying for this long while nobody listens or the name does not resolve. */
	uint32_t retry_ms;
	/** WEFT_ON_LANE(n) places the connection on lane n. */
	uint32_t lane;
	/**
	 * As for a listener. A named interface is the source of the links whose other end is in its
	 * subnet. A name that the engine lacks gives -ENODEV.
	 */
	const char *ports;
	uint32_t flags; /**< enum weft_conn_flags */
	/**
	 * WEFT_TRAFFIC_CLASS(n) marks the packets of both sides: n is IP's traffic class on tcp and
	 * RoCE, and its low 4 bits are the service level on InfiniBand.
	 */
	uint32_t traffic_class;
	/**
	 * An IP address of this host to dial from, which is then the one that the peer's
	 * weft_conn_info() shows. Data still takes the best path. NULL leaves it to the engine.
	 */
	const char *source;
};
#define WEFT_CONNECT_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_connect_options)

/**
 * Start connecting, without blocking. Requests may be posted at once; they wait for the handshake.
 * If it fails, they and weft_conn_wait() report:
 *   -ECONNREFUSED      nobody listens there, or its backlog is full
 *   -EHOSTDOWN         no answer within `peer_timeout`
 *   -EHOSTUNREACH, -ENETUNREACH   no route
 *   -ENXIO             the host name does not resolve
 *   -EADDRNOTAVAIL     `source` is not this host's, or is of another family than the peer's address
 *   -EACCES            the token or `security.key_file` is wrong, or the listener has closed
 *   -ESTALE            the process that gave out the address has been replaced
 *   -EPROTONOSUPPORT   no wire version or working driver in common
 *   -EPROTO            what answered is not weft
 * A failed connection must still be closed.
 */
WEFT_API int weft_connect(struct weft_engine *engine, const char *address,
			  const struct weft_connect_options *options, struct weft_conn **conn);

/**
 * Wait for the handshake.
 *
 * @return 0 if connected, -EINPROGRESS if not yet, or why the connection failed or ended.
 */
WEFT_API int weft_conn_wait(struct weft_conn *conn, int timeout_ms);

/** Describe a connection. From a callback on another lane it returns -EDEADLK. */
WEFT_API int weft_conn_info(struct weft_conn *conn, struct weft_peer_info *info);

/**
 * Close a connection and free its handle, whatever the result. Its requests have completed on
 * return, and are still reported as usual.
 *
 * @retval -EINPROGRESS Called from a callback: on another lane, or while a GPU copy is under way.
 *                      The requests will complete soon; their buffers are in use until then.
 * @return Otherwise 0, or the error that kept a graceful close from being acknowledged.
 */
WEFT_API int weft_conn_close(struct weft_conn *conn, enum weft_close_mode mode);

/**
 * Post a send.
 *
 * @retval -EAGAIN     WEFT_PENDING_SENDS_MAX sends are unfinished; nothing was posted.
 * @retval -EOPNOTSUPP, -EFAULT For GPU memory, as in gpu.h.
 */
WEFT_API int weft_conn_isend(struct weft_conn *conn, const void *buffer, size_t length,
			     uint64_t tag, const struct weft_op_options *options,
			     struct weft_request **request);

/** Post a send of one message, gathered from `segments` in order. */
WEFT_API int weft_conn_isendv(struct weft_conn *conn, const struct iovec *segments, size_t count,
			      uint64_t tag, const struct weft_op_options *options,
			      struct weft_request **request);

/** Post a receive for `tag`, or WEFT_ANY_TAG. */
WEFT_API int weft_conn_irecv(struct weft_conn *conn, void *buffer, size_t capacity, uint64_t tag,
			     const struct weft_op_options *options, struct weft_request **request);

/** Post a receive that scatters one message over `segments` in order. */
WEFT_API int weft_conn_irecvv(struct weft_conn *conn, const struct iovec *segments, size_t count,
			      uint64_t tag, const struct weft_op_options *options,
			      struct weft_request **request);

/** Send, and wait until the buffer is reusable. Returns 0 or the request's error. */
WEFT_API int weft_conn_send(struct weft_conn *conn, const void *buffer, size_t length,
			    uint64_t tag);

/** Receive and wait. Returns 0 or the request's error. `status` is optional. */
WEFT_API int weft_conn_recv(struct weft_conn *conn, void *buffer, size_t capacity, uint64_t tag,
			    struct weft_status *status);

/**
 * Look for the oldest unreceived message with `tag`, without waiting for one.
 *
 * @param message NULL only looks. Otherwise the message is claimed, so that nothing else can match
 *                it, and must be passed to weft_imrecv().
 *
 * @return 1 if there is one, 0 if not, or why the connection ended if none can come any more.
 *         From a callback on another lane, -EDEADLK.
 */
WEFT_API int weft_conn_iprobe(struct weft_conn *conn, uint64_t tag, struct weft_message **message,
			      struct weft_status *status);

/*
 * One-sided operations; region.h has their rules and errors. The key is read when posting. Each
 * counts as an unfinished send until it completes, so posting any but a flush may return -EAGAIN.
 */

/** Post a write of `buffer` at `offset` in the peer's region or grant. */
WEFT_API int weft_conn_iput(struct weft_conn *conn, const void *buffer, size_t length,
			    const struct weft_key *key, uint64_t offset,
			    const struct weft_op_options *options, struct weft_request **request);

/**
 * Post a write that gathers `segments` and scatters them over `pages`, both in order. The two lists
 * may be cut differently, but hold the same number of bytes (else -EINVAL), in at most
 * WEFT_SEGMENTS_MAX entries each. Where pages overlap, which write stays is not defined.
 */
WEFT_API int weft_conn_iputv(struct weft_conn *conn, const struct iovec *segments,
			     size_t segment_count, const struct weft_key *key,
			     const struct weft_page *pages, size_t page_count,
			     const struct weft_op_options *options, struct weft_request **request);

/** Post a read into `buffer` from `offset` in the peer's region or grant. */
WEFT_API int weft_conn_iget(struct weft_conn *conn, void *buffer, size_t length,
			    const struct weft_key *key, uint64_t offset,
			    const struct weft_op_options *options, struct weft_request **request);

/** Post a read that gathers `pages` and scatters them over `segments`; see weft_conn_iputv(). */
WEFT_API int weft_conn_igetv(struct weft_conn *conn, const struct iovec *segments,
			     size_t segment_count, const struct weft_key *key,
			     const struct weft_page *pages, size_t page_count,
			     const struct weft_op_options *options, struct weft_request **request);

/** Post an addition, modulo 2^64. `*previous` (optional) gets the word's earlier value. */
WEFT_API int weft_conn_ifetch_add(struct weft_conn *conn, const struct weft_key *key,
				  uint64_t offset, uint64_t addend, uint64_t *previous,
				  const struct weft_op_options *options,
				  struct weft_request **request);

/**
 * Post a store of `desired` that happens only if the word equals `expected`. The request succeeds
 * either way, and `*previous` (optional) gets the word's earlier value.
 */
WEFT_API int weft_conn_icompare_swap(struct weft_conn *conn, const struct weft_key *key,
				     uint64_t offset, uint64_t expected, uint64_t desired,
				     uint64_t *previous, const struct weft_op_options *options,
				     struct weft_request **request);

/**
 * Post a request that completes once every one-sided operation posted on the connection before it
 * has taken effect or failed. It fails if the connection has. Otherwise it fails with the first
 * error, since the last flush, that had no request, callback or completion queue to go to. One that
 * ends with -ECANCELED says nothing of the operations before it, or of their buffers.
 */
WEFT_API int weft_conn_iflush(struct weft_conn *conn, const struct weft_op_options *options,
			      struct weft_request **request);

/** These five post, and then wait. Each returns 0 or the request's error. */
WEFT_API int weft_conn_put(struct weft_conn *conn, const void *buffer, size_t length,
			   const struct weft_key *key, uint64_t offset);
WEFT_API int weft_conn_get(struct weft_conn *conn, void *buffer, size_t length,
			   const struct weft_key *key, uint64_t offset);
WEFT_API int weft_conn_fetch_add(struct weft_conn *conn, const struct weft_key *key,
				 uint64_t offset, uint64_t addend, uint64_t *previous);
WEFT_API int weft_conn_compare_swap(struct weft_conn *conn, const struct weft_key *key,
				    uint64_t offset, uint64_t expected, uint64_t desired,
				    uint64_t *previous);
WEFT_API int weft_conn_flush(struct weft_conn *conn);

/**
 * Give this connection's peer, and no other, access to some pages of a region for one transfer,
 * until weft_grant_revoke(). The peer sees the pages joined in the order given, from offset 0, so
 * it needs only the key and can reach nothing else. A transfer may take any number of operations,
 * unless `rights` has WEFT_RIGHT_ONCE. Granting makes no system call and never waits.
 *
 * @retval -EACCES            The region lacks one of the `rights`.
 * @retval -ERANGE, -EOVERFLOW A page is not inside the region.
 * @retval -EINVAL            More than WEFT_SEGMENTS_MAX pages, or the region is another engine's.
 */
WEFT_API int weft_conn_grant(struct weft_conn *conn, struct weft_region *region,
			     const struct weft_page *pages, size_t page_count, unsigned int rights,
			     struct weft_grant **grant);

#ifdef __cplusplus
}
#endif

#endif
