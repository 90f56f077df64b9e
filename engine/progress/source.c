#include "engine/progress/source.h"
#include "engine/progress/berth.h"

#include <errno.h>
#include <sys/epoll.h>

enum {
	EVENTS_PER_CHECK = 64,
	/* This many idle links that are cheap to poll stay hot, to answer without a doorbell. */
	IDLE_KEPT_HOT = 8,
	/* Not for longer than this on a lane with more, where they are just the last to have
	 * worked. */
	IDLE_SWEEPS_MAX = 16,
	/* Past this, one epoll_wait() is cheaper than polling each socket. */
	HOT_COST_MAX = 4 * LINK_COST_SYSCALL,
};

static bool is_hot(const struct source *source)
{
	return list_is_linked(&source->hot_node);
}

static bool is_costly(const struct source *source)
{
	return source->link->poll_cost >= LINK_COST_SYSCALL;
}

/* No events takes the descriptor out of the set. */
static int await_events(struct lane *lane, struct source *source, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = source };
	int operation = !source->events ? EPOLL_CTL_ADD : events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;

	if (events != source->events && source->link->fd >= 0 &&
	    epoll_ctl(lane->epoll_fd, operation, source->link->fd, &event) < 0)
		return -errno;
	source->events = events;
	return 0;
}

static void join_hot(struct lane *lane, struct source *source)
{
	list_append(&lane->hot, &source->hot_node);
	lane->hot_count++;
	lane->hot_cost += source->link->poll_cost;
	source->idle_sweeps = 0;
}

static void leave_hot(struct lane *lane, struct source *source)
{
	list_remove(&source->hot_node);
	lane->hot_count--;
	lane->hot_cost -= source->link->poll_cost;
}

static void disarm(struct source *source, bool fd_ready)
{
	if (source->link->driver->disarm)
		source->link->driver->disarm(source->link, fd_ready);
}

int source_add(struct lane *lane, struct source *source)
{
	struct hub *hub = source->link->hub;
	int rc = hub ? berth_watch(hub->berth) : await_events(lane, source, EPOLLIN);

	if (rc < 0)
		return rc;
	list_init(&source->dirty_node);
	source->watched = true;
	if (!hub) {
		lane->source_count++;
		join_hot(lane, source);
	}
	return 0;
}

void source_remove(struct lane *lane, struct source *source)
{
	if (!source->watched)
		return;
	list_remove(&source->dirty_node);
	source->watched = false;
	if (source->link->hub)
		return;
	/* Closing is not enough: a child between fork() and exec() still shares the descriptor. */
	await_events(lane, source, 0);
	if (is_hot(source))
		leave_hot(lane, source);
	lane->source_count--;
}

COLD void source_fail(struct lane *lane, struct source *source, int error)
{
	source_remove(lane, source);
	source->failed(source, error);
}

void source_heat(struct lane *lane, struct source *source)
{
	if (source->link->hub)
		source = &source->link->hub->berth->source;
	if (is_hot(source))
		return;
	disarm(source, false);
	join_hot(lane, source);
}

bool source_cool(struct lane *lane, struct source *source)
{
	int events = source->link->driver->arm(source->link);

	if (events < 0 || await_events(lane, source, (uint32_t)events) < 0) {
		disarm(source, false);
		return false;
	}
	leave_hot(lane, source);
	return true;
}

static void flush(struct lane *lane, struct source *source)
{
	/* A hub that has sent will have completions, and likely an answer. */
	if (unlikely(!source->link->driver->flush(source->link)) || source->link->hub)
		source_heat(lane, source);
}

void source_start_burst(struct lane *lane, struct source *source)
{
	list_append(&lane->dirty, &source->dirty_node);
	if (source->link->batches && !lane->advancing)
		flush(lane, source);
}

void sources_flush_dirty(struct lane *lane)
{
	struct list *node;

	while ((node = list_pop(&lane->dirty)))
		flush(lane, container_of(node, struct source, dirty_node));
	lane->holding_back = false;
}

int sources_check_descriptors(struct lane *lane)
{
	struct epoll_event events[EVENTS_PER_CHECK];
	int count = epoll_wait(lane->epoll_fd, events, EVENTS_PER_CHECK, 0);
	int work = 0;

	for (int i = 0; i < count; i++) {
		struct source *source = events[i].data.ptr;
		bool was_cold = !is_hot(source);

		disarm(source, true);
		if (was_cold)
			join_hot(lane, source);
		work += source_poll(lane, source);
		if (!source->watched)
			continue;
		if (!was_cold || !is_costly(source) || lane->hot_cost <= HOT_COST_MAX ||
		    !source_cool(lane, source))
			await_events(lane, source, EPOLLIN);
	}
	return work;
}

static unsigned int hot_count_kept(const struct lane *lane, const struct source *idle)
{
	bool is_stale = idle->idle_sweeps == IDLE_SWEEPS_MAX && lane->source_count > IDLE_KEPT_HOT;

	return is_costly(idle) || is_stale ? 1 : IDLE_KEPT_HOT;
}

/* A socket that stays hot leaves the epoll set, which would cost each of its packets a callback. */
void sources_cool_idle(struct lane *lane)
{
	list_for_each(node, &lane->hot) {
		struct source *source = container_of(node, struct source, hot_node);

		if (source->idle_sweeps && lane->hot_count > hot_count_kept(lane, source))
			source_cool(lane, source);
		else if (is_costly(source))
			await_events(lane, source, 0);
		source->idle_sweeps += source->idle_sweeps < IDLE_SWEEPS_MAX;
	}
}

bool sources_cool_all(struct lane *lane)
{
	list_for_each(node, &lane->hot) {
		if (!source_cool(lane, container_of(node, struct source, hot_node)))
			return false;
	}
	return true;
}
