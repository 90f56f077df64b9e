#include "test/harness/sandbox.h"

#include "test/harness/check.h"
#include "test/harness/job.h"
#include "test/harness/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUN_TOOL(...) run_tool((const char *const[]){ __VA_ARGS__, NULL })

static bool network_is_private;

/* The tools change interfaces and firewalls, so they must never run in the host's network. */
static void run_tool(const char *const *arguments)
{
	const char *path = getenv("PATH");
	pid_t child;

	CHECK(network_is_private);
	if (!path || !strstr(path, "/usr/sbin"))
		CHECK_OK(setenv("PATH", text("/usr/sbin:/sbin:%s", path ? path : "/bin"), true));
	note("running %s, which must be installed", arguments[0]);
	CHECK_OK(posix_spawnp(&child, arguments[0], NULL, NULL, (char *const *)arguments, environ));
	CHECK(child_succeeded(child));
	note("%s", "");
}

static void skip_if_refused(int rc, const char *what)
{
	if (rc < 0)
		skip_case(text("the kernel refuses %s: %s", what, strerror(errno)));
}

static void write_proc_file(const char *path, const char *contents)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	skip_if_refused(fd, path);
	skip_if_refused((int)write(fd, contents, strlen(contents)), path);
	close(fd);
}

static void join_namespace_of_rank_0(const char *kind)
{
	int fd = open(text("/proc/%d/ns/%s", rank_pid(0), kind), O_RDONLY | O_CLOEXEC);

	CHECK(fd >= 0);
	skip_if_refused(setns(fd, 0), "to share a namespace");
	close(fd);
}

/* All ranks share one user namespace, so that they still see each other as the same user. */
static void gain_privilege(void)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (my_rank == 0) {
		/* A mount namespace is harmless, and needs the same capability as the others. */
		bool privileged = unshare(CLONE_NEWNS) == 0;

		if (!privileged) {
			skip_if_refused(unshare(CLONE_NEWUSER), "a user namespace");
			write_proc_file("/proc/self/setgroups", "deny");
			write_proc_file("/proc/self/uid_map", text("0 %u 1", uid));
			write_proc_file("/proc/self/gid_map", text("0 %u 1", gid));
		}
		publish_number("privileged", privileged);
	} else if (!look_up_number("privileged")) {
		join_namespace_of_rank_0("user");
	}
	barrier();
}

static void create_network(void)
{
	skip_if_refused(unshare(CLONE_NEWNET), "a network namespace");
	network_is_private = true;
	RUN_TOOL("ip", "link", "set", "dev", "lo", "up");
}

void enter_private_network(void)
{
	gain_privilege();
	if (my_rank == 0)
		create_network();
	barrier();
	if (my_rank != 0) {
		join_namespace_of_rank_0("net");
		network_is_private = true;
	}
	barrier();
}

void add_cable(const char *name, const char *subnet)
{
	barrier();
	if (my_rank == 0)
		RUN_TOOL("ip", "link", "add", "name", name, "type", "veth", "peer", "name", name,
			 "netns", text("%d", rank_pid(1)));
	barrier();
	RUN_TOOL("ip", "address", "add", text("%s.%d/24", subnet, my_rank + 1), "dev", name);
	RUN_TOOL("ip", "link", "set", "dev", name, "up");
	barrier();
}

void unplug_cable(const char *name)
{
	RUN_TOOL("ip", "link", "set", "dev", name, "down");
}

void enter_joined_networks(void)
{
	gain_privilege();
	create_network();
	add_cable(VETH_NAME, "192.0.2");
}

static _Noreturn void end_as(pid_t child)
{
	int status;

	CHECK_EQ(waitpid(child, &status, 0), child);
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

static void enter_private_mounts(void)
{
	skip_if_refused(unshare(CLONE_NEWNS), "a mount namespace");
	skip_if_refused(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "private mounts");
}

void enter_pid_namespace(int rank)
{
	pid_t child;

	gain_privilege();
	if (my_rank != rank)
		return;
	enter_private_mounts();
	skip_if_refused(unshare(CLONE_NEWPID), "a PID namespace");
	child = fork();
	CHECK(child >= 0);
	if (child > 0)
		end_as(child);
	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	CHECK_EQ(getpid(), 1);
	/* As in a container; LeakSanitizer also needs /proc to agree with getpid(). */
	skip_if_refused(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL),
			"to mount /proc");
}

void run_ip(const char *arguments)
{
	const char *words[24] = { "ip" };
	char *copy = strdup(arguments), *rest = copy;

	CHECK(copy != NULL);
	for (size_t count = 1; rest; count++) {
		CHECK(count < COUNT_OF(words) - 1);
		words[count] = strsep(&rest, " ");
	}
	run_tool(words);
	free(copy);
}

void mount_private_sysfs(void)
{
	CHECK(network_is_private);
	enter_private_mounts();
	skip_if_refused(mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL),
			"to mount /sys");
}

void run_nft(const char *script)
{
	RUN_TOOL("nft", script);
}

void deny_syscall(int number, int error)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { .len = COUNT_OF(filter), .filter = filter };

	CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	skip_if_refused((int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				     SECCOMP_FILTER_FLAG_TSYNC, &program),
			"a seccomp filter");
	CHECK_EQ(syscall(number, 0, 0, 0, 0, 0, 0), -1);
	CHECK_EQ(errno, error);
}
