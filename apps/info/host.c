/* What the kernel allows this process, and so a job that is started the same way. */
#include "parts.h"

#include <glob.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define POOLS "/sys/kernel/mm/hugepages/hugepages-"

/* The number that a file starts with, after `skipped` others; or -1. */
static json_int_t read_number(const char *path, int skipped)
{
	FILE *file = fopen(path, "re");
	json_int_t number = -1;
	char line[64];

	if (!file)
		return -1;
	if (fgets(line, sizeof(line), file)) {
		char *rest = line;

		for (int i = 0; i <= skipped; i++)
			number = strtoll(rest, &rest, 10);
	}
	fclose(file);
	return number;
}

static json_int_t limit_of(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
		return -1;
	return (json_int_t)limit.rlim_cur;
}

/* The capability counts only in the first user namespace, which maps every user. */
static bool may_lock_without_limit(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	json_int_t mapped = read_number("/proc/self/uid_map", 2);

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)) &&
	       (mapped < 0 || mapped == UINT32_MAX);
}

static json_t *describe_huge_pages(void)
{
	json_t *pools = json_array();
	glob_t found = { 0 };

	glob(POOLS "*kB/free_hugepages", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];

		json_array_append_new(pools,
				      json_pack("{sI so}", "page_bytes",
						strtoll(path + strlen(POOLS), NULL, 10) * 1024,
						"free", number_or_null(read_number(path, 0))));
	}
	globfree(&found);
	return pools;
}

/*
 * A child reads its parent, which Yama treats as it does two ranks. A seccomp filter may kill the
 * caller. Returns null if there can be no child.
 */
static json_t *try_process_vm_readv(void)
{
	static char byte;
	struct iovec span = { &byte, 1 };
	pid_t parent = getpid(), child = fork();
	int status;

	if (child == 0)
		_exit(process_vm_readv(parent, &span, 1, &span, 1, 0) != 1);
	if (child < 0 || waitpid(child, &status, 0) != child)
		return json_null();
	return json_boolean(status == 0);
}

void host_describe(json_t *report)
{
	json_int_t memlock = may_lock_without_limit() ? -1 : limit_of(RLIMIT_MEMLOCK);

	json_object_set_new(report, "host",
			    json_pack("{so so so so}", "memlock_bytes", number_or_null(memlock),
				      "open_files", number_or_null(limit_of(RLIMIT_NOFILE)),
				      "huge_pages", describe_huge_pages(), "process_vm_readv",
				      try_process_vm_readv()));
}
