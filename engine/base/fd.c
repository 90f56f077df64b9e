#include "engine/base/fd.h"

#include "engine/base/clock.h"
#include "engine/base/table.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Held from a descriptor's creation until it is recorded, so that no fork falls in between. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool *owned;
static size_t owned_size;

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static void begin(void)
{
	pthread_mutex_lock(&lock);
}

static void end(void)
{
	pthread_mutex_unlock(&lock);
}

static void close_all_in_child(void)
{
	for (size_t fd = 0; fd < owned_size; fd++) {
		if (owned[fd])
			close((int)fd);
		owned[fd] = false;
	}
	end();
}

/*
 * fork() runs the earliest hook last. This lock is taken under others, so it must be that one.
 */
__attribute__((constructor(101))) static void register_fork_hooks(void)
{
	pthread_atfork(begin, end, close_all_in_child);
}

static bool record(int fd)
{
	bool *grown = table_reach(owned, &owned_size, (size_t)fd, sizeof(*owned));

	if (grown) {
		owned = grown;
		owned[fd] = true;
	}
	return grown != NULL;
}

static void forget(int fd)
{
	if ((size_t)fd < owned_size)
		owned[fd] = false;
}

static int record_and_end(int fd)
{
	if (fd >= 0 && !record(fd)) {
		close(fd);
		fd = -1;
		errno = ENOMEM;
	}
	end();
	return fd;
}

int fd_adopt(int fd)
{
	bool recorded;

	begin();
	recorded = record(fd);
	end();
	return recorded ? 0 : -1;
}

void fd_disown(int fd)
{
	begin();
	forget(fd);
	end();
}

int fd_socket(int family, int type)
{
	begin();
	return record_and_end(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int fd_accept(int listener, struct sockaddr_storage *peer)
{
	socklen_t length = sizeof(*peer);

	begin();
	return record_and_end(
		accept4(listener, (struct sockaddr *)peer, &length, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int fd_event(void)
{
	begin();
	return record_and_end(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
}

int fd_timer(void)
{
	begin();
	return record_and_end(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
}

int fd_epoll(void)
{
	begin();
	return record_and_end(epoll_create1(EPOLL_CLOEXEC));
}

int fd_memory(const char *name, unsigned int flags)
{
	begin();
	return record_and_end(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags));
}

int fd_pass(int socket, int fd, const void *data, size_t length)
{
	union rights rights = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec part = { (void *)data, length };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(fd)) };

	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)length ? 0 : -1;
}

/* Sets `*problem` to why no descriptor came along, should none have. */
static ssize_t receive(int socket, void *data, size_t capacity, int *fd, int *problem)
{
	union rights rights = { 0 };
	struct iovec part = { data, capacity };
	/* Room for exactly one: the kernel closes any others. */
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t got;

	*fd = -1;
	begin();
	got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
	if (got >= 0 && rights.header.cmsg_type == SCM_RIGHTS &&
	    rights.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	/* The kernel drops a descriptor that the process has no room for. */
	*problem = *fd >= 0 ? ENOMEM : (message.msg_flags & MSG_CTRUNC) ? EMFILE : EBADMSG;
	*fd = record_and_end(*fd);
	return got;
}

ssize_t fd_receive(int socket, void *data, size_t capacity, int *fd)
{
	int unused;

	return receive(socket, data, capacity, fd, &unused);
}

int fd_take(int socket, void *data, size_t length)
{
	int fd, problem;
	ssize_t got = receive(socket, data, length, &fd, &problem);

	if (got >= 0 && (fd < 0 || got != (ssize_t)length)) {
		errno = fd < 0 ? problem : EBADMSG;
		fd_close(&fd);
	}
	return fd;
}

ssize_t fd_read_up_to(int fd, char *bytes, size_t size)
{
	size_t length = 0;

	while (length < size) {
		ssize_t got = read(fd, bytes + length, size - length);

		if (got == 0)
			break;
		if (got > 0)
			length += (size_t)got;
		else if (errno != EINTR)
			return -1;
	}
	return (ssize_t)length;
}

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd < 0)
		return;
	begin();
	forget(*fd);
	close(*fd);
	end();
	*fd = -1;
	errno = saved;
}

void fd_signal(int fd)
{
	eventfd_write(fd, 1);
}

bool fd_drain(int fd)
{
	eventfd_t count;

	return eventfd_read(fd, &count) == 0;
}

void fd_set_timer(int fd, uint64_t time)
{
	/* To the kernel, 0 means never. */
	struct timespec when = clock_timespec(time == NEVER ? 0 : max_u64(time, 1));

	timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){ .it_value = when }, NULL);
}

void fd_sleep(int first, int second, uint64_t deadline)
{
	struct pollfd fds[] = { { first, POLLIN, 0 }, { second, POLLIN, 0 } };
	uint64_t now = clock_now();
	struct timespec timeout = clock_timespec(deadline > now ? deadline - now : 0);

	ppoll(fds, ARRAY_SIZE(fds), deadline == NEVER ? NULL : &timeout, NULL);
}
