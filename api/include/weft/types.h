/** Handles, constants and diagnostics that every part of weft shares. See weft.h for the rules. */
#ifndef WEFT_TYPES_H
#define WEFT_TYPES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define WEFT_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define WEFT_OPTIONS_INIT(type)     \
	([] {                       \
		struct type o = {}; \
		o.size = sizeof(o); \
		return o;           \
	}())
extern "C" {
#else
#define WEFT_OPTIONS_INIT(type)             \
	{                                   \
		.size = sizeof(struct type) \
	}
#endif

struct weft_comm;
struct weft_config;
struct weft_conn;
struct weft_cq;
struct weft_engine;
struct weft_grant;
struct weft_listener;
struct weft_message;
struct weft_poller;
struct weft_rank_table;
struct weft_region;
struct weft_request;
struct weft_stream;
struct weft_transfer;
struct weft_window;

#define WEFT_FOREVER (-1)
#define WEFT_ANY_SOURCE (-1)
/** A wildcard for receives and probes. Every other 64-bit value is a tag. */
#define WEFT_ANY_TAG UINT64_MAX

/** Room for any address text, with its terminator. */
#define WEFT_ADDRESS_MAX 1024
/** Most entries in one list of segments or pages. */
#define WEFT_SEGMENTS_MAX (1 << 20)
/** Unfinished sends and one-sided operations toward one peer at which posting returns -EAGAIN. */
#define WEFT_PENDING_SENDS_MAX (1 << 17)

/** The `lane` option that picks lane n. The default, 0, lets the engine spread the load. */
#define WEFT_ON_LANE(n) ((n) + 1)

/**
 * How weft_conn_close() and weft_comm_close() treat unfinished work. All cancel receives, and
 * cut short what the peer is doing to this side's regions. This side's one-sided operations count
 * as sends.
 */
enum weft_close_mode {
	/**
	 * Let posted sends finish, and wait until the peer's engine has acknowledged every
	 * completed one. Gives up after `peer_timeout`. In a callback, acts as WEFT_CLOSE_NOWAIT.
	 */
	WEFT_CLOSE_GRACEFUL = 0,
	/** Cancel unfinished sends and return. The engine still delivers the completed ones. */
	WEFT_CLOSE_NOWAIT = 1,
	/** Drop the connection. Completed sends may be lost, and the peer sees a failure. */
	WEFT_CLOSE_FORCE = 2,
};

/** A snapshot of one connection. */
struct weft_peer_info {
	size_t size;
	char driver[16];   /**< "shm", "verbs", "dpdk", "tcp" or "self", as now used; or empty */
	char address[128]; /**< the other end, as "host:port" */
	int32_t error;	   /**< 0 while connected, -EINPROGRESS before, else why it ended */
	uint32_t lane;
	uint32_t links;	    /**< that carry data now */
	uint32_t failovers; /**< times that such a link has failed, and the connection has not */
	uint64_t messages_sent;
	uint64_t bytes_sent;
	uint64_t messages_received; /**< arrived, whether or not a receive has taken them */
	uint64_t bytes_received;
	uint64_t rendezvous_sent;   /**< sends that waited for their receive */
	uint64_t single_copy_bytes; /**< bytes read from the peer with process_vm_readv() */
	uint64_t replayed_frames;   /**< frames and chunks sent again after a link failed */
	uint64_t direct_copy_bytes; /**< bytes copied out of the peer's engine-allocated memory */
	uint64_t one_sided_started; /**< puts, gets and atomics sent to the peer */
	uint64_t one_sided_served;  /**< the peer's, which this side's engine let in */
	uint64_t one_sided_refused; /**< the peer's, which this side refused or cut short */
	/** Of those started, the ones that the network devices did without the peer's engine. */
	uint64_t one_sided_native;
	uint64_t rdma_read_bytes; /**< bytes of the peer's transfers that this side read by RDMA */
	char port[80];		  /**< the port of port.h that short messages use now, or empty */
	char local_address[128];  /**< this end, as "host:port" */

	/* Of the link that short messages use now, on dpdk. Otherwise 0. */
	uint64_t retransmissions; /**< packets that it has sent again */
	uint64_t window_bytes;	  /**< its congestion window */
	uint64_t round_trip_ns;	  /**< smoothed, with the time that packets wait at either host */

	uint64_t staged_bytes;	/**< that the staging thread has copied to or from a GPU (gpu.h) */
	uint32_t standby_links; /**< that work, and would take over if the others failed */
	uint32_t recoveries;	/**< times that a failed link has come back */
};
#define WEFT_PEER_INFO_INIT WEFT_OPTIONS_INIT(weft_peer_info)

/** The library's version, as "major.minor.patch". */
WEFT_API const char *weft_version(void);

/**
 * Why this thread's last failed call, or the last failed request reported to it, failed.
 * The text is one line of UTF-8, and stays valid until the thread's next call into weft.
 */
WEFT_API const char *weft_last_error(void);

enum weft_log_level {
	WEFT_LOG_ERROR = 1,
	WEFT_LOG_WARN = 2,
	WEFT_LOG_INFO = 3,
	WEFT_LOG_DEBUG = 4,
};

/** Receives one line, without a newline, on any thread. It must not call into weft. */
typedef void (*weft_log_handler)(enum weft_log_level level, const char *line, void *arg);

/** Send the process's log lines to `handler`. NULL restores the default, standard error. */
WEFT_API void weft_set_log_handler(weft_log_handler handler, void *arg);

/** Write a line to weft's log, unless `engine.log` leaves its level out. For layers above weft. */
WEFT_API void weft_log(enum weft_log_level level, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/** Returns the present handler, or NULL for the default. `arg` is optional. */
WEFT_API weft_log_handler weft_get_log_handler(void **arg);

#ifdef __cplusplus
}
#endif

#endif
