#include "host.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
	STEPS_PER_CLOCK_READ = 64
};

static sigset_t stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	return signals;
}

void host_hold_signals(void)
{
	sigset_t signals = stop_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static void describe_engine(struct host *host, struct weft_config *config)
{
	char poll_mode[16] = "";

	weft_config_get(config, "engine.poll", poll_mode, sizeof(poll_mode));
	host->manual = strcmp(poll_mode, "manual") == 0;
	host->lanes = weft_engine_lanes(host->engine);
	for (int lane = 0; lane < host->lanes; lane++) {
		struct weft_lane_info info = WEFT_LANE_INFO_INIT;

		host->cpus[lane] =
			weft_engine_lane_info(host->engine, lane, &info) == 0 ? info.cpu : -1;
	}
}

int host_open(struct host *host, struct weft_config *config, bool takes_signals,
	      char error[ERROR_TEXT_MAX])
{
	sigset_t signals = stop_signals();
	int rc;

	*host = (struct host){ .wake_fd = -1, .signal_fd = -1 };
	rc = weft_engine_open(config, &host->engine);
	if (rc < 0) {
		snprintf(error, ERROR_TEXT_MAX, "%s", weft_last_error());
		return status_of_engine_error(rc);
	}
	describe_engine(host, config);
	host->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (takes_signals)
		host->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (host->wake_fd < 0 || (takes_signals && host->signal_fd < 0)) {
		snprintf(error, ERROR_TEXT_MAX, "cannot open a descriptor: %s", strerror(errno));
		host_close(host);
		return STATUS_FAILED;
	}
	return STATUS_OK;
}

void host_close(struct host *host)
{
	weft_engine_close(host->engine);
	if (host->wake_fd >= 0)
		close(host->wake_fd);
	if (host->signal_fd >= 0)
		close(host->signal_fd);
}

void host_wake(struct host *host)
{
	eventfd_write(host->wake_fd, 1);
}

/* Steps a manual engine for a while, and returns the time until which it may then be left alone. */
static uint64_t step_engine(struct host *host, bool busy)
{
	uint64_t until = now_ns() + MILLISECOND;

	if (!busy)
		return weft_engine_step(host->engine) > 0 ? 0 : until;
	do {
		bool worked = false;

		for (int i = 0; i < STEPS_PER_CLOCK_READ; i++)
			worked |= weft_engine_step(host->engine) > 0;
		/* The peer may be waiting for this very CPU. */
		if (!worked)
			sched_yield();
	} while (now_ns() < until);
	return 0;
}

static void sleep_until(struct pollfd *fds, nfds_t count, uint64_t deadline)
{
	uint64_t now = now_ns();
	uint64_t left = deadline > now ? deadline - now : 0;
	struct timespec timeout = { (time_t)(left / SECOND), (long)(left % SECOND) };

	ppoll(fds, count, deadline == NEVER ? NULL : &timeout, NULL);
}

bool host_wait(struct host *host, int fd, uint64_t deadline, bool busy)
{
	struct pollfd fds[] = {
		{ host->wake_fd, POLLIN, 0 },
		{ host->signal_fd, POLLIN, 0 },
		{ fd, POLLIN, 0 },
	};
	struct signalfd_siginfo signal;
	eventfd_t wakes;

	if (host->manual)
		deadline = smaller(deadline, step_engine(host, busy));
	sleep_until(fds, ARRAY_SIZE(fds), deadline);
	if (fds[0].revents)
		eventfd_read(host->wake_fd, &wakes);
	return fds[1].revents && read(host->signal_fd, &signal, sizeof(signal)) > 0;
}
