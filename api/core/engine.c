#include "api/core/arguments.h"

#include "api/core/config.h"
#include "engine/engine.h"
#include "engine/memory/mirror.h"
#include "engine/progress/poller.h"
#include "engine/progress/wait.h"
#include "engine/setup/fabrics.h"

#include <stdio.h>

int weft_engine_open(struct weft_config *config, struct weft_engine **engine)
{
	struct caller *self = caller_self();
	struct config *found;
	uint64_t handle = 0;
	int rc;

	if (!engine)
		return refuse_null("engine");
	*engine = NULL;
	if (!self)
		return -ENOMEM;
	found = config ? handle_get(to_handle(config), HANDLE_CONFIG) : NULL;
	if (config && !found)
		return handle_refuse(HANDLE_CONFIG);
	rc = engine_open(self, found ? &found->settings : NULL, &handle);
	if (found)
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

int weft_engine_driver_info(struct weft_engine *opaque, int index, struct weft_driver_info *info)
{
	struct engine *engine = engine_get(to_handle(opaque));
	struct weft_driver_info ours = { 0 };
	const char *name, *obstacle;

	if (!engine)
		return -EBADF;
	name = fabrics_driver_at(&engine->setup, (unsigned int)index, &obstacle);
	if (name) {
		ours.is_usable = !obstacle;
		snprintf(ours.name, sizeof(ours.name), "%s", name);
		snprintf(ours.reason, sizeof(ours.reason), "%s", obstacle ? obstacle : "");
	}
	engine_put(engine);
	if (index < 0)
		return fail(-EINVAL, "the index is %d; drivers count from 0", index);
	return name ? info_write(info, &ours, sizeof(ours))
		    : fail(-ENOENT, "there is no driver %d", index);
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
