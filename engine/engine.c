#include "engine/engine.h"

#include "engine/base/clock.h"
#include "engine/base/config.h"
#include "engine/base/fd.h"
#include "engine/base/net.h"
#include "engine/progress/handle.h"
#include "engine/progress/lease.h"
#include "engine/progress/thread.h"
#include "engine/progress/wait.h"
#include "engine/setup/fabrics.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#define LINGER_NAP (200 * MICROSECOND)
/* Beyond peer_timeout, for a lane that an exiting process finds stuck in a callback. */
#define EXIT_MARGIN SECOND

/* Guards the list and the shared engine. Held while an engine starts, but not while one closes. */
static pthread_mutex_t engines_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list engines = { &engines, &engines };
static struct engine *shared_engine;
/* In a child of fork(): never used, and kept so that their memory is not taken for a leak. */
static struct list inherited = { &inherited, &inherited };

static void forget_engines_in_child(void)
{
	pthread_mutex_init(&engines_lock, NULL);
	if (!list_is_empty(&engines)) {
		inherited.prev->next = engines.next;
		inherited.prev = engines.prev;
	}
	list_init(&engines);
	shared_engine = NULL;
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_engines_in_child);
}

struct engine *engine_get(uint64_t handle)
{
	struct engine *engine = handle_get(handle, HANDLE_ENGINE);

	if (!engine)
		handle_refuse(HANDLE_ENGINE);
	return engine;
}

void engine_put(struct engine *engine)
{
	handle_put(engine->handle);
}

static int step(struct caller *self, struct engine *engine)
{
	int work = setup_step(&engine->setup);

	for (unsigned int i = 0; i < engine->lane_count; i++) {
		struct lane *lane = engine->lanes[i];

		if (lease_enter_or_borrow(self, lane)) {
			atomic_store_explicit(&lane->service_due, true, memory_order_relaxed);
			work += lane_poll(lane);
			lease_leave(self);
		}
	}
	return work;
}

int engine_step(struct caller *self, uint64_t handle)
{
	struct engine *engine = engine_get(handle);
	int rc = engine ? wait_is_allowed(self) : -EBADF;

	if (rc == 0 && !engine->setup.manual_engine)
		rc = fail(-EOPNOTSUPP, "only an engine with engine.poll = manual is stepped");
	if (rc == 0)
		rc = step(self, engine);
	if (engine)
		engine_put(engine);
	return rc;
}

/* Lanes stay the engine's for as long as any thread can find them through it. */
static void release(void *object)
{
	struct engine *engine = object;

	for (unsigned int i = 0; i < engine->lane_count; i++)
		lane_recycle(engine->lanes[i]);
	setup_destroy(&engine->setup);
	free(engine);
}

/* The nodes of the active ports, each once: first the caller's own, then in the ports' order. */
static unsigned int port_nodes(const struct setup *setup, int nodes[LANES_MAX])
{
	unsigned int count = 0, own_node = UINT_MAX;
	struct port_facts facts;

	getcpu(NULL, &own_node);
	for (unsigned int port = 0; count < LANES_MAX && fabrics_describe(setup, port, &facts);
	     port++) {
		unsigned int known = 0;

		while (known < count && nodes[known] != facts.numa_node)
			known++;
		if (!facts.active || facts.numa_node < 0 || known < count)
			continue;
		nodes[count++] = facts.numa_node;
		if ((unsigned int)facts.numa_node == own_node) {
			nodes[count - 1] = nodes[0];
			nodes[0] = facts.numa_node;
		}
	}
	return count;
}

/* Lanes take turns at the nodes that have ports; without any, all go near tcp's interface. */
static void choose_nodes(const struct setup *setup, int nodes[LANES_MAX])
{
	struct net_interface found[NET_ADDRESSES_MAX];
	unsigned int count = port_nodes(setup, nodes);

	if (!count)
		nodes[count++] = net_interfaces(&setup->settings->tcp.interfaces, found) > 0
					 ? found[0].numa_node
					 : -1;
	for (unsigned int i = count; i < LANES_MAX; i++)
		nodes[i] = nodes[i - count];
}

static int plan_threads(const struct setup *setup, unsigned int count, struct placement *plan)
{
	const struct settings *settings = setup->settings;
	int nodes[LANES_MAX];
	if (count > LANES_MAX)
		return fail(-EINVAL,
			    "engine.cpus lists %u CPUs, and an engine has at most %d threads",
			    count, LANES_MAX);
	if (settings->engine.poll != POLL_MANUAL) {
		choose_nodes(setup, nodes);
		return placement_plan(&settings->engine.cpus, nodes, count, plan);
	}
	for (unsigned int i = 0; i < count; i++)
		plan[i] = (struct placement){ .cpu = -1, .numa_node = -1, .claim_fd = -1 };
	return 0;
}

static int start_lanes(struct engine *engine)
{
	unsigned int count = settings_lanes(&engine->settings);
	struct placement plan[LANES_MAX];
	int rc = plan_threads(&engine->setup, count, plan);

	if (rc < 0)
		return rc;
	while (rc == 0 && engine->lane_count < count) {
		unsigned int i = engine->lane_count;

		rc = lane_open(&engine->settings, i, &plan[i], &engine->lanes[i]);
		if (rc < 0)
			break;
		engine->lane_count++;
		if (engine->setup.manual_engine)
			atomic_store(&engine->lanes[i]->manual_engine, engine->handle);
		else
			rc = thread_start(engine->lanes[i]);
	}
	for (unsigned int i = engine->lane_count; i < count; i++)
		placement_release(&plan[i]);
	engine->setup.lane_count = engine->lane_count;
	return rc;
}

/* Its handle is revoked, and no endpoint is left. */
static void dismantle(struct caller *self, struct engine *engine)
{
	telemetry_leave(&engine->telemetry);
	for (unsigned int i = 0; i < engine->lane_count; i++)
		atomic_store(&engine->lanes[i]->open, false);
	/* Also waits for the readers who still saw the lanes open. */
	setup_stop(&engine->setup);
	for (unsigned int i = 0; i < engine->lane_count; i++)
		thread_stop(engine->lanes[i]);
	for (unsigned int i = 0; i < engine->lane_count; i++)
		lane_finish(self, engine->lanes[i]);
	registry_close(&engine->registry);
	segments_trim(NEVER);
	engine_put(engine);
}

static int start(struct caller *self, struct engine *engine)
{
	int rc;

	log_set_level(engine->settings.engine.log);
	fence_setup();
	engine->handle = handle_create(HANDLE_ENGINE, engine, NULL, release);
	if (!engine->handle) {
		free(engine);
		return fail(-ENOMEM, "no memory for an engine");
	}
	engine->setup.settings = &engine->settings;
	engine->setup.lanes = engine->lanes;
	engine->setup.registry = &engine->registry;
	registry_init(&engine->registry, engine->handle, engine->lanes, &engine->settings);
	if (engine->settings.engine.poll == POLL_MANUAL)
		engine->setup.manual_engine = engine->handle;

	rc = setup_open(&engine->setup);
	if (rc == 0)
		rc = start_lanes(engine);
	if (rc == 0)
		rc = registry_open(&engine->registry, engine->lane_count,
				   &engine->setup.incarnation, fabrics_find_rdma(&engine->setup));
	if (rc < 0)
		dismantle(self, handle_revoke(engine->handle, HANDLE_ENGINE));
	else if (engine->settings.telemetry.enable && !engine->setup.manual_engine)
		telemetry_join(&engine->telemetry);
	return rc;
}

static int create(struct caller *self, const struct settings *settings, struct engine **created)
{
	struct engine *engine = aligned_alloc(CACHE_LINE, sizeof(*engine));
	int rc = 0;

	if (!engine)
		return fail(-ENOMEM, "no memory for an engine");
	memset(engine, 0, sizeof(*engine));
	if (settings)
		engine->settings = *settings;
	else
		rc = config_load(&engine->settings, &(struct config_sources){ 0 });
	if (rc < 0) {
		free(engine);
		return rc;
	}
	rc = start(self, engine);
	if (rc == 0) {
		list_append(&engines, &engine->node);
		*created = engine;
	}
	return rc;
}

int engine_open(struct caller *self, const struct settings *settings, uint64_t *handle)
{
	struct engine *engine;
	int rc = wait_is_allowed(self);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&engines_lock);
	engine = settings ? NULL : shared_engine;
	if (!engine)
		rc = create(self, settings, &engine);
	if (rc == 0) {
		engine->opens++;
		*handle = engine->handle;
		if (!settings)
			shared_engine = engine;
	}
	pthread_mutex_unlock(&engines_lock);
	return rc;
}

/* Each connection gives up by itself after peer_timeout. `orphan` is a lane that has lost its
 * thread. */
static void linger(struct caller *self, struct engine *engine, struct lane *orphan,
		   uint64_t deadline)
{
	while (setup_has_endpoints(&engine->setup) && clock_now() < deadline) {
		int work = 0;

		if (orphan && lease_take(self, orphan)) {
			atomic_store(&orphan->service_due, true);
			work = lane_advance(orphan);
			lease_leave(self);
		}
		if (engine->setup.manual_engine)
			work += step(self, engine);
		else
			lease_return_all(self);
		if (!work)
			fd_sleep(-1, -1, clock_now() + LINGER_NAP);
	}
}

/* Returns the engine if this was its last open, with the handle revoked. */
static struct engine *drop_open(struct engine *engine)
{
	if (--engine->opens)
		return NULL;
	if (engine == shared_engine)
		shared_engine = NULL;
	return handle_revoke(engine->handle, HANDLE_ENGINE);
}

int engine_close(struct caller *self, uint64_t handle)
{
	struct engine *engine, *closing = NULL;
	int rc = wait_is_allowed(self);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&engines_lock);
	engine = engine_get(handle);
	if (engine) {
		closing = drop_open(engine);
		engine_put(engine);
	}
	pthread_mutex_unlock(&engines_lock);

	if (closing) {
		setup_close(&closing->setup);
		linger(self, closing, NULL, NEVER);
		/* Listed until now, so that an exit meanwhile lingers for it too. */
		pthread_mutex_lock(&engines_lock);
		list_remove(&closing->node);
		pthread_mutex_unlock(&engines_lock);
		dismantle(self, closing);
	}
	return engine ? 0 : -EBADF;
}

/* exit() may come from a signal handler that interrupted weft itself, with a lock held. */
static bool lock_at_exit(pthread_mutex_t *lock)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	return pthread_mutex_timedlock(lock, &deadline) == 0;
}

static bool can_close_at_exit(struct engine *engine)
{
	if (!lock_at_exit(&engine->setup.lock))
		return false;
	pthread_mutex_unlock(&engine->setup.lock);
	return true;
}

/*
 * Completed sends must survive a normal exit. As a destructor this runs after the program's own
 * exit handlers, which may still communicate. The threads are left for the kernel to end.
 */
__attribute__((destructor)) static void linger_at_exit(void)
{
	struct caller *self = this_caller;
	struct lane *inside = self ? caller_lane(self) : NULL;
	uint64_t start_time = clock_now();

	if ((inside && !inside->in_user_code) || !lock_at_exit(&engines_lock))
		return;
	atomic_store(&process_is_exiting, true);
	if (inside) /* exit() in a callback, which will not return */
		lease_leave(self);
	self = list_is_empty(&engines) ? NULL : caller_self();
	list_for_each(node, &engines) {
		struct engine *engine = container_of(node, struct engine, node);

		if (self && can_close_at_exit(engine))
			setup_close(&engine->setup);
		else
			self = NULL;
	}
	list_for_each(node, &engines) {
		struct engine *engine = container_of(node, struct engine, node);

		if (self)
			linger(self, engine, inside,
			       start_time + engine->settings.engine.peer_timeout + EXIT_MARGIN);
	}
	pthread_mutex_unlock(&engines_lock);
}
