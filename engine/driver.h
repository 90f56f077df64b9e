/*
 * All that a driver may know of the engine, and the engine of a driver.
 *
 * A driver offers links. A link carries frames, and bulk chunks: a short head followed by a payload
 * that goes from the sender's buffer to the receiver's. All arrive reliably and in the order sent.
 * It knows nothing of what either holds. Links are made on the set-up thread, and from then on
 * belong to one lane: one thread at a time calls them, though not always the same one, and no call
 * may block.
 */
#ifndef ENGINE_DRIVER_H
#define ENGINE_DRIVER_H

#include "engine/base/settings.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum {
	LINK_SPANS_MAX = 256, /* in one call, either way */
	LINK_HEAD_MAX = 64,   /* bytes in a bulk chunk's head */
	LINK_PAUSE = 1,	      /* from link_deliver(): that was slow, so end this poll if you can */
	LINK_COST_MEMORY = 1,
	LINK_COST_SYSCALL = 128,
	DRIVER_BLOB_MAX = 1024,
	SHARES_MAX = 4096, /* allocations in a process */
};

/* How a link's peer may be told to read this process's memory for itself. */
enum link_offer {
	LINK_OFFERS_ADDRESSES = 1 << 0,	  /* pull() */
	LINK_OFFERS_ALLOCATIONS = 1 << 1, /* share() and view() */
};

/* A range of an engine-allocated memory. Live names differ modulo SHARES_MAX, and none is 0. */
struct shared_span {
	uint64_t name, offset, length;
};

struct hub;
struct path;

/* A driver embeds this in its own link, and fills all but `path` and `has_siblings`. */
struct link {
	const struct driver *driver;
	struct path *path;
	int fd; /* ready when an armed link has work; -1 if only its own sends make any */
	uint32_t frame_max; /* at least 1 KiB */
	uint32_t chunk_max; /* payload bytes */
	uint16_t poll_cost; /* LINK_COST_*: what one empty poll takes */
	bool batches;	    /* frames leave at flush(), not at commit() */
	uint8_t offers;	    /* enum link_offer */

	/* For drivers with ports of their own; see driver_device.h. */
	bool is_far;	     /* its port is on another NUMA node than its lane */
	uint8_t peer_device; /* see struct device_keys */
	bool does_atomics;
	bool has_siblings; /* the engine's: the connection can do without it */
	struct hub *hub;   /* polled in its place, so it has no poll(), arm() or `fd` */
	const char *port;
	const atomic_bool *is_port_stopped; /* in its fabric */
	const char *problem;		    /* what its device has reported, or empty */
};

/* As in weft_peer_info. */
struct link_gauges {
	uint64_t retransmissions, window_bytes, round_trip;
};

/* What two drivers tell each other in the handshake. The peer's is untrusted. */
struct driver_blob {
	size_t length;
	uint8_t bytes[DRIVER_BLOB_MAX];
};

struct driver {
	const char *name;

	/*
	 * Data path. Sending reports no errors: a broken link swallows what it is given, and poll()
	 * fails once all that had arrived has been delivered.
	 */

	/*
	 * Returns room for one frame, or NULL while the link is full. commit() follows at once,
	 * with the same length, or never.
	 */
	void *(*reserve)(struct link *link, size_t length);
	void (*commit)(struct link *link, size_t length);
	/* Follows every burst. Returns false if some of it has to wait for later polls. */
	bool (*flush)(struct link *link);
	/* Delivers a bounded amount. Returns more than 0 if the peer was heard, or why it is dead.
	 */
	int (*poll)(struct link *link);
	/*
	 * Takes one chunk of `length` bytes, or returns false while the link is full. The link may
	 * go on reading the payload until detach(), if it has that.
	 */
	bool (*send_chunk)(struct link *link, const void *head, size_t head_length,
			   const struct iovec *spans, int count, size_t length);
	/* Optional. Stops reading the chunks whose heads begin so, and still delivers them intact.
	 */
	void (*detach)(struct link *link, const void *prefix, size_t length);
	/*
	 * Optional, where closing would lose what has left but not arrived. Asked at every poll
	 * until all of that has.
	 */
	bool (*is_delivered)(struct link *link);
	/* Optional. Its lane has taken it, and it may deliver from now on. */
	void (*attach)(struct link *link);

	/*
	 * Polling stops. Returns the epoll events on `fd` that will announce new input, and room if
	 * a send has been refused; or -EAGAIN if there is work already.
	 */
	int (*arm)(struct link *link);
	/* Optional. Polling resumes; `fd_ready` says whether `fd` was reported. */
	void (*disarm)(struct link *link, bool fd_ready);
	/* Optional. Called now and then, to give back memory that has gone unused. */
	void (*trim)(struct link *link);
	/* Optional, where the driver itself recovers from loss. */
	void (*gauge)(struct link *link, struct link_gauges *gauges);
	void (*close)(struct link *link);

	/*
	 * Optional: reading the peer's memory; nobody writes another's. The owner offers a range
	 * with the current ticket, and voids all earlier tickets before it reuses memory that has
	 * not been read yet. The reader checks afterwards that the ticket still holds.
	 */

	uint64_t (*ticket)(struct link *link);
	void (*void_tickets)(struct link *link);
	/* Ordered after all earlier reads. */
	bool (*ticket_holds)(struct link *link, uint64_t ticket);
	/* Reads from an address of the peer's. Returns 0 or a negative errno. */
	int (*pull)(struct link *link, uint64_t address, const struct iovec *spans, int count,
		    size_t length);
	/*
	 * Lets the peer view an allocation, in place of any whose name clashes; with `fd` -1, tells
	 * it to let go. Returns false if it has to be tried again later.
	 */
	bool (*share)(struct link *link, uint64_t name, int fd);
	/*
	 * Finds ranges that the peer has shared. They can be read until the next call on this link.
	 * Returns 0, -ENOENT if one could not be mapped, or -EPROTO.
	 */
	int (*view)(struct link *link, const struct shared_span *shared, int count,
		    struct iovec *spans);

	/*
	 * Set-up. Failures return a negative errno and explain it with fail(); the next driver is
	 * then tried. A driver has adopt(), or the next four, or `devices`.
	 */

	/*
	 * Makes a link of a connected TCP socket, which it owns if it succeeds. The engine may take
	 * the socket back just before close(), by setting the link's `fd` to -1.
	 */
	int (*adopt)(const struct settings *settings, int fd, struct link **link);
	/* First, on the listening side. discard() frees `*state` in the end, accepted or not. */
	int (*offer)(const struct settings *settings, void **state, struct driver_blob *offer);
	/* Second, on the connecting side. The link is closed unused if the listener declines. */
	int (*answer)(const struct settings *settings, const struct driver_blob *offer,
		      struct driver_blob *answer, struct link **link);
	/* Third, on the listening side. Success means that the path really works. */
	int (*accept)(const struct settings *settings, void *state,
		      const struct driver_blob *answer, struct link **link);
	void (*discard)(void *state);
	const struct device_ops *devices; /* driver_device.h */
	const struct rdma_ops *rdma; /* optional, with `devices`, ticket() and void_tickets() */
};

/* The drivers of this build, fastest first, ending with NULL. */
extern const struct driver *const builtin_drivers[];

/* Opens a link that delivers to itself, for a rank's messages to itself. NULL without memory. */
struct link *self_link_open(void);

/*
 * What a driver calls from poll(). Frames and heads may lie in memory that the peer can still
 * write. Return a negative result from poll().
 */

/* Returns 0, LINK_PAUSE or a negative errno. */
int link_deliver(struct link *link, const void *frame, size_t length);

/* Starts a chunk. Exactly `length` bytes, more than 0, follow before any other frame or chunk. */
int link_chunk_begin(struct link *link, const void *head, size_t head_length, size_t length);
/* Hands over the chunk's next bytes. */
void link_chunk_copy(struct link *link, const void *bytes, size_t length);
/*
 * Asks where its next bytes belong, to write them there before this poll ends. Returns how many
 * spans were filled and sets `*length` to their total; 0 means that they are to be handed over.
 */
int link_chunk_spans(struct link *link, struct iovec *spans, int capacity, uint64_t *length);
void link_chunk_landed(struct link *link, size_t length);

#endif
