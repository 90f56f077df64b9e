#include "test/harness/job.h"

#include "test/harness/check.h"
#include "test/harness/fixture.h"
#include "test/harness/shared.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int my_rank, rank_count;
struct shared_state *shared;

void idle(void)
{
	if (!step_manual_engines())
		usleep(stretched(50));
}

/* Relaxed, so that it never orders threads and hides a race from ThreadSanitizer. */
void postpone_watchdog(void)
{
	atomic_store_explicit(&shared->progress_ms, now_ms(), memory_order_relaxed);
}

void idle_for(int ms)
{
	for (int64_t end = now_ms() + ms; now_ms() <= end;)
		idle();
}

void stay_away(int ms)
{
	usleep(ms * 1000);
}

void stay_away_until(const char *announcement)
{
	while (!is_announced(announcement))
		stay_away(1);
}

void barrier(void)
{
	int reached = ++shared->ranks[my_rank].barriers;

	for (int rank = 0; rank < rank_count; rank++) {
		while (shared->ranks[rank].barriers < reached && !has_ended(rank))
			idle();
	}
}

static const struct notice *find_notice(const char *name)
{
	for (int i = 0; i < shared->notice_count && i < NOTICES_MAX; i++) {
		const struct notice *notice = &shared->notices[i];

		if (notice->ready && strcmp(notice->name, name) == 0)
			return notice;
	}
	return NULL;
}

void publish_bytes(const char *name, const void *value, size_t size)
{
	int index = shared->notice_count++;
	struct notice *notice;

	if (index >= NOTICES_MAX || size > sizeof(notice->value) || find_notice(name))
		fail_at(__FILE__, __LINE__, "cannot publish \"%s\": repeated, or no room", name);
	notice = &shared->notices[index];
	snprintf(notice->name, sizeof(notice->name), "%s", name);
	memcpy(notice->value, value, size);
	notice->ready = true;
}

void publish(const char *name, const char *value)
{
	publish_bytes(name, value, strlen(value) + 1);
}

const char *look_up(const char *name)
{
	const struct notice *notice;

	while (!(notice = find_notice(name)))
		idle();
	return notice->value;
}

void publish_number(const char *name, int64_t value)
{
	publish(name, text("%" PRId64, value));
}

int64_t look_up_number(const char *name)
{
	return strtoll(look_up(name), NULL, 10);
}

void announce(const char *name)
{
	publish(name, "");
}

bool is_announced(const char *name)
{
	return find_notice(name) != NULL;
}

void await_announcement(const char *name)
{
	look_up(name);
}

pid_t rank_pid(int rank)
{
	while (!shared->ranks[rank].pid)
		idle();
	return shared->ranks[rank].pid;
}

void kill_rank(int rank)
{
	shared->ranks[rank].doomed = true;
	CHECK_OK(kill(rank_pid(rank), SIGKILL));
	/* Without a step, so that a manual engine learns of the death only when the case says. */
	while (!has_ended(rank))
		usleep(100);
}

void stop_rank(int rank)
{
	CHECK_OK(kill(rank_pid(rank), SIGSTOP));
	AWAIT(shared->ranks[rank].stopped);
}

void resume_rank(int rank)
{
	shared->ranks[rank].stopped = false;
	CHECK_OK(kill(rank_pid(rank), SIGCONT));
}

void await_death(void)
{
	for (;;)
		idle();
}

bool has_ended(int rank)
{
	return shared->ranks[rank].ended;
}

void skip_case(const char *reason)
{
	struct rank_state *state = &shared->ranks[my_rank];

	snprintf(state->skip_reason, sizeof(state->skip_reason), "%s", reason);
	_exit(EXIT_SKIPPED);
}

int reserved_port(int index)
{
	CHECK_RANGE(index, 0, RESERVED_PORTS - 1);
	return shared->first_port + index;
}

const char *reserved_address(int index)
{
	return text("127.0.0.1:%d", reserved_port(index));
}
