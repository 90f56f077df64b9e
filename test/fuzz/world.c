#include "test/fuzz/world.h"

#include "engine/base/clock.h"
#include "engine/base/fd.h"
#include "test/fuzz/target.h"

#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IN_PLACE_OF(name) __asm__("__wrap_" #name) __attribute__((used))

int read_clock(clockid_t clock, struct timespec *time) IN_PLACE_OF(clock_gettime);
int draw_entropy(void *bytes, size_t length) IN_PLACE_OF(getentropy);
int open_timer(int clock, int flags) IN_PLACE_OF(timerfd_create);
int set_timer(int fd, int flags, const struct itimerspec *setting, struct itimerspec *old)
	IN_PLACE_OF(timerfd_settime);
int close_descriptor(int fd) IN_PLACE_OF(close);
int sleep_on(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
	IN_PLACE_OF(ppoll);

enum {
	TIMERS_MAX = 256
};

static uint64_t now = SECOND, entropy;
/* When each descriptor is to become readable, or 0. */
static uint64_t timers[TIMERS_MAX];
static int timers_end;

static struct {
	uint64_t time;
	void (*run)(void *arg);
	void *arg;
} wake_up;

static bool write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool is_written = fd >= 0 && write(fd, text, strlen(text)) >= 0;

	if (fd >= 0)
		close(fd);
	return is_written;
}

static bool unshare_as_user(void)
{
	char users[32], groups[32];

	snprintf(users, sizeof(users), "0 %u 1", geteuid());
	snprintf(groups, sizeof(groups), "0 %u 1", getegid());
	return unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 &&
	       write_setting("/proc/self/setgroups", "deny") &&
	       write_setting("/proc/self/uid_map", users) &&
	       write_setting("/proc/self/gid_map", groups);
}

bool world_isolate(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	if (unshare(CLONE_NEWNET) < 0 && !unshare_as_user())
		return false;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	REQUIRE(ioctl(fd, SIOCSIFFLAGS, &loopback) == 0);
	close(fd);
	/* Both are the new namespace's own. They keep one input's sockets from affecting the next.
	 */
	write_setting("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0");
	write_setting("/proc/sys/net/ipv4/tcp_no_metrics_save", "1");
	return true;
}

void world_reset(void)
{
	now = 1000 * SECOND;
	entropy = 0;
}

static void fire_timers(void)
{
	for (int fd = 0; fd < timers_end; fd++) {
		if (timers[fd] && timers[fd] <= now) {
			timers[fd] = 0;
			fd_signal(fd);
		}
	}
}

void world_pass_time(uint64_t nanoseconds)
{
	void (*run)(void *arg) = wake_up.run;

	now += nanoseconds;
	fire_timers();
	if (run && wake_up.time <= now) {
		wake_up.run = NULL;
		run(wake_up.arg);
	}
}

void world_set_alarm(uint64_t delay, void (*run)(void *arg), void *arg)
{
	wake_up.time = now + delay;
	wake_up.run = run;
	wake_up.arg = arg;
}

/* SplitMix64 */
uint64_t next_random(uint64_t *state)
{
	uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);

	mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
	return mixed ^ mixed >> 31;
}

int read_clock(clockid_t clock, struct timespec *time)
{
	*time = clock_timespec(now);
	return 0;
}

int draw_entropy(void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = (uint8_t)next_random(&entropy);
	return 0;
}

static uint64_t nanoseconds_of(const struct timespec *time)
{
	return (uint64_t)time->tv_sec * SECOND + (uint64_t)time->tv_nsec;
}

int open_timer(int clock, int flags)
{
	return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
}

int set_timer(int fd, int flags, const struct itimerspec *setting, struct itimerspec *old)
{
	REQUIRE(fd >= 0 && fd < TIMERS_MAX);
	fd_drain(fd);
	timers[fd] = nanoseconds_of(&setting->it_value);
	timers_end = fd < timers_end ? timers_end : fd + 1;
	fire_timers();
	return 0;
}

int close_descriptor(int fd)
{
	if (fd >= 0 && fd < TIMERS_MAX)
		timers[fd] = 0;
	return (int)syscall(SYS_close, fd);
}

/* There is no other thread, so nothing could end a sleep that has no timeout. */
int sleep_on(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
	int ready = poll(fds, count, 0);

	if (!ready) {
		REQUIRE(timeout != NULL);
		world_pass_time(nanoseconds_of(timeout));
	}
	return ready;
}
