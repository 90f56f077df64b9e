#include "test/harness/memif.h"

#include "test/harness/check.h"
#include "test/harness/shared.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	NOBODY = 65534
};

static int switch_fd = -1;

/* Nobody may be able to enter the build's folder, so what is needed of it is opened first. */
void memif_prepare(void)
{
	Dl_info library;
	const char *slash;

	CHECK(dladdr(dlsym(RTLD_DEFAULT, "weft_version"), &library));
	slash = strrchr(library.dli_fname, '/');
	CHECK(dlopen(text("%.*s/libweft-dpdk.so", (int)(slash - library.dli_fname),
			  library.dli_fname),
		     RTLD_NOW) != NULL);
	switch_fd = open(MEMIF_SWITCH, O_RDONLY | O_CLOEXEC);
	CHECK(switch_fd >= 0);
	if (geteuid() != 0 || getenv("TEST_KEEPS_USER"))
		return;
	CHECK_OK(setgroups(0, NULL));
	CHECK_OK(setgid(NOBODY));
	CHECK_OK(setuid(NOBODY));
	CHECK_OK(prctl(PR_SET_DUMPABLE, 1));
}

/* The case holds that port, so no other has the name. */
static const char *socket_name(int link)
{
	return text("weft-test-%d-%d", shared->first_port, link);
}

void memif_start_switch(int ranks, pid_t process_group)
{
	const char *words[8 + RANKS_MAX] = { "memif_switch",	    NULL,
					     "--no-huge",	    "--no-pci",
					     "--no-shconf",	    "--no-telemetry",
					     "--log-level=critical" };
	pid_t pid = ranks > 2 ? fork() : -1;
	int count = 7;

	if (pid > 0)
		setpgid(pid, process_group);
	if (pid != 0)
		return;
	/* Both do this, since either may run first. */
	CHECK_OK(setpgid(0, process_group));
	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	words[1] = strdup(text("--lcores=0@%d", sched_getcpu()));
	for (int rank = 0; rank < ranks; rank++)
		words[count++] = strdup(
			text("--vdev=net_memif%d,role=server,socket=%s", rank, socket_name(rank)));
	CHECK_OK(fexecve(switch_fd, (char **)words, environ));
}

/* The ranks have inherited one seed, so memif would draw one MAC for all. */
const char *memif_eal_options(const char *more)
{
	bool has_switch = rank_count > 2;

	return text("--no-huge -m 128 --no-pci --vdev net_memif0,role=%s,socket=%s,bsize=16384,"
		    "rsize=7,mac=02:00:00:00:00:%02x%s",
		    has_switch || my_rank ? "client" : "server",
		    socket_name(has_switch ? my_rank : 0), my_rank + 1, more);
}

void memif_plug_in(void)
{
	CHECK_OK(setenv("WEFT_DPDK_EAL", memif_eal_options(""), true));
	CHECK_OK(setenv("WEFT_DPDK_ADDRESS", text("192.0.2.%d/24", my_rank + 1), true));
}
