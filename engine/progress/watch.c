#include "engine/progress/watch.h"

#include "engine/base/clock.h"

#define SPIN (2 * MILLISECOND)
#define NAP_MAX MILLISECOND

enum {
	QUIET_PER_NAP = 32 /* so napping lengthens a wait by 3% at most */
};

static int run(struct task *task)
{
	struct watch *watch = container_of(task, struct watch, task);
	struct lane *lane = watch->lane;
	int work;

	lane_schedule(lane, task);
	work = watch->poll(watch);
	if (work)
		lane->watched_at = clock_now();
	return work;
}

void watch_start(struct lane *lane, struct watch *watch)
{
	if (watch->lane)
		return;
	watch->lane = lane;
	watch->task.run = run;
	list_init(&watch->task.node);
	lane_schedule(lane, &watch->task);
	list_append(&lane->watches, &watch->node);
	lane->watched_at = clock_now();
	atomic_store(&lane->has_watches, true);
	lane_summon(lane);
}

void watch_stop(struct watch *watch)
{
	struct lane *lane = watch->lane;

	if (!lane)
		return;
	watch->lane = NULL;
	list_remove(&watch->task.node);
	list_remove(&watch->node);
	atomic_store(&lane->has_watches, !list_is_empty(&lane->watches));
}

/* A poll may stop any watch, so those still to come wait on a list of their own. */
void watches_look(struct lane *lane)
{
	struct list unseen, *node;

	list_move_all(&unseen, &lane->watches);
	while ((node = list_pop(&unseen))) {
		struct watch *watch = container_of(node, struct watch, node);

		list_append(&lane->watches, node);
		watch->poll(watch);
	}
	atomic_store(&lane->has_watches, !list_is_empty(&lane->watches));
}

uint64_t watches_spin_until(struct lane *lane)
{
	return list_is_empty(&lane->watches) ? 0 : lane->watched_at + SPIN;
}

uint64_t watches_next_look(struct lane *lane)
{
	uint64_t now;

	if (list_is_empty(&lane->watches))
		return NEVER;
	now = clock_now();
	return now + min_u64((now - lane->watched_at) / QUIET_PER_NAP, NAP_MAX);
}

int watches_abandon(struct lane *lane)
{
	int count = 0;

	for (; !list_is_empty(&lane->watches); count++) {
		struct watch *watch = container_of(lane->watches.next, struct watch, node);

		watch_stop(watch);
		watch->abandon(watch);
	}
	return count;
}
