#include "pair.h"

#include "connector.h"
#include "listener.h"
#include "settings.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"

enum {
	CHILD_EXIT_MS = 30000
};

struct child {
	pid_t pid;
	int pipe; /* brings its port, and closes when it exits */
};

static int run_child(const char *settings, pid_t parent, int parent_fd, struct report *report)
{
	struct options options = { .action = ACTION_LISTEN, .address = LOOPBACK ":0" };
	struct weft_config *config;
	int status;

	/* The parent may have died before the request took effect. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		return STATUS_FAILED;
	config = settings_restore(settings);
	if (!config) {
		complain("%s", weft_last_error());
		return STATUS_FAILED;
	}
	status = settings_keep_half_of_cpus(config, SECOND_HALF);
	if (status == STATUS_OK)
		status = listener_run(&options, config, parent_fd, report);
	weft_config_free(config);
	return status;
}

static bool start_child(struct child *child, const char *settings, struct report *report)
{
	pid_t parent = getpid();
	int ends[2];

	/* Were it inherited as ignored, the child's exit status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	child->pid = fork();
	if (child->pid == 0) {
		close(ends[0]);
		exit(run_child(settings, parent, ends[1], report));
	}
	close(ends[1]);
	child->pipe = ends[0];
	if (child->pid < 0)
		close(child->pipe);
	return child->pid > 0;
}

/* Returns the child's exit status, or STATUS_FAILED if it had to be killed. */
static int reap_child(struct child *child, int patience_ms)
{
	struct pollfd exited = { child->pipe, POLLIN, 0 };
	int status;

	if (poll(&exited, 1, patience_ms) <= 0)
		kill(child->pid, SIGKILL);
	close(child->pipe);
	if (waitpid(child->pid, &status, 0) < 0 || !WIFEXITED(status))
		return STATUS_FAILED;
	return WEXITSTATUS(status);
}

int pair_run(const struct options *options, struct weft_config *config, struct report *report)
{
	char address[32], *settings = settings_save(config);
	struct child child;
	bool started = settings && start_child(&child, settings, report);
	int port, status;

	free(settings);
	if (!started) {
		report_failure(report, "cannot start the peer: %s", strerror(errno));
		return STATUS_FAILED;
	}
	if (read(child.pipe, &port, sizeof(port)) != sizeof(port)) {
		if (reap_child(&child, CHILD_EXIT_MS) == STATUS_USAGE)
			return STATUS_USAGE;
		report_failure(report, "the forked peer did not start");
		return STATUS_FAILED;
	}
	snprintf(address, sizeof(address), LOOPBACK ":%d", port);
	status = settings_keep_half_of_cpus(config, FIRST_HALF);
	if (status == STATUS_OK)
		status = connector_run(options, config, address, report);
	if (status != STATUS_OK) {
		reap_child(&child, 0);
		return status;
	}
	if (reap_child(&child, CHILD_EXIT_MS) != STATUS_OK)
		report_failure(report, "the forked peer failed");
	return report_status(report);
}
