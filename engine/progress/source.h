/*
 * A link as its lane sees it. A hot source is polled on every turn; a cold one is armed and costs
 * nothing until its descriptor is ready. So polling follows the active links, not the open ones.
 * A link that has a hub is neither: the hub is a source of its own.
 */
#ifndef ENGINE_PROGRESS_SOURCE_H
#define ENGINE_PROGRESS_SOURCE_H

#include "engine/driver.h"
#include "engine/progress/lane.h"

struct source {
	struct link *link;
	struct list dirty_node;
	struct list hot_node;
	bool watched;
	uint8_t idle_sweeps; /* since it last did work, up to a limit */
	bool heard;	     /* did work since its owner last cleared this */
	uint32_t events;     /* as registered with epoll */
	/* The link is dead and no longer watched. This may not remove any other source. */
	void (*failed)(struct source *source, int error);
};

/* Starts polling `source->link`. */
int source_add(struct lane *lane, struct source *source);
/* Harmless if it is not watched. The link stays open. */
void source_remove(struct lane *lane, struct source *source);
/* Call when the link has refused a send, so that it is armed for room before the lane sleeps. */
void source_heat(struct lane *lane, struct source *source);
/* Arms a hot source. Returns false if it has work. */
bool source_cool(struct lane *lane, struct source *source);

void source_start_burst(struct lane *lane, struct source *source);

/* Call after each commit. The first frame of a burst leaves at once; the rest share a flush. */
static ALWAYS_INLINE void source_sent(struct lane *lane, struct source *source)
{
	if (!list_is_linked(&source->dirty_node))
		source_start_burst(lane, source);
	else if (source->link->batches)
		lane->holding_back = true;
}

void sources_flush_dirty(struct lane *lane);

static ALWAYS_INLINE void sources_flush(struct lane *lane)
{
	if (!list_is_empty(&lane->dirty))
		sources_flush_dirty(lane);
}

void source_fail(struct lane *lane, struct source *source, int error);

static ALWAYS_INLINE int source_poll(struct lane *lane, struct source *source)
{
	int work = source->link->driver->poll(source->link);

	if (unlikely(work < 0)) {
		source_fail(lane, source, work);
		return 1;
	}
	if (work) {
		source->idle_sweeps = 0;
		source->heard = true;
	}
	return work;
}

static ALWAYS_INLINE int sources_poll(struct lane *lane)
{
	int work = 0;

	list_for_each(node, &lane->hot)
		work += source_poll(lane, container_of(node, struct source, hot_node));
	return work;
}

/* Polls the sources whose descriptors are ready, and heats them. */
int sources_check_descriptors(struct lane *lane);
void sources_cool_idle(struct lane *lane);
/* Prepares for sleep. Returns false if some link has work. */
bool sources_cool_all(struct lane *lane);

#endif
