#include "test/endurance/famine.h"

#include "test/endurance/interpose.h"
#include "test/harness/harness.h"

#include <dirent.h>
#include <fcntl.h>
#include <hwloc.h>
#include <ifaddrs.h>
#include <locale.h>
#include <net/if.h>
#include <netdb.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#define FAILS(error) must_fail(__builtin_return_address(0), &__func__[strlen("scarce_")], error)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct famine *present;

static int count_call(const void *address, const char *function)
{
	struct famine_site *site = present->sites, *end = site + present->site_count;

	while (site < end && site->address != address)
		site++;
	if (site == end) {
		CHECK(present->site_count++ < FAMINE_SITES_MAX);
		*site = (struct famine_site){ .address = address, .function = function };
	}
	return ++site->calls;
}

static bool must_fail(const void *address, const char *function, int error)
{
	bool fails = false;

	pthread_mutex_lock(&lock);
	if (present) {
		fails = (count_call(address, function) == present->target.calls &&
			 address == present->target.address) ||
			(present->has_struck && present->lasts);
		present->has_struck |= fails;
	}
	pthread_mutex_unlock(&lock);
	if (fails)
		errno = error;
	return fails;
}

static void *scarce_malloc(size_t size)
{
	return FAILS(ENOMEM) ? NULL : malloc(size);
}

static void *scarce_calloc(size_t count, size_t size)
{
	return FAILS(ENOMEM) ? NULL : calloc(count, size);
}

static void *scarce_realloc(void *block, size_t size)
{
	return FAILS(ENOMEM) ? NULL : realloc(block, size);
}

static void *scarce_aligned_alloc(size_t alignment, size_t size)
{
	return FAILS(ENOMEM) ? NULL : aligned_alloc(alignment, size);
}

static char *scarce_strdup(const char *string)
{
	return FAILS(ENOMEM) ? NULL : strdup(string);
}

static PRINTF_LIKE(2) int scarce_asprintf(char **result, const char *format, ...)
{
	va_list args;
	int length;

	if (FAILS(ENOMEM))
		return -1;
	va_start(args, format);
	length = vasprintf(result, format, args);
	va_end(args);
	return length;
}

static void *scarce_mmap64(void *address, size_t length, int protection, int flags, int fd,
			   off_t offset)
{
	return FAILS(ENOMEM) ? MAP_FAILED : mmap(address, length, protection, flags, fd, offset);
}

static int scarce_ftruncate64(int fd, off_t length)
{
	return FAILS(ENOMEM) ? -1 : ftruncate(fd, length);
}

static int scarce_fallocate64(int fd, int mode, off_t offset, off_t length)
{
	return FAILS(ENOMEM) ? -1 : fallocate(fd, mode, offset, length);
}

static locale_t scarce_newlocale(int categories, const char *name, locale_t base)
{
	return FAILS(ENOMEM) ? NULL : newlocale(categories, name, base);
}

static int scarce_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
				 void *(*body)(void *), void *arg)
{
	return FAILS(EAGAIN) ? EAGAIN : pthread_create(thread, attributes, body, arg);
}

static hwloc_bitmap_t scarce_hwloc_bitmap_alloc(void)
{
	return FAILS(ENOMEM) ? NULL : hwloc_bitmap_alloc();
}

static int scarce_hwloc_topology_init(hwloc_topology_t *topology)
{
	return FAILS(ENOMEM) ? -1 : hwloc_topology_init(topology);
}

static int scarce_hwloc_topology_load(hwloc_topology_t topology)
{
	return FAILS(ENOMEM) ? -1 : hwloc_topology_load(topology);
}

static int scarce_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
			      struct addrinfo **found)
{
	return FAILS(ENOMEM) ? EAI_MEMORY : getaddrinfo(host, service, hints, found);
}

static int scarce_getifaddrs(struct ifaddrs **list)
{
	return FAILS(EMFILE) ? -1 : getifaddrs(list);
}

static unsigned int scarce_if_nametoindex(const char *name)
{
	return FAILS(EMFILE) ? 0 : if_nametoindex(name);
}

/* libweft creates no file, so there is never a mode. */
static int scarce_open64(const char *path, int flags)
{
	CHECK(!(flags & O_CREAT));
	return FAILS(EMFILE) ? -1 : open(path, flags);
}

static DIR *scarce_opendir(const char *path)
{
	return FAILS(EMFILE) ? NULL : opendir(path);
}

static int scarce_socket(int family, int type, int protocol)
{
	return FAILS(EMFILE) ? -1 : socket(family, type, protocol);
}

static int scarce_accept4(int fd, struct sockaddr *address, socklen_t *length, int flags)
{
	return FAILS(EMFILE) ? -1 : accept4(fd, address, length, flags);
}

/* Where there is no room for a passed descriptor, the kernel drops it and delivers the rest. */
static ssize_t scarce_recvmsg(int fd, struct msghdr *message, int flags)
{
	ssize_t length = recvmsg(fd, message, flags);
	struct cmsghdr *rights = length < 0 ? NULL : CMSG_FIRSTHDR(message);
	int passed;

	if (!rights || rights->cmsg_type != SCM_RIGHTS || !FAILS(errno))
		return length;
	memcpy(&passed, CMSG_DATA(rights), sizeof(passed));
	close(passed);
	memset(message->msg_control, 0, message->msg_controllen);
	message->msg_controllen = 0;
	message->msg_flags |= MSG_CTRUNC;
	return length;
}

static int scarce_eventfd(unsigned int count, int flags)
{
	return FAILS(EMFILE) ? -1 : eventfd(count, flags);
}

static int scarce_timerfd_create(int clock, int flags)
{
	return FAILS(EMFILE) ? -1 : timerfd_create(clock, flags);
}

static int scarce_memfd_create(const char *name, unsigned int flags)
{
	return FAILS(EMFILE) ? -1 : memfd_create(name, flags);
}

static int scarce_epoll_create1(int flags)
{
	return FAILS(EMFILE) ? -1 : epoll_create1(flags);
}

/* Only adding allocates. */
static int scarce_epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
	if (operation == EPOLL_CTL_ADD && FAILS(ENOMEM))
		return -1;
	return epoll_ctl(epoll, operation, fd, event);
}

#define SCARCE(name)                 \
	{                            \
#name, scarce_##name \
	}

static const struct {
	const char *name;
	void *replacement;
} replacements[] = {
	SCARCE(accept4),
	SCARCE(aligned_alloc),
	SCARCE(asprintf),
	SCARCE(calloc),
	SCARCE(epoll_create1),
	SCARCE(epoll_ctl),
	SCARCE(eventfd),
	SCARCE(fallocate64),
	SCARCE(ftruncate64),
	SCARCE(getaddrinfo),
	SCARCE(getifaddrs),
	SCARCE(hwloc_bitmap_alloc),
	SCARCE(hwloc_topology_init),
	SCARCE(hwloc_topology_load),
	SCARCE(if_nametoindex),
	SCARCE(malloc),
	SCARCE(memfd_create),
	SCARCE(mmap64),
	SCARCE(newlocale),
	SCARCE(open64),
	SCARCE(opendir),
	SCARCE(pthread_create),
	SCARCE(realloc),
	SCARCE(recvmsg),
	SCARCE(socket),
	SCARCE(strdup),
	SCARCE(timerfd_create),
};

void famine_begin(struct famine *famine)
{
	for (size_t i = 0; i < COUNT_OF(replacements); i++)
		interpose(replacements[i].name, replacements[i].replacement);
	present = famine;
}

void famine_end(void)
{
	pthread_mutex_lock(&lock);
	present = NULL;
	pthread_mutex_unlock(&lock);
}
