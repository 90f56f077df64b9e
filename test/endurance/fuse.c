#include "test/endurance/fuse.h"

#include "test/endurance/interpose.h"
#include "test/harness/harness.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>

static int fuse_signal;
static atomic_int calls_made, fatal_call;

static void go_off(void)
{
	if (atomic_exchange(&fatal_call, 0))
		CHECK_OK(kill(getpid(), fuse_signal));
}

static void count_call(void)
{
	if (++calls_made == fatal_call)
		go_off();
}

static ssize_t counted_send(int fd, const void *bytes, size_t length, int flags)
{
	count_call();
	return send(fd, bytes, length, flags);
}

static ssize_t counted_sendmsg(int fd, const struct msghdr *message, int flags)
{
	count_call();
	return sendmsg(fd, message, flags);
}

static int counted_connect(int fd, const struct sockaddr *address, socklen_t length)
{
	count_call();
	return connect(fd, address, length);
}

static int counted_accept4(int fd, struct sockaddr *address, socklen_t *length, int flags)
{
	count_call();
	return accept4(fd, address, length, flags);
}

static int counted_epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
	count_call();
	return epoll_ctl(epoll, operation, fd, event);
}

static int counted_close(int fd)
{
	count_call();
	return close(fd);
}

/* Receiving is left out: polling would swamp the count, and the peer cannot tell that it came. */
void fuse_install(int signal)
{
	fuse_signal = signal;
	interpose("send", counted_send);
	interpose("sendmsg", counted_sendmsg);
	interpose("connect", counted_connect);
	interpose("accept4", counted_accept4);
	interpose("epoll_ctl", counted_epoll_ctl);
	interpose("close", counted_close);
}

void fuse_light_after_calls(int calls)
{
	calls_made = 0;
	fatal_call = calls;
}

void fuse_light_after_us(int microseconds)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = fuse_signal };
	struct itimerspec when = { .it_value.tv_nsec = 1 + microseconds * 1000L };
	timer_t timer;

	CHECK_OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK_OK(timer_settime(timer, 0, &when, NULL));
}

int fuse_burn_out(void)
{
	go_off();
	return calls_made;
}
