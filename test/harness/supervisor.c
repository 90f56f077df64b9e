#include "test/harness/supervisor.h"

#include "test/harness/check.h"
#include "test/harness/fixture.h"
#include "test/harness/memif.h"
#include "test/harness/shared.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WATCHDOG_MS ((SANITIZED ? 4 : 2) * PATIENCE_MS)

const struct test_case *running_case;

static const int caught_by_cmocka[] = { SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS };
static struct sigaction original_actions[COUNT_OF(caught_by_cmocka)];
static sigset_t child_signal;

/* What the runner holds for the case that is running. */
static int port_fds[RESERVED_PORTS];
static int stdout_fd;
static pid_t process_group;

static void require(bool succeeded, const char *what)
{
	if (!succeeded) {
		perror(what);
		exit(EXIT_FAILURE);
	}
}

void supervisor_init(void)
{
	if (is_testing("dpdk"))
		memif_prepare();
	for (size_t i = 0; i < COUNT_OF(caught_by_cmocka); i++)
		sigaction(caught_by_cmocka[i], NULL, &original_actions[i]);
	signal(SIGPIPE, SIG_DFL);
	/* Blocked, so that one which comes between two waits is kept for the second. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	require(sigprocmask(SIG_BLOCK, &child_signal, NULL) == 0, "sigprocmask");
	require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "prctl");
}

/*
 * Binds `*port`, or any port if it is 0, without listening. SO_REUSEADDR comes after the bind, so
 * that the bind proves the port unused and a rank's listener can still share it.
 */
static int hold_port(int *port)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(*port) };
	socklen_t length = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	require(fd >= 0, "socket");
	if (*port > UINT16_MAX || bind(fd, (struct sockaddr *)&address, length) < 0) {
		close(fd);
		return -1;
	}
	require(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0, "reuse");
	require(getsockname(fd, (struct sockaddr *)&address, &length) == 0, "getsockname");
	*port = ntohs(address.sin_port);
	return fd;
}

static void release_ports(int count)
{
	for (int i = 0; i < count; i++)
		close(port_fds[i]);
}

static int reserve_ports(void)
{
	for (int attempt = 0; attempt < 10000; attempt++) {
		int port = 0, held = 0;

		for (; held < RESERVED_PORTS; held++, port++) {
			port_fds[held] = hold_port(&port);
			if (port_fds[held] < 0)
				break;
		}
		if (held == RESERVED_PORTS)
			return port - RESERVED_PORTS;
		release_ports(held);
	}
	require(false, "no run of free ports");
	return -1;
}

static _Noreturn void run_rank(const struct test_case *test_case, int rank)
{
	running_case = test_case;
	my_rank = rank;
	rank_count = test_case->ranks;
	CHECK_OK(setpgid(0, process_group));
	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	for (size_t i = 0; i < COUNT_OF(caught_by_cmocka); i++)
		CHECK_OK(sigaction(caught_by_cmocka[i], &original_actions[i], NULL));
	CHECK_OK(sigprocmask(SIG_UNBLOCK, &child_signal, NULL));
	CHECK_EQ(dup2(stdout_fd, STDOUT_FILENO), STDOUT_FILENO);
	close(stdout_fd);
	release_ports(RESERVED_PORTS);
	if (is_testing("dpdk"))
		memif_plug_in();

	test_case->run();
	finish_rank();
	exit(EXIT_SUCCESS);
}

static void start_ranks(const struct test_case *test_case)
{
	process_group = 0;
	fflush(NULL);
	for (int rank = 0; rank < test_case->ranks; rank++) {
		pid_t pid = fork();

		require(pid >= 0, "fork");
		if (pid == 0)
			run_rank(test_case, rank);
		if (rank == 0)
			process_group = pid;
		/* The child does the same, so that neither has to wait for the other. */
		setpgid(pid, process_group);
		shared->ranks[rank].pid = pid;
	}
	if (is_testing("dpdk"))
		memif_start_switch(test_case->ranks, process_group);
}

static PRINTF_LIKE(1) struct verdict failure(const char *format, ...)
{
	struct verdict verdict = { .result = FAILED };
	va_list args;

	va_start(args, format);
	vsnprintf(verdict.reason, sizeof(verdict.reason), format, args);
	va_end(args);
	return verdict;
}

/* Leaves an ended rank unreaped, so that its process group's number cannot be given out again. */
static struct verdict observe(int rank)
{
	struct rank_state *state = &shared->ranks[rank];
	struct verdict verdict = { .result = PASSED };
	siginfo_t stop = { 0 }, end = { 0 };

	if (waitid(P_PID, state->pid, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid)
		state->stopped = true;
	require(waitid(P_PID, state->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0, "waitid");
	if (!end.si_pid)
		return verdict;

	if (end.si_code != CLD_EXITED) {
		if (end.si_status != SIGKILL || !state->doomed)
			return failure("rank %d: %s", rank, strsignal(end.si_status));
	} else if (end.si_status == EXIT_SKIPPED) {
		verdict.result = SKIPPED;
		memcpy(verdict.reason, state->skip_reason, sizeof(verdict.reason));
	} else if (end.si_status != EXIT_SUCCESS) {
		return failure("rank %d exited with status %d", rank, end.si_status);
	}
	state->ended = verdict.result == PASSED;
	return verdict;
}

static void await_change(void)
{
	sigtimedwait(&child_signal, NULL, &(struct timespec){ .tv_sec = 1 });
}

static struct verdict watch_ranks(int count)
{
	for (postpone_watchdog(); now_ms() < shared->progress_ms + WATCHDOG_MS; await_change()) {
		int running = 0;

		for (int rank = 0; rank < count; rank++) {
			struct verdict verdict = observe(rank);

			if (verdict.result != PASSED)
				return verdict;
			running += !shared->ranks[rank].ended;
		}
		if (!running)
			return (struct verdict){ .result = PASSED };
	}
	return failure("still running after %d s", WATCHDOG_MS / 1000);
}

static void report_places(int count)
{
	for (int rank = 0; rank < count; rank++) {
		const struct rank_state *state = &shared->ranks[rank];

		if (!state->ended && state->file)
			fprintf(stderr, "rank %d had reached %s:%d\n", rank, state->file,
				state->line);
	}
}

struct verdict supervise(const struct test_case *test_case)
{
	struct verdict verdict;

	if (test_case->ranks < 1 || test_case->ranks > RANKS_MAX)
		return failure("a case needs 1 to %d ranks", RANKS_MAX);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	require(shared != MAP_FAILED, "mmap");
	stdout_fd = memfd_create("stdout", MFD_CLOEXEC);
	require(stdout_fd >= 0, "memfd_create");
	shared->first_port = reserve_ports();

	start_ranks(test_case);
	verdict = watch_ranks(test_case->ranks);
	kill(-process_group, SIGKILL);
	while (wait(NULL) > 0)
		continue;

	if (verdict.result == FAILED)
		report_places(test_case->ranks);
	else if (lseek(stdout_fd, 0, SEEK_END) != 0)
		verdict = failure("something was written to standard output");
	release_ports(RESERVED_PORTS);
	close(stdout_fd);
	munmap(shared, sizeof(*shared));
	return verdict;
}
