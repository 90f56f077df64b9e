#include "test/gpu/pair.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	EXIT_SKIPPED = 77,
	/* The ranks time-slice one GPU, and a driver may first have to compile NCCL's kernels. */
	WATCHDOG_SECONDS = 120,
};

struct last_words {
	bool is_doomed;
	char reason[200];
};

int rank;
static int pipe_end;
static struct last_words *last_words; /* one for each rank, shared with the parent */

static void require(bool ok, const char *what)
{
	if (!ok) {
		printf("Bail out! %s: %s\n", what, strerror(errno));
		exit(1);
	}
}

/* Exit handlers could wait for a kernel that will never finish. */
_Noreturn void fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(last_words[rank].reason, sizeof(last_words->reason), format, arguments);
	va_end(arguments);
	_exit(1);
}

_Noreturn void skip(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(last_words[rank].reason, sizeof(last_words->reason), format, arguments);
	va_end(arguments);
	_exit(EXIT_SKIPPED);
}

_Noreturn void die_abruptly(void)
{
	last_words[rank].is_doomed = true;
	raise(SIGKILL);
	abort();
}

void pass_down(void *bytes, size_t size)
{
	ssize_t moved = rank == 0 ? write(pipe_end, bytes, size) : read(pipe_end, bytes, size);

	if (moved != (ssize_t)size)
		fail("the pipe between the ranks broke");
}

/* A rank keeps both ends of the pipe open, so that the other's failure is the one reported. */
static void become_rank(int number, const int pipe_ends[2], int log)
{
	rank = number;
	pipe_end = pipe_ends[rank == 0];
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(WATCHDOG_SECONDS);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
}

static void judge(struct outcome *outcome, int number, int status)
{
	const struct last_words *words = &last_words[number];
	const size_t room = sizeof(outcome->reason);
	char *reason = outcome->reason;

	if (status == 0 || words->is_doomed)
		return;
	outcome->result = FAILED;
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
		snprintf(reason, room, "rank %d hung for %d s", number, WATCHDOG_SECONDS);
	} else if (WIFSIGNALED(status)) {
		snprintf(reason, room, "rank %d: %s", number, strsignal(WTERMSIG(status)));
	} else if (!words->reason[0]) {
		snprintf(reason, room, "rank %d exited with %d", number, WEXITSTATUS(status));
	} else if (WEXITSTATUS(status) == EXIT_SKIPPED) {
		outcome->result = SKIPPED;
		snprintf(reason, room, "%s", words->reason);
	} else {
		snprintf(reason, room, "rank %d: %s", number, words->reason);
	}
}

static void await_ranks(const pid_t pids[RANKS], struct outcome *outcome)
{
	int first, status;
	pid_t ended = wait(&status);

	require(ended > 0, "wait");
	first = ended == pids[1];
	judge(outcome, first, status);
	if (outcome->result != PASSED)
		kill(pids[!first], SIGKILL);
	require(waitpid(pids[!first], &status, 0) > 0, "waitpid");
	if (outcome->result == PASSED)
		judge(outcome, !first, status);
}

static char *take_log(int log)
{
	struct stat info;
	char *text;

	require(fstat(log, &info) == 0, "fstat");
	text = calloc(info.st_size + 1, 1);
	require(text && pread(log, text, info.st_size, 0) == info.st_size, "reading a log");
	close(log);
	return text;
}

/* Several threads of a rank print, and each must add to the end. */
static int open_log(void)
{
	int log = memfd_create("log", MFD_CLOEXEC);

	require(log >= 0 && fcntl(log, F_SETFL, O_APPEND) == 0, "making a log");
	return log;
}

struct outcome run_pair(void (*body)(const void *argument), const void *argument)
{
	const size_t shared_size = RANKS * sizeof(*last_words);
	struct outcome outcome = { .result = PASSED };
	int logs[RANKS], pipe_ends[2];
	pid_t pids[RANKS];

	last_words =
		mmap(NULL, shared_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	require(last_words != MAP_FAILED, "mmap");
	require(pipe(pipe_ends) == 0, "pipe");
	for (int i = 0; i < RANKS; i++) {
		logs[i] = open_log();
		pids[i] = fork();
		require(pids[i] >= 0, "fork");
		if (pids[i] == 0) {
			become_rank(i, pipe_ends, logs[i]);
			body(argument);
			exit(0);
		}
	}
	close(pipe_ends[0]);
	close(pipe_ends[1]);
	await_ranks(pids, &outcome);
	for (int i = 0; i < RANKS; i++)
		outcome.logs[i] = take_log(logs[i]);
	munmap(last_words, shared_size);
	return outcome;
}
