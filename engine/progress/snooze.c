#include "engine/progress/snooze.h"

#include "engine/base/fd.h"

/* As long as look-ins can take to notice that a borrower has left. */
#define SNOOZE_TIME (2 * LEASE_TICK)
/* The alarm is put off this long before it would ring. */
#define MARGIN (2 * SNOOZE_REPORT_PERIOD)

void snooze_open(struct snooze *snooze, bool wanted)
{
	snooze->alarm_fd = wanted ? fd_timer() : -1;
	atomic_store_explicit(&snooze->seen, 0, memory_order_relaxed);
}

void snooze_close(struct snooze *snooze)
{
	fd_close(&snooze->alarm_fd);
}

uint64_t snooze_report(struct snooze *snooze, uint64_t now, bool thread_snoozes)
{
	uint64_t gap = now - snooze->last_report;

	snooze->last_report = now;
	if (gap > MARGIN && !thread_snoozes)
		return gap;
	atomic_store_explicit(&snooze->seen, now, memory_order_relaxed);
	if (thread_snoozes && now >= snooze->due) {
		snooze->due = now + SNOOZE_TIME - MARGIN;
		fd_set_timer(snooze->alarm_fd, now + SNOOZE_TIME);
	}
	return gap;
}

uint64_t snooze_take_report(struct snooze *snooze)
{
	return atomic_exchange_explicit(&snooze->seen, 0, memory_order_relaxed);
}

bool snooze_is_in_order(const struct snooze *snooze, uint64_t seen, uint64_t now)
{
	return snooze->alarm_fd >= 0 && seen && seen + MARGIN > now;
}

void snooze_sleep(struct snooze *snooze, int wake_fd)
{
	fd_set_timer(snooze->alarm_fd, clock_now() + SNOOZE_TIME - MARGIN);
	fd_sleep(wake_fd, snooze->alarm_fd, NEVER);
}
