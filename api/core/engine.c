#include "api/core/arguments.h"

#include "engine/engine.h"
#include "engine/memory/mirror.h"
#include "engine/progress/poller.h"

int weft_engine_open(struct weft_config *config, struct weft_engine **engine)
{
	struct caller *self = caller_self();
	struct settings *settings;
	uint64_t handle = 0;
	int rc;

	if (!engine)
		return refuse_null("engine");
	*engine = NULL;
	if (!self)
		return -ENOMEM;
	settings = config ? handle_get(to_handle(config), HANDLE_CONFIG) : NULL;
	if (config && !settings)
		return handle_refuse(HANDLE_CONFIG);
	rc = engine_open(self, settings, &handle);
	if (settings)
		handle_put(to_handle(config));
	*engine = to_opaque(handle);
	return rc;
}

int weft_engine_close(struct weft_engine *engine)
{
	struct caller *self = caller_self();
	int rc = self ? engine_close(self, to_handle(engine)) : -ENOMEM;

	if (rc == 0)
		mirrors_reap();
	return rc;
}

int weft_engine_step(struct weft_engine *engine)
{
	struct caller *self = caller_self();

	return self ? engine_step(self, to_handle(engine)) : -ENOMEM;
}

int weft_engine_lanes(struct weft_engine *opaque)
{
	struct engine *engine = engine_get(to_handle(opaque));
	int count;

	if (!engine)
		return -EBADF;
	count = (int)engine->lane_count;
	engine_put(engine);
	return count;
}

/* On success the caller has a reference to the engine, which keeps the lane the engine's own. */
static int get_lane(struct weft_engine *opaque, int index, struct lane **lane)
{
	struct engine *engine = engine_get(to_handle(opaque));

	if (!engine)
		return -EBADF;
	if ((unsigned int)index < engine->lane_count) {
		*lane = engine->lanes[index];
		return 0;
	}
	failure_set("there is no lane %d: the engine has %u (engine.threads)", index,
		    engine->lane_count);
	engine_put(engine);
	return -EINVAL;
}

int weft_engine_lane_info(struct weft_engine *engine, int index, struct weft_lane_info *info)
{
	struct lane *lane;
	int rc = get_lane(engine, index, &lane);

	if (rc < 0)
		return rc;
	rc = info_write(info,
			&(struct weft_lane_info){ .cpu = lane->placement.cpu,
						  .numa_node = lane->placement.numa_node,
						  .inbox_items = atomic_load(&lane->inbox_items),
						  .leases = atomic_load(&lane->leases),
						  .sleeps = atomic_load(&lane->sleeps) },
			sizeof(*info));
	handle_put(to_handle(engine));
	return rc;
}

int weft_lane_current(void)
{
	struct lane *lane = this_caller ? caller_lane(this_caller) : NULL;

	return lane ? (int)lane->index : fail(-ENOENT, "this thread is in no callback or poller");
}

int weft_lane_call(struct weft_engine *engine, int index, void (*function)(void *arg), void *arg)
{
	struct caller *self = caller_self();
	struct lane *lane;
	int rc = self ? get_lane(engine, index, &lane) : -ENOMEM;

	if (rc < 0)
		return rc;
	rc = function ? poller_run_once(self, lane, function, arg) : refuse_null("function");
	handle_put(to_handle(engine));
	return rc;
}

int weft_poller_add(struct weft_engine *engine, int index, int (*poll)(void *arg), void *arg,
		    struct weft_poller **poller)
{
	struct lane *lane;
	int rc = get_lane(engine, index, &lane);

	if (rc < 0)
		return rc;
	rc = poll && poller ? poller_add(lane, poll, arg, poller)
			    : refuse_null(poll ? "poller" : "poll");
	handle_put(to_handle(engine));
	return rc;
}

int weft_poller_remove(struct weft_poller *poller)
{
	struct caller *self = caller_self();

	return self ? poller_remove(self, to_handle(poller)) : -ENOMEM;
}
