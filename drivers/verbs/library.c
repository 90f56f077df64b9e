#include "drivers/verbs/library.h"

#include "engine/base/fd.h"
#include "engine/base/log.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define SYMBOL(member)                                                 \
	{                                                              \
		"ibv_" #member, offsetof(struct verbs_library, member) \
	}

static const struct symbol {
	const char *name;
	size_t offset;
} symbols[] = {
	SYMBOL(ack_async_event),
	SYMBOL(ack_cq_events),
	SYMBOL(alloc_pd),
	SYMBOL(close_device),
	SYMBOL(create_comp_channel),
	SYMBOL(create_cq),
	SYMBOL(create_qp),
	SYMBOL(create_srq),
	SYMBOL(dealloc_pd),
	SYMBOL(dereg_mr),
	SYMBOL(destroy_comp_channel),
	SYMBOL(destroy_cq),
	SYMBOL(destroy_qp),
	SYMBOL(destroy_srq),
	SYMBOL(event_type_str),
	SYMBOL(fork_init),
	SYMBOL(free_device_list),
	SYMBOL(get_async_event),
	SYMBOL(get_cq_event),
	SYMBOL(get_device_list),
	SYMBOL(is_fork_initialized),
	SYMBOL(modify_qp),
	SYMBOL(open_device),
	SYMBOL(query_device),
	{ "_ibv_query_gid_table", offsetof(struct verbs_library, query_gid_table) },
	SYMBOL(query_pkey),
	SYMBOL(query_port),
	SYMBOL(query_qp),
	SYMBOL(reg_dmabuf_mr),
	SYMBOL(reg_mr_iova2),
	SYMBOL(wc_status_str),
};

struct verbs_library ibv;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char problem[LOG_LINE_MAX / 2];

static void load(void)
{
	void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL);

	if (!library) {
		snprintf(problem, sizeof(problem), "%s; install libibverbs (rdma-core)", dlerror());
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		void *function = dlsym(library, symbols[i].name);

		if (!function) {
			snprintf(problem, sizeof(problem),
				 "libibverbs lacks %s; install rdma-core 35 or later",
				 symbols[i].name);
			return;
		}
		memcpy((char *)&ibv + symbols[i].offset, &function, sizeof(function));
	}
	/* An older kernel may give the parent a copy of a pinned page, and the child the original.
	 */
	ibv.pins_survive_fork = ibv.is_fork_initialized() == IBV_FORK_UNNEEDED;
	if (!ibv.pins_survive_fork && ibv.fork_init() != 0)
		log_write(LOG_WARN,
			  "memory was registered before weft could make that safe across fork() on "
			  "this kernel; if the program forks, set RDMAV_FORK_SAFE=1");
}

int verbs_library_load(void)
{
	pthread_once(&once, load);
	return *problem ? fail(-ENODEV, "%s", problem) : 0;
}

int verbs_fail_pinning(const char *format, ...)
{
	int error = errno ? errno : EIO;
	char what[LOG_LINE_MAX / 2];
	struct rlimit limit;
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY ||
	    (error != ENOMEM && (error != EPERM || limit.rlim_cur)))
		return fail(-error, "%s: %s", what, error_name(error));
	return fail(-ENOMEM,
		    "%s: this process may lock only %llu KiB of memory; raise that with ulimit -l "
		    "unlimited, LimitMEMLOCK=infinity under systemd, or --ulimit memlock=-1 in a "
		    "container",
		    what, (unsigned long long)limit.rlim_cur >> 10);
}

int verbs_adopt_descriptor(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 || fd_adopt(fd) < 0)
		return fail_errno("taking over a descriptor of libibverbs");
	return 0;
}
