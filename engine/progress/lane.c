#include "engine/progress/lane.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "engine/progress/berth.h"
#include "engine/progress/lease.h"
#include "engine/progress/poller.h"
#include "engine/progress/request.h"
#include "engine/progress/source.h"
#include "engine/progress/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	DRAIN_BUDGET = 256,
	/* In units of LINK_COST_MEMORY: a few microseconds of polling between looks at cold links.
	 */
	SERVICE_DEBT = 1024,
	SERVICE_DEBT_MIN = 8,
	DEBT_PER_WORK = 4,
};

#define SWEEP_PERIOD MILLISECOND
/* While every link is polled, their descriptors tell only of deaths and freed memory. */
#define CHECK_PERIOD (8 * MILLISECOND)
#define LONGEST_TICK SECOND

atomic_bool process_is_exiting;

static pthread_mutex_t lanes_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct lane *) lanes[LANES_MAX];

/* The parent's lanes stay allocated, since fork() may have been called from one of them. */
static void forget_lanes_in_child(void)
{
	pthread_mutex_init(&lanes_lock, NULL);
	for (unsigned int i = 0; i < LANES_MAX; i++)
		atomic_store(&lanes[i], NULL);
}

__attribute__((constructor)) static void register_fork_hook(void)
{
	pthread_atfork(NULL, NULL, forget_lanes_in_child);
}

struct lane *lane_by_number(unsigned int number)
{
	return atomic_load(&lanes[number]);
}

/* Whole pages, so that the lane can move to its thread's NUMA node. */
static struct lane *make_lane(unsigned int number)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	struct lane *lane = aligned_alloc(page, round_up(sizeof(*lane), page));

	if (!lane)
		return NULL;
	memset(lane, 0, sizeof(*lane));
	lane->number = number;
	lane->wake_fd = -1;
	pthread_mutex_init(&lane->lease_lock, NULL);
	pthread_mutex_init(&lane->wake_lock, NULL);
	inbox_init(&lane->inbox);
	list_init(&lane->hot);
	list_init(&lane->dirty);
	list_init(&lane->tasks);
	list_init(&lane->continuations);
	list_init(&lane->pollers);
	list_init(&lane->tickers);
	list_init(&lane->berths);
	list_init(&lane->watches);
	atomic_store(&lanes[number], lane);
	return lane;
}

static int claim_lane(struct lane **claimed)
{
	unsigned int number = 0;
	struct lane *lane = NULL;

	pthread_mutex_lock(&lanes_lock);
	while (number < LANES_MAX && lane_by_number(number) && lane_by_number(number)->in_use)
		number++;
	if (number < LANES_MAX)
		lane = lane_by_number(number) ? lane_by_number(number) : make_lane(number);
	if (lane)
		lane->in_use = true;
	pthread_mutex_unlock(&lanes_lock);

	*claimed = lane;
	if (number == LANES_MAX)
		return fail(-ENOSPC, "a process can have %d lanes; lower engine.threads",
			    LANES_MAX);
	return lane ? 0 : fail(-ENOMEM, "no memory for a lane");
}

void lane_recycle(struct lane *lane)
{
	pthread_mutex_lock(&lanes_lock);
	lane->in_use = false;
	pthread_mutex_unlock(&lanes_lock);
}

static void close_descriptors(struct lane *lane)
{
	fd_close(&lane->epoll_fd);
	pthread_mutex_lock(&lane->wake_lock);
	fd_close(&lane->wake_fd);
	pthread_mutex_unlock(&lane->wake_lock);
}

static int open_descriptors(struct lane *lane)
{
	lane->epoll_fd = fd_epoll();
	pthread_mutex_lock(&lane->wake_lock);
	lane->wake_fd = fd_event();
	atomic_store(&lane->wake_sent, false);
	pthread_mutex_unlock(&lane->wake_lock);
	if (lane->epoll_fd >= 0 && lane->wake_fd >= 0)
		return 0;
	close_descriptors(lane);
	return fail_errno("opening a lane's descriptors");
}

int lane_open(const struct settings *settings, unsigned int index,
	      const struct placement *placement, struct lane **opened)
{
	struct lane *lane = NULL;
	int rc = claim_lane(&lane);

	if (rc < 0)
		return rc;
	rc = open_descriptors(lane);
	if (rc < 0) {
		lane_recycle(lane);
		return rc;
	}

	placement_bind_memory(placement, lane, sizeof(*lane));
	lane->placement = *placement;
	lane->mode = settings->engine.poll;
	lane->index = index;
	lane->opened_at = clock_now();
	lane->debt_limit = SERVICE_DEBT;
	snooze_open(&lane->snooze, lane->mode == POLL_ADAPTIVE);
	lane->tick_period = LONGEST_TICK;
	atomic_store(&lane->spin, settings->engine.spin);
	atomic_store(&lane->own_cpu, placement->own_cpu);
	atomic_store(&lane->manual_engine, 0);
	atomic_store(&lane->polls, 0);
	atomic_store(&lane->inbox_items, 0);
	atomic_store(&lane->leases, 0);
	atomic_store(&lane->sleeps, 0);
	atomic_store(&lane->busy_time, 0);
	atomic_store(&lane->spin_time, 0);
	atomic_store(&lane->stopping, false);
	atomic_store(&lane->thread_state, THREAD_RUNNING);
	atomic_store(&lane->open, true);
	lease_allow(lane);
	*opened = lane;
	return 0;
}

void lane_finish(struct caller *self, struct lane *lane)
{
	lease_seize(self, lane);
	poller_remove_all(lane);
	while (lane_poll(lane) || !inbox_is_empty(&lane->inbox) || watches_abandon(lane))
		poller_remove_all(lane);
	berths_clear(lane);
	pool_empty(&lane->pool);
	close_descriptors(lane);
	snooze_close(&lane->snooze);
	placement_release(&lane->placement);
	lease_surrender(self, lane);
}

void lane_wake(struct lane *lane)
{
	/* The thread clears this after it drains the descriptor, and then looks for work. */
	if (atomic_exchange(&lane->wake_sent, true))
		return;
	pthread_mutex_lock(&lane->wake_lock);
	if (lane->wake_fd >= 0)
		fd_signal(lane->wake_fd);
	pthread_mutex_unlock(&lane->wake_lock);
}

void lane_summon(struct lane *lane)
{
	enum thread_state state = atomic_load(&lane->thread_state);

	if (state == THREAD_RUNNING)
		return;
	if (!atomic_load_explicit(&lane->hurry, memory_order_relaxed))
		atomic_store(&lane->hurry, true);
	if (state != THREAD_WATCHING)
		lane_wake(lane);
}

void lane_post(struct lane *lane, struct work *work)
{
	inbox_push(&lane->inbox, &work->node);
	lane_summon(lane);
}

void lane_add_ticker(struct lane *lane, struct ticker *ticker, uint64_t period)
{
	if (list_is_empty(&lane->tickers)) {
		lane->last_tick = clock_now();
		lane->tick_period = LONGEST_TICK;
	}
	lane->tick_period = min_u64(lane->tick_period, period);
	list_remove(&ticker->node);
	list_append(&lane->tickers, &ticker->node);
}

uint64_t lane_next_tick(struct lane *lane)
{
	return list_is_empty(&lane->tickers) ? NEVER : lane->last_tick + lane->tick_period;
}

static void tick(struct lane *lane, uint64_t now)
{
	/* After a long gap the peers' frames are still unread, so it says nothing about them. */
	uint64_t elapsed = min_u64(now - lane->last_tick, 4 * lane->tick_period);

	lane->last_tick = now;
	list_for_each(node, &lane->tickers) {
		struct ticker *ticker = container_of(node, struct ticker, node);

		ticker->run(ticker, now, elapsed);
	}
	pool_trim(&lane->pool);
	segments_trim(now);
}

void lane_tick_now(struct lane *lane)
{
	tick(lane, clock_now());
}

/* Where polls are slow, a borrower's services come after fewer of them, to be in time. */
static void report_to_thread(struct lane *lane, uint64_t now)
{
	enum thread_state state = atomic_load_explicit(&lane->thread_state, memory_order_relaxed);
	uint64_t gap;

	if (state != THREAD_DOZING && state != THREAD_SNOOZING) {
		lane->debt_limit = SERVICE_DEBT;
		return;
	}
	gap = snooze_report(&lane->snooze, now, state == THREAD_SNOOZING);
	if (gap > SNOOZE_REPORT_PERIOD && lane->debt_limit > SERVICE_DEBT_MIN)
		lane->debt_limit /= 2;
	else if (gap < SNOOZE_REPORT_PERIOD / 4 && lane->debt_limit < SERVICE_DEBT)
		lane->debt_limit *= 2;
}

/* What is too dear for every poll: the clock, the descriptors and the timers. */
static NOINLINE int service(struct lane *lane)
{
	bool asked = atomic_load_explicit(&lane->service_due, memory_order_relaxed);
	uint64_t now = clock_now();
	bool sweep = now >= lane->next_sweep;
	int work = 0;

	lane->clock = now;
	lane->poll_debt = 0;
	if (asked)
		atomic_store_explicit(&lane->service_due, false, memory_order_relaxed);
	report_to_thread(lane, now);
	if (lane->source_count > (now >= lane->next_check ? 0 : lane->hot_count)) {
		work = sources_check_descriptors(lane);
		lane->next_check = now + CHECK_PERIOD;
	}
	if (sweep) {
		sources_cool_idle(lane);
		lane->next_sweep = now + SWEEP_PERIOD;
	}
	if (now >= lane_next_tick(lane))
		tick(lane, now);
	return work;
}

/* It stops at what was last when it began: chasing a producer would share every line with it. */
NOINLINE int lane_drain(struct lane *lane)
{
	const struct cds_wfcq_node *last = inbox_newest(&lane->inbox);
	struct cds_wfcq_node *node = NULL;
	int done = 0;

	for (; done < DRAIN_BUDGET && node != last; done++) {
		struct work *work;

		node = inbox_pop(&lane->inbox);
		if (!node)
			break;
		work = container_of(node, struct work, node);
		work->run(lane, work);
	}
	count_up(&lane->inbox_items, (uint64_t)done);
	return done;
}

/* A task stays scheduled only by asking again. */
static NOINLINE int run_tasks(struct lane *lane)
{
	struct list due, *node;
	int work = 0;

	list_move_all(&due, &lane->tasks);
	while ((node = list_pop(&due))) {
		struct task *task = container_of(node, struct task, node);

		work += task->run(task);
	}
	return work;
}

static ALWAYS_INLINE int advance(struct lane *lane)
{
	int work = 0;

	lane->advancing = true;
	if (unlikely(!inbox_is_empty(&lane->inbox)))
		work = lane_drain(lane);
	sources_flush(lane);
	work += sources_poll(lane);

	lane->poll_debt += lane->hot_cost + DEBT_PER_WORK * (unsigned int)work;
	/* A service can usually wait for a poll that has brought nothing, and then delays nobody.
	 */
	if (unlikely(lane->poll_debt >= lane->debt_limit << (work > 0) ||
		     atomic_load_explicit(&lane->service_due, memory_order_relaxed) ||
		     (!lane->hot_count && lane->source_count)))
		work += service(lane);
	if (unlikely(!list_is_empty(&lane->tasks)))
		work += run_tasks(lane);
	sources_flush(lane);
	lane->advancing = false;
	return work;
}

int lane_advance(struct lane *lane)
{
	return advance(lane);
}

/* The protocol is at rest here, so this code may call straight back in. */
static NOINLINE int run_user_code(struct lane *lane)
{
	struct list due, *node;
	int work = 0;

	lane->in_user_code = true;
	list_move_all(&due, &lane->continuations);
	for (; (node = list_pop(&due)); work++) {
		struct request *request = container_of(node, struct request, node);

		request->continuation(request);
	}
	if (!list_is_empty(&lane->pollers))
		work += pollers_run(lane);
	lane->in_user_code = false;
	sources_flush(lane);
	return work;
}

int lane_poll(struct lane *lane)
{
	int work = advance(lane);

	if (unlikely(!list_is_empty(&lane->continuations) || !list_is_empty(&lane->pollers)))
		work += run_user_code(lane);
	count_up(&lane->polls, 1);
	return work;
}
