/*
 * The part of the driver interface for those that drive network ports themselves. Such a driver has
 * state for each engine, queues that all the links of a lane share, and a handshake of several
 * rounds that may give a connection several links.
 */
#ifndef ENGINE_DRIVER_DEVICE_H
#define ENGINE_DRIVER_DEVICE_H

#include "engine/driver.h"

enum {
	PORTS_MAX = 16,
	ALL_PORTS = (1 << PORTS_MAX) - 1,
	PORT_NAME_MAX = 80,
};

struct berth;
struct lane;

/* One engine's ports. The driver embeds it. */
struct fabric {
	const struct driver *driver;
	int event_fd; /* readable when take_events() has work; -1 if it has no such function */
	unsigned int port_count;
	atomic_bool is_stopped[PORTS_MAX]; /* the engine's: see weft_engine_port_stop() */
};

/* As in weft_port_info. */
enum port_counter {
	COUNT_FRAMES_SENT,
	COUNT_PACKETS_SENT,
	COUNT_PACKETS_RECEIVED,
	COUNT_WORK_REQUESTS,
	COUNT_DOORBELLS,
	COUNT_SEND_COMPLETIONS,
	COUNT_CREDIT_STALLS,
	COUNT_READ_BYTES,
	COUNT_WRITTEN_BYTES,
	COUNT_ATOMICS,
	COUNT_COPIED_BYTES,
	COUNT_REGISTRATIONS,
	COUNT_RENEWALS,
	COUNT_FAILED_LINKS,
	COUNT_RETRANSMISSIONS,
	COUNT_TAIL_PROBES,
	COUNT_DUPLICATES,
	COUNT_HANDOFFS,
	COUNT_MISDIRECTED,
	COUNT_BUFFER_SHORTAGES,
	COUNT_DROPS_MALFORMED,
	COUNT_DROPS_FOREIGN,
	COUNT_DROPS_NO_ROOM,
	COUNT_DROPS_IN_DEVICE,
	COUNT_DROPS_INJECTED,
	COUNT_GPU_COPIED_BYTES,
	COUNT_GPU_FLUSHES,
	PORT_COUNTERS,
};

/* As enum weft_gpu_direct. */
enum gpu_direct {
	GPU_DIRECT_DMA_BUF = 1 << 0,
	GPU_DIRECT_PEER_MEMORY = 1 << 1,
	GPU_DIRECT_ORDERED = 1 << 2,
};

struct port_facts {
	const char *name, *kind;
	char address[64];
	bool active;
	int numa_node;
	uint32_t mtu, megabits_per_second;
	uint64_t guid;
	uint32_t number;
	uint32_t gpu_direct;  /* enum gpu_direct */
	const char *pci_path; /* or empty */
	uint64_t counters[PORT_COUNTERS];
};

/* Where a connection will live, and what its program has asked for. */
struct site {
	struct lane *lane;
	unsigned int index;
	int numa_node;	/* -1: unknown */
	uint16_t ports; /* a bit for each of this fabric's that it may use */
	bool has_traffic_class;
	uint8_t traffic_class;
	bool is_retry; /* of a link that has worked before */
};

/*
 * What a lane polls in place of the links that name it. Its `link` needs only poll(), which never
 * fails, arm(), disarm() and trim(), which is called on every tick. It lasts until its fabric
 * closes.
 */
struct hub {
	struct link link;
	struct berth *berth; /* the engine's */
};

/* One side of a handshake. The driver embeds it. */
struct parley {
	const struct driver *driver;
	/* The result, in the same order on both sides. Whoever takes them sets the count to 0. */
	unsigned int link_count;
	struct link *links[LINKS_MAX];
};

enum parley_step {
	PARLEY_SAY,  /* send what was said, and step again with the reply */
	PARLEY_WAIT, /* the caller's side only: step again soon, with nothing heard */
	PARLEY_DONE, /* the listener's side only: every link really works */
};

/* All but describe() run on the set-up thread. Failures are explained with fail(). */
struct device_ops {
	/* The settings outlast it. Returns -ENODEV if this host has nothing for it to drive. */
	int (*open)(const struct settings *settings, struct fabric **fabric);
	/* Every link is closed, and the lanes have finished. */
	void (*close)(struct fabric *fabric);
	void (*take_events)(struct fabric *fabric);
	/* Any thread. */
	void (*describe)(struct fabric *fabric, unsigned int port, struct port_facts *facts);

	/* What the listener says first. It costs nothing, since another driver may be chosen. */
	void (*offer)(struct fabric *fabric, const struct site *site, struct driver_blob *offer);
	int (*begin)(struct fabric *fabric, const struct site *site, bool is_caller,
		     struct parley **parley);
	/* Returns an enum parley_step, or a negative errno. */
	int (*step)(struct parley *parley, const struct driver_blob *heard,
		    struct driver_blob *said);
	/* Also closes the links that were not taken. */
	void (*end)(struct parley *parley);
};

/* What such a driver calls. */

/* On the set-up thread, before any of the hub's links is handed over. Returns 0 or -ENOMEM. */
int hub_enlist(struct hub *hub, struct lane *lane);
/* On the set-up thread. Has trim() called soon. */
void hub_alert(struct hub *hub);
/* On the lane. The hub has work that its descriptor will not announce. */
void hub_wake(struct hub *hub);

/* From the hub's poll() or trim(), in place of what a link's own poll() would return. */
void link_heard(struct link *link);
void link_failed(struct link *link, int error);

#endif
