#include "engine/progress/poller.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/progress/lease.h"
#include "engine/progress/wait.h"

#include <errno.h>
#include <stdlib.h>

#define REMOVAL_NAP (50 * MICROSECOND)

struct poller {
	struct list node;
	struct work arrival;
	uint64_t handle;
	int (*poll)(void *arg); /* NULL once removed; the next turn frees it */
	void *arg;
};

static bool user_code_may_run(void)
{
	return !atomic_load_explicit(&process_is_exiting, memory_order_relaxed);
}

static void arrive(struct lane *lane, struct work *work)
{
	list_append(&lane->pollers, &container_of(work, struct poller, arrival)->node);
	lease_allow(lane);
	lane_summon(lane);
}

static void destroy(struct poller *poller)
{
	handle_revoke(poller->handle, HANDLE_POLLER);
	list_remove(&poller->node);
	handle_put(poller->handle);
}

int poller_add(struct lane *lane, int (*poll)(void *arg), void *arg, void *handle_out)
{
	struct poller *poller = malloc(sizeof(*poller));

	if (poller) {
		*poller = (struct poller){ .arrival.run = arrive, .poll = poll, .arg = arg };
		list_init(&poller->node);
		poller->handle = handle_create(HANDLE_POLLER, poller, lane, free);
	}
	if (!poller || !poller->handle) {
		free(poller);
		return fail(-ENOMEM, "no memory for a poller");
	}
	handle_store(handle_out, poller->handle);
	if (lane_hand_over(lane, &poller->arrival))
		return 0;
	destroy(poller);
	return handle_refuse(HANDLE_ENGINE);
}

static int remove_on_lane(struct lane *lane, void *arg)
{
	uint64_t handle = *(uint64_t *)arg;
	struct poller *poller = handle_on_lane(handle, HANDLE_POLLER, lane);

	if (!poller)
		return -EBADF;
	handle_revoke(handle, HANDLE_POLLER);
	poller->poll = NULL;
	return 0;
}

int poller_remove(struct caller *self, uint64_t handle)
{
	struct lane *lane = handle_lane(handle, HANDLE_POLLER);
	int rc = lane ? lane_call(self, lane, remove_on_lane, &handle) : -EBADF;

	/* A poller that calls in drains the inbox, so it may have carried out its own removal. */
	while (rc == 0 && !caller_lane(self) && atomic_load(&lane->running_poller) == handle)
		fd_sleep(-1, -1, clock_now() + REMOVAL_NAP);
	return rc == -EBADF ? handle_refuse(HANDLE_POLLER) : rc;
}

int pollers_run(struct lane *lane)
{
	int work = 0;

	/* A borrower that has just let the first poller in leaves it to the progress thread. */
	if (lane->mode != POLL_MANUAL && !atomic_load(&this_caller->is_progress_thread))
		return 0;
	list_for_each(node, &lane->pollers) {
		struct poller *poller = container_of(node, struct poller, node);

		if (!poller->poll) {
			destroy(poller);
			lease_allow(lane);
		} else if (user_code_may_run()) {
			atomic_store_explicit(&lane->running_poller, poller->handle,
					      memory_order_release);
			work += poller->poll(poller->arg) > 0;
			/* Pairs with the load in poller_remove(). */
			atomic_store_explicit(&lane->running_poller, 0, memory_order_release);
		}
	}
	return work;
}

void poller_remove_all(struct lane *lane)
{
	list_for_each(node, &lane->pollers)
		destroy(container_of(node, struct poller, node));
}

static void run_function(struct request *request)
{
	void (*function)(void *arg) = (void (*)(void *))request->report.function;
	void *arg = request->user_data;

	request_free(this_caller, request);
	if (user_code_may_run())
		function(arg);
}

static void make_due(struct lane *lane, struct work *work)
{
	request_complete(lane, container_of(work, struct request, work), 0);
}

int poller_run_once(struct caller *self, struct lane *lane, void (*function)(void *arg), void *arg)
{
	struct request *request = request_new(self, OP_CALL);

	if (!request)
		return -ENOMEM;
	request->report.function = (void (*)(void))function;
	request->user_data = arg;
	request->continuation = run_function;
	request->work.run = make_due;
	request_publish(request, lane);
	if (lane_hand_over(lane, &request->work))
		return 0;
	request_free(self, request);
	return handle_refuse(HANDLE_ENGINE);
}
