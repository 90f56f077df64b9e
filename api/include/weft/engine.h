/**
 * The engine: progress threads, each with one lane of connections, and ways to run code on them.
 *
 * Callbacks, pollers and lane calls run on whichever thread drives the lane, one at a time. They
 * may post, test, probe, cancel and close. A call that would block returns -EDEADLK there.
 *
 * Posting and testing never wait for one. Probes, info calls, weft_conn_wait(), cancels, closes,
 * deregistering, revoking and weft_poller_remove() do, so make none of those while holding a lock
 * that a callback takes.
 */
#ifndef WEFT_ENGINE_H
#define WEFT_ENGINE_H

#include <weft/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Open an engine.
 *
 * @param config NULL for the process's shared engine, which reads the usual files and environment
 *               when first opened and counts its opens. Otherwise, settings for a private engine.
 *
 * @retval -EINVAL A bad setting, such as a CPU outside the process's allowed set.
 * @retval -ENODEV None of the configured drivers is usable.
 * @retval -ENOSPC The process would have more than 64 lanes.
 */
WEFT_API int weft_engine_open(struct weft_config *config, struct weft_engine **engine);

/**
 * Close an engine, or drop one reference to the shared one. Whatever is still open on it is closed
 * as by WEFT_CLOSE_NOWAIT. Then the call waits, for at most `peer_timeout`, until peers have
 * acknowledged the completed sends. A normal exit of the process does the same.
 */
WEFT_API int weft_engine_close(struct weft_engine *engine);

/** Returns the number of lanes. */
WEFT_API int weft_engine_lanes(struct weft_engine *engine);

/**
 * With `poll = manual`, advance set-up and every lane once. Tests and waits do so too. A process
 * that stops stepping counts as silent to its peers.
 *
 * @return How much work was done, 0 for none; -EOPNOTSUPP in the other modes.
 */
WEFT_API int weft_engine_step(struct weft_engine *engine);

struct weft_driver_info {
	size_t size;
	char name[16];
	uint32_t is_usable;
	char reason[768]; /**< why it is not, and what to change; otherwise empty */
	uint32_t reserved;
};
#define WEFT_DRIVER_INFO_INIT WEFT_OPTIONS_INIT(weft_driver_info)

/**
 * Describe the driver at `index`, counting from 0: first the usable ones, in order of preference,
 * and then all others that this release knows. Returns -ENOENT past the last one.
 */
WEFT_API int weft_engine_driver_info(struct weft_engine *engine, int index,
				     struct weft_driver_info *info);

struct weft_lane_info {
	size_t size;
	int32_t cpu;	      /**< where its progress thread is pinned, or -1 */
	int32_t numa_node;    /**< or -1 */
	uint64_t inbox_items; /**< work that other threads have handed to it */
	uint64_t leases;      /**< times that an application thread has borrowed it */
	uint64_t sleeps;      /**< times that its progress thread has gone to sleep */
};
#define WEFT_LANE_INFO_INIT WEFT_OPTIONS_INIT(weft_lane_info)

WEFT_API int weft_engine_lane_info(struct weft_engine *engine, int lane,
				   struct weft_lane_info *info);

/** Returns the lane that the caller is running on, or -ENOENT outside callbacks and pollers. */
WEFT_API int weft_lane_current(void);

/**
 * Run `function` once on a lane, soon, without waiting for it. This is how one progress thread
 * hands work to another. One thread's calls to one lane run in order.
 */
WEFT_API int weft_lane_call(struct weft_engine *engine, int lane, void (*function)(void *arg),
			    void *arg);

/**
 * Have a lane's progress thread call `poll` on every turn of its loop. `poll` returns how much work
 * it did, 0 for none. A lane with pollers never sleeps and is never lent. With `poll = manual`,
 * pollers run on each step. `*poller` is set before the first call.
 */
WEFT_API int weft_poller_add(struct weft_engine *engine, int lane, int (*poll)(void *arg),
			     void *arg, struct weft_poller **poller);

/**
 * Stop a poller; it may stop itself. Once this returns 0, it is not called again, and, unless it
 * stopped itself, no longer running.
 *
 * @retval -EDEADLK Called from a callback on another lane; the poller still runs.
 */
WEFT_API int weft_poller_remove(struct weft_poller *poller);

#ifdef __cplusplus
}
#endif

#endif
