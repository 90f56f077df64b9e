/*
 * The guest's Soft-RoCE rails: engines on them, faults in them, and the kernel's accounts of them.
 * Rank 0 takes the "a" end of each rail and the other ranks the "b" end, because a device that
 * talks to itself bypasses the wire.
 */
#ifndef TEST_VERBS_FABRIC_H
#define TEST_VERBS_FABRIC_H

#include "test/harness/harness.h"

enum {
	RAILS = 2, /* as in meson.build */
	NODES = 2, /* in the guest with --numa, where CPU n is on node n */
};

/* A link that gets no answer fails after half a second. */
#define QUICK_TO_FAIL "verbs.timeout=14 verbs.retries=6"
/* Soft-RoCE never gives up with 7 retries. */
#define PERSISTENT "verbs.timeout=12 verbs.retries=7"

const char *device_of(int rank, int rail);
const char *netdev_of(int rank, int rail);

/* Undoes what a failed case has left. Opening an engine on rails or injecting a fault does too. */
void enter_fabric(void);

/* `settings`, with this rank's end of the first `rails` rails as the devices. */
const char *on_rails(int rails, const char *settings);
struct weft_engine *open_on_rails(int rails, const char *settings);

/* Called by ranks 0 and 1. Returns once the connection has `links` links on both. */
struct route connect_links(struct weft_engine *engine, uint32_t links);
struct route open_rail_route(int rails, const char *settings);

/* Runs a shell command, which must succeed. Its output lasts until the next call. */
const char *run_in_guest(const char *command);

/* Runs the command `fault`, and keeps `remedy` for mend_fabric(). */
void inject(const char *fault, const char *remedy);
void take_down(const char *netdev);
void lose_packets(int rail, int percent);

/* Both return once every port is active, and has its IPv4 address. */
void mend_fabric(void);
void await_active_ports(void);

/* The contents of a short file. They last until the next call. */
const char *file_text(const char *path);

int64_t device_counter(const char *device, const char *name);
int64_t bytes_sent_by(const char *netdev);

/* `kind` is a word of `rdma resource`, such as "qp" or "mr". The kernel's own queue pair counts. */
int count_resources(const char *device, const char *kind);

struct weft_port_info port_info(struct weft_engine *engine, int port);

/* The counters of all the engine's ports, added up. */
struct weft_port_info port_totals(struct weft_engine *engine);

/* Called by ranks 0 and 1, of which 1 dials. Returns its error text, which must be a refusal's. */
const char *why_unconnectable(struct weft_engine *engine);

/* Returns the error text of an engine that must fail to open with -ENODEV. */
const char *why_unopenable(const char *settings);

/* A socket that reads the packets of an interface, without their link's headers. */
int open_tap(const char *netdev);

/* Capabilities belong to a thread, so this comes before any other starts. */
void limit_locked_memory(size_t limit);

/* Called by every rank in the guest with --numa. Puts a device on each node's PCI NIC. */
void add_numa_devices(void);
extern const char *const device_on[NODES], *const nic_on[NODES];

#endif
